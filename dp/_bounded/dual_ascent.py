"""Greedy dual ascent over cluster inequalities, which raises the bound at every subset of the search.

A family is *tight* if its reduced cost is 0. The ascent finds a cluster whose members cannot be ordered using tight
families only, shrinks it until it is minimal, and gives it the largest dual value that keeps all reduced costs
non-negative. This is the bound of Trösser, de Givry and Katsirelos (2021). It is quick, but never lowers a dual value.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.jit import helper, inlined, int64, kernel
from polybn.dp._bounded.frames import (
    INFINITE,
    Frames,
    adjust_reduced_costs,
    append_cluster,
    has_room,
    least_reduced_cost,
    normalize,
)
from polybn.dp._bounded.inequality import Inequality
from polybn.dp._bounded.sets import (
    Set,
    Sets,
    common,
    flipped,
    get,
    has,
    is_empty,
    meets,
    nothing,
    pop,
    put,
    same,
    set_type,
    singleton,
    union,
    without,
)


class Tight(NamedTuple):
    """Work arrays. The parents of variable v's tight families are masks[first[v]:end[v]]."""

    first: Ints
    end: Ints
    masks: Sets
    children: Sets  # for each variable, the variables that have it as a parent in a tight family
    least: Ints  # for each member of the current cluster, its least reduced cost with no parent in the cluster


def new_tight(variables: int, families: int) -> Tight:
    """Return work arrays for frames of up to this many families."""
    first, end, least = np.zeros((3, variables), np.int64)
    return Tight(first, end, np.empty(families, set_type(variables)), np.zeros(variables, set_type(variables)), least)


@kernel
def ascend(frames: Frames, tight: Tight, depth: int, cutoff: int) -> bool:
    """Raise the top frame's bound by dual ascent. Return whether the bound stays below the cutoff."""
    if not normalize(frames, depth, cutoff):
        return False
    unordered = members = get(frames.left, depth)
    for variable in range(len(tight.children)):
        put(tight.children, variable, nothing(members))
    start = 0
    while not is_empty(members):
        variable, members = pop(members)
        tight.first[variable] = tight.end[variable] = start
        start += frames.end[depth, variable] - frames.first[depth, variable]
        _list_tight(frames, tight, depth, variable, nothing(members))

    while has_room(frames, depth):
        unordered = _unorderable(tight, frames.work, unordered, unordered, nothing(members))
        if is_empty(unordered):
            break
        if not _add_cluster(frames, tight, depth, _minimal_cluster(tight, frames.work, unordered), cutoff):
            return False
    return True


@inlined
def _list_tight(frames: Frames, tight: Tight, depth: int, variable: int, cluster: Set) -> None:
    """Append to `tight` the variable's tight families that have no parent in the cluster."""
    first, end = frames.first[depth, variable], frames.end[depth, variable]
    masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
    frames.work[0] += 20 + end - first
    for index in range(len(masks)):
        if reduced_costs[index] == 0 and not meets(get(masks, index), cluster):
            parents = common(get(masks, index), get(frames.left, depth))
            put(tight.masks, tight.end[variable], parents)
            tight.end[variable] += 1
            while not is_empty(parents):
                parent, parents = pop(parents)
                put(tight.children, parent, union(get(tight.children, parent), singleton(parents, variable)))


@inlined
def _unorderable(tight: Tight, work: Ints, members: Set, candidates: Set, needed: Set) -> Set:
    """Return the members that cannot be ordered using tight families only.

    A member is removed if it has a tight family with no parent among the remaining members, until none can be removed.
    Only `candidates` can be removed first. Removing one of `needed` is known to free all the others.
    """
    candidates, tried = common(candidates, members), 0
    while not is_empty(candidates):
        variable, candidates = pop(candidates)
        tried += 1
        for index in range(tight.first[variable], tight.end[variable]):
            if not meets(get(tight.masks, index), members):
                members = nothing(members) if has(needed, variable) else flipped(members, variable)
                candidates = common(union(candidates, get(tight.children, variable)), members)
                break
    work[0] += 8 * tried
    return members


@inlined
def _minimal_cluster(tight: Tight, work: Ints, cluster: Set) -> Set:
    """Shrink an unorderable set to a minimal one."""
    needed = nothing(cluster)
    while not same(cluster, needed):
        variable, _ = pop(without(cluster, needed))
        smaller = _unorderable(tight, work, flipped(cluster, variable), get(tight.children, variable), needed)
        if is_empty(smaller):
            needed = flipped(needed, variable)
        else:
            cluster = smaller
    return cluster


@helper
def _add_cluster(frames: Frames, tight: Tight, depth: int, cluster: Set, cutoff: int) -> bool:
    """Give a cluster the largest feasible dual value. Return whether the bound stays below the cutoff."""
    dual, members = INFINITE, cluster
    while not is_empty(members):
        variable, members = pop(members)
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        tight.least[variable] = least_reduced_cost(frames, first, end, cluster)
        dual = min(dual, tight.least[variable])
        frames.work[0] += 20 + end - first
    frames.bound[depth] += dual
    if frames.bound[depth] >= cutoff:
        return False
    inequality = Inequality(cluster, int64(1), nothing(cluster))
    adjust_reduced_costs(frames, depth, inequality, -dual)
    members = cluster
    while not is_empty(members):
        variable, members = pop(members)
        if tight.least[variable] == dual:
            _list_tight(frames, tight, depth, variable, cluster)
    append_cluster(frames, depth, inequality, dual)
    return True
