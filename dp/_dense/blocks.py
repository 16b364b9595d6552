"""The families of up to 63 variables, laid out so that α can be made for one block of subsets at a time.

A set is split into its *low* variables, the first few, and its *high* ones. The sets with the same high part form a
block that fits the cache. The n·2^n values of α are never stored: a block transforms the families that fit its high
part, which is equation 10 of Koivisto and Sood (2004) with the high variables as an earlier layer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints, popcount
from polybn._core.jit import helper, inlined, int64
from polybn.dp._dense.mobius import transform_in_place, transpose_in_place
from polybn.dp._dense.semiring import Ring, Values, clear, from_logs, plus, times

NO_PLACES = np.zeros((0, 0))


class LogWeights(NamedTuple):
    """ln β and ln q. Variable v owns the families starts[v] to starts[v + 1] - 1, in ascending order of mask.

    `places` is q, the prior on predecessor sets: [variable, mask], or [variable, size], or empty if it is uniform.
    """

    starts: Ints
    masks: Ints
    logs: Floats
    places: Floats = NO_PLACES

    @property
    def variables(self) -> int:
        return len(self.starts) - 1

    def children(self) -> Ints:
        return np.repeat(np.arange(self.variables), np.diff(self.starts))


class Weights(NamedTuple):
    """A problem in a semiring. A *run* is the families of one variable that have the same high parents.

    Variable v owns the runs from first_run[v] on, and run r the families from run_starts[r] on.
    """

    low: int
    first_run: Ints
    run_starts: Ints
    run_highs: Ints
    run_sizes: Ints  # the most low parents
    slots: NDArray[np.uint32]  # the low parents, squeezed
    values: Values
    places: Values


def as_weights(ring: Ring, problem: LogWeights, low: int) -> Weights:
    highs, lows = problem.masks >> low, problem.masks & (2**low - 1)
    begins = np.diff(highs, prepend=-1) != 0
    begins[problem.starts[:-1]] = True
    runs = np.flatnonzero(begins)
    return Weights(
        low,
        np.searchsorted(runs, problem.starts),
        np.append(runs, len(highs)),
        highs[runs],
        np.maximum.reduceat(np.bitwise_count(lows), runs).astype(np.int64),
        np.asarray(squeeze(lows, problem.children()), dtype=np.uint32),
        from_logs(ring, problem.logs),
        from_logs(ring, problem.places),
    )


@inlined
def squeeze(subset: Any, variable: Any) -> Any:
    """The index of a set among those that lack `variable`: the bits above it move down by one."""
    below = (1 << variable) - 1
    return subset & below | subset >> 1 & ~below


@inlined
def stretch(index: int, variable: int) -> int:
    """The inverse of `squeeze`."""
    below = (1 << variable) - 1
    return index & below | (index & ~below) << 1


@helper
def block_alpha(ring: Ring, weights: Weights, variable: int, high: int, alpha: Values) -> None:
    """q_v ⊗ α_v on the sets of a block that lack v."""
    clear(ring, alpha)
    largest = int64(0)
    for context in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[context] & ~high:
            first, end = weights.run_starts[context], weights.run_starts[context + 1]
            slots, values = weights.slots[first:end], weights.values[first:end]
            for family in range(len(slots)):
                alpha[slots[family]] = plus(ring, alpha[slots[family]], values[family])
            largest = max(largest, weights.run_sizes[context])
    transform_in_place(ring, alpha, largest)
    _weigh_places(ring, weights, variable, high, alpha)


@helper
def credit_families(ring: Ring, weights: Weights, variable: int, high: int, around: Values, credits: Values) -> None:
    """The transpose of `block_alpha`: each family S gains q_v(U) ⊗ around(U) from the block's sets U ⊇ S."""
    _weigh_places(ring, weights, variable, high, around)
    largest = int64(0)
    for context in range(weights.first_run[variable], weights.first_run[variable + 1]):
        largest = max(largest, weights.run_sizes[context])
    transpose_in_place(ring, around, largest)
    for context in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[context] & ~high:
            first, end = weights.run_starts[context], weights.run_starts[context + 1]
            slots, own = weights.slots[first:end], credits[first:end]
            for family in range(len(slots)):
                own[family] = plus(ring, own[family], around[slots[family]])


@inlined
def _weigh_places(ring: Ring, weights: Weights, variable: int, high: int, values: Values) -> None:
    if len(weights.places):
        for index in range(len(values)):
            predecessors = high << weights.low & ~(1 << variable) | stretch(index, variable)
            values[index] = times(ring, values[index], place_weight(weights, variable, predecessors))


@inlined
def place_weight(weights: Weights, variable: int, predecessors: int) -> Any:
    by_size = weights.places.shape[1] == len(weights.places)
    return weights.places[variable, popcount(predecessors) if by_size else predecessors]
