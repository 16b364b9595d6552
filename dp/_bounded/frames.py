"""The stack of subproblems of the search, each with its remaining families and the dual solution that bounds it.

A family's *cost* is how far it scores below its variable's best family. Costs are whole numbers, so all arithmetic here
is exact. In any DAG, at least k members of a cluster are free (see `inequality.py`). Giving this inequality a dual
value y ≥ 0 raises the bound by k y, and lowers by y the *reduced cost* of the families that make a member free. Every
network then costs at least the bound plus the reduced costs of its families.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._core.jit import helper, inlined, kernel
from polybn.dp._bounded.inequality import Inequality, is_free, still_needed
from polybn.dp._bounded.sets import Set, Sets, common, get, is_empty, meets, nothing, pop, put, set_type

INFINITE = 1 << 61
_MAX_CLUSTERS = 4096
_CLUSTERS_PER_VARIABLE = 20


class Frames(NamedTuple):
    """The frame at depth d is entry or row d of the first seven arrays.

    Attributes:
        left: The variables that are not placed yet.
        bound: The lower bound on the cost of any network in the subproblem.
        first: With `end`: variable v may take the entries first[d, v] to end[d, v] - 1 of the three family arrays.
        end: See `first`.
        top: Where the next frame's entries start in the family arrays.
        first_cluster: With `end_cluster`: the frame's range in the four cluster arrays.
        end_cluster: See `first_cluster`.
        masks: A family array: the parents.
        reduced_costs: A family array: the reduced cost.
        families: A family array: the family's index in the root's table.
        clusters: A cluster array: the members.
        k: A cluster array: the k of the inequality.
        twins: A cluster array: its twins, if it has any.
        duals: A cluster array: the dual value.
        work: One number: the families visited so far.
        max_clusters: The most clusters in one frame.
    """

    left: Sets
    bound: Ints
    first: Ints
    end: Ints
    top: Ints
    first_cluster: Ints
    end_cluster: Ints
    masks: Sets
    reduced_costs: Ints
    families: NDArray[np.int32]
    clusters: Sets
    k: Ints
    twins: Sets
    duals: Ints
    work: Ints
    max_clusters: int


def max_clusters(variables: int) -> int:
    """Return how many clusters one frame may have."""
    return min(_MAX_CLUSTERS, _CLUSTERS_PER_VARIABLE * variables)


def frames_bytes(variables: int, families: int) -> int:
    """Return the memory of `new_frames`. A search touches all of it only if it never prunes a family."""
    set_bytes = set_type(variables).itemsize
    per_frame = (set_bytes + 12) * (families + 1) + (2 * set_bytes + 16) * (max_clusters(variables) + variables)
    return (variables + 2) * per_frame


def new_frames(variables: int, families: int) -> Frames:
    """Return an empty stack, with room for a frame at each depth and a spare one above the deepest."""
    depths, sets, clusters = variables + 2, set_type(variables), max_clusters(variables)
    bound, top, first_cluster, end_cluster = np.zeros((4, depths), np.int64)
    first, end = np.zeros((2, depths, variables), np.int64)
    return Frames(
        left=np.zeros(depths, sets),
        bound=bound,
        first=first,
        end=end,
        top=top,
        first_cluster=first_cluster,
        end_cluster=end_cluster,
        masks=np.empty(depths * (families + 1), sets),
        reduced_costs=np.empty(depths * (families + 1), np.int64),
        families=np.empty(depths * (families + 1), np.int32),
        clusters=np.empty(depths * clusters, sets),
        k=np.empty(depths * clusters, np.int64),
        twins=np.empty(depths * clusters, sets),
        duals=np.empty(depths * clusters, np.int64),
        work=np.zeros(1, np.int64),
        max_clusters=clusters,
    )


@inlined
def family_count(frames: Frames, depth: int) -> int:
    """Return how many entries of the family arrays a frame takes."""
    count: int = frames.top[depth] - (frames.top[depth - 1] if depth else 0)
    return count


@inlined
def least_reduced_cost(frames: Frames, first: int, end: int, cluster: Set) -> int:
    """Return the least reduced cost among the families in a range that have no parent in the cluster."""
    masks, reduced_costs, least = frames.masks[first:end], frames.reduced_costs[first:end], INFINITE
    for index in range(len(masks)):
        reduced_cost = reduced_costs[index]
        least = min(least, INFINITE if meets(get(masks, index), cluster) else reduced_cost)
    return least


@inlined
def inequality_at(frames: Frames, index: int) -> Inequality:
    """Return an entry of the cluster arrays."""
    return Inequality(get(frames.clusters, index), frames.k[index], get(frames.twins, index))


@helper
def adjust_reduced_costs(frames: Frames, depth: int, inequality: Inequality, amount: int) -> None:
    """Add `amount` to the reduced cost of each family that makes an unplaced member free."""
    cluster = inequality.cluster
    members = common(cluster, get(frames.left, depth))
    while not is_empty(members):
        variable, members = pop(members)
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
        frames.work[0] += 20 + end - first
        if inequality.k == 1:  # the usual case, which is faster without counting
            for index in range(len(masks)):
                reduced_costs[index] += 0 if meets(get(masks, index), cluster) else amount
        else:
            for index in range(len(masks)):
                reduced_costs[index] += amount if is_free(inequality, variable, get(masks, index)) else 0


@helper
def normalize(frames: Frames, depth: int, cutoff: int) -> bool:
    """Move each variable's least reduced cost into the bound. Return whether the bound stays below the cutoff."""
    members = get(frames.left, depth)
    while not is_empty(members):
        variable, members = pop(members)
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        if first == end:
            return False
        least = least_reduced_cost(frames, first, end, nothing(members))
        frames.bound[depth] += least
        frames.work[0] += 20 + end - first
        if least:
            reduced_costs = frames.reduced_costs[first:end]
            for index in range(len(reduced_costs)):
                reduced_costs[index] -= least
    return bool(frames.bound[depth] < cutoff)


