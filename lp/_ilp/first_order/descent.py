"""Lowering the upper bound in rounds, without an LP solver.

Each round adds cuts of all kinds that the smoothed point violates, and minimises the smoothed bound over the families
with the lowest reduced costs. It then computes the true bound over all families, and drops those that cannot match the
incumbent. The temperature falls from round to round. One log-determinant inequality holds the bound only near one
point, so every few rounds the one with the largest dual is split in two.
"""

import math
from itertools import pairwise

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._runtime import cost_model
from polybn._runtime.context import RunContext
from polybn.lp._ilp.cuts import LagrangianBound, lagrangian
from polybn.lp._ilp.first_order.correlations import guess_correlations
from polybn.lp._ilp.first_order.log_determinant import LogDeterminant
from polybn.lp._ilp.first_order.quasi_newton import MEMORY, minimize
from polybn.lp._ilp.first_order.smoothing import Duals, SmoothedBound, max_terms, soften
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.master_lp import CUTS_PER_VARIABLE, count_cuts, spare_memory
from polybn.lp._ilp.separation import Point

_MAX_MATRIX_VARIABLES = 200  # a step takes time in proportion to their cube
_STEPS = 60  # of the quasi-Newton method in a round
_FIRST_TEMPERATURE, _COOLING = 0.8, 0.93  # the temperature is a fraction of the gap for each variable
_CUT_SHARE, _MATRIX_SHARE = 0.3, 0.5  # the first duals, as fractions of the LP's and of the fitted one
_MAX_MATRICES, _MAX_ENTRIES = 10, 50_000  # the entries of all matrices together
_SPLIT_ROUNDS, _SPLIT_NOISE = 2, 0.3
_ACTIVE_FAMILIES, _ACTIVE_ROUNDS = 100, 4  # each round takes the best families of each variable in its last few rounds
_FIRST_LOCAL_ROUND, _LOCAL_SHARE = 8, 0.2  # the share of the time for local cuts
_MIN_WEIGHT = 1e-3  # separation ignores a family with less


def fits(table: ScoreTable, context: RunContext) -> bool:
    """Test whether the method's arrays other than the rows fit in memory."""
    return _fixed_bytes(table) <= spare_memory(table, context)


