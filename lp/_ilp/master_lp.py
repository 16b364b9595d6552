"""The LP relaxation of a score table, by column generation and cutting planes. Cuts that stay slack are dropped."""

import math
from collections.abc import Iterator

import numpy as np
from pyscipopt import LP, SCIP_LPPARAM

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.score_table import ScoreTable
from polybn._core.tally import Tally
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    ILP_FIXED_BYTES,
    LP_SECONDS_PER_ENTRY,
    LP_SECONDS_PER_PIVOT,
    ROOT_BYTES_PER_FAMILY,
    ROOT_SECONDS_PER_FAMILY,
    ROOT_SECONDS_PER_ROUND,
    ROOT_SECONDS_PER_VARIABLE,
)
from polybn.lp._ilp.cuts import Coefficients, Cuts, LagrangianBound, in_forms, lagrangian, no_cuts, sparser_forms
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.separation import Point

_COLUMNS_PER_VARIABLE = 5
CUTS_PER_VARIABLE = 2
_PRICING_TOLERANCE = 1e-7
_MAX_SLACK_ROUNDS = 3
_LOCAL_SHARE = 0.5  # of the LP's time goes to local cuts, as long as there are also other cuts
# The LP interface holds the GIL, so each call is limited to a few pivots. A restart loses the pricing weights, so the
# limit grows in a long solve.
PIVOTS_PER_STEP, _MAX_STEP_GROWTH = 100, 5


def spare_memory(table: ScoreTable, context: RunContext) -> int:
    """Return the bytes that are left for SCIP after the fixed costs, the annealer and the root LP."""
    return context.memory_limit - ILP_FIXED_BYTES - ROOT_BYTES_PER_FAMILY * table.families


def pivot_work(rows: int, columns: int) -> float:
    """Return the deterministic time of one simplex pivot."""
    return LP_SECONDS_PER_PIVOT + LP_SECONDS_PER_ENTRY * min(rows, 500) * min(columns, 2000)


def count_cuts(tally: Tally, cuts: Cuts) -> None:
    """Count cuts by kind: k = 1 is a cluster inequality, and k = |C| - 1 is c(C) ≤ 1."""
    for k, limit in zip(cuts.k.tolist(), cuts.limits().tolist(), strict=True):
        tally.add_cuts("local" if k == 0 else "cluster" if k == 1 else "imset-bound" if limit == 1 else "k-cluster", 1)


def convexity_lp(variables: int, sense: str) -> LP:
    """Create an LP with no columns yet, and a row for each variable that makes the weights of its families sum to 1."""
    lp, ones = LP(sense=sense), [1.0] * variables
    lp.setIntParam(SCIP_LPPARAM.LPITLIM, PIVOTS_PER_STEP)
    lp.setIntParam(SCIP_LPPARAM.PRESOLVING, 0)
    lp.addRows([[] for _ in ones], lhss=ones, rhss=ones)
    return lp


