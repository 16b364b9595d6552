"""Linear and multinomial logistic regression in plain NumPy, for the definition of `glm` and for fitted models.

A design is indexed by [row, column], and holds no column for the intercept. A column that the intercept and the
earlier columns fit exactly, by the rule in `gaussian`, is left out and gets the coefficient 0.

The parents *separate* the levels of a child if the likelihood rises for ever along some direction of the coefficients.
There is then no maximum, but the supremum is finite, since a log probability is at most 0. Newton's method approaches
it by a constant factor in each step, and stops when the rest is too small to matter.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._scores.gaussian import EXACT, ROUNDING

# Newton's method stops when its squared decrement is at most TOLERANCE + TOLERANCE_PER_ROW · rows.
TOLERANCE, TOLERANCE_PER_ROW = 1e-10, 1e-13
# Rounding can keep it above that, so after PATIENCE steps it may be LOOSENING times as large.
PATIENCE, LOOSENING, MAX_STEPS = 100, 1000, 1000
# A curvature below this fraction of the Hessian's diagonal is lost in rounding.
MIN_CURVATURE = 1e-14
# Each row adds this curvature, times a column's largest square. It stops steps in columns whose rows are all certain.
DAMPING_PER_ROW = 1e-26
# A value this many times as far from its column's median as the typical one makes the Hessian too inaccurate.
MAX_OUTLIER = 1e5
# At first, a step may change the log odds of a row by this much. The limit doubles after each step that reaches it.
FIRST_REACH = 8.0
# Under separation the last step still changes some log odds by about 1. Otherwise it changes them by almost 0.
_SEPARATING_STEP = 0.5


class LinearFit(NamedTuple):
    """The least squares fit of a continuous child."""

    coefficients: Floats  # the intercept, and a slope for each column
    deviation: float  # of the residuals, by maximum likelihood
    is_exact: bool


class LogisticFit(NamedTuple):
    """The maximum likelihood fit of a discrete child."""

    # [level, 1 + column]. The first level that occurs has zeros. A level that does not occur has the intercept -inf.
    coefficients: Floats
    log_likelihood: float
    is_separated: bool
    has_converged: bool


class _Basis(NamedTuple):
    """A column of ones, and the design's independent columns after a change of origin and unit."""

    matrix: Floats
    kept: Ints
    origins: Floats
    units: Floats

    def in_design_units(self, coefficients: Floats) -> Floats:
        """Turn coefficients of `matrix`, along the last axis, into an intercept and a slope for each design column."""
        slopes = np.zeros((*coefficients.shape[:-1], len(self.units)))
        slopes[..., self.kept] = coefficients[..., 1:] / self.units[self.kept]
        return np.concatenate([coefficients[..., :1] - slopes @ self.origins[:, None], slopes], axis=-1)


def fit_linear(design: Floats, target: Floats, weights: Floats) -> LinearFit:
    """Regress `target` on the design by weighted least squares."""
    basis, roots = _basis(design, weights), np.sqrt(weights)
    response, origins, units = _standardise(target[:, None], weights)
    orthogonal, triangle = np.linalg.qr(basis.matrix * roots[:, None])
    along = orthogonal.T @ (response[:, 0] * roots)
    squares = float(np.square(response[:, 0] * roots - orthogonal @ along).sum())
    coefficients = basis.in_design_units(np.linalg.solve(triangle, along)) * units[0]
    coefficients[0] += origins[0]
    is_exact = bool(squares <= _tolerances(response, origins / units, weights)[0])
    return LinearFit(coefficients, math.sqrt(squares / weights.sum()) * float(units[0]), is_exact)


def fit_logistic(design: Floats, counts: Floats) -> LogisticFit:
    """Fit a multinomial logistic regression. `counts` has the weight of each [row, level]."""
    weights, occurs = counts.sum(axis=1), counts.any(axis=0)
    basis = _basis(design, weights)
    fit = _maximise(basis.matrix, counts[:, occurs])
    coefficients = np.zeros((counts.shape[1], 1 + design.shape[1]))
    coefficients[occurs], coefficients[~occurs, 0] = basis.in_design_units(fit.coefficients), -np.inf
    return fit._replace(coefficients=coefficients)


