"""The total weight in closed form, when a family's weight depends only on its size. Most priors are like that.

With z(m) = Σ_s C(m, s) w_s, the orders weigh n! Π_{m<n} z(m), and the DAGs a(n), by Robinson's recurrence

    a(m) = Σ_{i≥1} (-1)^(i+1) C(m, i) z(m - i)^i a(m - i).
"""

import math
from fractions import Fraction

import numpy as np

from polybn.dp._dense.blocks import LogWeights


def symmetric_total(problem: LogWeights, over: str) -> float | None:
    """ln of the total of a normalised problem, or None if it is not of this kind."""
    variables, sizes = problem.variables, np.bitwise_count(problem.masks)
    counts, logs = np.bincount(sizes).tolist(), np.zeros(variables)
    logs[sizes] = problem.logs
    complete = all(count == variables * math.comb(variables - 1, size) for size, count in enumerate(counts))
    if not complete or problem.places.size or logs.min() < -700 or np.abs(problem.logs - logs[sizes]).max() > 1e-13:
        return None
    weights = [Fraction(math.exp(log)) for log in logs[: len(counts)]]
    within = [sum(math.comb(m, size) * weight for size, weight in enumerate(weights)) for m in range(variables)]
    if over == "orders":
        return math.lgamma(variables + 1) + math.fsum(map(math.log, within))
    dags = [Fraction(1)]
    for m in range(1, variables + 1):
        dags.append(-sum((math.comb(m, i) * (-within[m - i]) ** i * dags[m - i] for i in range(1, m + 1)), Fraction(0)))
    return math.log(dags[-1].numerator) - math.log(dags[-1].denominator)
