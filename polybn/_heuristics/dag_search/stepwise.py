"""Choosing the parents of one variable: stepwise selection within a pool, and scans that list candidates for it."""

import math

from polybn._core.bitset import flip, has
from polybn._core.jit import helper, inlined, int64
from polybn._core.reference import put
from polybn._heuristics.dag_search.chain import Chain
from polybn._heuristics.dag_search.dag import ADDITIONS, ASSOCIATES, BLOCKED, LISTED, REPLACEMENTS, TIE
from polybn._heuristics.dag_search.scorer import (
    NOBODY,
    Record,
    focus,
    key_without_parents,
    mix,
    scan,
    score_with,
    toggle,
)


@helper
def open_pool(chain: Chain, family: Record, added: int, dropped: int) -> None:
    """Fill the pool with a family's required parents, then `added`, then the others except `dropped`."""
    pool, stamps = chain.pool, chain.stamps
    chain.state.stamp += 1
    pool.child, pool.count, stamps[family.child] = family.child, 0, chain.state.stamp
    if dropped != NOBODY:
        stamps[dropped] = chain.state.stamp
    for index in range(family.size + 1):
        if index == family.required and added != NOBODY:
            extend_pool(chain, added)
        if index < family.size:
            extend_pool(chain, int64(family.parents[index]))


@inlined
def extend_pool(chain: Chain, variable: int) -> None:
    """Add a variable to the pool, if it is allowed and new."""
    pool = chain.pool
    if chain.stamps[variable] != chain.state.stamp and has(chain.rules.allowed, pool.child, variable):
        chain.stamps[variable], pool.members[pool.count] = chain.state.stamp, variable
        pool.count += 1


@inlined
def _edge_prior(chain: Chain, parent: int) -> float:
    return chain.rules.by_edge[chain.pool.child, parent] if len(chain.rules.by_edge) else 0.0


@helper
def select(chain: Chain, family: Record, kept: int, start: int, slot: int) -> float:
    """Add or drop the best member of the pool while that raises the score, and return the score.

    The first `start` members are the first parents, and the first `kept` of them stay. The start may exceed the limit
    by one. The result goes to `changes[slot]`, and has the lists of `family`.
    """
    pool, by_size = chain.pool, chain.rules.by_size
    scorer = chain.scorers.of_kind[chain.scorers.kind_of[pool.child]]
    pool.size, edges = min(start, family.limit + 1), 0.0
    for member in range(pool.count):
        pool.chosen[member] = member < pool.size
        if member < pool.size:
            edges += _edge_prior(chain, pool.members[member])
    focus(scorer, pool, pool.size)
    score, changed = -math.inf, NOBODY
    if pool.size <= family.limit:
        score = score_with(scorer, pool, NOBODY) + by_size[pool.size] + edges
    while True:
        best, best_member = score + TIE, NOBODY
        for member in range(kept, pool.count):
            sign = -1 if pool.chosen[member] else 1
            if member != changed and pool.size + sign <= family.limit:
                prior = by_size[pool.size + sign] + edges + sign * _edge_prior(chain, pool.members[member])
                trial = score_with(scorer, pool, member) + prior
                if trial > best:
                    best, best_member = trial, member
        if best_member == NOBODY:
            break
        score, changed, sign = best, best_member, -1 if pool.chosen[best_member] else 1
        toggle(scorer, pool, changed)
        pool.chosen[changed] = sign > 0
        pool.size += sign
        edges += sign * _edge_prior(chain, pool.members[changed])

    put(chain.editor.changes, slot, family)
    result = chain.editor.changes[slot]
    result.score, result.key, result.size = score, key_without_parents(pool.child), 0
    for member in range(pool.count):
        if pool.chosen[member] and result.size < family.limit:
            result.parents[result.size] = pool.members[member]
            result.key ^= mix(pool.members[member])
            result.size += 1
    pool.work += 60 + 5 * pool.count
    return score


@helper
def mark_descendants(chain: Chain, variable: int, all_later: bool) -> None:
    """Set `chain.descendants` to a variable and its descendants, or to all the variables from it on in the order."""
    dag, marks = chain.dag, chain.descendants
    children, words = dag.children, 0
    for word in range(marks.shape[1]):
        marks[0, word] = 0
    flip(marks, 0, variable)
    for place in range(dag.position[variable], len(dag.order)):
        other = dag.order[place]
        if all_later:
            marks[0, other >> 6] |= 1 << (other & 63)
        elif has(marks, 0, other):
            words += marks.shape[1] + 10
            for word in range(marks.shape[1]):
                marks[0, word] |= children[other, word]
    chain.pool.work += 2 * (len(dag.order) - dag.position[variable]) + 0.4 * words


@helper
def list_candidates(chain: Chain, family: Record, dropped: int) -> None:
    """Scan all variables as a further parent or, if `dropped` is a parent, in its place. Descendants must be marked."""
    pool, gains, dag = chain.pool, chain.gains, chain.dag
    before = pool.work
    open_pool(chain, family, int64(NOBODY), dropped)
    pool.size = pool.count
    for variable in range(len(gains)):
        is_open = chain.stamps[variable] != chain.state.stamp and has(chain.rules.allowed, pool.child, variable)
        gains[variable] = 0.0 if is_open and pool.size < family.limit else -math.inf
    scan(chain.scorers.of_kind[chain.scorers.kind_of[pool.child]], pool, gains)
    if len(chain.rules.by_edge):
        for variable in range(len(gains)):
            gains[variable] += _edge_prior(chain, variable)
    if family.scanned_key == 0:
        _list_best(chain, family, int64(ASSOCIATES))
    _list_best(chain, family, int64(ADDITIONS if dropped == NOBODY else REPLACEMENTS))
    if dropped == NOBODY:
        needed = chain.rules.by_size[pool.size] - chain.rules.by_size[pool.size + 1]
        family.scanned_key, family.gaining, count = family.key, 0, 0
        for index in range(LISTED):
            candidate = family.candidates[ADDITIONS + index]
            if candidate != NOBODY and gains[candidate] > needed:
                family.gaining += 1
            family.candidates[BLOCKED + index] = NOBODY
        for place in range(dag.position[pool.child] + 1, len(gains)):
            variable = dag.order[place]
            if gains[variable] > needed and has(chain.descendants, 0, variable) and count < LISTED:
                family.candidates[BLOCKED + count] = variable
                count += 1
    pool.work += 300 + 5 * len(gains)
    family.scanned_at = pool.work
    chain.state.scan_work += pool.work - before


@helper
def _list_best(chain: Chain, family: Record, part: int) -> None:
    """Fill a part of the candidates with the variables of the highest gains. Only ASSOCIATES may be descendants."""
    gains, listed, count, worst = chain.gains, family.candidates, 0, -math.inf
    for variable in range(len(gains)):
        if gains[variable] > worst and (part == ASSOCIATES or not has(chain.descendants, 0, variable)):
            count = min(count + 1, LISTED)
            index = part + count - 1
            while index > part and gains[listed[index - 1]] < gains[variable]:
                listed[index] = listed[index - 1]
                index -= 1
            listed[index] = variable
            if count == LISTED:
                worst = gains[listed[part + LISTED - 1]]
    for index in range(count, LISTED):
        listed[part + index] = NOBODY
