"""On-demand scores of continuous data, from the correlation matrix.

Let s be the fraction of the child's variance that its k parents leave. Both Gaussian scores have the form

    constants[k] + offsets[child] - slopes[k] · (ln s + log_scales[child]) - volume / 2

For BIC and AIC the volume and the log scales are 0. For BGe the matrix includes the prior's, a variable's log scale is
the log of its diagonal entry over the prior's, and the volume is ln det(parents) plus the parents' log scales.

The pool's part of the matrix is *swept* on the chosen parents (Goodnight, 1979). If a member j then joins or leaves,
s falls by a[child, j]² / a[j, j], and one more sweep makes that change.
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined
from polybn._heuristics.dag_search.scorer import NOBODY, Record, make_record
from polybn._parent_sets.on_demand.vectors import BLOCK, padded, subtract_multiple
from polybn._scores.base import Formula, NormalWishart
from polybn._scores.gaussian import EXACT, ROUNDING

EPSILON = 2.0**-52
# A fit this near to the reference's tolerance counts as exact, so that rounding cannot hide an exact fit.
EXACT_MARGIN = 2.0
_STRIP = 16 * BLOCK  # the columns that a scan handles at a time


class Correlations(NamedTuple):
    """The data and the score, which all threads share. A fraction s up to `floors` is an exact fit."""

    matrix: Floats
    floors: Floats
    constants: Floats
    offsets: Floats
    slopes: Floats
    log_scales: Floats
    has_volume: bool


def scale_columns(values: Floats) -> tuple[Floats, Floats]:
    """Return the columns divided by powers of two, so that no square overflows, and the logs of these divisors."""
    exponents = np.frexp(np.abs(values).max(axis=1))[1]
    return np.ldexp(values, -exponents[:, None]), exponents * math.log(2)


def correlate(values: Floats, weights: Floats | None, formula: Formula | NormalWishart) -> Correlations:
    """Prepare the scoring of the columns [variable, row]. A constant column is correlated with nothing."""
    count, rows = len(values), values.shape[1] if weights is None else float(weights.sum())
    columns, log_units = scale_columns(values)
    means, sizes = np.average(columns, axis=1, weights=weights), np.arange(count + 1.0)
    columns -= columns[:, :1].copy()
    columns -= np.average(columns, axis=1, weights=weights, keepdims=True)
    if weights is not None:
        columns *= np.sqrt(weights)
    squares = np.maximum(np.einsum("ij,ij->i", columns, columns), 1e-200)
    log_squares = np.log(squares) + 2 * log_units
    if isinstance(formula, NormalWishart):
        log_scales = np.logaddexp(log_squares - 2 * np.log(formula.roots), 0.0)
        squares *= np.exp(np.minimum(log_scales + 2 * np.log(formula.roots) - log_squares, 600.0))
        slopes, floors = (rows + formula.extra_df + sizes + 1) / 2, np.full(count, 100 * EPSILON)
        constants = np.array([math.lgamma(slope) - math.lgamma(slope - rows / 2) for slope in slopes])
        constants += (math.log(formula.ess_mean / (rows + formula.ess_mean)) - rows * math.log(math.pi)) / 2
        offsets = -rows * np.log(formula.roots)
    else:
        log_scales, slopes, constants = np.zeros(count), np.full(count + 1, rows / 2), -formula.weight * (sizes + 2)
        floors = EXACT + rows * (ROUNDING * means) ** 2 / squares
        offsets = -rows / 2 * (log_squares + math.log(2 * math.pi / rows) + 1)
    columns /= np.sqrt(squares)[:, None]
    matrix = np.zeros((count, padded(count, _STRIP)))
    np.matmul(columns, columns.T, out=matrix[:, :count])
    np.fill_diagonal(matrix, 1.0)
    return Correlations(matrix, floors, constants, offsets, slopes, log_scales, isinstance(formula, NormalWishart))


def correlation_bytes(variables: int, rows: int) -> int:
    """Return the memory that `correlate` needs."""
    return 8 * variables * (padded(variables, _STRIP) + 3 * rows)


@helper
def sweep(matrix: Floats, size: int, pivot: int) -> None:
    """Sweep a flat symmetric matrix, whose rows are padded to whole blocks. Sweeping again undoes it, up to signs."""
    blocks = (size + BLOCK - 1) // BLOCK
    width = BLOCK * blocks
    own = pivot * width
    inverse = 1 / matrix[own + pivot]
    for row in range(size):
        if row != pivot:
            subtract_multiple(matrix, row * width, matrix, own, matrix[own + row] * inverse, blocks)
    for row in range(size):
        matrix[own + row] *= inverse
        matrix[row * width + pivot] = matrix[own + row]
    matrix[own + pivot] = -inverse


@inlined
def row_width(size: int) -> int:
    """Return the distance between the rows of a matrix that `sweep` takes."""
    return (size + BLOCK - 1) // BLOCK * BLOCK


@helper
def gather(matrix: Floats, source: Floats, variables: Ints, size: int) -> None:
    """Copy the rows and columns of the first `size` variables into a flat matrix."""
    width = row_width(size)
    for row in range(size):
        for column in range(row + 1):
            value = source[variables[row], variables[column]]
            matrix[row * width + column] = matrix[column * width + row] = value
        for column in range(size, width):
            matrix[row * width + column] = 0.0


@helper
def relative_error(matrix: Floats, child: int, parents: int) -> float:
    """Estimate the relative error of a child's residual in a swept matrix, from the size of its coefficients."""
    own, total = child * row_width(child + 1), 1.0
    for parent in range(parents):
        total += matrix[own + parent] ** 2
    return float(8 * EPSILON * total / matrix[own + child])


