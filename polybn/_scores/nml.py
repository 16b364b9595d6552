"""The regret of the multinomial model: the log of the sum of the maximum likelihoods of all samples.

For n rows and r levels that sum is exactly Σ_k n! / ((n - k)! n^k) · C(r + k - 2, k), with k from 0 to n (Mononen and
Myllymäki, 2008). Each term is the one before times (n - k + 1)(r + k - 2) / (n k).
"""

import functools

import numpy as np


@functools.lru_cache(maxsize=2**16)
def regret(rows: int, levels: float) -> float:
    if levels == 1:
        return 0.0
    steps = np.arange(1.0, rows + 1)
    logs = np.append(0.0, np.cumsum(np.log((rows + 1 - steps) / rows * ((levels + steps - 2) / steps))))
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
