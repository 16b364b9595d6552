"""A lower bound on the cost of ordering the remaining variables, by dual ascent over cluster inequalities.

A family's *cost* is how far it scores below its variable's best family. Costs are whole numbers, so all arithmetic here
is exact. In any DAG, every set C of variables has a member with no parent in C. Giving this cluster inequality a dual
value y raises the bound by y, and lowers by y the *reduced cost* of each member's families that have no parent in C.
As long as no reduced cost is negative, every network costs at least the bound plus the reduced costs of its families.

A family is *tight* if its reduced cost is 0. The ascent finds a cluster whose members cannot be ordered using tight
families only, shrinks it until it is minimal, and gives it the largest dual value that keeps all reduced costs
non-negative. This is the bound of Trösser, de Givry and Katsirelos (2021).

The root may also be given k-cluster inequalities: the first k members of C have fewer than k parents in C. Their dual
values count k times in the bound, and lower the reduced costs of the families with fewer than k parents in C.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints, lowest, popcount
from polybn._core.jit import helper, inlined, int64

INFINITE = 1 << 61


class Frames(NamedTuple):
    """The stack of subproblems of the search. The frame at depth d is entry or row d of most arrays.

    Attributes:
        left: The variables that are not placed yet, as a mask.
        bound: The lower bound on the cost of any network in the subproblem.
        first: With `end`: variable v may take the entries first[d, v] to end[d, v] - 1 of the three family arrays.
        end: See `first`.
        top: Where the next frame's entries start in the family arrays.
        masks: A family array: the parents.
        reduced_costs: A family array: the reduced cost.
        families: A family array: the family's index in the root's table.
        cluster_count: How many clusters have a dual value.
        clusters: The members of each of those clusters, as a mask.
        k: The k of each cluster's inequality.
        duals: The dual value of each cluster.
    """

    left: Ints
    bound: Ints
    first: Ints
    end: Ints
    top: Ints
    masks: Ints
    reduced_costs: Ints
    families: NDArray[np.int32]
    cluster_count: Ints
    clusters: Ints
    k: Ints
    duals: Ints


class Tight(NamedTuple):
    """Work arrays. Variable v has counts[v] tight families, whose parents are listed in `masks` from starts[v] on."""

    starts: Ints
    counts: Ints
    masks: Ints
    children: Ints  # for each variable, a mask of the variables that have it as a parent in a tight family
    least: Ints  # for each member of the current cluster, its least reduced cost with no parent in the cluster
    work: Ints  # one number: the families visited so far


@inlined
def least_reduced_cost(frames: Frames, first: int, end: int, cluster: int) -> int:
    """Return the least reduced cost among the families in a range that have no parent in the cluster."""
    masks, reduced_costs, least = frames.masks[first:end], frames.reduced_costs[first:end], INFINITE
    for index in range(len(masks)):
        least = min(least, INFINITE if masks[index] & cluster else reduced_costs[index])
    return least


@inlined
def _add_reduced_cost(frames: Frames, first: int, end: int, cluster: int, amount: int) -> None:
    masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
    for index in range(len(masks)):
        reduced_costs[index] += 0 if masks[index] & cluster else amount


@helper
def _adjust_reduced_costs(frames: Frames, tight: Tight, depth: int, cluster: int, k: int, amount: int) -> None:
    """Add `amount` to the reduced cost of each unplaced member's families with fewer than k parents in the cluster."""
    members = cluster & frames.left[depth]
    while members:
        variable = lowest(members)
        members &= members - 1
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        tight.work[0] += 20 + end - first
        if k == 1:
            _add_reduced_cost(frames, first, end, cluster, amount)
        else:
            for index in range(first, end):
                frames.reduced_costs[index] += amount if popcount(frames.masks[index] & cluster) < k else 0


@inlined
def _list_tight(frames: Frames, tight: Tight, depth: int, variable: int, cluster: int) -> None:
    """Append to `tight` the variable's tight families that have no parent in the cluster."""
    first, end = frames.first[depth, variable], frames.end[depth, variable]
    masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
    for index in range(len(masks)):
        if (reduced_costs[index] | (masks[index] & cluster)) == 0:  # both are zero, tested with one branch
            parents = masks[index] & frames.left[depth]
            tight.masks[tight.starts[variable] + tight.counts[variable]] = parents
            tight.counts[variable] += 1
            while parents:
                tight.children[lowest(parents)] |= 1 << variable
                parents &= parents - 1


@inlined
def _unorderable(tight: Tight, members: int, candidates: int, needed: int) -> int:
    """Return the members that cannot be ordered using tight families only.

    A member is removed if it has a tight family with no parent among the remaining members, until none can be removed.
    Only `candidates` can be removed first. Removing one of `needed` is known to free all the others, and gives 0.
    """
    candidates &= members
    while candidates:
        variable = lowest(candidates)
        candidates &= candidates - 1
        tight.work[0] += 8
        for parents in tight.masks[tight.starts[variable] : tight.starts[variable] + tight.counts[variable]]:
            if not parents & members:
                if needed >> variable & 1:
                    return 0
                members ^= 1 << variable
                candidates |= tight.children[variable] & members
                break
    return members