class GaussianScorer(NamedTuple):
    """A `FamilyScorer` for data whose columns are all continuous.

    `exact_fit` holds the size, the child and the parents of the first exact fit that was met. Its size is 0 till then.
    """

    data: Correlations
    state: Record
    swept: Floats
    factor: Floats
    strips: Floats
    variables: Ints
    exact_fit: Ints

    def focus(self, pool: Record, size: int) -> None:
        """Sweep the pool's matrix, in which the child comes last. A parent that others fit exactly is left out."""
        count, width, swept, data = pool.count, row_width(pool.count + 1), self.swept, self.data
        _gather_pool(self, pool)
        self.state.volume, pool.error = 0.0, 0.0
        for member in range(size):
            pivot = swept[member * width + member]
            if pivot > data.floors[pool.members[member]]:
                if data.has_volume:
                    self.state.volume += math.log(pivot) + data.log_scales[pool.members[member]]
                sweep(swept, count + 1, member)
            if pivot < 1e-7:
                pool.error = math.inf
        pool.error += data.slopes[pool.size] * abs(relative_error(swept, count, pool.size))
        pool.work += pool.size * _sweep_work(count)

    def score_with(self, pool: Record, member: int) -> float:
        """Read the score from the swept matrix."""
        width, swept, data = row_width(pool.count + 1), self.swept, self.data
        own, size, volume = pool.count * width, pool.size, self.state.volume
        residual = swept[own + pool.count]
        pool.work += 12
        if member != NOBODY:
            pivot, sign = swept[member * width + member], -1 if pool.chosen[member] else 1
            size += sign
            if pivot < -0.5 or pivot > data.floors[pool.members[member]]:
                residual -= swept[own + member] ** 2 / pivot
                if data.has_volume:
                    volume += math.log(abs(pivot)) + sign * data.log_scales[pool.members[member]]
            elif data.has_volume:
                return -math.inf
        if not residual > EXACT_MARGIN * data.floors[pool.child]:
            _note_exact_fit(self.exact_fit, pool, member)
            return -math.inf
        fit = data.slopes[size] * (math.log(residual) + data.log_scales[pool.child])
        return float(data.constants[size] + data.offsets[pool.child] - fit - volume / 2)

    def toggle(self, pool: Record, member: int) -> None:
        """Sweep on the member."""
        pivot, variable = self.swept[member * row_width(pool.count + 1) + member], pool.members[member]
        if pivot < -0.5 or (pivot > self.data.floors[variable] and not pool.chosen[member]):
            if self.data.has_volume:
                self.state.volume += math.log(abs(pivot)) + math.copysign(self.data.log_scales[variable], pivot)
            sweep(self.swept, pool.count + 1, member)
            pool.work += _sweep_work(pool.count)

    def scan(self, pool: Record, gains: Floats) -> None:
        """Find each variable's residual variance given the parents, and its covariance with the child's residual."""
        data, strips, factor, count = self.data, self.strips, self.factor, pool.count
        width, size = row_width(count + 1), min(count + 1, len(gains))
        _factorize(self, pool)
        residual = self.swept[count * width + count]
        slope, penalty = data.slopes[size], data.constants[count] - data.constants[size]
        penalty += (slope - data.slopes[count]) * (math.log(max(residual, EPSILON)) + data.log_scales[pool.child])
        variances = strips[count + 1]
        for start in range(0, len(gains), _STRIP):
            for column in range(_STRIP):
                variances[column] = 1.0
            for row in range(count + 1):
                _eliminate(self, row, width, start)
                if row < count:
                    inverse, strip = factor[row * width + row], strips[row]
                    for column in range(_STRIP):
                        variances[column] -= inverse * strip[column] ** 2
            covariances, part = strips[count], gains[start : start + _STRIP]
            for column in range(len(part)):
                # With r the squared partial correlation, -ln(1 - r) is close to r / (1 - r / 2).
                square = covariances[column] ** 2
                both = max(residual * max(variances[column], EXACT), square + 1e-300)
                part[column] += slope * square / (both - square / 2) - penalty
            if data.has_volume:
                for column in range(len(part)):
                    part[column] -= (math.log(max(variances[column], EXACT)) + data.log_scales[start + column]) / 2
        pool.work += data.matrix.shape[1] * (2 + 0.7 * count + 0.05 * count**2) + count * _sweep_work(count)


