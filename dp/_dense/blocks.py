"""The family weights of up to 63 variables, arranged so that α can be computed for one block of subsets at a time.

The notation is that of Koivisto and Sood (2004). β_v(S) is the weight of the family of v with the parents S. α_v(U) is
the ⊕ of β_v(S) over all S ⊆ U. q_v(U), the order prior, is the weight of U as the set of predecessors of v.

The first few variables are called *low* and the others *high*. The subsets with the same high variables form a *block*,
which fits the cache. The n·2^n values of α are never stored. For each block, the families whose high parents lie in the
block's high variables are transformed again. This is equation 10 of the paper, with the high variables as an earlier
layer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints, popcount
from polybn._core.jit import by_class, helper, inlined, int64
from polybn.dp._dense.mobius import transform_in_place, transpose_in_place
from polybn.dp._dense.semiring import (
    PLAIN,
    Max,
    Plain,
    Ring,
    Values,
    Wide,
    clear,
    from_logs,
    narrow,
    plus,
    power_of_two,
    times,
    widen_in_place,
    widened,
)

UNIFORM_ORDER_PRIOR = np.zeros((0, 0))
_LEAST_EXPONENT, _MOST_EXPONENT = -930, 980  # of a float, with room for the sums


class LogWeights(NamedTuple):
    """The input of the DP: ln β and ln q.

    Attributes:
        starts: Variable v has the families starts[v] to starts[v + 1] - 1, in ascending order of mask.
        masks: The parents of each family.
        logs: ln β of each family.
        log_order_prior: ln q, indexed by [variable, mask] or by [variable, number of predecessors]. Empty if uniform.
    """

    starts: Ints
    masks: Ints
    logs: Floats
    log_order_prior: Floats = UNIFORM_ORDER_PRIOR

    @property
    def variables(self) -> int:
        """The number of variables."""
        return len(self.starts) - 1

    def children(self) -> Ints:
        """Return the child of each family."""
        return np.repeat(np.arange(self.variables), np.diff(self.starts))


class Weights(NamedTuple):
    """`LogWeights` converted to a semiring. A *run* is the families of one variable with the same high parents.

    Attributes:
        low: The number of low variables.
        first_run: Variable v has the runs first_run[v] to first_run[v + 1] - 1.
        run_starts: Run r has the families run_starts[r] to run_starts[r + 1] - 1.
        run_highs: The high parents of each run.
        run_sizes: The largest number of low parents in each run.
        run_exponents: In WIDE, the largest exponent in each run.
        slots: The low parents of each family, as an index into its child's α. See `squeeze`.
        values: β of each family.
        order_prior: q, indexed as in `LogWeights`.
    """

    low: int
    first_run: Ints
    run_starts: Ints
    run_highs: Ints
    run_sizes: Ints
    run_exponents: Floats
    slots: NDArray[np.uint32]
    values: Values
    order_prior: Values


def as_weights(ring: Ring, log_weights: LogWeights, low: int) -> Weights:
    """Convert log weights to a semiring, for blocks with `low` low variables."""
    highs, lows = log_weights.masks >> low, log_weights.masks & (2**low - 1)
    begins = np.diff(highs, prepend=-1) != 0
    begins[log_weights.starts[:-1]] = True
    runs, values = np.flatnonzero(begins), from_logs(ring, log_weights.logs)
    return Weights(
        low,
        np.searchsorted(runs, log_weights.starts),
        np.append(runs, len(highs)),
        highs[runs],
        np.maximum.reduceat(np.bitwise_count(lows), runs).astype(np.int64),
        np.maximum.reduceat(values.imag, runs),
        np.asarray(squeeze(lows, log_weights.children()), dtype=np.uint32),
        values,
        from_logs(ring, log_weights.log_order_prior),
    )


@inlined
def squeeze(subset: Any, variable: Any) -> Any:
    """Return the index of a subset among those without `variable`: the higher bits move down by one."""
    below = (1 << variable) - 1
    return subset & below | subset >> 1 & ~below


@inlined
def unsqueeze(index: int, variable: int) -> int:
    """Return the subset that has this index among those without `variable`."""
    below = (1 << variable) - 1
    return index & below | (index & ~below) << 1


@helper
def block_alpha(ring: Ring, weights: Weights, variable: int, high: int, alpha: Values) -> None:
    """Fill `alpha` with q_v(U) ⊗ α_v(U), for the block's sets U that do not contain the variable v."""
    _fill_alpha(ring, weights, variable, high, alpha)
    _apply_order_prior(ring, weights, variable, high, alpha)


@inlined
def _transform_families(ring: Ring, weights: Weights, variable: int, high: int, alpha: Values) -> None:
    clear(ring, alpha)
    largest = int64(0)
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] & ~high:
            first, end = weights.run_starts[run], weights.run_starts[run + 1]
            slots, values = weights.slots[first:end], weights.values[first:end]
            for family in range(len(slots)):
                alpha[slots[family]] = plus(ring, alpha[slots[family]], values[family])
            largest = max(largest, weights.run_sizes[run])
    transform_in_place(ring, alpha, largest)


