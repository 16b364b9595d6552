"""The two semirings. The transform and the recurrence touch values only through this module, and the type of their
arrays selects the semiring, so each is written once for both.

max   A value is a float64 logarithm: ⊕ is max, and ⊗ is +.
sum   A value is m·2^e, held as the real and imaginary parts of a complex128. Weights span thousands of nats, which a
      plain float cannot; and unlike a sum of logarithms, this keeps every digit and needs no exp or log. The exponents
      follow the max semiring, so a mantissa counts the terms near the largest one and never needs normalising.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from polybn._base.bits import Floats
from polybn._base.errors import unknown
from polybn._base.jit import INLINE, inlined

Semiring = Literal["max", "sum"]
Values = NDArray[Any]

_ZERO_EXPONENT = -1e200  # finite, so that the difference of two exponents is a number


def from_logs(logs: Floats, semiring: Semiring) -> Values:
    if semiring not in ("max", "sum"):
        raise unknown("semiring", semiring, ("max", "sum"))
    if semiring == "max":
        return logs
    positive = logs > -np.inf
    # ln 2 in two parts, the first so short that its product with an exponent is exact.
    exponents = np.where(positive, np.floor(logs / math.log(2)), 0.0)
    rest = np.minimum(logs - exponents * 0.693147182464599609375 + exponents * 1.904654299957768e-9, 1.0)
    return np.exp(np.where(positive, np.maximum(rest, -1.0), -np.inf)) + 1j * np.where(
        positive, exponents, _ZERO_EXPONENT
    )


def to_logs(values: Values) -> Floats:
    if values.dtype == float:
        return values
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(values.real) + values.imag * math.log(2)
    return logs


def _by_semiring(for_max: Callable[..., Any], for_sum: Callable[..., Any]) -> Callable[..., Any]:
    """An operation for kernels that takes its meaning from the type of its first argument."""

    def operation(first: Any, second: Any) -> Any:
        return (for_sum if isinstance(first, complex) else for_max)(first, second)

    overload(operation, jit_options=INLINE, strict=False)(
        lambda first, second: for_sum if isinstance(first, types.Complex) else for_max
    )
    return operation


@inlined
def power_of_two(exponent: float) -> float:
    """2^exponent for a whole exponent up to 1023, and 0 below -1022. It is built from its bits, which vectorises."""
    biased = np.float64(max(exponent, -1023.0) + (2.0**52 + 1023))
    return float(np.int64(biased.view(np.int64) << 52).view(np.float64))


def _add(first: complex, second: complex) -> complex:
    first_larger = first.imag > second.imag
    larger = first.real if first_larger else second.real
    smaller = second.real if first_larger else first.real
    exponent = first.imag if first_larger else second.imag
    return complex(larger + smaller * power_of_two(-abs(first.imag - second.imag)), exponent)


plus = _by_semiring(lambda first, second: first if first > second else second, _add)
times = _by_semiring(
    lambda first, second: first + second,
    lambda first, second: complex(first.real * second.real, first.imag + second.imag),
)
# constant(like, is_one): one or zero, in the semiring of `like`.
constant = _by_semiring(
    lambda like, is_one: 0.0 if is_one else -math.inf,
    lambda like, is_one: complex(1.0, 0.0) if is_one else complex(0.0, _ZERO_EXPONENT),
)


@inlined
def clear(target: Values) -> None:
    for index in range(len(target)):
        target[index] = constant(target[0], False)


@inlined
def absorb(target: Values, source: Values) -> None:
    """target ⊕= source."""
    for index in range(len(target)):
        target[index] = plus(target[index], source[index])


@inlined
def absorb_product(target: Values, left: Values, right: Values) -> None:
    """target ⊕= left ⊗ right."""
    for index in range(len(target)):
        target[index] = plus(target[index], times(left[index], right[index]))
