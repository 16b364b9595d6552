"""The kernels' numbers on the host. See `kernels/common.cuh`.

A WIDE number has a float64 mantissa and a 32-bit exponent. The large tables hold it PACKED, with a mantissa of 31 bits,
so each entry has a relative error of up to 5e-10. The probabilities then come within about 1e-9 of the CPU's.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats
from polybn._core.errors import CheckError
from polybn.dp._dense import semiring

Wides = NDArray[Any]

WIDE = np.dtype({"names": ["mantissa", "exponent"], "formats": [np.float64, np.int32], "itemsize": 16})
PACKED = np.dtype(np.int64)  # only the kernels look inside
TOLERANCE = 1e-7  # of the run-time checks

_MIN_EXPONENT = -(10**9)
_MIN_LOG_TOTAL = -6e8  # far above ln 2^_MIN_EXPONENT, at which products stop


def from_logs(logs: Floats) -> Wides:
    """Convert the logarithms of numbers that are at most 1."""
    pairs = semiring.from_logs(semiring.WIDE, logs)
    values = np.zeros(logs.shape, WIDE)
    values["mantissa"], values["exponent"] = pairs.real, np.maximum(pairs.imag, _MIN_EXPONENT)
    return values


def to_logs(values: Wides) -> Floats:
    """Return the logarithms of numbers that are not negative."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(values["mantissa"]) + values["exponent"] * math.log(2)
    return logs


def negated(values: Wides) -> Wides:
    """Return the numbers with the opposite sign."""
    values = values.copy()
    values["mantissa"] *= -1
    return values


def log_of_total(total: Wides) -> float:
    """Return ln of the total weight, which is an array of one number. Raise `CheckError` if it is out of range."""
    log_total = float(to_logs(total)[0])
    if -math.inf < log_total < _MIN_LOG_TOTAL:
        raise CheckError(
            f"The networks score over {-_MIN_LOG_TOTAL:.0e} nats below the sum of the variables' best local scores, "
            "which is beyond the range of the GPU's arithmetic. Use device='cpu'."
        )
    return log_total