def _transform_wide_families(ring: Wide, weights: Weights, variable: int, high: int, alpha: Values) -> None:
    """Transform in plain floats with one exponent for the block, if their range allows. That is ten times as fast.

    Every α is at least the weight of a family with no low parent. The best of those gets the exponent
    `_LEAST_EXPONENT`, so whatever underflows is far below its last digit.
    """
    least, most = _exponent_range(ring, weights, variable, high)
    if least == ring.zero.imag or most - least > _MOST_EXPONENT - _LEAST_EXPONENT:
        _transform_families(ring, weights, variable, high, alpha)
        return
    floats, shift, largest = alpha.view(np.float64)[len(alpha) :], least - _LEAST_EXPONENT, int64(0)
    clear(PLAIN, floats)
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] & ~high:
            first, end = weights.run_starts[run], weights.run_starts[run + 1]
            slots, values = weights.slots[first:end], weights.values[first:end]
            for family in range(len(slots)):
                floats[slots[family]] += values[family].real * power_of_two(values[family].imag - shift)
            largest = max(largest, weights.run_sizes[run])
    transform_in_place(PLAIN, floats, largest)
    widen_in_place(alpha, shift)


@inlined
def _exponent_range(ring: Wide, weights: Weights, variable: int, high: int) -> tuple[float, float]:
    """Return the largest exponent of the block's families that have no low parent, and that of all its families."""
    least, most = ring.zero.imag, ring.zero.imag
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] & ~high:
            most, first = max(most, weights.run_exponents[run]), weights.run_starts[run]
            if weights.slots[first] == 0:
                least = max(least, weights.values[first].imag)
    return least, most


_fill_alpha = by_class({Max: _transform_families, Plain: _transform_families, Wide: _transform_wide_families})


@helper
def add_family_weights(
    ring: Ring, weights: Weights, variable: int, high: int, outside: Values, family_weights: Values
) -> None:
    """Add q_v(U) ⊗ outside(U) to each family of v, for the block's sets U that contain its parents.

    This is the transpose of `block_alpha`. It overwrites `outside`.
    """
    _apply_order_prior(ring, weights, variable, high, outside)
    transpose_in_place(ring, outside, _most_low_parents(weights, variable))
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] & ~high:
            first, end = weights.run_starts[run], weights.run_starts[run + 1]
            slots, own = weights.slots[first:end], family_weights[first:end]
            for family in range(len(slots)):
                own[family] = plus(ring, own[family], outside[slots[family]])


class Bounded(NamedTuple):
    """Values outside(U) of which none is above 2^log_total / (q_v(U) α_v(U)), and room for as many more."""

    outside: Values
    log_total: float
    spare: Values


def _add_bounded(ring: Ring, weights: Weights, variable: int, high: int, given: Bounded, sums: Values) -> None:
    add_family_weights(ring, weights, variable, high, given.outside, sums)


def _add_bounded_wide(ring: Wide, weights: Weights, variable: int, high: int, given: Bounded, sums: Values) -> None:
    """Transform in plain floats, if the range of the families' weights allows.

    The least α bounds every value, and that bound gets the exponent `_MOST_EXPONENT`. A value that underflows is then
    less than 2^-170 of the total, even with the best family.
    """
    least, most = _exponent_range(ring, weights, variable, high)
    if least == ring.zero.imag or most - least > _MOST_EXPONENT + 850:
        add_family_weights(ring, weights, variable, high, given.outside, sums)
        return
    _apply_order_prior(ring, weights, variable, high, given.outside)
    floats, shift = given.spare.view(np.float64)[: len(given.outside)], given.log_total - least - _MOST_EXPONENT
    narrow(given.outside, shift, floats)
    transpose_in_place(PLAIN, floats, _most_low_parents(weights, variable))
    all_bits = floats.view(np.int64)
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] & ~high:
            first, end = weights.run_starts[run], weights.run_starts[run + 1]
            slots, own = weights.slots[first:end], sums[first:end]
            for family in range(len(slots)):
                if all_bits[slots[family]]:
                    own[family] = plus(ring, own[family], widened(all_bits[slots[family]], shift))


# The same as `add_family_weights`, but faster in WIDE.
add_bounded_weights = by_class({Plain: _add_bounded, Wide: _add_bounded_wide})


@inlined
def _most_low_parents(weights: Weights, variable: int) -> int:
    largest = int64(0)
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        largest = max(largest, weights.run_sizes[run])
    return largest


@inlined
def _apply_order_prior(ring: Ring, weights: Weights, variable: int, high: int, values: Values) -> None:
    if len(weights.order_prior):
        for index in range(len(values)):
            predecessors = high << weights.low & ~(1 << variable) | unsqueeze(index, variable)
            values[index] = times(ring, values[index], order_prior_weight(weights, variable, predecessors))


@inlined
def order_prior_weight(weights: Weights, variable: int, predecessors: int) -> Any:
    """Return q_v(predecessors). The order prior must not be uniform."""
    by_size = weights.order_prior.shape[1] == len(weights.order_prior)
    return weights.order_prior[variable, popcount(predecessors) if by_size else predecessors]
