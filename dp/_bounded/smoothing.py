"""Dual values close to those of the LP over the clusters, by coordinate ascent on a smoothed bound.

The bound has each variable's least reduced cost as a term. With the soft minimum -t log Σ e^(-reduced cost / t) in its
place, the bound is smooth and concave in the dual values. Give each family a probability in proportion to its *weight*
e^(-reduced cost / t). The derivative by a cluster's dual value is then k less the expected number of its free members.
A *round* adds violated inequalities, and makes some damped Newton steps on each dual value. The temperature t falls
from round to round.

Floating-point numbers only propose the dual values. These are applied as whole numbers, so the bound stays exact.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats
from polybn._core.jit import fast_math, helper, inlined, kernel
from polybn.dp._bounded.dual_ascent import Tight, ascend
from polybn.dp._bounded.frames import (
    Frames,
    adjust_reduced_costs,
    copy_frame,
    family_count,
    inequality_at,
    move_frame,
    normalize,
)
from polybn.dp._bounded.inequality import Inequality, is_free, still_needed
from polybn.dp._bounded.separation import Scratch, Weighted, new_scratch, separate
from polybn.dp._bounded.sets import Set, common, get, is_empty, meets, pop, put

_SWEEPS = 6
_MAX_REDUCED_COST = 10.0  # in temperatures; a dearer family gets no weight
_MAX_MOVE = 2.0  # of a dual value in one round, in temperatures, so that the families with no weight stay unlikely
_MAX_STEP = 1.5
_OVER_RELAXATION = 1.5
_MIN_SUPPORT = 0.02  # separation sees only the families of a higher probability
_LAST_TEMPERATURE = 0.1
_MAX_TOTAL = 2.0**57  # of all dual values. One more round cannot take a sum from here to `INFINITE`.


class Schedule(NamedTuple):
    """The number of rounds, and the first temperature. Temperatures are fractions of the gap for each variable."""

    rounds: int
    temperature: float


class _Space(NamedTuple):
    """Work arrays."""

    likely: Weighted  # the families that have a weight
    support: Weighted
    totals: Floats  # each variable's sum of weights
    scratch: Scratch
    moves: Floats  # of each cluster's dual value in this round, in temperatures


def smoothing_bytes(variables: int, families: int, set_bytes: int) -> int:
    """Return the memory of the work arrays."""
    return 2 * (set_bytes + 8) * families + (256 + set_bytes) * variables


def smooth(frames: Frames, tight: Tight, depth: int, cutoff: int, schedule: Schedule) -> Iterator[int]:
    """Improve the dual values of the top frame, and yield a bound on its subproblem after each round.

    The rounds work on a copy. It replaces the frame at the end, if its bound is higher. A bound that reaches the cutoff
    is written to the frame at once.
    """
    spare, best = depth + 1, int(frames.bound[depth])
    variables = max(int(np.bitwise_count(frames.left["words"][depth].view(np.uint64)).sum()), 1)
    space, first_gap = _new_space(frames, family_count(frames, depth)), cutoff - best
    move_frame(frames, depth, frames, spare, cutoff)
    is_open = True
    for turn, progress in enumerate(np.linspace(0, 1, schedule.rounds).tolist()):
        temperature = (schedule.temperature * first_gap) ** (1 - progress)
        temperature *= (_LAST_TEMPERATURE * (cutoff - best)) ** progress / variables
        is_open, total = _round(frames, spare, space, temperature, turn, cutoff)
        if not is_open:
            break
        if total > _MAX_TOTAL:
            return
        best = max(best, int(frames.bound[spare]))
        yield best
    if not (is_open and ascend(frames, tight, spare, cutoff)):
        frames.bound[depth] = cutoff
    elif frames.bound[spare] > frames.bound[depth]:
        move_frame(frames, spare, frames, depth, cutoff)


def _new_space(frames: Frames, families: int) -> _Space:
    variables = frames.first.shape[1]
    likely, support = (
        Weighted(first, end, np.empty(families, frames.masks.dtype), np.empty(families))
        for first, end in np.zeros((2, 2, variables), np.int64)
    )
    return _Space(likely, support, np.zeros(variables), new_scratch(variables), np.zeros(frames.max_clusters))


@kernel
def _round(frames: Frames, depth: int, space: _Space, temperature: float, turn: int, cutoff: int) -> tuple[bool, float]:
    """Return whether the bound stays below the cutoff, and the sum of the dual values, each taken k times."""
    if not normalize(frames, depth, cutoff):
        return False, 0.0
    _weigh(frames, depth, space, temperature)
    separate(frames, depth, space.support, space.scratch, turn)
    left, first = get(frames.left, depth), frames.first_cluster[depth]
    moves = space.moves[: frames.end_cluster[depth] - first]
    for index in range(len(moves)):
        moves[index] = 0.0
    for _ in range(_SWEEPS):
        for index in range(len(moves)):
            moves[index] = _newton_step(frames, left, space, first + index, moves[index], temperature)

    total = 0.0
    for index in range(len(moves)):
        inequality, dual = inequality_at(frames, first + index), frames.duals[first + index]
        change = max(math.floor(moves[index] * temperature), -dual)
        if change:
            adjust_reduced_costs(frames, depth, inequality, -change)
            frames.bound[depth] += change * still_needed(inequality, left)
            frames.duals[first + index] += change
        total += float(inequality.k) * (dual + change)
    if not normalize(frames, depth, cutoff):
        return False, total
    copy_frame(frames, depth, frames, depth, left, frames.bound[depth], cutoff)
    return True, total


@helper
def _weigh(frames: Frames, depth: int, space: _Space, temperature: float) -> None:
    """List the likely families with their weights, and the support with its probabilities."""
    likely, left, count = space.likely, get(frames.left, depth), 0
    members, supported = left, 0
    while not is_empty(members):
        variable, members = pop(members)
        likely.first[variable], total = count, 0.0
        for entry in range(frames.first[depth, variable], frames.end[depth, variable]):
            if frames.reduced_costs[entry] <= _MAX_REDUCED_COST * temperature:
                put(likely.masks, count, get(frames.masks, entry))
                likely.weights[count] = math.exp(-frames.reduced_costs[entry] / temperature)
                total += likely.weights[count]
                count += 1
        likely.end[variable], space.totals[variable] = count, total
        supported = _list_support(space, variable, left, supported)
    frames.work[0] += family_count(frames, depth) + 20 * count


@inlined
def _list_support(space: _Space, variable: int, left: Set, count: int) -> int:
    """Append the variable's most likely families to the support, which has `count` entries. Return the new count."""
    likely, support, total = space.likely, space.support, 0.0
    support.first[variable] = count
    for index in range(likely.first[variable], likely.end[variable]):
        if likely.weights[index] >= min(_MIN_SUPPORT * space.totals[variable], 1.0):
            put(support.masks, count, common(get(likely.masks, index), left))
            support.weights[count] = likely.weights[index]
            total += likely.weights[index]
            count += 1
    support.end[variable] = count
    for index in range(support.first[variable], count):
        support.weights[index] /= total
    return count