@helper
def _minimal_cluster(tight: Tight, cluster: int, start: int) -> int:
    """Shrink an unorderable set to a minimal one. Members are tried in cyclic order from the variable `start`."""
    needed = 0
    while cluster != needed:
        untried = cluster & ~needed
        variable = lowest(untried >> start << start if untried >> start else untried)
        smaller = _unorderable(tight, cluster ^ 1 << variable, tight.children[variable], needed)
        if smaller:
            cluster = smaller
        else:
            needed |= 1 << variable
    return cluster


@helper
def ascend(frames: Frames, tight: Tight, depth: int, cutoff: int, start: int) -> bool:
    """Raise a frame's bound by dual ascent. Return whether the bound stays below the cutoff."""
    first, end, unordered = frames.first[depth], frames.end[depth], frames.left[depth]
    for variable in range(len(first)):
        tight.children[variable] = tight.counts[variable] = 0
    for variable in range(len(first)):
        if unordered >> variable & 1:
            least = least_reduced_cost(frames, first[variable], end[variable], int64(0))
            frames.bound[depth] += least
            if frames.bound[depth] >= cutoff:
                return False
            if least:
                _add_reduced_cost(frames, first[variable], end[variable], int64(0), -least)
            _list_tight(frames, tight, depth, variable, int64(0))
            tight.work[0] += 40 + 2 * (end[variable] - first[variable])

    while frames.cluster_count[depth] < frames.clusters.shape[1]:
        unordered = _unorderable(tight, unordered, unordered, int64(0))
        if not unordered:
            break
        if not _add_cluster(frames, tight, depth, _minimal_cluster(tight, unordered, start), cutoff):
            return False
    return True


@inlined
def _add_cluster(frames: Frames, tight: Tight, depth: int, cluster: int, cutoff: int) -> bool:
    """Give a cluster the largest feasible dual value. Return whether the bound stays below the cutoff."""
    dual = INFINITE
    for variable in range(len(tight.least)):
        tight.least[variable] = -1
        if cluster >> variable & 1:
            first, end = frames.first[depth, variable], frames.end[depth, variable]
            tight.least[variable] = least_reduced_cost(frames, first, end, cluster)
            dual = min(dual, tight.least[variable])
            tight.work[0] += 20 + end - first
    frames.bound[depth] += dual
    if frames.bound[depth] >= cutoff:
        return False
    _adjust_reduced_costs(frames, tight, depth, cluster, int64(1), -dual)
    for variable in range(len(tight.least)):
        if tight.least[variable] == dual:
            _list_tight(frames, tight, depth, variable, cluster)
    _append(frames, depth, cluster, int64(1), dual)
    return True


@inlined
def _append(frames: Frames, depth: int, cluster: int, k: int, dual: int) -> None:
    index = frames.cluster_count[depth]
    frames.clusters[depth, index], frames.k[depth, index], frames.duals[depth, index] = cluster, k, dual
    frames.cluster_count[depth] += 1


@helper
def copy_frame(frames: Frames, tight: Tight, source: int, target: int, left: int, bound: int, cutoff: int) -> None:
    """Start a frame for the variables `left`, with the families that can still lead below the cutoff.

    Families come best first, so none is needed after one whose parents are all placed. Clusters are not copied.
    """
    top = np.uint64(frames.top[target - 1] if target else 0)
    for variable in range(frames.first.shape[1]):
        if left >> variable & 1:
            first, end = frames.first[source, variable], frames.end[source, variable]
            masks, families = frames.masks[first:end], frames.families[first:end]
            reduced_costs = frames.reduced_costs[first:end]
            frames.first[target, variable] = top
            for index in range(len(masks)):
                mask, reduced_cost = masks[index], reduced_costs[index]
                frames.masks[top], frames.reduced_costs[top], frames.families[top] = mask, reduced_cost, families[index]
                top += np.uint64(reduced_cost < cutoff - bound)  # keeps the entry or not, without a branch
                if not mask & left:
                    break
            frames.end[target, variable] = top
            tight.work[0] += 20 + 3 * len(masks)
    frames.left[target], frames.bound[target], frames.top[target], frames.cluster_count[target] = left, bound, top, 0


@helper
def copy_clusters(frames: Frames, tight: Tight, source: int, target: int, removed: int) -> int:
    """Copy to the target frame the k-clusters that have fewer than k members in `removed`.

    The dual values of the others go back into the reduced costs. Return what they contributed to the bound.
    """
    dropped_bound = 0
    for index in range(frames.cluster_count[source]):
        cluster, k, dual = frames.clusters[source, index], frames.k[source, index], frames.duals[source, index]
        if popcount(cluster & removed) >= k:
            _adjust_reduced_costs(frames, tight, target, cluster, k, dual)
            dropped_bound += k * dual
        else:
            _append(frames, target, cluster, k, dual)
    return dropped_bound
