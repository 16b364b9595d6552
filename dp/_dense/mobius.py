"""The fast truncated Möbius transform (Koivisto and Sood 2004, Figure 2 and Proposition 7).

    α(S) = ⊕ { β(T) : T ⊆ S, |T| ≤ k }

A function on subsets is an array indexed by bit mask. Step j adds h(S - j) to h(S) for each S that holds j. It can
skip every S with more than k members above j, where both are still zero, and so the work is O(k 2^n), not O(n 2^n).
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from polybn._core.bitset import Floats, lowest, popcount
from polybn._core.errors import OptionError, whole_number
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.semiring import Max, Ring, Semiring, Values, add_into, empty, from_logs, plus, ring_named, to_logs

_CHUNK = 2**16


def mobius_transform(
    values: ArrayLike, *, semiring: Semiring = "sum", max_size: int | None = None, threads: int | None = None
) -> Floats:
    """Compute, for each set, the maximum or the sum of a function over its subsets.

    This is the fast truncated Möbius transform of Koivisto and Sood (2004). All values are natural logarithms, so -inf
    stands for the weight 0.

    Args:
        values: The log weights of the subsets of n elements: 2^n numbers, indexed by bit mask.
        semiring: "sum" adds the weights, and "max" takes the largest.
        max_size: Use only the subsets with at most this many elements. None uses all subsets.
        threads: The number of threads. None uses all available cores.

    Returns:
        A new array of 2^n logarithms, indexed by bit mask.

    Raises:
        OptionError: `values` has the wrong shape or contains NaN or +inf, or another argument is invalid.

    Examples:
        >>> polybn.dp.mobius_transform([0, 5, 2, 9], semiring="max", max_size=1).tolist()
        [0.0, 5.0, 2.0, 5.0]
    """
    ring, context = ring_named(semiring), RunContext(threads=threads)
    logs = as_log_weights("values", values, dimensions=1)
    largest = 64 if max_size is None else whole_number("max_size", max_size, least=0)
    logs[np.bitwise_count(np.arange(len(logs))) > largest] = -np.inf

    chunks = from_logs_in_chunks(ring, logs, context).reshape(-1, min(len(logs), _CHUNK))
    context.do_all(lambda high: _transform(ring, chunks[high], largest - high.bit_count()), range(len(chunks)))
    for bit in range(len(chunks).bit_length() - 1):
        targets = [high for high in range(len(chunks)) if high >> bit & 1 and (high >> bit + 1).bit_count() <= largest]
        context.do_all(partial(_add_chunk, ring, chunks, 1 << bit), targets)
    return to_logs(ring, chunks.ravel())


def from_logs_in_chunks(ring: Ring, logs: Floats, context: RunContext) -> Values:
    """Apply `from_logs` in parallel, on chunks that fit the cache."""
    if isinstance(ring, Max):
        return logs
    values = empty(ring, *logs.shape)
    flat, given = values.reshape(-1), logs.reshape(-1)
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(flat), _CHUNK)]
    context.do_all(lambda chunk: np.copyto(flat[chunk], from_logs(ring, given[chunk])), chunks)
    return values


def as_log_weights(name: str, values: ArrayLike, dimensions: int) -> Floats:
    """Validate and copy the argument `name`, whose last axis is indexed by the subsets of some set."""
    array = np.array(values, dtype=float, order="C")
    if array.ndim != dimensions:
        raise OptionError(f"{name} must be a {dimensions}-dimensional array, but it has the shape {array.shape}.")
    if array.shape[-1].bit_count() != 1:
        raise OptionError(f"The last axis of {name} must have 2^n entries, one for each subset, not {array.shape[-1]}.")
    if not (array < np.inf).all():
        raise OptionError(f"{name} contains NaN or +inf. Each log weight must be a finite number or -inf.")
    return array


@helper
def transform_in_place(ring: Ring, values: Values, max_size: int) -> None:
    """Replace each value by the ⊕ over its subsets. Values must be zero at sets larger than `max_size`."""
    half = 1
    if len(values) >= 8:
        for above in range(len(values) // 8):
            if popcount(above) <= max_size:
                _first_three_steps(ring, values[8 * above :], int64(0))
        half = 8
    while 4 * half <= len(values):
        for above in range(len(values) // (4 * half)):
            if popcount(above) <= max_size:
                part = values[4 * half * above :]
                _two_steps(ring, half, part, part[half:], part[2 * half :], part[3 * half :])
        half *= 4
    if half < len(values):
        add_into(ring, values[half:], values)


@helper
def transpose_in_place(ring: Ring, values: Values, max_size: int) -> None:
    """Replace each value by the ⊕ over its supersets. The result is valid only at sets up to `max_size`.

    This is `transform_in_place` with every step reversed.
    """
    least = 8 if len(values) >= 8 else 1
    span = len(values)
    if lowest(span // least) & 1:  # the number of steps is odd, and the loop below takes two at a time
        span //= 2
        add_into(ring, values[:span], values[span:])
    while span > least:
        half = span // 4
        for above in range(len(values) // span):
            if popcount(above) <= max_size:
                part = values[span * above :]
                _two_steps(ring, half, part[3 * half :], part[2 * half :], part[half:], part)
        span = half
    for above in range(len(values) // 8):
        if popcount(above) <= max_size:
            _first_three_steps(ring, values[8 * above :], int64(7))


@inlined
def _two_steps(ring: Ring, half: int, neither: Values, lower: Values, upper: Values, both: Values) -> None:
    """Do the steps for the bits `half` and 2·`half` in one pass over memory."""
    for low in range(half):
        with_neither, with_upper = neither[low], upper[low]
        with_lower = plus(ring, lower[low], with_neither)
        both[low] = plus(ring, plus(ring, both[low], with_upper), with_lower)
        lower[low], upper[low] = with_lower, plus(ring, with_upper, with_neither)


@inlined
def _first_three_steps(ring: Ring, values: Values, mirror: int) -> None:
    """Do the steps for the three lowest bits on eight values. They are too short for a vectorised loop.

    `mirror` is 0 for the transform, and 7 for its transpose.
    """
    for low in range(4):
        _add_across_bit(ring, values, 2 * low ^ mirror, int64(1))
    for low in range(4):
        _add_across_bit(ring, values, low + (low & 2) ^ mirror, int64(2))
    for low in range(4):
        _add_across_bit(ring, values, low ^ mirror, int64(4))


@inlined
def _add_across_bit(ring: Ring, values: Values, source: int, bit: int) -> None:
    values[source ^ bit] = plus(ring, values[source ^ bit], values[source])


@kernel
def _transform(ring: Ring, values: Values, max_size: int) -> None:
    transform_in_place(ring, values, max_size)


@kernel
def _add_chunk(ring: Ring, chunks: Values, bit: int, target: int) -> None:
    add_into(ring, chunks[target], chunks[target ^ bit])
