"""The root relaxation, solved on few columns: families are priced in, and rows are cut in and dropped when slack."""

import numpy as np
from pyscipopt import LP, SCIP_LPPARAM

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.lp._ilp.cluster_cuts import ClusterCuts, incidence, lagrangian, members, no_rows, sparser_forms
from polybn.lp._ilp.separation import Point

_COLUMNS_PER_VARIABLE = 5
_CUTS_PER_VARIABLE = 2
_PRICED_OUT = 1e-7
_IDLE_ROUNDS = 3
# The LP interface holds the GIL, so it gets a few pivots at a time.
_PIVOTS_PER_STEP = 100


def pivot_work(rows: int, columns: int) -> float:
    """The nominal seconds of one simplex pivot."""
    return 2e-5 + 4e-10 * min(rows, 500) * min(columns, 2000)


class Root:
    """`best` has the lowest bound so far, and `point` is the latest solution."""

    def __init__(self, state: SearchState, context: RunContext) -> None:
        self.state, self.context, self.table = state, context, state.table
        self.children = self.table.children()
        self.rows, self.covering, self.idle = no_rows(self.table), np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64)
        self.columns = np.zeros(0, dtype=np.int64)
        self.best = lagrangian(self.table, self.rows, np.zeros(0))
        self.lp = LP(sense="minimize")
        self.lp.setIntParam(SCIP_LPPARAM.LPITLIM, _PIVOTS_PER_STEP)
        self.lp.setIntParam(SCIP_LPPARAM.PRESOLVING, 0)
        self.lp.setIntParam(SCIP_LPPARAM.SCALING, 0)
        ones = [1.0] * self.table.variables
        self.lp.addRows([[] for _ in ones], lhss=ones, rhss=ones)
        # The families of a known DAG keep the LP feasible.
        self._add_columns(
            np.union1d(state.incumbent, self._cheapest(self.best.reduced_costs, self.best.bound - state.score))
        )
        self.was_cut = True
        self.point: Point | None = None
        self.work = 0.0

    def step(self) -> bool:
        """Solve, price and cut once. Return whether there is more to do."""
        if not self._solve():
            return False
        latest = lagrangian(self.table, self.rows, np.abs(self.lp.getDual()[self.table.variables :]))
        if latest.bound < self.best.bound:
            self.best = latest
            self.state.report_bound(latest.bound, "ilp")

        self.point = point = Point(self.table, self.columns, np.array(self.lp.getPrimal()))
        cuts = point.cuts(_CUTS_PER_VARIABLE * self.table.variables)
        held = np.full(self.table.variables, np.inf)
        np.minimum.at(held, self.children[self.columns], latest.reduced_costs[self.columns])
        columns = self._cheapest(latest.reduced_costs, held[self.children] - _PRICED_OUT)
        self.idle = np.where(point.violations(self.rows) < -1e-6, self.idle + 1, 0)
        self._drop_rows(self.idle >= _IDLE_ROUNDS)
        self._add_columns(columns)
        self._add_rows(cuts)
        self.was_cut = cuts.size > 0
        self._spend(2e-3 + 1e-4 * self.table.variables + 1e-7 * self.table.families)
        return bool(len(columns) or cuts.size)

    def _spend(self, work: float) -> None:
        self.work += work
        self.context.add_work(work)

    def _solve(self) -> bool:
        """Whether the LP reached its optimum. If it is numerically too hard, the tree takes over from here."""
        for _ in range(100 + self.lp.nrows()):
            try:
                self.lp.solve(dual=self.was_cut)
            except Exception:  # PySCIPOpt raises nothing more specific
                return False
            self._spend(self.lp.getNIterations() * pivot_work(self.lp.nrows(), len(self.columns)))
            if self.lp.isOptimal() or self.lp.getNIterations() < _PIVOTS_PER_STEP:
                break
        return bool(self.lp.isOptimal())

    def _cheapest(self, reduced_costs: Floats, below: Floats | float) -> Ints:
        families = np.flatnonzero(reduced_costs < below)
        families = families[np.lexsort((reduced_costs[families], self.children[families]))]
        children = self.children[families]
        return families[np.arange(len(families)) - np.searchsorted(children, children) < _COLUMNS_PER_VARIABLE]

    def _add_columns(self, families: Ints) -> None:
        children = self.children[families]
        counts = incidence(self.rows, children, self.table.masks[families])
        terms = counts ^ (members(self.rows, children) & self.covering[:, None])
        convexity = children == np.arange(self.table.variables)[:, None]
        self.lp.addCols(_entries(np.vstack([convexity, terms]).T), objs=(-self.table.scores[families]).tolist())
        self.columns = np.concatenate([self.columns, families])

    def _add_rows(self, rows: ClusterCuts) -> None:
        terms, covering = sparser_forms(rows, self.children[self.columns], self.table.masks[self.columns])
        lower = np.where(covering, rows.ranks, -self.lp.infinity())
        upper = np.where(covering, self.lp.infinity(), rows.limits())
        self.lp.addRows(_entries(terms), lhss=lower.tolist(), rhss=upper.tolist())
        self.rows, self.covering = self.rows.joined(rows), np.concatenate([self.covering, covering])
        self.idle = np.concatenate([self.idle, np.zeros_like(rows.ranks)])

    def _drop_rows(self, dropped: Flags) -> None:
        edges = np.flatnonzero(np.diff(dropped, prepend=False, append=False)) + self.table.variables
        for first, end in edges.reshape(-1, 2)[::-1].tolist():
            self.lp.delRows(first, end - 1)
        kept = np.flatnonzero(~dropped)
        self.rows, self.covering, self.idle = self.rows.pick(kept), self.covering[kept], self.idle[kept]


def _entries(matrix: Flags) -> list[list[tuple[int, float]]]:
    """Each line of a 0/1 matrix in the form that the LP interface takes."""
    pairs = np.fromiter(((index, 1.0) for index in range(matrix.shape[1])), dtype=object)
    return [pairs[line].tolist() for line in matrix]