@inlined
def has_room(frames: Frames, depth: int) -> bool:
    """Test whether the frame may have another cluster."""
    return bool(frames.end_cluster[depth] - frames.first_cluster[depth] < frames.max_clusters)


@inlined
def append_cluster(frames: Frames, depth: int, inequality: Inequality, dual: int) -> None:
    """Add a cluster to the list of the top frame. The bound and the reduced costs are left to the caller."""
    index = frames.end_cluster[depth]
    put(frames.clusters, index, inequality.cluster)
    put(frames.twins, index, inequality.twins)
    frames.k[index], frames.duals[index] = inequality.k, dual
    frames.end_cluster[depth] += 1


@helper
def copy_frame(frames: Frames, depth: int, target: Frames, to: int, left: Set, bound: int, cutoff: int) -> None:
    """Make the target's frame at depth `to` from a frame, for the variables `left` and with this bound.

    Only the families that can still lead below the cutoff are kept. Families come best first, so none is needed after
    one whose parents are all placed. The new frame may overwrite the old one, or the one below it.
    """
    top, members = np.uint64(target.top[to - 1] if to else 0), left
    while not is_empty(members):
        variable, members = pop(members)
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        masks, families = frames.masks[first:end], frames.families[first:end]
        reduced_costs = frames.reduced_costs[first:end]
        target.first[to, variable] = top
        for index in range(len(masks)):
            mask, reduced_cost = get(masks, index), reduced_costs[index]
            put(target.masks, top, mask)  # type: ignore[arg-type]
            target.reduced_costs[top], target.families[top] = reduced_cost, families[index]
            top += np.uint64(reduced_cost < cutoff - bound)  # keeps the entry or not, without a branch
            if not meets(mask, left):
                break
        target.end[to, variable] = top
        target.work[0] += 20 + 3 * len(masks)
    put(target.left, to, left)
    target.bound[to], target.top[to] = bound, top
    _copy_clusters(frames, depth, target, to)


@inlined
def _copy_clusters(frames: Frames, depth: int, target: Frames, to: int) -> None:
    """Copy the clusters that have a dual value, and still need a free member in the target's frame.

    In any other, a later free member only makes the inequality slack. So its dual value goes back into those families'
    reduced costs, and stays in the bound.
    """
    first, end, left = frames.first_cluster[depth], frames.end_cluster[depth], get(target.left, to)
    target.first_cluster[to] = target.end_cluster[to] = target.end_cluster[to - 1] if to else 0
    for index in range(first, end):
        inequality, dual = inequality_at(frames, index), frames.duals[index]
        if still_needed(inequality, left) <= 0:
            adjust_reduced_costs(target, to, inequality, dual)
        elif dual:
            append_cluster(target, to, inequality, dual)


@kernel
def move_frame(frames: Frames, depth: int, target: Frames, to: int, cutoff: int) -> None:
    """Copy a frame whose reduced costs are not negative, without the families that the cutoff rules out."""
    copy_frame(frames, depth, target, to, get(frames.left, depth), frames.bound[depth], cutoff)
