"""The three semirings in which the DP computes.

The transforms and recurrences do all their arithmetic through this module. Each is written once, and Numba compiles it
separately for each type of `ring` that it receives.

MAX     A value is a logarithm: ⊕ is max, and ⊗ is +.
PLAIN   Sums and products of ordinary floats. It is correct whenever the total is far from underflow.
WIDE    Sums and products with an unlimited exponent, several times as slow as PLAIN. A value m·2^e is stored as the
        real and imaginary parts of a complex128. Weights can span thousands of nats, which a float cannot hold. Unlike
        sums of logarithms, this keeps every digit and needs no exp or log. A sum takes the larger exponent, so a
        mantissa only counts the terms near the largest one and never needs normalising.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats
from polybn._core.errors import unknown
from polybn._core.jit import by_class, inlined

Semiring = Literal["max", "sum"]
Values = NDArray[Any]

_ZERO_EXPONENT = -1e200  # finite, so that the difference of two exponents is a number
_LEAST_PLAIN_LOG = -708.0  # smaller floats are subnormal, and slow


class Max(NamedTuple):
    """The max-plus semiring over logarithms."""

    zero: float
    one: float


class Plain(NamedTuple):
    """The sum-product semiring over floats."""

    zero: float
    one: float


class Wide(NamedTuple):
    """The sum-product semiring over (mantissa, exponent) pairs."""

    zero: complex
    one: complex


Ring = Max | Plain | Wide
MAX, PLAIN, WIDE = Max(-math.inf, 0.0), Plain(0.0, 1.0), Wide(complex(0.0, _ZERO_EXPONENT), complex(1.0, 0.0))


def ring_named(semiring: Semiring) -> Ring:
    """Return the semiring for the value of a public `semiring` argument."""
    if semiring not in ("max", "sum"):
        raise unknown("semiring", semiring, ("max", "sum"))
    return MAX if semiring == "max" else WIDE


def empty(ring: Ring, *shape: int) -> Values:
    """Allocate an uninitialised array of the semiring's values."""
    return np.empty(shape, dtype=type(ring.one))


def from_logs(ring: Ring, logs: Floats) -> Values:
    """Convert natural logarithms to the semiring's values. For MAX, this returns the same array."""
    if isinstance(ring, Max):
        return logs
    if isinstance(ring, Plain):
        return np.exp(np.where(logs > _LEAST_PLAIN_LOG, logs, -np.inf))
    positive = logs > -np.inf
    # ln 2 is split in two. The first part has so few bits that its product with an exponent is exact.
    exponents = np.where(positive, np.floor(logs / math.log(2)), 0.0)
    rest = np.clip(logs - exponents * 0.693147182464599609375 + exponents * 1.904654299957768e-9, -1.0, 1.0)
    return np.where(positive, np.exp(rest) + 1j * exponents, ring.zero)


def to_logs(ring: Ring, values: Values) -> Floats:
    """Convert the semiring's values to natural logarithms."""
    if isinstance(ring, Max):
        return values
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(values.real) + values.imag * math.log(2)
    return logs


def ratios_to(total: Any, values: Values, factors: Any = 1.0) -> Floats:
    """Return values ⊗ factors / total as floats. For PLAIN and WIDE only."""
    exponents = np.clip(values.imag + np.imag(factors) - total.imag, -2000, 2000).astype(np.int32)
    ratios: Floats = np.ldexp(values.real * np.real(factors) / total.real, exponents)
    return ratios


def _by_ring(for_max: Any, for_plain: Any, for_wide: Any) -> Callable[..., Any]:
    """Make a binary operation for kernels that dispatches on the type of its `ring` argument."""
    versions = {Max: for_max, Plain: for_plain, Wide: for_wide}
    return by_class({cls: version for cls, version in versions.items() if version})


@inlined
def power_of_two(exponent: float) -> float:
    """Return 2^exponent for a whole exponent up to 1023, and 0 below -1022.

    It sets the bits of the float directly, so that loops which call it can be vectorised.
    """
    biased = np.float64((exponent if exponent > -1023.0 else -1023.0) + (2.0**52 + 1023))
    return float(np.int64(biased.view(np.int64) << 52).view(np.float64))


@inlined
def widen_in_place(values: Values, shift: float) -> None:
    """Fill an array of WIDE from the positive floats that lie in the second half of its memory, times 2^shift.

    Each step takes half of the floats that are left, so that it writes only where they have been read.
    """
    all_bits, done = values.view(np.int64), 0
    while done < len(values):
        count = (len(values) - done + 1) // 2
        source, target = all_bits[len(values) + done :], values[done:]
        for index in range(count):
            target[index] = widened(source[index], shift)
        done += count


@inlined
def widened(bits: int, shift: float) -> complex:
    """Return the positive float with these bits, times 2^shift, as a value of WIDE."""
    mantissa = np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
    exponent = np.int64(bits >> 52 | 1075 << 52).view(np.float64) - (2.0**52 + 1023)
    return complex(mantissa, exponent + shift)


@inlined
def narrow(values: Values, shift: float, floats: Floats) -> None:
    """Write values of WIDE, times 2^-shift, as floats. They must not overflow, and those that underflow become 0."""
    target = floats.view(np.int64)
    for index in range(len(values)):
        exponent = values[index].imag - shift
        change = np.float64((exponent if exponent > -2047.0 else -2047.0) + 1.5 * 2.0**52).view(np.int64) << 52
        bits = np.float64(values[index].real).view(np.int64) + change
        target[index] = bits if bits >= 1 << 52 else 0


def _wide_sum(ring: Wide, first: complex, second: complex) -> complex:
    """Both terms are scaled, since a choice between them would be a branch that the processor cannot predict."""
    exponent = first.imag if first.imag > second.imag else second.imag
    mantissa = first.real * power_of_two(first.imag - exponent) + second.real * power_of_two(second.imag - exponent)
    return complex(mantissa, exponent)


plus = _by_ring(
    lambda ring, first, second: first if first > second else second,
    lambda ring, first, second: first + second,
    _wide_sum,
)
times = _by_ring(
    lambda ring, first, second: first + second,
    lambda ring, first, second: first * second,
    lambda ring, first, second: complex(first.real * second.real, first.imag + second.imag),
)
# For PLAIN and WIDE only: `scaled` multiplies a value by a float, and `quotient` divides two values to give a float.
scaled = _by_ring(
    None,
    lambda ring, first, second: first * second,
    lambda ring, first, second: complex(first.real * second, first.imag),
)
quotient = _by_ring(
    None,
    lambda ring, first, second: first / second,
    lambda ring, first, second: first.real / second.real * power_of_two(min(first.imag - second.imag, 1023.0)),
)


@inlined
def clear(ring: Ring, target: Values) -> None:
    """Set every entry to the semiring's zero."""
    for index in range(len(target)):
        target[index] = ring.zero


@inlined
def add_into(ring: Ring, target: Values, source: Values) -> None:
    """Compute target ⊕= source, entry by entry."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], source[index])


@inlined
def add_product_into(ring: Ring, target: Values, left: Values, right: Values) -> None:
    """Compute target ⊕= left ⊗ right, entry by entry."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], times(ring, left[index], right[index]))


@inlined
def add_multiple_into(ring: Ring, target: Values, source: Values, factor: Any) -> None:
    """Compute target ⊕= source ⊗ factor, entry by entry."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], times(ring, source[index], factor))