@inlined
def _newton_step(frames: Frames, left: Set, space: _Space, index: int, move: float, temperature: float) -> float:
    """Change the weights as one step on a cluster's dual value would. Return its move, which includes the step."""
    inequality = inequality_at(frames, index)
    slope, curvature, members = float(still_needed(inequality, left)), 1e-9, common(inequality.cluster, left)
    while not is_empty(members):
        variable, members = pop(members)
        probability = _weight_in_cut(space.likely, variable, inequality) / space.totals[variable]
        slope -= probability
        curvature += probability * (1 - probability)
        frames.work[0] += 20 + 2 * (space.likely.end[variable] - space.likely.first[variable])
    step = _OVER_RELAXATION * slope / (curvature + abs(slope) / 2)
    if not abs(step) > 1e-3:  # also if a weight has overflowed
        return move
    lowest = max(-_MAX_MOVE, -frames.duals[index] / temperature)
    target = max(lowest, min(_MAX_MOVE, move + max(-_MAX_STEP, min(_MAX_STEP, step))))
    if target != move:
        factor, members = math.exp(target - move), common(inequality.cluster, left)
        while not is_empty(members):
            variable, members = pop(members)
            space.totals[variable] = _scale_cut(space.likely, variable, inequality, factor)
    return target


@fast_math("reassoc", inline=True)
def _weight_in_cut(likely: Weighted, variable: int, inequality: Inequality) -> float:
    """Add up the weights of the families that make a member free."""
    first, end = likely.first[variable], likely.end[variable]
    masks, weights, total = likely.masks[first:end], likely.weights[first:end], 0.0
    if inequality.k == 1:  # the usual case, which is faster without counting
        for index in range(len(masks)):
            total += 0.0 if meets(get(masks, index), inequality.cluster) else weights[index]
    else:
        for index in range(len(masks)):
            total += weights[index] * is_free(inequality, variable, get(masks, index))
    return total


@fast_math("reassoc", inline=True)
def _scale_cut(likely: Weighted, variable: int, inequality: Inequality, factor: float) -> float:
    """Multiply those weights by a factor. Return the variable's new sum of weights."""
    first, end = likely.first[variable], likely.end[variable]
    masks, weights, total = likely.masks[first:end], likely.weights[first:end], 0.0
    if inequality.k == 1:
        for index in range(len(masks)):
            weights[index] *= 1.0 if meets(get(masks, index), inequality.cluster) else factor
            total += weights[index]
    else:
        for index in range(len(masks)):
            weights[index] *= factor if is_free(inequality, variable, get(masks, index)) else 1.0
            total += weights[index]
    return total
