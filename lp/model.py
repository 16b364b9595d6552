"""The integer program in SCIP: one binary η(v|B) for each family, and one convexity row for each variable.

A single family says little about a network, and fixing it to 0 says almost nothing. So there is also a binary for each
arrow that could go either way, equal to the sum of the families that hold it, and SCIP branches on those first.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING, SCIP_RESULT, Model
from pyscipopt.scip import Expr, Term

from polybn._base.bits import Flags, Floats, Ints, pack
from polybn._base.table import Table
from polybn.lp.rows import Rows, no_rows, sparser_forms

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


class FamilyModel:
    """Minimises the negated score. Call `free` when done: SCIP's memory does not return by itself."""

    def __init__(self, table: Table, rows: Rows, *, scip_heuristics: bool) -> None:
        self.table, self.children = table, table.children()
        self.scip = scip = Model()
        scip.hideOutput()
        scip.setPresolve(SCIP_PARAMSETTING.OFF)
        scip.setSeparating(SCIP_PARAMSETTING.OFF)
        if not scip_heuristics:
            scip.setHeuristics(SCIP_PARAMSETTING.OFF)
        scip.setParams(_SETTINGS)

        self.etas = np.fromiter((scip.addVar(vtype="B", obj=-score) for score in table.scores.tolist()), dtype=object)
        self._terms = np.fromiter((Term(eta) for eta in self.etas), dtype=object)
        self._transformed = self.etas
        for first, end in zip(table.starts[:-1], table.starts[1:], strict=True):
            scip.addCons(self._sum(np.arange(first, end)) == 1)
        for terms, lower, upper in self._linear(rows):
            row = self._sum(terms) >= lower if upper is None else self._sum(terms) <= upper
            scip.addCons(row, dynamic=True, removable=True)

        candidates = table.candidate_parents()
        self._arrows = [self._add_arrow(*pair) for pair in np.argwhere(candidates & candidates.T).tolist()]

    def _add_arrow(self, child: int, parent: int) -> tuple[Any, Ints]:
        first, end = self.table.starts[child : child + 2]
        families = first + np.flatnonzero(self.table.masks[first:end, parent >> 6] >> (parent & 63) & 1)
        arrow = self.scip.addVar(vtype="B")
        self.scip.chgVarBranchPriority(arrow, 1)
        self.scip.addCons(self._sum(families) - arrow == 0)
        return arrow, families

    def _sum(self, families: Ints | Flags) -> Any:
        return Expr(dict.fromkeys(self._terms[families].tolist(), 1.0))

    def _linear(self, rows: Rows) -> Iterator[tuple[Flags, int | None, int | None]]:
        """Each row that some choice could violate: its terms, and its lower or its upper side."""
        forms = zip(*sparser_forms(rows, self.children, self.table.masks), rows.ranks, rows.limits(), strict=True)
        for terms, covering, rank, limit in forms:
            if covering:
                yield terms, int(rank), None
            elif terms.sum() > limit:
                yield terms, None, int(limit)

    def start_solving(self) -> None:
        self._transformed = np.fromiter((self.scip.getTransformedVar(eta) for eta in self.etas), dtype=object)

    def lp_weights(self) -> Floats:
        return np.array([eta.getLPSol() for eta in self._transformed])

    def chosen(self, solution: Any) -> Ints:
        """The families that are 1 in a solution; None stands for that of the current node."""
        value = self.scip.getSolVal
        return np.flatnonzero([value(solution, eta) > 0.5 for eta in self.etas])

    def solution(self, choice: Ints, heuristic: Any = None) -> Any:
        solution, is_chosen = self.scip.createOrigSol(heuristic), np.zeros(len(self.etas), dtype=bool)
        is_chosen[choice] = True
        for variable in [*self.etas[choice], *(arrow for arrow, terms in self._arrows if is_chosen[terms].any())]:
            self.scip.setSolVal(solution, variable, 1.0)
        return solution

    def broken_cluster(self, solution: Any) -> Rows:
        """The variables that an integer solution leaves in or behind a cycle, as one row, or no row for a DAG."""
        stuck = self.table.subset(self.chosen(solution)).first_choice() < 0
        return Rows(pack(stuck[None]), np.ones(1, dtype=np.int64)) if stuck.any() else no_rows(self.table)

    def add_cuts(self, rows: Rows, *, force: bool) -> Any:
        scip, outcome = self.scip, SCIP_RESULT.DIDNOTFIND
        for terms, lower, upper in self._linear(rows):
            row = scip.createEmptyRowUnspec(lhs=lower, rhs=upper, local=False)
            scip.cacheRowExtensions(row)
            for eta in self._transformed[terms].tolist():
                scip.addVarToRow(row, eta, 1.0)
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
