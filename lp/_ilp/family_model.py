"""The integer program in SCIP: one binary η(v|B) for each family, and one convexity row for each variable.

A single family says little about a network, and fixing it to 0 says almost nothing. So there is also a binary for each
arrow that could go either way, equal to the sum of the families that hold it, and SCIP branches on those first.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyscipopt import SCIP_PARAMSETTING, SCIP_RESULT, Model
from pyscipopt.scip import Expr, Term

from polybn._core.bitset import Floats, Ints, pack
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.cluster_cuts import ClusterCuts, no_rows, sparser_forms

BYTES_PER_FAMILY = 4000  # in SCIP and its LP, before any cuts

_SETTINGS = {
    # SCIP sees only the rows found so far, so nothing may reason from the model as if it were complete.
    "misc/usesymmetry": 0,
    "misc/allowstrongdualreds": False,
    "presolving/maxrestarts": 0,
    "estimation/restarts/restartpolicy": "n",
    "conflict/enable": False,
    # The run's own thread watches for Ctrl-C.
    "misc/catchctrlc": False,
    # Zero-half cuts at every depth, also from dense rows, are the only cuts of SCIP's own that pay.
    "separating/zerohalf/freq": 1,
    "separating/zerohalf/expbackoff": 1,
    "separating/zerohalf/maxrounds": 10,
    "separating/zerohalf/maxsepacuts": 50,
    "separating/zerohalf/maxrowdensity": 0.3,
    "separating/maxstallrounds": 3,
    # The rows are dense and all of ones: pivots are dear, so strong branching is short, and scaling is idle.
    "lp/pricing": "d",
    "lp/scaling": 0,
    "lp/solutionpolishing": 0,
    "branching/relpscost/maxreliable": 1.0,
    "branching/relpscost/inititer": 20,
}


# Some of the variables that rows are written in, their coefficients, and a lower or an upper side.
Row = tuple[Ints, list[float], int | None, int | None]


class FamilyModel:
    """Minimises the negated score. Call `free` when done: SCIP's memory does not return by itself."""

    def __init__(self, table: ScoreTable, rows: ClusterCuts, *, scip_heuristics: bool, binary: bool = True) -> None:
        self.table, self.children, self.binary = table, table.children(), binary
        self.scip = scip = Model()
        scip.hideOutput()
        scip.setPresolve(SCIP_PARAMSETTING.OFF)
        scip.setSeparating(SCIP_PARAMSETTING.OFF)
        if not scip_heuristics:
            scip.setHeuristics(SCIP_PARAMSETTING.OFF)
        scip.setParams(_SETTINGS)

        kind = "B" if binary else "C"
        self.etas = np.fromiter((scip.addVar(vtype=kind, ub=1, obj=-s) for s in table.scores.tolist()), dtype=object)
        self._terms = np.fromiter((Term(eta) for eta in self.etas), dtype=object)
        self._transformed = self.etas
        for first, end in zip(table.starts[:-1], table.starts[1:], strict=True):
            scip.addCons(self._sum(np.arange(first, end)) == 1)
        self._totals: list[tuple[Any, Ints]] = []
        self.row_variables = self._add_variables()
        terms = np.fromiter((Term(variable) for variable in self.row_variables), dtype=object)
        for which, weights, lower, upper in self._linear(rows):
            total: Any = Expr(dict(zip(terms[which].tolist(), weights, strict=True)))
            scip.addCons(total >= lower if upper is None else total <= upper, dynamic=True, removable=True)

    def _add_variables(self) -> NDArray[Any]:
        """Add those to branch on, and return those that rows are written in."""
        candidates = self.table.candidate_parents()
        for child, parent in np.argwhere(candidates & candidates.T).tolist():
            first, end = self.table.starts[child : child + 2]
            self._add_total(first + np.flatnonzero(self.table.masks[first:end, parent >> 6] >> (parent & 63) & 1), 1)
        return self.etas

    def _add_total(self, families: Ints, priority: int) -> Any:
        """A binary that equals the sum of some families."""
        total = self.scip.addVar(vtype="B")
        self.scip.chgVarBranchPriority(total, priority)
        self.scip.addCons(self._sum(families) - total == 0)
        self._totals.append((total, families))
        return total

    def restrict(self, weights: Ints, limit: int) -> None:
        """Add Σ weights · η ≤ limit."""
        used, scale = np.flatnonzero(weights), max(int(np.abs(weights).max()) >> 10, 1)
        total = Expr(dict(zip(self._terms[used].tolist(), (weights[used] / scale).tolist(), strict=True)))
        self.scip.addCons(total <= limit / scale)

    def _sum(self, families: Ints) -> Any:
        return Expr(dict.fromkeys(self._terms[families].tolist(), 1.0))

    def _linear(self, rows: ClusterCuts) -> Iterator[Row]:
        """Each row that some choice could violate."""
        forms = zip(*sparser_forms(rows, self.children, self.table.masks), rows.ranks, rows.limits(), strict=True)
        for terms, covering, rank, limit in forms:
            which = np.flatnonzero(terms)
            if covering:
                yield which, [1.0] * len(which), int(rank), None
            elif len(which) > limit:
                yield which, [1.0] * len(which), None, int(limit)

    def start_solving(self) -> None:
        self._transformed = np.fromiter(map(self.scip.getTransformedVar, self.etas), dtype=object)
        self._in_cuts = np.fromiter(map(self.scip.getTransformedVar, self.row_variables), dtype=object)

    def lp_weights(self) -> Floats:
        return np.array([eta.getLPSol() for eta in self._transformed])

    def chosen(self, solution: Any) -> Ints:
        """The families that are 1 in a solution; None stands for that of the current node."""
        value = self.scip.getSolVal
        return np.flatnonzero([value(solution, eta) > 0.5 for eta in self.etas])

    def solution(self, choice: Ints, heuristic: Any = None) -> Any:
        solution, is_chosen = self.scip.createOrigSol(heuristic), np.zeros(len(self.etas), dtype=bool)
        is_chosen[choice] = True
        for variable in [*self.etas[choice], *(total for total, terms in self._totals if is_chosen[terms].any())]:
            self.scip.setSolVal(solution, variable, 1.0)
        return solution

    def broken_cluster(self, solution: Any) -> ClusterCuts:
        """The variables that an integer solution leaves in or behind a cycle, as one row, or no row for a DAG."""
        return self._stuck(self.chosen(solution))

    def _stuck(self, families: Ints) -> ClusterCuts:
        stuck = self.table.subset(families).any_acyclic_choice() < 0
        return ClusterCuts(pack(stuck[None]), np.ones(1, dtype=np.int64)) if stuck.any() else no_rows(self.table)

    def add_cuts(self, rows: ClusterCuts, *, force: bool) -> Any:
        scip, outcome = self.scip, SCIP_RESULT.DIDNOTFIND
        for which, weights, lower, upper in self._linear(rows):
            row = scip.createEmptyRowUnspec(lhs=lower, rhs=upper, local=False)
            scip.cacheRowExtensions(row)
            for variable, weight in zip(self._in_cuts[which].tolist(), weights, strict=True):
                scip.addVarToRow(row, variable, weight)
            scip.flushRowExtensions(row)
            infeasible = scip.addCut(row, forcecut=force)
            if not infeasible:
                scip.addPoolCut(row)
            scip.releaseRow(row)
            if infeasible:
                return SCIP_RESULT.CUTOFF
            outcome = SCIP_RESULT.SEPARATED
        return outcome

    def free(self) -> None:
        self.scip.free()