def make_gaussian_scorer(data: Correlations, pool: Record) -> GaussianScorer:
    """Return a scorer for one thread, for pools as large as this one."""
    size = padded(min(len(pool["members"]), len(data.matrix)) + 2)
    swept, factor, variables = np.zeros(size**2), np.zeros(size**2), np.zeros(size, np.int64)
    state = make_record([("volume", np.float64)])
    return GaussianScorer(data, state, swept, factor, np.zeros((size, _STRIP)), variables, np.zeros(size, np.int64))


@inlined
def _sweep_work(count: int) -> float:
    return 15 + (count + 1) * (3 + 0.1 * count)


@inlined
def _gather_pool(scorer: GaussianScorer, pool: Record) -> None:
    for member in range(pool.count):
        scorer.variables[member] = pool.members[member]
    scorer.variables[pool.count] = pool.child
    gather(scorer.swept, scorer.data.matrix, scorer.variables, pool.count + 1)
    pool.work += 30 + (pool.count + 1) ** 2 * (1 + min(len(scorer.data.matrix) / 500, 3.0))


@helper
def _note_exact_fit(exact_fit: Ints, pool: Record, toggled: int) -> None:
    if exact_fit[0] == 0:
        exact_fit[0], exact_fit[1] = 1, pool.child
        for member in range(pool.count):
            if pool.chosen[member] != (member == toggled):
                exact_fit[0] += 1
                exact_fit[exact_fit[0]] = pool.members[member]


@inlined
def _factorize(scorer: GaussianScorer, pool: Record) -> None:
    """Write the pool's matrix as L D Lᵀ. `factor` gets Lᵀ above its diagonal, and 1 / D on it."""
    swept, factor, width = scorer.swept, scorer.factor, row_width(pool.count + 1)
    _gather_pool(scorer, pool)
    for member in range(pool.count):
        own = member * width
        is_redundant = swept[own + member] <= scorer.data.floors[pool.members[member]]
        factor[own + member] = 0.0 if is_redundant else 1 / swept[own + member]
        for later in range(member + 1, pool.count + 1):
            factor[own + later] = swept[own + later] * factor[own + member]
            subtract_multiple(swept, later * width, swept, own, factor[own + later], width // BLOCK)


@inlined
def _eliminate(scorer: GaussianScorer, row: int, width: int, start: int) -> None:
    """Compute one variable's covariances with a strip of columns, given the variables before it in the pool."""
    strips, factor, source = scorer.strips, scorer.factor, scorer.data.matrix[scorer.variables[row], start:]
    for column in range(_STRIP):
        strips[row, column] = source[column]
    for earlier in range(row):
        subtract_multiple(
            strips, row * _STRIP, strips, earlier * _STRIP, factor[earlier * width + row], _STRIP // BLOCK
        )
