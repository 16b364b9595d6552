"""The total weight in closed form, when a family's weight depends only on its size. Most priors are like that.

Let w_s be the weight of a family with s parents, and z(m) = Σ_s C(m, s) w_s. The total over orders is n! Π_{m<n} z(m).
The total over DAGs is a(n), by Robinson's recurrence:

    a(m) = Σ_{i≥1} (-1)^(i+1) C(m, i) z(m - i)^i a(m - i).
"""

import math
from fractions import Fraction

import numpy as np

from polybn.dp._dense.blocks import LogWeights


def symmetric_total(log_weights: LogWeights, over: str) -> float | None:
    """Return ln of the total of normalised weights, or None if the closed form does not apply."""
    variables, sizes = log_weights.variables, np.bitwise_count(log_weights.masks)
    counts, logs = np.bincount(sizes).tolist(), np.zeros(variables)
    logs[sizes] = log_weights.logs
    complete = all(count == variables * math.comb(variables - 1, size) for size, count in enumerate(counts))
    if not complete or log_weights.log_order_prior.size:
        return None
    if logs.min() < -700 or np.abs(log_weights.logs - logs[sizes]).max() > 1e-13:  # underflow, or not by size alone
        return None
    weights = [Fraction(math.exp(log)) for log in logs[: len(counts)]]
    within = [sum(math.comb(m, size) * weight for size, weight in enumerate(weights)) for m in range(variables)]
    if over == "orders":
        return math.lgamma(variables + 1) + math.fsum(map(math.log, within))
    dags = [Fraction(1)]
    for m in range(1, variables + 1):
        dags.append(-sum((math.comb(m, i) * (-within[m - i]) ** i * dags[m - i] for i in range(1, m + 1)), Fraction(0)))
    return math.log(dags[-1].numerator) - math.log(dags[-1].denominator)
