"""Finding inequalities that a distribution over each variable's families violates.

A cluster is violated if it expects less than one member with no parent in it. Short tabu searches look for such sets.
A set T of three or four variables is violated if it expects more than one member that has all the others as parents.
That is the k-cluster inequality with k = |T| - 1. Write c(T) for that expected number. Twins s and t with two more
members a and b are violated if c(abs) + c(abt) + c(st) - c(abst) > 2, so they are looked for around the heavy triples.
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn.dp._bounded.frames import Frames, append_cluster, has_room, inequality_at
from polybn.dp._bounded.inequality import Inequality, is_free
from polybn.dp._bounded.sets import (
    Set,
    Sets,
    common,
    flipped,
    get,
    has,
    is_empty,
    nothing,
    pop,
    put,
    same,
    set_type,
    singleton,
    size,
    union,
    without,
)

_TABU_STEPS = 5
_MIN_VIOLATION = 0.02
_MIN_PROBABILITY = 0.15  # of a family whose subsets are tried as T
_TWIN_TURNS = 3  # twins are looked for in every third round


class Weighted(NamedTuple):
    """Some families of each variable: those of v are the entries first[v] to end[v] - 1."""

    first: Ints
    end: Ints
    masks: Sets
    weights: Floats


class Scratch(NamedTuple):
    """Work arrays, with an entry for each variable."""

    changes: Floats
    neighbours: Sets  # its parents and children in the likely families


def new_scratch(variables: int) -> Scratch:
    """Return work arrays for `separate`."""
    return Scratch(np.zeros(variables), np.zeros(variables, set_type(variables)))


@helper
def separate(frames: Frames, depth: int, support: Weighted, scratch: Scratch, turn: int) -> None:
    """Add violated inequalities to the top frame, with the dual value 0. The weights must be probabilities.

    Most searches start from the frame's clusters, and the others from single variables. `turn` varies the starts.
    """
    left, first = get(frames.left, depth), frames.first_cluster[depth]
    count, members, changes = frames.end_cluster[depth] - first, left, scratch.changes
    _find_neighbours(support, left if turn % _TWIN_TURNS == _TWIN_TURNS - 1 else nothing(left), scratch.neighbours)
    while not is_empty(members):
        variable, members = pop(members)
        scattered = (turn * len(changes) + variable) * 0x5851F42D4C957F2D >> 24 & 0xFFFFFFFF
        if count:
            start = common(get(frames.clusters, first + scattered % count), left)
            _tabu_search(frames, depth, support, changes, start)
        if (variable + turn) % 2:
            _tabu_search(frames, depth, support, changes, singleton(left, variable))
        for index in range(support.first[variable], support.end[variable]):
            if support.weights[index] > _MIN_PROBABILITY:
                _try_subsets(frames, depth, support, scratch.neighbours, variable, get(support.masks, index))


@inlined
def _find_neighbours(support: Weighted, children: Set, neighbours: Sets) -> None:
    for variable in range(len(neighbours)):
        put(neighbours, variable, nothing(children))
    while not is_empty(children):
        child, children = pop(children)
        for index in range(support.first[child], support.end[child]):
            parents = get(support.masks, index) if support.weights[index] > _MIN_PROBABILITY else nothing(children)
            put(neighbours, child, union(get(neighbours, child), parents))
            while not is_empty(parents):
                parent, parents = pop(parents)
                put(neighbours, parent, union(get(neighbours, parent), singleton(parents, child)))


@helper
def _tabu_search(frames: Frames, depth: int, support: Weighted, changes: Floats, cluster: Set) -> None:
    """Add or remove the best variable a few times, each at most once. Keep the most violated cluster on the way."""
    tabu, best, least = nothing(cluster), nothing(cluster), 1 - _MIN_VIOLATION
    for _ in range(_TABU_STEPS):
        sources, parents = _expected_sources(support, changes, cluster)
        chosen, best_change = -1, math.inf
        candidates = without(union(parents, cluster) if size(cluster) > 1 else parents, tabu)
        frames.work[0] += 50 + 25 * (size(candidates) + size(cluster))
        while not is_empty(candidates):
            variable, candidates = pop(candidates)
            change = changes[variable] + (0.0 if has(cluster, variable) else _as_source(support, variable, cluster))
            if change < best_change:
                chosen, best_change = variable, change
        if chosen < 0:
            break
        cluster, tabu = flipped(cluster, chosen), flipped(tabu, chosen)
        if sources + best_change < least:
            best, least = cluster, sources + best_change
    if not is_empty(best):
        _add_new(frames, depth, Inequality(best, int64(1), nothing(best)))


@inlined
def _as_source(support: Weighted, variable: int, cluster: Set) -> float:
    """Return the probability that the variable has no parent in the cluster."""
    first, end = support.first[variable], support.end[variable]
    masks, weights, total = support.masks[first:end], support.weights[first:end], 0.0
    for index in range(len(masks)):
        total += weights[index] * is_empty(common(get(masks, index), cluster))
    return total


@inlined
def _expected_sources(support: Weighted, changes: Floats, cluster: Set) -> tuple[float, Set]:
    """Return how many members are expected to have no parent in the cluster, and the parents of those families.

    Also set `changes` to how that number changes for the present members, if one variable is added or removed.
    """
    for variable in range(len(changes)):
        changes[variable] = 0.0
    sources, members, all_parents = 0.0, cluster, nothing(cluster)
    while not is_empty(members):
        variable, members = pop(members)
        for index in range(support.first[variable], support.end[variable]):
            parents, weight = get(support.masks, index), support.weights[index]
            inside = common(parents, cluster)
            if is_empty(inside):
                sources += weight
                changes[variable] -= weight
                all_parents = union(all_parents, parents)
                while not is_empty(parents):
                    parent, parents = pop(parents)
                    changes[parent] -= weight
            elif size(inside) == 1:
                changes[pop(inside)[0]] += weight
    return sources, all_parents


@inlined
def _try_subsets(frames: Frames, depth: int, support: Weighted, neighbours: Sets, child: int, parents: Set) -> None:
    """Try as T the child with each two and each three of its parents."""
    while not is_empty(parents):
        first, parents = pop(parents)
        later = parents
        while not is_empty(later):
            second, later = pop(later)
            triple, latest = flipped(flipped(singleton(parents, child), first), second), later
            expected, sinks = _try_set(frames, depth, support, triple)
            if expected > 0.5 + _MIN_VIOLATION:
                _try_twins(frames, depth, support, neighbours, triple)
            while sinks > 1 and not is_empty(latest):
                third, latest = pop(latest)
                _try_set(frames, depth, support, flipped(triple, third))


@helper
def _try_set(frames: Frames, depth: int, support: Weighted, cluster: Set) -> tuple[float, int]:
    """Add the inequality of T if it is violated. Return c(T), and how many members can have the others as parents."""
    expected, sinks, members = 0.0, 0, cluster
    while not is_empty(members):
        variable, members = pop(members)
        before = expected
        for index in range(support.first[variable], support.end[variable]):
            if is_empty(without(flipped(cluster, variable), get(support.masks, index))):
                expected += support.weights[index]
        sinks += expected > before
        frames.work[0] += 20 + 2 * (support.end[variable] - support.first[variable])
    if expected > 1 + _MIN_VIOLATION:
        _add_new(frames, depth, Inequality(cluster, size(cluster) - 1, nothing(cluster)))
    return expected, sinks


@helper
def _try_twins(frames: Frames, depth: int, support: Weighted, neighbours: Sets, triple: Set) -> None:
    """Try as twins each member of a triple with each neighbour that it shares with another member."""
    members = triple
    while not is_empty(members):
        twin, members = pop(members)
        first, rest = pop(flipped(triple, twin))
        shared = common(get(neighbours, twin), union(get(neighbours, first), get(neighbours, pop(rest)[0])))
        others = without(shared, triple)
        while not is_empty(others):
            other, others = pop(others)
            inequality = Inequality(flipped(triple, other), int64(2), flipped(singleton(triple, twin), other))
            if _expected_free(frames, support, inequality) < 2 - _MIN_VIOLATION:
                _add_new(frames, depth, inequality)


@inlined
def _expected_free(frames: Frames, support: Weighted, inequality: Inequality) -> float:
    expected, members = 0.0, inequality.cluster
    while not is_empty(members):
        variable, members = pop(members)
        for index in range(support.first[variable], support.end[variable]):
            expected += support.weights[index] * is_free(inequality, variable, get(support.masks, index))
        frames.work[0] += 20 + 3 * (support.end[variable] - support.first[variable])
    return expected


@inlined
def _add_new(frames: Frames, depth: int, inequality: Inequality) -> None:
    for index in range(frames.first_cluster[depth], frames.end_cluster[depth]):
        cluster, k, twins = inequality_at(frames, index)
        if same(cluster, inequality.cluster) and k == inequality.k and same(twins, inequality.twins):
            return
    if has_room(frames, depth):
        append_cluster(frames, depth, inequality, int64(0))
