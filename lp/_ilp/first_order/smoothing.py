"""The Lagrangian bound with its maxima smoothed, as a function of the duals and of the matrices.

Give each cut a dual y ≥ 0, and each log-determinant inequality a dual c ≥ 0. A family's *adjusted score*
is its score, less y times its coefficient in each cut, plus c log var(v|B) for each matrix. Every DAG scores at most

    Σ_v max_B adjusted(v|B)  +  Σ y · limit  -  Σ c log det K.

At a temperature t, each maximum is replaced by t log Σ exp(adjusted / t). The gradient is then the slack of each
inequality at the point η(v|B) ∝ exp(adjusted(v|B) / t).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, has, unpack
from polybn._core.jit import kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.cost_model import (
    DESCENT_SECONDS_PER_CALL,
    DESCENT_SECONDS_PER_FAMILY,
    DESCENT_SECONDS_PER_PRODUCT,
    DESCENT_SECONDS_PER_TERM,
)
from polybn.lp._ilp.cuts import Cuts, coefficient
from polybn.lp._ilp.first_order.log_determinant import LogDeterminant, product
from polybn.lp._ilp.first_order.quasi_newton import dot

_NEGLIGIBLE = 16.0  # a family this many temperatures below the best one has no weight
_MAX_LOG_CHANGE = 5.0  # of a dual c or a diagonal entry in one step; longer steps are refused before they overflow


class Duals(NamedTuple):
    """Inequalities of both kinds, each with its dual value."""

    cuts: Cuts
    of_cuts: Floats
    matrices: tuple[LogDeterminant, ...]
    of_matrices: Floats


def soften(table: ScoreTable, adjusted: Floats, temperature: float) -> tuple[float, Floats]:
    """Return the sum of the variables' smoothed maxima, and the point η."""
    firsts, counts = table.starts[:-1], np.diff(table.starts)
    best = np.maximum.reduceat(adjusted, firsts)
    exponents = (adjusted - best.repeat(counts)) / temperature
    weights = np.exp(np.maximum(exponents, -_NEGLIGIBLE)) * (exponents > -_NEGLIGIBLE)
    totals = np.add.reduceat(weights, firsts)
    return float((best + temperature * np.log(totals)).sum()), weights / totals.repeat(counts)