def log_softmax(log_odds: Floats) -> Floats:
    """Turn log odds by [row, level] into log probabilities."""
    shifted = log_odds - log_odds.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def _maximise(matrix: Floats, counts: Floats) -> LogisticFit:
    """Run Newton's method from the fit without parents. A step that lowers the likelihood is halved."""

    def log_likelihood(coefficients: Floats) -> float:
        return float((counts * log_softmax(matrix @ coefficients.T)).sum())

    totals, coefficients = counts.sum(axis=0), np.zeros((counts.shape[1], matrix.shape[1]))
    coefficients[:, 0] = np.log(totals / totals[0])
    value, reach = log_likelihood(coefficients), FIRST_REACH
    for steps in range(MAX_STEPS):
        step, decrement = _newton_step(matrix, counts, coefficients)
        change = float(np.ptp(matrix @ step.T, axis=1).max())
        if decrement <= (TOLERANCE + TOLERANCE_PER_ROW * totals.sum()) * (1 if steps < PATIENCE else LOOSENING):
            return LogisticFit(coefficients, value + decrement / 2, change >= _SEPARATING_STEP, True)
        length = min(1.0, reach / change)
        # A step that changes no log odds by more than 1 cannot lower the likelihood, except by rounding.
        while (tried := log_likelihood(coefficients + length * step)) < value and length * change > 1:
            length /= 2
        coefficients, value, reach = coefficients + length * step, tried, max(FIRST_REACH, 2 * length * change)
    return LogisticFit(coefficients, value, False, False)


def _newton_step(matrix: Floats, counts: Floats, coefficients: Floats) -> tuple[Floats, float]:
    """Return the step, which is 0 for the first level, and the squared Newton decrement."""
    weights, probabilities = counts.sum(axis=1), np.exp(log_softmax(matrix @ coefficients.T))
    gradient = (counts - weights[:, None] * probabilities)[:, 1:].T @ matrix
    hessian = np.zeros(2 * gradient.shape)
    for first, second in combinations_with_replacement(range(len(gradient)), 2):
        # The sum of the other probabilities is accurate where 1 - p would be rounded to 0.
        rest = (
            np.delete(probabilities, 1 + first, axis=1).sum(axis=1)
            if first == second
            else -probabilities[:, 1 + second]
        )
        covariances = weights * probabilities[:, 1 + first] * rest
        hessian[first, :, second] = hessian[second, :, first] = (matrix.T * covariances) @ matrix
    square = hessian.reshape(gradient.size, gradient.size)
    square += np.diag(np.tile(DAMPING_PER_ROW * weights.sum() * np.square(matrix).max(axis=0), len(gradient)))
    scales = np.sqrt(np.diag(square))
    curvatures, directions = np.linalg.eigh(square / scales / scales[:, None])
    step = directions @ (directions.T @ (gradient.ravel() / scales) / np.maximum(curvatures, MIN_CURVATURE)) / scales
    return np.vstack([np.zeros(matrix.shape[1]), step.reshape(gradient.shape)]), float(gradient.ravel() @ step)


def _basis(design: Floats, weights: Floats) -> _Basis:
    columns, origins, units = _standardise(design, weights)
    tolerances, kept = _tolerances(columns, origins / units, weights), np.flatnonzero(columns.any(axis=0))
    while True:
        matrix = np.column_stack([np.ones(len(design)), columns[:, kept]])
        squares = np.diag(np.linalg.qr(matrix * np.sqrt(weights)[:, None], mode="r"))[1:] ** 2
        redundant = np.flatnonzero(np.pad(squares, (0, len(kept) - len(squares))) <= tolerances[kept])
        if not len(redundant):
            return _Basis(matrix, kept, origins, units)
        kept = np.delete(kept, redundant[0])


def _standardise(columns: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the columns measured from their medians, with those origins and the units.

    Unlike a mean, a median leaves most of an indicator 0, and an outlier does not move it. Each unit is a power of 2,
    so that no square overflows and nothing is rounded.
    """
    units = np.ldexp(1.0, np.frexp(np.abs(columns).max(axis=0))[1] - 1)
    scaled = columns / units
    medians = np.sort(scaled, axis=0)[len(weights) // 2]
    return scaled - medians, medians * units, units


def _tolerances(columns: Floats, origins: Floats, weights: Floats) -> Floats:
    """Return the sum of squared residuals up to which each column counts as fitted exactly."""
    means = weights @ columns / weights.sum()
    tolerances: Floats = (
        EXACT * (weights @ (columns - means) ** 2) + weights.sum() * (ROUNDING * (origins + means)) ** 2
    )
    return tolerances
