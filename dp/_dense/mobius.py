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
from polybn.dp._dense.semiring import Max, Ring, Semiring, Values, absorb, empty, from_logs, plus, ring_named, to_logs

_CHUNK = 2**16


def mobius_transform(
    values: ArrayLike, *, semiring: Semiring = "sum", max_size: int | None = None, threads: int | None = None
) -> Floats:
    """For each set, the maximum or the sum of `values` over its subsets of at most `max_size` members.

    `values` has 2^n entries, indexed by bit mask. They are logarithms, as is the result: -inf stands for weight 0.
    """
    ring, context, logs = ring_named(semiring), RunContext(threads=threads), as_log_weights(values, dimensions=1)
    largest = 64 if max_size is None else whole_number("max_size", max_size, least=0)
    logs[np.bitwise_count(np.arange(len(logs))) > largest] = -np.inf

    chunks = converted(ring, logs, context).reshape(-1, min(len(logs), _CHUNK))
    context.do_all(lambda high: _transform(ring, chunks[high], largest - high.bit_count()), range(len(chunks)))
    for bit in range(len(chunks).bit_length() - 1):
        targets = [high for high in range(len(chunks)) if high >> bit & 1 and (high >> bit + 1).bit_count() <= largest]
        context.do_all(partial(_absorb_chunk, ring, chunks, 1 << bit), targets)
    return to_logs(ring, chunks.ravel())


def converted(ring: Ring, logs: Floats, context: RunContext) -> Values:
    """`from_logs` in chunks that fit the cache. For the maximum it is the same array."""
    if isinstance(ring, Max):
        return logs
    values = empty(ring, *logs.shape)
    flat, given = values.reshape(-1), logs.reshape(-1)
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(flat), _CHUNK)]
    context.do_all(lambda chunk: np.copyto(flat[chunk], from_logs(ring, given[chunk])), chunks)
    return values


def as_log_weights(values: ArrayLike, dimensions: int) -> Floats:
    """A checked copy of an array whose last axis runs over the subsets of some set."""
    array = np.array(values, dtype=float, order="C")
    if array.ndim != dimensions or array.shape[-1].bit_count() != 1:
        raise OptionError(f"Expected {dimensions} axes, the last with 2^n entries, not the shape {array.shape}.")
    if not (array < np.inf).all():
        raise OptionError("A log weight must be a number or -inf, not NaN or +inf.")
    return array


@helper
def transform_in_place(ring: Ring, values: Values, max_size: int) -> None:
    """Figure 2, on values that are zero at the sets of more than `max_size` members."""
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
        absorb(ring, values[half:], values)


@helper
def transpose_in_place(ring: Ring, values: Values, max_size: int) -> None:
    """The sum over supersets, right at the sets of at most `max_size` members: Figure 2 with its arrows reversed."""
    least, span = 8 if len(values) >= 8 else 1, len(values)
    if lowest(span // least) & 1:
        span //= 2
        absorb(ring, values[:span], values[span:])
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
    """The steps for the bits `half` and 2·`half` in one pass over memory."""
    for low in range(half):
        with_neither, with_upper = neither[low], upper[low]
        with_lower = plus(ring, lower[low], with_neither)
        both[low] = plus(ring, plus(ring, both[low], with_upper), with_lower)
        lower[low], upper[low] = with_lower, plus(ring, with_upper, with_neither)


@inlined
def _first_three_steps(ring: Ring, values: Values, mirror: int) -> None:
    """The steps whose runs are too short for a vector loop, on eight values. With `mirror` 7 they go downwards."""
    for low in range(4):
        _pass_on(ring, values, 2 * low ^ mirror, int64(1))
    for low in range(4):
        _pass_on(ring, values, low + (low & 2) ^ mirror, int64(2))
    for low in range(4):
        _pass_on(ring, values, low ^ mirror, int64(4))


@inlined
def _pass_on(ring: Ring, values: Values, source: int, bit: int) -> None:
    values[source ^ bit] = plus(ring, values[source ^ bit], values[source])


@kernel
def _transform(ring: Ring, values: Values, max_size: int) -> None:
    transform_in_place(ring, values, max_size)


@kernel
def _absorb_chunk(ring: Ring, chunks: Values, bit: int, target: int) -> None:
    absorb(ring, chunks[target], chunks[target ^ bit])
