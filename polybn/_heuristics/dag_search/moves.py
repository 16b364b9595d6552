"""The moves of the search.

The central one is the *reversal* of an edge u → v. If the two are neighbours in an order and change places, then with
enough rows each one's best parents are among the old parents of both. So a reversal needs no scan of all variables.

A *reinsertion* takes one variable through the order, reverses each edge that it meets, and keeps the best position.
This is the move of BOSS (Andrews and others, 2023) and FLOP (Wienöbst, Henckel and Weichwald, 2025), but it does work
only where it passes a parent, a child or a listed candidate.
"""

import math

from polybn._core.bitset import has, lowest, popcount
from polybn._core.jit import helper, inlined, int64
from polybn._core.reference import put
from polybn._heuristics.dag_search.chain import Chain, below, enqueue, uniform
from polybn._heuristics.dag_search.dag import ADDITIONS, BLOCKED, LISTED, TIE, apply_changes, index_of
from polybn._heuristics.dag_search.scorer import NOBODY, Record
from polybn._heuristics.dag_search.stepwise import (
    extend_pool,
    list_candidates,
    mark_descendants,
    open_pool,
    select,
)

# The chances that a proposal's partner is a parent, or else a listed candidate; that it reverses or joins; and that an
# added parent takes another's place.
_PARENT_CHANCE, _LISTED_CHANCE, _REVERSAL_CHANCE, _SWAP_CHANCE = 0.35, 0.45, 0.5, 0.3
# The chance that a reversal starts from all the parents of both ends, and not from each end's own.
_UNION_CHANCE = 0.5
# Moves that add edges see this fraction of the temperature. Otherwise a hot network fills up with weak edges.
_GROWTH_COOLING = 0.25
_MAX_EVENTS = 30  # the related variables that one reinsertion passes


@helper
def _random_neighbour(chain: Chain, variable: int) -> int:
    """Draw a parent or a child. Return the variable itself if it has neither."""
    family, children = chain.dag.families[variable], chain.dag.children
    degree = family.size
    for word in range(children.shape[1]):
        degree += popcount(children[variable, word])
    rank = below(chain, degree)
    if rank < family.size:
        return int64(family.parents[rank])
    rank -= family.size
    for word in range(children.shape[1]):
        bits = children[variable, word]
        if rank < popcount(bits):
            for _ in range(rank):
                bits &= bits - 1
            return 64 * word + lowest(bits)
        rank -= popcount(bits)
    return variable


@helper
def random_partner(chain: Chain, variable: int) -> int:
    """Draw a related variable: a listed candidate, or the end of a short walk. It may be the variable itself."""
    chain.pool.work += 60
    if uniform(chain) < _LISTED_CHANCE:
        rank = int(LISTED * uniform(chain) * uniform(chain))
        candidate = chain.dag.families[variable].candidates[LISTED * below(chain, 4) + rank]
        if candidate != NOBODY:
            return int64(candidate)
    for _ in range(1 + below(chain, 3)):
        variable = _random_neighbour(chain, variable)
    return variable


@helper
def _refit_with(chain: Chain, family: Record, other: Record, gains_other: bool, from_union: bool, slot: int) -> float:
    """Refit one end of a reversed edge from the parents of both ends, and return its gain."""
    end = int64(other.child)
    open_pool(chain, family, end if gains_other else NOBODY, NOBODY if gains_other else end)
    own = chain.pool.count
    for index in range(other.size):
        extend_pool(chain, int64(other.parents[index]))
    start = chain.pool.count if from_union and chain.pool.count <= family.limit + 1 else own
    return select(chain, family, int64(family.required), start, slot) - family.score  # type: ignore[no-any-return]


@helper
def _reverse(chain: Chain, first: Record, second: Record, slot: int) -> float:
    """Make `first` a parent of `second`, and not its child. Write both families from `slot` on, and return the gain."""
    from_union = uniform(chain) < _UNION_CHANCE
    gain = 0.0
    for end in range(2):
        family, other = (second, first) if end else (first, second)
        gain += _refit_with(chain, family, other, end == 1, from_union, slot + end)
    return gain


@inlined
def _is_required(family: Record, parent: int) -> bool:
    return bool(NOBODY < index_of(family, parent) < family.required)


@helper
def _commit(chain: Chain, count: int) -> bool:
    chain.pool.work += count * (100 + 0.7 * len(chain.queue))
    return apply_changes(chain.dag, chain.editor, count)