def max_matrices(table: ScoreTable) -> int:
    """Return how many log-determinant inequalities suit this many variables."""
    return min(_MAX_MATRICES, _MAX_ENTRIES // table.variables**2) if table.variables <= _MAX_MATRIX_VARIABLES else 0


def _fixed_bytes(table: ScoreTable) -> int:
    vectors = 8 * (2 * MEMORY + 16) * max_matrices(table) * table.variables**2
    return vectors + cost_model.DESCENT_BYTES_PER_FAMILY * table.families


class Descent:
    """The search for duals, which starts from those of the root LP. It records its bounds in `state`.

    Attributes:
        best: The duals of the lowest bound so far.
        bound: That bound.
        bounds: Its value after each round.
        work: The deterministic time so far.
    """

    def __init__(self, state: SearchState, context: RunContext, root: LagrangianBound, *, with_matrices: bool) -> None:
        self.state, self.context, self.rng = state, context, np.random.default_rng(context.seed)
        state.tally.add_algorithm("first-order")
        self.best, self.bound = Duals(root.cuts, root.duals, (), np.zeros(0)), root.bound
        self.bounds, self.work, self._separator = list[float](), 0.0, LocalSeparator(state.table, context)
        # The families that can still match the incumbent, and for every family the last round that ranked it high.
        self.families, self._last_active = np.arange(state.table.families), np.full(state.table.families, -math.inf)
        self._drop_families(root)
        self._move_to(_with_first_matrix(state.table, root) if with_matrices else self.best)

    @property
    def rounds(self) -> int:
        """The number of finished rounds."""
        return len(self.bounds)

    def step(self) -> Point | None:
        """Make one round. Return the smoothed point at its start, or None if its rows do not fit in memory."""
        table, gap = self.state.table, self.bound - self.state.score
        temperature = _FIRST_TEMPERATURE * _COOLING**self.rounds * gap / table.variables
        _, weights = soften(table.subset(self.families), -self._reduced_costs, temperature)
        point = Point(table, self.families, weights * (weights > _MIN_WEIGHT))
        active, duals = table.subset(self._active_families()), self._with_matrices(self._with_cuts(point))
        if 12 * max_terms(active, duals.cuts) > spare_memory(table, self.context) - _fixed_bytes(table):
            return None
        smoothed = SmoothedBound(active, duals, temperature)

        def objective(coordinates: Floats) -> tuple[float, Floats]:
            self._add_work(smoothed.work)
            return smoothed.evaluate(coordinates)

        self._move_to(smoothed.duals_at(minimize(objective, smoothed.start, duals.cuts.size, _STEPS)))
        self.bounds.append(self.bound)
        return point

    def relaxation(self) -> LagrangianBound:
        """Return the best bound, with the reduced costs of all families. Those that were dropped have infinite ones."""
        best, reduced_costs = self._true_bound(self.best), np.full(self.state.table.families, math.inf)
        reduced_costs[self.families] = best.reduced_costs
        return best._replace(reduced_costs=reduced_costs)

    def _add_work(self, work: float) -> None:
        self.work += work
        self.context.add_work(work)

    def _true_bound(self, duals: Duals) -> LagrangianBound:
        table, constant = self.state.table.subset(self.families), 0.0
        scores = table.scores.copy()
        for matrix, dual in zip(duals.matrices, duals.of_matrices, strict=True):
            scores += dual * matrix.coefficients(table)
            constant += dual * matrix.limit
        self._add_work(cost_model.DESCENT_SECONDS_PER_FAMILY * table.families * (3 + len(duals.matrices)))
        bound = lagrangian(table._replace(scores=scores), duals.cuts, duals.of_cuts)
        return bound._replace(bound=bound.bound - constant)

    def _move_to(self, duals: Duals) -> None:
        """Make these the current duals, without the cuts that they do not use."""
        latest = self._true_bound(duals)
        if not (math.isfinite(latest.bound) and np.isfinite(latest.reduced_costs).all()):
            duals, latest = self.best, self._true_bound(self.best)
        self._duals = duals._replace(cuts=latest.cuts, of_cuts=latest.duals)
        if latest.bound < self.bound:
            self.best, self.bound = self._duals, latest.bound
            self.state.report_bound(latest.bound, "ilp", at_root=True)
        self._drop_families(latest)

    def _drop_families(self, bound: LagrangianBound) -> None:
        """Fix families to 0 by their reduced costs. A better incumbent uses none that was dropped before."""
        kept = bound.family_bounds() >= self.state.score - self.state.tolerance
        kept |= np.isin(self.families, self.state.incumbent)
        self.families, self._reduced_costs = self.families[kept], bound.reduced_costs[kept]

    def _active_families(self) -> Ints:
        starts = np.searchsorted(self.families, self.state.table.starts)
        for first, end in pairwise(starts):
            count = min(_ACTIVE_FAMILIES, end - first)
            lowest = first + np.argpartition(self._reduced_costs[first:end], count - 1)[:count]
            self._last_active[self.families[lowest]] = self.rounds
        is_recent = self._last_active[self.families] > self.rounds - _ACTIVE_ROUNDS
        return np.union1d(self.families[is_recent], self.state.incumbent)

    def _with_cuts(self, point: Point) -> Duals:
        """Add the cuts that a point violates to the current duals."""
        duals, cuts = self._duals, point.cuts(CUTS_PER_VARIABLE * self.state.table.variables)
        if self.rounds >= _FIRST_LOCAL_ROUND:
            cuts = cuts.joined(self._separator.cuts(point, _LOCAL_SHARE * self.work))
        cuts = cuts.without(duals.cuts)
        count_cuts(self.state.tally, cuts)
        return duals._replace(cuts=duals.cuts.joined(cuts), of_cuts=np.r_[duals.of_cuts, np.zeros(cuts.size)])

    def _with_matrices(self, duals: Duals) -> Duals:
        """Give each matrix a unit diagonal, which does not change its inequality. Split one if that is due."""
        factors = [matrix.factor / np.linalg.norm(matrix.factor, axis=1)[:, None] for matrix in duals.matrices]
        of_matrices, variables = duals.of_matrices.copy(), self.state.table.variables
        if 0 < len(factors) < max_matrices(self.state.table) and (self.rounds + 1) % _SPLIT_ROUNDS == 0:
            largest = int(of_matrices.argmax())
            noise = np.tril(self.rng.normal(0, _SPLIT_NOISE / math.sqrt(variables), (variables, variables)), -1)
            change = factors[largest] @ noise
            factors.append(factors[largest] - change)
            factors[largest] = factors[largest] + change
            of_matrices[largest] /= 2
            of_matrices = np.append(of_matrices, of_matrices[largest])
        return duals._replace(matrices=tuple(map(LogDeterminant, factors)), of_matrices=of_matrices)


def _with_first_matrix(table: ScoreTable, root: LagrangianBound) -> Duals:
    correlations, half_rows = guess_correlations(table)
    matrix = LogDeterminant(np.linalg.cholesky(correlations).astype(float))
    return Duals(root.cuts, _CUT_SHARE * root.duals, (matrix,), np.array([_MATRIX_SHARE * half_rows]))
