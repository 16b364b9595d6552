"""The scorer for families that are expensive enough to cache: discrete and mixed data, and scores written in Python.

A *source* computes the scores that the caches lack. It is a named tuple with an array `parents`, and with a method
`compute(pool, size)` that scores the pool's child with the first `size` of them. It may have a faster `scan` too.

Threads read one shared cache, and each writes to its own. The own caches are moved into the shared one while no thread
is searching. So what a thread finds in the caches, and the work that it counts, do not depend on timing.
"""

import math
from typing import NamedTuple

from polybn._core.binding import virtual_method
from polybn._core.bitset import Floats, Ints
from polybn._core.jit import inlined, int64
from polybn._heuristics.dag_search.dag import Records
from polybn._heuristics.dag_search.scorer import NOBODY, Record, key_without_parents, mix, scan
from polybn._parent_sets.on_demand.cache import look_up, store
from polybn._parent_sets.on_demand.vectors import call_address

_CALL_WORK = 2e5  # of a score in Python, in deterministic nanoseconds

bind_compute, compute = virtual_method("compute", 4)


class FunctionSource(NamedTuple):
    """A source that calls a C function with the number of parents. The child follows these in `parents`."""

    parents: Ints
    address: int

    def compute(self, pool: Record, size: int) -> float:
        """Call the function."""
        self.parents[size] = pool.child
        pool.work += _CALL_WORK
        return call_address(self.address, size)  # type: ignore[no-any-return]


class CachedScorer(NamedTuple):
    """A `FamilyScorer`. `source` is the handle of a source that has the same array `parents`."""

    shared: Records
    own: Records
    state: Record
    parents: Ints
    source: Ints
    source_scans: bool

    def focus(self, pool: Record, size: int) -> None:
        """Hash the family."""
        self.state.key, pool.error = _hash_family(pool, size), 0.0

    def score_with(self, pool: Record, member: int) -> float:
        """Look the score up, or compute and store it."""
        return _find_score(self, pool, member)

    def toggle(self, pool: Record, member: int) -> None:
        """Update the hash."""
        self.state.key ^= mix(pool.members[member])

    def scan(self, pool: Record, gains: Floats) -> None:
        """Let the source scan, or else score each extension."""
        if self.source_scans:
            scan(self.source, pool, gains)
            return
        size = pool.size
        self.state.key = _hash_family(pool, size)
        for member in range(size + 1):
            pool.chosen[member] = member < size
        score = max(_find_score(self, pool, int64(NOBODY)), -1e100)
        pool.count = size + 1
        for variable in range(len(gains)):
            if gains[variable] > -math.inf:
                pool.members[size] = variable
                gains[variable] = _find_score(self, pool, size) - score
        pool.count = size


@inlined
def _hash_family(pool: Record, size: int) -> int:
    key = key_without_parents(pool.child)
    for member in range(size):
        key ^= mix(pool.members[member])
    return key


@inlined
def _find_score(scorer: CachedScorer, pool: Record, toggled: int) -> float:
    key = scorer.state.key if toggled == NOBODY else scorer.state.key ^ mix(pool.members[toggled])
    pool.work += scorer.state.look_up_work
    score = look_up(scorer.shared, key)
    if math.isnan(score):
        score = look_up(scorer.own, key)
    if math.isnan(score):
        parents, size = scorer.parents, 0
        for member in range(pool.count):
            if pool.chosen[member] != (member == toggled):
                parents[size] = pool.members[member]
                size += 1
        pool.work += 150
        score = compute(scorer.source, pool, size)
        store(scorer.own, key, score)
    return score
