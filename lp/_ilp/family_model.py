"""The integer program in SCIP: one binary η(v|B) for each family, and one convexity row for each variable.

Branching on one family is unbalanced, since fixing it to 0 changes almost nothing. So each arrow that could go either
way also has a binary, equal to the sum of the families that contain it, and SCIP branches on those first.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyscipopt import SCIP_PARAMSETTING, SCIP_RESULT, Model
from pyscipopt.scip import Expr, Term

from polybn._core.bitset import Flags, Floats, Ints, pack
from polybn._core.score_table import ScoreTable
from polybn._runtime.cost_model import ILP_BYTES_PER_FAMILY
from polybn.lp._ilp.cuts import Cuts, cluster_cuts, no_cuts, sparser_forms
from polybn.lp._ilp.scaling import objective_scale
from polybn.lp._ilp.separators import Cut

_SETTINGS = {
    # SCIP sees only the cuts found so far. Turn off everything that assumes the model to be complete.
    "misc/usesymmetry": 0,
    "misc/allowstrongdualreds": False,
    "presolving/maxrestarts": 0,
    "estimation/restarts/restartpolicy": "n",
    "conflict/enable": False,
    # The run's own thread watches for Ctrl-C.
    "misc/catchctrlc": False,
    # Zero-half cuts at every depth, also from dense rows, are the only cuts of SCIP's own that save time.
    "separating/zerohalf/freq": 1,
    "separating/zerohalf/expbackoff": 1,
    "separating/zerohalf/maxrounds": 10,
    "separating/zerohalf/maxsepacuts": 50,
    "separating/zerohalf/maxrowdensity": 0.3,
    "separating/maxstallrounds": 3,
    # The rows are dense, so pivots are expensive and strong branching is kept short. Rows of ones need no scaling.
    "lp/pricing": "d",
    "lp/scaling": 0,
    "lp/solutionpolishing": 0,
    "branching/relpscost/maxreliable": 1.0,
    "branching/relpscost/inititer": 20,
}


# Positions in `cut_variables`, their coefficients, and a lower or an upper bound.
Row = tuple[Ints, list[float], float | None, float | None]


class FamilyModel:
    """A SCIP model that minimises -score / `scale`. Call `free` when done, or SCIP's memory is not released.

    Attributes:
        etas: SCIP's variable for each family.
        cut_variables: The variables in which cuts are written.
    """

    @staticmethod
    def memory(table: ScoreTable) -> float:
        """Estimate the bytes of the model, before any cuts."""
        return table.families * ILP_BYTES_PER_FAMILY

    def __init__(self, table: ScoreTable, cuts: Cuts, *, scip_heuristics: bool, binary: bool = True) -> None:
        self.table, self.children, self.binary = table, table.children(), binary
        self.scip = scip = Model()
        scip.hideOutput()
        scip.setPresolve(SCIP_PARAMSETTING.OFF)
        scip.setSeparating(SCIP_PARAMSETTING.OFF)
        if not scip_heuristics:
            scip.setHeuristics(SCIP_PARAMSETTING.OFF)
        scip.setParams(_SETTINGS)

        self.scale = objective_scale(table.scores)
        kind, costs = "B" if binary else "C", (-table.scores / self.scale).tolist()
        self.etas = np.fromiter((scip.addVar(vtype=kind, ub=1, obj=cost) for cost in costs), dtype=object)
        self._terms = np.fromiter((Term(eta) for eta in self.etas), dtype=object)
        self._transformed_etas = self.etas
        for first, end in zip(table.starts[:-1], table.starts[1:], strict=True):
            scip.addCons(self._sum(np.arange(first, end)) == 1)
        self._totals: list[tuple[Any, Ints]] = []
        self.cut_variables = self._add_variables()
        terms = np.fromiter((Term(variable) for variable in self.cut_variables), dtype=object)
        for which, weights, lower, upper in self._as_rows(cuts):
            total: Any = Expr(dict(zip(terms[which].tolist(), weights, strict=True)))
            scip.addCons(total >= lower if upper is None else total <= upper, dynamic=True, removable=True)

    def _add_variables(self) -> NDArray[Any]:
        """Add the variables to branch on, and return the variables in which cuts are written."""
        candidates = self.table.candidate_parents()
        for child, parent in np.argwhere(candidates & candidates.T).tolist():
            first, end = self.table.starts[child : child + 2]
            self._add_total(first + np.flatnonzero(self.table.masks[first:end, parent >> 6] >> (parent & 63) & 1), 1)
        return self.etas

    def _add_total(self, families: Ints, priority: int) -> Any:
        """Add a binary that equals the sum of some families."""
        total = self.scip.addVar(vtype="B")
        self.scip.chgVarBranchPriority(total, priority)
        self.scip.addCons(self._sum(families) - total == 0)
        self._totals.append((total, families))
        return total

    def add_constraint(self, weights: Ints, limit: int) -> None:
        """Add Σ weights · η ≤ limit."""
        used, scale = np.flatnonzero(weights), max(int(np.abs(weights).max()) >> 10, 1)
        total = Expr(dict(zip(self._terms[used].tolist(), (weights[used] / scale).tolist(), strict=True)))
        self.scip.addCons(total <= limit / scale)

    def add_valid_row(self, weights: Floats, least: float) -> None:
        """Add Σ weights · η ≥ least, which every DAG satisfies. It is only a row of the LP."""
        total = Expr(dict(zip(self._terms.tolist(), weights.tolist(), strict=True)))
        self.scip.addCons(total >= least, enforce=False, check=False, propagate=False)

    def _sum(self, families: Ints) -> Any:
        return Expr(dict.fromkeys(self._terms[families].tolist(), 1.0))

    def _as_rows(self, cuts: Cuts) -> Iterator[Row]:
        """Yield the row of each cut, unless no choice could violate it."""
        forms = zip(*sparser_forms(cuts, self.children, self.table.masks), cuts.k, cuts.limits(), strict=True)
        for terms, covering, k, limit in forms:
            which = np.flatnonzero(terms)
            if covering:
                yield which, [1.0] * len(which), int(k), None
            elif terms.sum() > limit:
                yield which, terms[which].astype(float).tolist(), None, int(limit)

    def start_solving(self) -> None:
        """Look up the variables of SCIP's transformed problem, which exists only once the search has begun."""
        self._transformed_etas = np.fromiter(map(self.scip.getTransformedVar, self.etas), dtype=object)
        self._transformed_cut_variables = np.fromiter(
            map(self.scip.getTransformedVar, self.cut_variables), dtype=object
        )

    def lp_weights(self) -> Floats:
        """Return each family's value in the current LP solution."""
        return np.array([eta.getLPSol() for eta in self._transformed_etas])

    def weights_in(self, solution: Any) -> Floats:
        """Return each family's value in a solution. None stands for the solution at the current node."""
        return np.array([self.scip.getSolVal(solution, eta) for eta in self.etas])

    def chosen(self, solution: Any) -> Ints:
        """Return the families that are 1 in a solution. None stands for the solution at the current node."""
        value = self.scip.getSolVal
        return np.flatnonzero([value(solution, eta) > 0.5 for eta in self.etas])

    def solution(self, choice: Ints, heuristic: Any = None) -> Any:
        """Convert a network to a SCIP solution."""
        solution, is_chosen = self.scip.createOrigSol(heuristic), np.zeros(len(self.etas), dtype=bool)
        is_chosen[choice] = True
        for variable in [*self.etas[choice], *(total for total, terms in self._totals if is_chosen[terms].any())]:
            self.scip.setSolVal(solution, variable, 1.0)
        return solution

    def violated_cluster(self, solution: Any) -> Cuts:
        """Return one cut that an integer solution violates, or no cut if it is acyclic."""
        return self._cyclic_part(self.chosen(solution))

    def _cyclic_part(self, families: Ints) -> Cuts:
        """Return the cluster of the variables that are on a cycle or descend from one, if there are any."""
        cyclic = self.table.subset(families).any_acyclic_choice() < 0
        return cluster_cuts(pack(cyclic[None]), np.ones(1, dtype=np.int64)) if cyclic.any() else no_cuts(self.table)

    def add_cuts(self, cuts: Cuts, *, force: bool) -> Any:
        """Add cuts to the LP and to the cut pool. Return the result code for SCIP."""
        return self._add_rows(self._as_rows(cuts), self._transformed_cut_variables, force)

    def add_covers(self, covers: Sequence[Flags], *, force: bool) -> Any:
        """Add cuts that each ask for one of the marked families. Return the result code for SCIP."""
        if not all(cover.any() for cover in covers):
            return SCIP_RESULT.CUTOFF
        return self._add_rows(map(self._sparser_row, covers), self._transformed_etas, force)

    def add_weighted(self, cuts: Sequence[Cut], *, force: bool) -> Any:
        """Add cuts with any weights on the families. Return the result code for SCIP."""
        if any(cut.limit < 0 and not cut.weights.any() for cut in cuts):
            return SCIP_RESULT.CUTOFF
        rows = ((np.flatnonzero(cut.weights), cut.weights[cut.weights != 0].tolist(), None, cut.limit) for cut in cuts)
        return self._add_rows(rows, self._transformed_etas, force)

    def _sparser_row(self, cover: Flags) -> Row:
        """Ask for a marked family, or equally, forbid that all the variables with one choose an unmarked family."""
        members = np.logical_or.reduceat(cover, self.table.starts[:-1])
        marked, others = np.flatnonzero(cover), np.flatnonzero(members[self.children] & ~cover)
        if len(marked) <= len(others):
            return marked, [1.0] * len(marked), 1, None
        return others, [1.0] * len(others), None, int(members.sum()) - 1

    def _add_rows(self, rows: Iterable[Row], variables: NDArray[Any], force: bool) -> Any:
        scip, outcome = self.scip, SCIP_RESULT.DIDNOTFIND
        for which, weights, lower, upper in rows:
            row = scip.createEmptyRowUnspec(lhs=lower, rhs=upper, local=False)
            scip.cacheRowExtensions(row)
            for variable, weight in zip(variables[which].tolist(), weights, strict=True):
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
        """Release SCIP's memory."""
        self.scip.free()
