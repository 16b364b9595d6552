"""The scorer for families that are expensive enough to cache: discrete and mixed data, and scores written in Python.

Threads read one shared cache, and each writes to its own. The own caches are moved into the shared one while no thread
is searching. So what a thread finds in the caches, and the work that it counts, do not depend on timing.
"""

import math
from typing import NamedTuple

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.dag import Records
from polybn._heuristics.dag_search.scorer import NOBODY, Record, key_without_parents, mix
from polybn._parent_sets.on_demand.cache import look_up, store
from polybn._parent_sets.on_demand.conditional import ConditionalScorer, score_conditional
from polybn._parent_sets.on_demand.discrete import DiscreteScorer, scan_discrete, score_discrete
from polybn._parent_sets.on_demand.vectors import call_address

_CALL_WORK = 2e5  # of a score in Python, in deterministic nanoseconds


class CachedScorer(NamedTuple):
    """A `FamilyScorer`. If `function` is not 0, it is the address of a C function that scores every family.

    That function takes the number of parents. It finds them at the start of `parents`, and the child after them.
    """

    shared: Records
    own: Records
    state: Record
    parents: Ints
    discrete: DiscreteScorer
    conditional: ConditionalScorer
    function: int

    def focus(self, pool: Record, size: int) -> None:
        """Hash the family."""
        key = key_without_parents(pool.child)
        for member in range(size):
            key ^= mix(pool.members[member])
        self.state.key, pool.error = key, 0.0

    def score_with(self, pool: Record, member: int) -> float:
        """Look the score up, or compute and store it."""
        key = self.state.key if member == NOBODY else self.state.key ^ mix(pool.members[member])
        score = look_up(self.shared, key)
        pool.work += self.state.look_up_work
        return _score_new_family(self, pool, member, key) if math.isnan(score) else score

    def toggle(self, pool: Record, member: int) -> None:
        """Update the hash."""
        self.state.key ^= mix(pool.members[member])

    def scan(self, pool: Record, gains: Floats) -> None:
        """Score each extension. Those of a discrete child are cheap and seldom needed again, and are not cached."""
        size, key = pool.size, key_without_parents(pool.child)
        for member in range(size):
            self.parents[member], pool.chosen[member] = pool.members[member], True
            key ^= mix(pool.members[member])
        if _is_counted(self, pool):
            scan_discrete(self.discrete, pool, self.parents, gains)
            return
        score = max(_score_family(self, pool, int64(NOBODY), key), -1e100)
        pool.count, pool.chosen[size] = size + 1, False
        for variable in range(len(gains)):
            if gains[variable] > -math.inf:
                pool.members[size] = variable
                gains[variable] = _score_family(self, pool, size, key ^ mix(variable)) - score
        pool.count = size


@inlined
def _is_counted(scorer: CachedScorer, pool: Record) -> bool:
    return bool(scorer.function == 0 and scorer.conditional.data.index[pool.child] == NOBODY)


@helper
def _score_family(scorer: CachedScorer, pool: Record, toggled: int, key: int) -> float:
    score = look_up(scorer.shared, key)
    pool.work += scorer.state.look_up_work
    return _score_new_family(scorer, pool, toggled, key) if math.isnan(score) else score


@helper
def _score_new_family(scorer: CachedScorer, pool: Record, toggled: int, key: int) -> float:
    score = look_up(scorer.own, key)
    if not math.isnan(score):
        return score
    parents, size = scorer.parents, 0
    for member in range(pool.count):
        if pool.chosen[member] != (member == toggled):
            parents[size] = pool.members[member]
            size += 1
    pool.work += 150
    if _is_counted(scorer, pool):
        score = score_discrete(scorer.discrete, pool, parents, int64(size))
    elif scorer.function == 0:
        score = score_conditional(scorer.conditional, scorer.discrete.counter, pool, parents, int64(size))
    else:
        parents[size] = pool.child
        score = call_address(scorer.function, size)
        pool.work += _CALL_WORK
    store(scorer.own, key, score)
    return score
