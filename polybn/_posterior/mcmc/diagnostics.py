"""How well chains agree: split R-hat, and the effective sample size by Geyer's initial monotone sequence.

With each chain cut in two halves of n draws, W the mean of their variances and B/n the variance of their means,

    V = (n - 1) / n · W + B / n,    R-hat = √(V / W),    ρ_t = 1 - (W - the mean autocovariance at lag t) / V.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats

FEWEST_DRAWS = 4


class Mixing(NamedTuple):
    r_hat: Floats
    effective: Floats


def convergence_diagnostics(traces: NDArray[Any]) -> Mixing:
    """`traces` is [chain, draw, quantity]. A quantity that never changes counts as mixed."""
    length = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :length], traces[:, -length:]]).astype(float)
    total, means = len(halves) * length, halves.mean(axis=1, keepdims=True)
    constant = np.ptp(halves, axis=(0, 1)) <= 1e-9 * (1 + np.abs(means).max(axis=(0, 1)) * 1e-4)
    spectrum = np.abs(np.fft.rfft(halves - means, 2 * length, axis=1)) ** 2
    covariances = np.fft.irfft(spectrum.mean(axis=0), 2 * length, axis=0)[:length] / length
    within = covariances[0] * length / (length - 1)
    pooled = np.where(constant, 1.0, covariances[0] + means.var(axis=(0, 1), ddof=1))
    correlations = 1 - (within - covariances) / pooled
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations[: length - 1 : 2] + correlations[1::2], axis=0).clip(0)
    effective = total / np.maximum(2 * pairs.sum(axis=0) - 1, 1)
    with np.errstate(divide="ignore"):
        return Mixing(np.where(constant, 1.0, np.sqrt(pooled / within)), np.where(constant, total, effective))
