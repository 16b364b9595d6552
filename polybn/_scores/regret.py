"""The regret of the multinomial model: the log of the sum of the maximum likelihoods of all samples.

For n rows and r levels that sum is exactly Σ_k n! / ((n - k)! n^k) · C(r + k - 2, k), with k from 0 to n (Mononen and
Myllymäki, 2008). A gamma variable T of shape r - 1 has the moments k! C(r + k - 2, k), so by the binomial theorem the
sum is also the mean of (1 + T / n)^n. That integral takes the same time for any n.

Weights can make n a fraction. The regret is then interpolated linearly, which keeps the two properties that pruning
needs: it is subadditive in n (Bruckner, 1960), and convex in ln r.
"""

import functools
import math

import numpy as np

from polybn._core.bitset import Floats

_MAX_SUMMED_ROWS = 10**4
_STEPS = np.arange(-60, 15, 0.2)  # the points of the trapezoid rule, in standard deviations from the mode


@functools.lru_cache(maxsize=2**16)
def regret(rows: float, levels: float) -> float:
    """Return the regret for this many rows and levels."""
    whole, fraction = divmod(rows, 1)
    if fraction:
        return (1 - fraction) * regret(whole, levels) + fraction * regret(whole + 1, levels)
    if levels == 1 or rows == 0:
        return 0.0
    if rows > _MAX_SUMMED_ROWS:
        return _log_integral(rows, levels - 1) - _log_integral(0, levels - 1)
    steps = np.arange(1.0, rows + 1)  # each term is the previous one times (n - k + 1)(r + k - 2) / (n k)
    return _log_sum(np.append(0.0, np.cumsum(np.log((rows + 1 - steps) / rows * ((levels + steps - 2) / steps)))))


def _log_integral(rows: float, shape: float) -> float:
    """Integrate (1 + t / n)^n times the gamma density, up to a factor that is free of n, over ln(t / shape)."""
    ratio = rows / shape
    excess = 2 * ratio / (1 + math.sqrt(1 + 4 * ratio))  # the mode is at t = shape · (1 + excess)
    deviation = 1 / math.sqrt(shape) / math.sqrt((1 + 2 * excess) / (1 + excess))
    points = math.log1p(excess) + deviation * _STEPS
    # e^v - 1 - v, by its series where the subtraction would cancel
    series = points**2 / 2 * (1 + points / 3 * (1 + points / 4 * (1 + points / 5)))
    logs = -shape * np.where(np.abs(points) < 1e-3, series, np.expm1(points) - points)
    if rows:
        logs += rows * np.log1p(np.exp(points) / ratio)
    return _log_sum(logs) + math.log(deviation)


def _log_sum(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