@helper
def anneal_step(chain: Chain, variable: int, temperature: float) -> None:
    """Propose to reverse, add, swap or drop an edge at a variable, and accept by the Metropolis rule.

    The test for cycles comes last, because most proposals fail before it.
    """
    families, changes = chain.dag.families, chain.editor.changes
    family = families[variable]
    kind = uniform(chain)
    own = NOBODY
    if family.size > family.required:
        own = int64(family.parents[family.required + below(chain, family.size - family.required)])
    partner = own if own != NOBODY and uniform(chain) < _PARENT_CHANCE else random_partner(chain, variable)
    chain.pool.work += 60
    if partner == variable or _is_required(family, partner):
        return
    is_child = has(chain.dag.children, variable, partner)
    if is_child or kind < _REVERSAL_CHANCE:
        first, second = (families[partner], family) if is_child else (family, families[partner])
        if _is_required(first, int64(second.child)):
            return
        gain, count = _reverse(chain, first, second, int64(0)), 2
        growth = changes[0].size + changes[1].size - first.size - second.size
    else:
        added, dropped = partner, (own if uniform(chain) < _SWAP_CHANCE else NOBODY)
        if has(chain.dag.children, partner, variable):
            added, dropped = NOBODY, partner
        elif not has(chain.rules.allowed, variable, partner):
            return
        open_pool(chain, family, int64(added), int64(dropped))
        kept = family.required + (0 if added == NOBODY else 1)
        gain, count = select(chain, family, kept, chain.pool.count, int64(0)) - family.score, 1
        growth = changes[0].size - family.size
    if growth > 0:
        temperature *= _GROWTH_COOLING
    if gain > temperature * math.log(uniform(chain)):
        _commit(chain, int64(count))


@inlined
def _lists_as_blocked(family: Record, variable: int) -> bool:
    found = False
    for index in range(BLOCKED, BLOCKED + LISTED):
        found |= family.candidates[index] == variable
    return found


@helper
def reinsert(chain: Chain, variable: int, direction: int, forced: int) -> bool:
    """Move a variable to its best place in one direction of the order (-1 or 1), and tell whether it moved.

    If `forced` is not 0, it passes that many related variables whatever the loss.
    """
    dag, changes = chain.dag, chain.editor.changes
    moving, total, best, events, best_events = dag.families[variable], 0.0, TIE, 0, 0
    for place in range(dag.position[variable] + direction, len(dag.order) if direction > 0 else -1, direction):
        passed = dag.families[dag.order[place]]
        first, second = (passed, moving) if direction > 0 else (moving, passed)  # as they stand after passing
        chain.pool.work += 6
        slot, at = int64(2 * events), index_of(first, int64(second.child))
        if at != NOBODY:
            if at < first.required:
                break
            total += _reverse(chain, first, second, slot)
        elif _lists_as_blocked(second, int64(first.child)):
            open_pool(chain, second, int64(first.child), int64(NOBODY))
            total += select(chain, second, int64(second.required), chain.pool.count, slot + 1) - second.score
            put(changes, slot, first)
        else:
            continue
        moving, events = changes[slot + (1 if direction > 0 else 0)], events + 1
        if total > best or (forced and total > -math.inf):
            best, best_events = total, events
        if events == forced or not total > -math.inf or events >= _MAX_EVENTS:
            break
    if best_events == 0:
        return False

    own = 1 if direction > 0 else 0
    last = 2 * len(dag.order)
    put(changes, last, changes[2 * best_events - 2 + own])
    for event in range(best_events):
        put(changes, event, changes[2 * event + 1 - own])
    put(changes, best_events, changes[last])
    for index in range(best_events + 1):
        _enqueue_around(chain, changes[index])
    return _commit(chain, best_events + 1)


@helper
def _enqueue_around(chain: Chain, new: Record) -> None:
    """If a family is about to change, have the descent visit its child and the parents that come or go."""
    old = chain.dag.families[new.child]
    if old.key == new.key:
        return
    enqueue(chain, int64(new.child))
    for side in range(2):
        family, other = (old, new) if side else (new, old)
        for index in range(family.size):
            if index_of(other, int64(family.parents[index])) == NOBODY:
                enqueue(chain, int64(family.parents[index]))


@helper
def refit(chain: Chain, variable: int, keep_order: bool) -> None:
    """Give a variable its best parents, by stepwise selection among those that close no cycle or that precede it."""
    family = chain.dag.families[variable]
    mark_descendants(chain, variable, keep_order)
    while True:
        if family.scanned_key != family.key:
            list_candidates(chain, family, int64(NOBODY))
        open_pool(chain, family, int64(NOBODY), int64(NOBODY))
        start = chain.pool.count
        for index in range(BLOCKED + LISTED):
            candidate = int64(family.candidates[ADDITIONS + index])
            is_gaining = index < family.gaining or index >= BLOCKED
            if is_gaining and candidate != NOBODY and not has(chain.descendants, 0, candidate):
                extend_pool(chain, candidate)
        score = select(chain, family, int64(family.required), start, int64(0))
        if not score > family.score + TIE or chain.editor.changes[0].key == family.key:
            return
        _enqueue_around(chain, chain.editor.changes[0])
        _commit(chain, int64(1))


@helper
def drift(chain: Chain, variable: int) -> None:
    """Move a variable to a random place between its last parent and its first child. No family changes."""
    dag = chain.dag
    order, position = dag.order, dag.position
    direction, place = 2 * below(chain, 2) - 1, position[variable]
    end = place
    while 0 <= end + direction < len(order):
        other = order[end + direction]
        if has(dag.children, variable, other) if direction > 0 else has(dag.children, other, variable):
            break
        end += direction
    chain.pool.work += 20 + 3 * abs(end - place)
    for _ in range(below(chain, abs(end - place) + 1)):
        order[place] = order[place + direction]
        position[order[place]] = place
        place += direction
    order[place], position[variable] = variable, place
