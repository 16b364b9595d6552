"""The fast truncated Möbius transform (Koivisto and Sood 2004, Figure 2 and Proposition 7).

    α(S) = ⊕ { β(T) : T ⊆ S, |T| ≤ k }

A function on subsets is an array indexed by bit mask. Step j adds h(S - j) to h(S) for each S that holds j. It can
skip every S with more than k members above j, where both are still zero, and so the work is O(k 2^n), not O(n 2^n).
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from polybn._base.bits import Floats, popcount
from polybn._base.errors import OptionError
from polybn._base.jit import helper, inlined, kernel
from polybn._base.run import Run, whole_number
from polybn.dp.semiring import Semiring, Values, absorb, from_logs, plus, to_logs

_CHUNK = 2**16


def mobius_transform(
    values: ArrayLike, *, semiring: Semiring = "sum", max_size: int | None = None, threads: int | None = None
) -> Floats:
    """For each set, the maximum or the sum of `values` over its subsets of at most `max_size` members.

    `values` has 2^n entries, indexed by bit mask. They are logarithms, as is the result: -inf stands for weight 0.
    """
    run, logs = Run(threads=threads), as_log_weights(values, dimensions=1)
    largest = 64 if max_size is None else whole_number("max_size", max_size, least=0)
    logs[np.bitwise_count(np.arange(len(logs))) > largest] = -np.inf

    chunks = from_logs(logs, semiring).reshape(-1, min(len(logs), _CHUNK))
    run.do_all(lambda high: _transform(chunks[high], largest - high.bit_count()), range(len(chunks)))
    for bit in range(len(chunks).bit_length() - 1):
        targets = [high for high in range(len(chunks)) if high >> bit & 1 and (high >> bit + 1).bit_count() <= largest]
        run.do_all(partial(_absorb_chunk, chunks, 1 << bit), targets)
    return to_logs(chunks.ravel())


def as_log_weights(values: ArrayLike, dimensions: int) -> Floats:
    """A checked copy of an array whose last axis runs over the subsets of some set."""
    array = np.array(values, dtype=float, order="C")
    if array.ndim != dimensions or array.shape[-1].bit_count() != 1:
        raise OptionError(f"Expected {dimensions} axes, the last with 2^n entries, not the shape {array.shape}.")
    if not (array < np.inf).all():
        raise OptionError("A log weight must be a number or -inf, not NaN or +inf.")
    return array


@helper
def transform_in_place(values: Values, max_size: int) -> None:
    """Figure 2, on values that are zero at the sets of more than `max_size` members."""
    half = 1
    if len(values) >= 8:
        for above in range(len(values) // 8):
            if popcount(above) <= max_size:
                _first_three_steps(values[8 * above :])
        half = 8
    while 4 * half <= len(values):
        for above in range(len(values) // (4 * half)):
            if popcount(above) <= max_size:
                _two_steps(values[4 * half * above :], half)
        half *= 4
    if half < len(values):
        absorb(values[half:], values)


@inlined
def _two_steps(values: Values, half: int) -> None:
    """The steps for the bits `half` and 2·`half` in one pass over memory."""
    neither, lower, upper, both = values[:half], values[half:], values[2 * half :], values[3 * half :]
    for low in range(len(neither)):
        with_lower = plus(lower[low], neither[low])
        both[low], upper[low] = plus(plus(both[low], upper[low]), with_lower), plus(upper[low], neither[low])
        lower[low] = with_lower


@inlined
def _first_three_steps(values: Values) -> None:
    """The steps whose runs are too short for a vector loop, on eight values."""
    for low in range(4):
        values[2 * low + 1] = plus(values[2 * low + 1], values[2 * low])
    for low in range(4):
        values[low + (low & 2) + 2] = plus(values[low + (low & 2) + 2], values[low + (low & 2)])
    for low in range(4):
        values[low + 4] = plus(values[low + 4], values[low])


@kernel
def _transform(values: Values, max_size: int) -> None:
    transform_in_place(values, max_size)


@kernel
def _absorb_chunk(chunks: Values, bit: int, target: int) -> None:
    absorb(chunks[target], chunks[target ^ bit])
