"""A lower bound on the cost of ordering the variables that are left, by dual ascent over clusters.

Costs are whole numbers, so this arithmetic is exact. A family's *cost* is how far it scores below its variable's best.
In any DAG, every set C has a member with no parent in C. So C may be given a *price* y: the bound rises by y, and each
family of a member that has no parent in C gets y cheaper. What is left of a family's cost is its *loss*. While no loss
is negative, every completion costs at least the bound plus the losses of its families.

The ascent looks for a cluster whose members cannot be ordered with their families of loss 0, shrinks it until it is
minimal, and gives it the highest price that it can bear (the bound of Trösser, de Givry and Katsirelos, 2021).

The root may also be handed clusters of a higher *rank* k: the first k members of C have fewer than k parents in C. Such
a price counts k times in the bound, and makes the families with fewer than k parents in C cheaper.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints, lowest, popcount
from polybn._core.jit import helper, inlined, int64

INFINITE = 1 << 61


class Frames(NamedTuple):
    """A stack of subproblems. In frame d, variable v may take the families at first[d, v] to end[d, v] - 1."""

    left: Ints  # the variables not yet placed, as a mask
    bound: Ints
    first: Ints
    end: Ints
    top: Ints  # where the next frame's families start
    masks: Ints
    reduced_costs: Ints
    families: NDArray[np.int32]
    cluster_count: Ints
    clusters: Ints
    ranks: Ints
    duals: Ints


class Tight(NamedTuple):
    """Scratch: variable v has counts[v] families of loss 0, whose masks are listed from starts[v] on."""

    starts: Ints
    counts: Ints
    masks: Ints
    children: Ints  # for each variable, those with such a family that has it as a parent
    least: Ints
    work: Ints  # one number: the families visited so far


@inlined
def least_loss(frames: Frames, first: int, end: int, cluster: int) -> int:
    """The least loss of the families in a range that have no parent in the cluster."""
    masks, reduced_costs, least = frames.masks[first:end], frames.reduced_costs[first:end], INFINITE
    for index in range(len(masks)):
        least = min(least, INFINITE if masks[index] & cluster else reduced_costs[index])
    return least


@inlined
def _add_loss(frames: Frames, first: int, end: int, cluster: int, amount: int) -> None:
    masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
    for index in range(len(masks)):
        reduced_costs[index] += 0 if masks[index] & cluster else amount


@helper
def _charge(frames: Frames, tight: Tight, depth: int, cluster: int, rank: int, amount: int) -> None:
    """Add to the loss of each family that belongs to an unplaced member and has fewer than `rank` parents inside."""
    members = cluster & frames.left[depth]
    while members:
        variable = lowest(members)
        members &= members - 1
        first, end = frames.first[depth, variable], frames.end[depth, variable]
        tight.work[0] += 20 + end - first
        if rank == 1:
            _add_loss(frames, first, end, cluster, amount)
        else:
            for index in range(first, end):
                frames.reduced_costs[index] += amount * (popcount(frames.masks[index] & cluster) < rank)


@inlined
def _list_tight(frames: Frames, tight: Tight, depth: int, variable: int, cluster: int) -> None:
    """Append a variable's families of loss 0 that have no parent in the cluster."""
    first, end = frames.first[depth, variable], frames.end[depth, variable]
    masks, reduced_costs = frames.masks[first:end], frames.reduced_costs[first:end]
    for index in range(len(masks)):
        if reduced_costs[index] | masks[index] & cluster == 0:
            parents = masks[index] & frames.left[depth]
            tight.masks[tight.starts[variable] + tight.counts[variable]] = parents
            tight.counts[variable] += 1
            while parents:
                tight.children[lowest(parents)] |= 1 << variable
                parents &= parents - 1


@inlined
def _stuck(tight: Tight, members: int, suspects: int, needed: int) -> int:
    """The members that remain when those with a tight family outside the rest are taken away, again and again.

    Only `suspects` can be the first to go. If one of `needed` goes, all are known to follow.
    """
    suspects &= members
    while suspects:
        variable = lowest(suspects)
        suspects &= suspects - 1
        tight.work[0] += 8
        for parents in tight.masks[tight.starts[variable] : tight.starts[variable] + tight.counts[variable]]:
            if not parents & members:
                if needed >> variable & 1:
                    return 0
                members ^= 1 << variable
                suspects |= tight.children[variable] & members
                break
    return members