class SmoothedBound:
    """The function to minimise, in coordinates around some duals in which all directions curve about equally.

    The coordinates are the duals y; then for each matrix the logarithm of the change of c; then for each matrix a lower
    triangle E, which changes its factor from W to W (I + E), with exp(E) on the diagonal.

    Attributes:
        start: The coordinates of the given duals.
        work: The deterministic time of one evaluation, with a step of the quasi-Newton method.
    """

    def __init__(self, table: ScoreTable, centre: Duals, temperature: float) -> None:
        self.table, self.centre, self.temperature = table, centre, temperature
        self._rows, self._limits = _sparse_rows(table, centre.cuts)
        self._columns = self._rows.T
        of_families = DESCENT_SECONDS_PER_CALL + DESCENT_SECONDS_PER_FAMILY * table.families
        self.work = DESCENT_SECONDS_PER_TERM * self._rows.nnz + of_families * (1 + len(centre.matrices))
        self.work += DESCENT_SECONDS_PER_PRODUCT * table.variables**3 * len(centre.matrices)
        self._triangle = np.tri(table.variables, dtype=bool)
        entries, duals, root = int(self._triangle.sum()), centre.of_matrices, math.sqrt(temperature)
        # A unit is about 1 / √curvature. An entry curves the variances by c, and the smoothed maxima by c² / t.
        of_entries = 0.3 / np.sqrt(duals + duals**2 / (30 * temperature))
        of_logs = 0.1 * root / np.maximum(duals, 1)
        of_cuts = np.full(centre.cuts.size, root)
        of_cuts[centre.cuts.k == 0] /= centre.cuts.tables.max(axis=(1, 2), initial=1)
        self._units = np.concatenate([of_cuts, of_logs, of_entries.repeat(entries)])
        self._ends = centre.cuts.size + np.r_[0, len(duals) + entries * np.arange(len(duals))]
        self.start = np.zeros(len(self._units))
        self.start[: centre.cuts.size] = centre.of_cuts / self._units[: centre.cuts.size]

    def duals_at(self, coordinates: Floats) -> Duals:
        """Convert coordinates to duals."""
        of_cuts, logs, *triangles = np.split(coordinates * self._units, self._ends)
        matrices = []
        for matrix, triangle in zip(self.centre.matrices, triangles, strict=True):
            change = np.zeros_like(matrix.factor)
            change[self._triangle] = triangle
            np.fill_diagonal(change, np.exp(change.diagonal()))
            matrices.append(LogDeterminant(product(matrix.factor, change)))
        return Duals(self.centre.cuts, of_cuts, tuple(matrices), self.centre.of_matrices * np.exp(logs))

    def evaluate(self, coordinates: Floats) -> tuple[float, Floats]:
        """Return the smoothed bound and its gradient."""
        if np.abs((coordinates * self._units)[self.centre.cuts.size :]).max(initial=0) > _MAX_LOG_CHANGE:
            return math.inf, coordinates
        duals = self.duals_at(coordinates)
        coefficients = [matrix.coefficients(self.table) for matrix in duals.matrices]
        adjusted = self.table.scores - self._columns @ duals.of_cuts
        for dual, own in zip(duals.of_matrices, coefficients, strict=True):
            adjusted += dual * own
        value, weights = soften(self.table, adjusted, self.temperature)
        value += dot(duals.of_cuts, self._limits)
        of_logs, of_triangles = [], []
        for position, (matrix, dual) in enumerate(zip(duals.matrices, duals.of_matrices, strict=True)):
            value -= dual * matrix.limit
            of_logs.append(dual * (dot(weights, coefficients[position]) - matrix.limit))
            of_triangles.append(dual * self._slope(self.centre.matrices[position], matrix, weights))
        return value, np.concatenate([self._limits - self._rows @ weights, of_logs, *of_triangles]) * self._units

    def _slope(self, centre: LogDeterminant, matrix: LogDeterminant, weights: Floats) -> Floats:
        """Return the derivative of the slack Σ η log var(v|B) - log det K with respect to E."""
        slope = 2 * product(centre.factor.T, product(matrix.derivative(self.table, weights), matrix.factor))
        np.fill_diagonal(slope, slope.diagonal() * matrix.factor.diagonal() / centre.factor.diagonal() - 2)
        entries: Floats = slope[self._triangle]
        return entries


def max_terms(table: ScoreTable, cuts: Cuts) -> int:
    """Return an upper bound on the number of coefficients of the cuts."""
    return int((unpack(cuts.sets, table.variables) @ np.diff(table.starts) // np.where(cuts.k, 2, 1)).sum())


def _sparse_rows(table: ScoreTable, cuts: Cuts) -> tuple[Any, Floats]:
    """Return the cuts as rows · η ≤ limits. Each member of a cluster has the packing or the covering form."""
    from scipy.sparse import csr_array  # slow to import, and most runs do not come here

    capacity, limits = max_terms(table, cuts), cuts.limits().astype(float)
    starts, families, values = np.zeros(cuts.size + 1, np.int32), np.empty(capacity, np.int32), np.empty(capacity)
    _fill_rows(table, cuts, np.empty(table.families, np.int64), starts, families, values, limits)
    return csr_array((values[: starts[-1]], families[: starts[-1]], starts), (cuts.size, table.families)), limits


@kernel
def _fill_rows(
    table: ScoreTable, cuts: Cuts, packing: Ints, starts: Any, families: Any, values: Floats, limits: Floats
) -> None:
    """In a cluster, a variable's terms sum to 1 minus its other families, so whichever are fewer are written."""
    count = local = 0
    for cut in range(len(cuts.k)):
        for child in range(len(table.starts) - 1):
            if has(cuts.sets, cut, child):
                first, end, terms = table.starts[child], table.starts[child + 1], 0
                for family in range(first, end):
                    packing[family] = coefficient(cuts, cut, local, child, table.masks, family)
                    terms += packing[family]
                shift = 1 if cuts.k[cut] and 2 * terms > end - first else 0
                limits[cut] -= shift
                for family in range(first, end):
                    if packing[family] != shift:
                        families[count], values[count] = family, packing[family] - shift
                        count += 1
        starts[cut + 1] = count
        local += cuts.k[cut] == 0