class MasterLP:
    """The restricted master LP.

    Args:
        network: An acyclic choice, whose families keep the LP feasible.
        start: A bound whose cuts and best families are the first rows and columns.
        cutoff: No first column has a bound below this score.

    Attributes:
        best: The lowest Lagrangian bound so far.
        point: The latest LP solution.
        work: The deterministic time so far, without that of `separator`.
        separator: If it is set, local cuts are added too.
    """

    def __init__(
        self, table: ScoreTable, network: Ints, start: LagrangianBound, cutoff: float, tally: Tally, context: RunContext
    ) -> None:
        self.table, self.tally, self.context, self.children = table, tally, context, table.children()
        self.best, self.work = start, 0.0
        self.point: Point | None = None
        self.separator: LocalSeparator | None = None
        self.cuts, self.columns = no_cuts(table), np.zeros(0, dtype=np.int64)
        # For each cut: whether its row has the covering form, and for how many rounds it has been slack.
        self.covering, self.slack_rounds = np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64)
        self.lp = convexity_lp(table.variables, "minimize")
        self.lp.setIntParam(SCIP_LPPARAM.SCALING, 0)
        tight = np.flatnonzero(start.reduced_costs < _PRICING_TOLERANCE)[: table.variables + start.cuts.size]
        promising = self._lowest_reduced_costs(start.reduced_costs, start.bound - cutoff)
        self._add_columns(np.unique(np.concatenate([network, tight, promising])))
        self._add_cuts(start.first_rows(table.variables))

    def rounds(self) -> Iterator[Point]:
        """Solve the LP, update `best` and yield the solution, as long as there are columns or cuts to add.

        The dual simplex method follows cuts and the primal one follows columns, so each starts from a feasible basis.
        """
        while latest := self._solve(dual=True):
            columns = self._price(latest)
            self._add_columns(columns)
            if len(columns) and not self._solve(dual=False):
                return
            self.point = Point(self.table, self.columns, np.array(self.lp.getPrimal()))
            yield self.point
            if not (self._separate(self.point) or len(columns)):
                return

    def _price(self, latest: LagrangianBound) -> Ints:
        lowest_in_lp = np.full(self.table.variables, np.inf)
        np.minimum.at(lowest_in_lp, self.children[self.columns], latest.reduced_costs[self.columns])
        self._add_work(ROOT_SECONDS_PER_FAMILY * self.table.families)
        return self._lowest_reduced_costs(latest.reduced_costs, lowest_in_lp[self.children] - _PRICING_TOLERANCE)

    def _separate(self, point: Point) -> bool:
        """Drop the cuts that have stayed slack, and add violated ones. Return whether there were any."""
        cuts = point.cuts(CUTS_PER_VARIABLE * self.table.variables)
        if self.separator:
            cuts = cuts.joined(self.separator.cuts(point, _LOCAL_SHARE * self.work if cuts.size else math.inf))
        self.slack_rounds = np.where(point.violations(self.cuts) < -1e-6, self.slack_rounds + 1, 0)
        self._drop_cuts(self.slack_rounds >= _MAX_SLACK_ROUNDS)
        self._add_cuts(cuts)
        count_cuts(self.tally, cuts)
        self._add_work(ROOT_SECONDS_PER_ROUND + ROOT_SECONDS_PER_VARIABLE * self.table.variables)
        return cuts.size > 0

    def _add_work(self, work: float) -> None:
        self.work += work
        self.context.add_work(work)

    def _solve(self, *, dual: bool) -> LagrangianBound | None:
        """Return the bound at the LP's optimum. After numerical trouble, return None, so that branching takes over."""
        for step in range(20 + self.lp.nrows() // 20):
            pivots = PIVOTS_PER_STEP * min(step + 1, _MAX_STEP_GROWTH)
            self.lp.setIntParam(SCIP_LPPARAM.LPITLIM, pivots)
            try:
                self.lp.solve(dual=dual)
            except Exception:  # PySCIPOpt raises nothing more specific
                return None
            self.tally.add("lp_iterations", self.lp.getNIterations())
            self._add_work(self.lp.getNIterations() * pivot_work(self.lp.nrows(), len(self.columns)))
            if self.lp.isOptimal() or self.lp.getNIterations() < pivots:
                break
        if not self.lp.isOptimal():
            return None
        latest = lagrangian(self.table, self.cuts, np.abs(self.lp.getDual()[self.table.variables :]))
        self.best = min(self.best, latest, key=lambda each: each.bound)
        return latest

    def _lowest_reduced_costs(self, reduced_costs: Floats, below: Floats | float) -> Ints:
        """Select for each variable the few families with the lowest reduced costs under `below`."""
        families = np.flatnonzero(reduced_costs < below)
        families = families[np.lexsort((reduced_costs[families], self.children[families]))]
        children = self.children[families]
        return families[np.arange(len(families)) - np.searchsorted(children, children) < _COLUMNS_PER_VARIABLE]

    def _add_columns(self, families: Ints) -> None:
        if not len(families):
            return
        children = self.children[families]
        terms = in_forms(self.cuts, self.covering, children, self.table.masks[families])
        convexity = children == np.arange(self.table.variables)[:, None]
        self.lp.addCols(_entries(np.vstack([convexity, terms]).T), objs=(-self.table.scores[families]).tolist())
        self.columns = np.concatenate([self.columns, families])

    def _add_cuts(self, cuts: Cuts) -> None:
        if not cuts.size:
            return
        terms, covering = sparser_forms(cuts, self.children[self.columns], self.table.masks[self.columns])
        lower = np.where(covering, cuts.k, -self.lp.infinity())
        upper = np.where(covering, self.lp.infinity(), cuts.limits())
        self.lp.addRows(_entries(terms), lhss=lower.tolist(), rhss=upper.tolist())
        self.cuts, self.covering = self.cuts.joined(cuts), np.concatenate([self.covering, covering])
        self.slack_rounds = np.concatenate([self.slack_rounds, np.zeros_like(cuts.k)])

    def _drop_cuts(self, dropped: Flags) -> None:
        if not dropped.any():
            return
        run_ends = np.flatnonzero(np.diff(dropped, prepend=False, append=False)) + self.table.variables
        for first, end in run_ends.reshape(-1, 2)[::-1].tolist():
            self.lp.delRows(first, end - 1)
        kept = np.flatnonzero(~dropped)
        self.cuts, self.covering, self.slack_rounds = self.cuts.pick(kept), self.covering[kept], self.slack_rounds[kept]


def _entries(matrix: Coefficients) -> list[list[tuple[int, float]]]:
    """Convert each row of a matrix to the sparse form that the LP interface takes."""
    ones = np.fromiter(((index, 1.0) for index in range(matrix.shape[1])), dtype=object)
    rows = [ones[line].tolist() for line in matrix == 1]
    for row, column in np.argwhere(matrix > 1).tolist():
        rows[row].append((column, float(matrix[row, column])))
    return rows