@helper
def _minimal(tight: Tight, cluster: int, start: int) -> int:
    """A minimal stuck subset of a stuck set. Members are tried for removal from variable `start` on, in a circle."""
    needed = 0
    while cluster != needed:
        untried = cluster & ~needed
        variable = lowest(untried >> start << start if untried >> start else untried)
        smaller = _stuck(tight, cluster ^ 1 << variable, tight.children[variable], needed)
        if smaller:
            cluster = smaller
        else:
            needed |= 1 << variable
    return cluster


@helper
def ascend(frames: Frames, tight: Tight, depth: int, cutoff: int, start: int) -> bool:
    """Raise a frame's bound as far as the ascent goes. Return whether it stays below the cutoff."""
    first, end, stuck = frames.first[depth], frames.end[depth], frames.left[depth]
    for variable in range(len(first)):
        tight.children[variable] = tight.counts[variable] = 0
    for variable in range(len(first)):
        if stuck >> variable & 1:
            least = least_loss(frames, first[variable], end[variable], int64(0))
            frames.bound[depth] += least
            if frames.bound[depth] >= cutoff:
                return False
            if least:
                _add_loss(frames, first[variable], end[variable], int64(0), -least)
            _list_tight(frames, tight, depth, variable, int64(0))
            tight.work[0] += 40 + 2 * (end[variable] - first[variable])

    while frames.cluster_count[depth] < frames.clusters.shape[1]:
        stuck = _stuck(tight, stuck, stuck, int64(0))
        if not stuck:
            break
        if not _raise_price(frames, tight, depth, _minimal(tight, stuck, start), cutoff):
            return False
    return True


@inlined
def _raise_price(frames: Frames, tight: Tight, depth: int, cluster: int, cutoff: int) -> bool:
    price = INFINITE
    for variable in range(len(tight.least)):
        tight.least[variable] = -1
        if cluster >> variable & 1:
            first, end = frames.first[depth, variable], frames.end[depth, variable]
            tight.least[variable] = least_loss(frames, first, end, cluster)
            price = min(price, tight.least[variable])
            tight.work[0] += 20 + end - first
    frames.bound[depth] += price
    if frames.bound[depth] >= cutoff:
        return False
    _charge(frames, tight, depth, cluster, int64(1), -price)
    for variable in range(len(tight.least)):
        if tight.least[variable] == price:
            _list_tight(frames, tight, depth, variable, cluster)
    _append(frames, depth, cluster, int64(1), price)
    return True


@inlined
def _append(frames: Frames, depth: int, cluster: int, rank: int, price: int) -> None:
    index = frames.cluster_count[depth]
    frames.clusters[depth, index], frames.ranks[depth, index], frames.duals[depth, index] = cluster, rank, price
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
            masks, reduced_costs, families = (
                frames.masks[first:end],
                frames.reduced_costs[first:end],
                frames.families[first:end],
            )
            frames.first[target, variable] = top
            for index in range(len(masks)):
                mask, loss = masks[index], reduced_costs[index]
                frames.masks[top], frames.reduced_costs[top], frames.families[top] = mask, loss, families[index]
                top += np.uint64(loss < cutoff - bound)
                if not mask & left:
                    break
            frames.end[target, variable] = top
            tight.work[0] += 20 + 3 * len(masks)
    frames.left[target], frames.bound[target], frames.top[target], frames.cluster_count[target] = left, bound, top, 0


@helper
def pass_on_clusters(frames: Frames, tight: Tight, source: int, target: int, gone: int) -> int:
    """Give a copied frame the clusters with fewer members in `gone` than their rank.

    The others return their prices to the families. The result is what those prices added to the bound.
    """
    returned = 0
    for index in range(frames.cluster_count[source]):
        cluster, rank, price = frames.clusters[source, index], frames.ranks[source, index], frames.duals[source, index]
        if popcount(cluster & gone) >= rank:
            _charge(frames, tight, target, cluster, rank, price)
            returned += rank * price
        else:
            _append(frames, target, cluster, rank, price)
    return returned
