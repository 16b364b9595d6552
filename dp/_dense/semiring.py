"""The semirings. Transforms and recurrences touch values only through this module, and are compiled once for each type
of `ring` that they are given, so each is written once for all.

MAX     A value is a logarithm: ⊕ is max, and ⊗ is +.
WIDE    The sum. A value is m·2^e, held as the real and imaginary parts of a complex128. Weights span thousands of nats,
        which a plain float cannot; and unlike a sum of logarithms, this keeps every digit and needs no exp or log. The
        exponents follow the max semiring, so a mantissa counts the terms near the largest and never needs normalising.
PLAIN   The sum in ordinary floats: several times as fast, and right whenever the total is far from underflow.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from polybn._core.bitset import Floats
from polybn._core.errors import unknown
from polybn._core.jit import INLINE, inlined

Semiring = Literal["max", "sum"]
Values = NDArray[Any]

_ZERO_EXPONENT = -1e200  # finite, so that the difference of two exponents is a number
_LEAST_PLAIN_LOG = -708.0  # smaller floats are subnormal, and slow


class Max(NamedTuple):
    zero: float
    one: float


class Plain(NamedTuple):
    zero: float
    one: float


class Wide(NamedTuple):
    zero: complex
    one: complex


Ring = Max | Plain | Wide
MAX, PLAIN, WIDE = Max(-math.inf, 0.0), Plain(0.0, 1.0), Wide(complex(0.0, _ZERO_EXPONENT), complex(1.0, 0.0))


def ring_named(semiring: Semiring) -> Ring:
    if semiring not in ("max", "sum"):
        raise unknown("semiring", semiring, ("max", "sum"))
    return MAX if semiring == "max" else WIDE


def empty(ring: Ring, *shape: int) -> Values:
    return np.empty(shape, dtype=type(ring.one))


def from_logs(ring: Ring, logs: Floats) -> Values:
    if isinstance(ring, Max):
        return logs
    if isinstance(ring, Plain):
        return np.exp(np.where(logs > _LEAST_PLAIN_LOG, logs, -np.inf))
    positive = logs > -np.inf
    # ln 2 in two parts, the first so short that its product with an exponent is exact.
    exponents = np.where(positive, np.floor(logs / math.log(2)), 0.0)
    rest = np.clip(logs - exponents * 0.693147182464599609375 + exponents * 1.904654299957768e-9, -1.0, 1.0)
    return np.where(positive, np.exp(rest) + 1j * exponents, ring.zero)


def to_logs(ring: Ring, values: Values) -> Floats:
    if isinstance(ring, Max):
        return values
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(values.real) + values.imag * math.log(2)
    return logs


def shares_of(total: Any, values: Values, factors: Any = 1.0) -> Floats:
    """values ⊗ factors / total as plain numbers, in either sum semiring."""
    exponents = np.clip(values.imag + np.imag(factors) - total.imag, -2000, 2000).astype(np.int32)
    shares: Floats = np.ldexp(values.real * np.real(factors) / total.real, exponents)
    return shares


def _by_ring(for_max: Any, for_plain: Any, for_wide: Any) -> Callable[..., Any]:
    """An operation for kernels that takes its meaning from the type of its first argument."""
    meanings = {Max: for_max, Plain: for_plain, Wide: for_wide}

    def operation(ring: Ring, first: Any, second: Any) -> Any:
        return meanings[type(ring)](ring, first, second)

    overload(operation, jit_options=INLINE, strict=False)(lambda ring, first, second: meanings[ring.instance_class])
    return operation


@inlined
def power_of_two(exponent: float) -> float:
    """2^exponent for a whole exponent up to 1023, and 0 below -1022. It is built from its bits, which vectorises."""
    biased = np.float64(max(exponent, -1023.0) + (2.0**52 + 1023))
    return float(np.int64(biased.view(np.int64) << 52).view(np.float64))


def _wide_sum(ring: Wide, first: complex, second: complex) -> complex:
    first_larger = first.imag > second.imag
    larger = first.real if first_larger else second.real
    smaller = second.real if first_larger else first.real
    exponent = first.imag if first_larger else second.imag
    return complex(larger + smaller * power_of_two(-abs(first.imag - second.imag)), exponent)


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
# The next two are for the sums alone: a value times a plain number, and the quotient of two values as a plain number.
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
    for index in range(len(target)):
        target[index] = ring.zero


@inlined
def absorb(ring: Ring, target: Values, source: Values) -> None:
    """target ⊕= source."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], source[index])


@inlined
def absorb_product(ring: Ring, target: Values, left: Values, right: Values) -> None:
    """target ⊕= left ⊗ right."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], times(ring, left[index], right[index]))


@inlined
def absorb_multiple(ring: Ring, target: Values, source: Values, factor: Any) -> None:
    """target ⊕= source ⊗ factor."""
    for index in range(len(target)):
        target[index] = plus(ring, target[index], times(ring, source[index], factor))
