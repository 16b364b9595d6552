"""The terms of the discrete scores for counts that need not be whole numbers, or small."""

import math

from polybn._core.jit import helper, inlined

# With more rows than this for each squared level, the asymptotic series of the regret is off by less than 1e-8.
_ASYMPTOTIC_ROWS = 1e5


@inlined
def real_term(count: float, prior: float) -> float:
    """Return ln Γ(prior + count) for a Dirichlet prior, and otherwise count · ln count. The count is above 0."""
    return math.lgamma(prior + count) if prior > 0 else count * math.log(count)


@helper
def real_regret(rows: float, levels: float) -> float:
    """Return the regret as `polybn._scores.regret` defines it."""
    if levels == 1:
        return 0.0
    if rows > _ASYMPTOTIC_ROWS * levels * levels:  # Szpankowski (1998)
        ratio = levels * math.exp(math.lgamma(levels / 2) - math.lgamma(levels / 2 - 0.5)) / 3
        leading = (levels - 1) / 2 * math.log(rows / 2) + math.log(math.pi) / 2 - math.lgamma(levels / 2)
        last = (3 + levels * (levels - 2) * (2 * levels + 1)) / 36 - ratio * ratio
        return leading + ratio * math.sqrt(2 / rows) + last / rows
    fraction = rows % 1
    below = _summed_regret(rows - fraction, levels)
    return below + fraction * (_summed_regret(rows - fraction + 1, levels) - below) if fraction > 0 else below


@helper
def _summed_regret(rows: float, levels: float) -> float:
    term, total, scale, step = 1.0, 1.0, 0.0, 1.0
    while step <= rows and term > 1e-18 * total:
        term *= (rows - step + 1) * (step - 2 + levels) / (rows * step)
        total, step = total + term, step + 1
        if total > 1e200:
            term, total, scale = term / total, 1.0, scale + math.log(total)
    return scale + math.log(total)
