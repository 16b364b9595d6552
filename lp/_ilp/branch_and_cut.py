"""Branch and cut: SCIP's search, with a constraint handler for acyclicity and a heuristic of our own.

PySCIPOpt only prints an exception that leaves a callback, and then takes silence for consent. So every callback runs
under `Tree.guarded`, which keeps the exception, gives an answer that accepts nothing, and stops SCIP. After that no
bound of SCIP's is believed.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from pyscipopt import SCIP_HEURTIMING, SCIP_LPSOLSTAT, SCIP_RESULT, SCIP_STAGE, Conshdlr, Heur

from polybn._core.bitset import Ints
from polybn._core.errors import CheckError
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.lp._ilp.cluster_cuts import ClusterCuts
from polybn.lp._ilp.family_model import FamilyModel
from polybn.lp._ilp.root_lp import pivot_work
from polybn.lp._ilp.separation import Point

_CUTS_PER_ROUND = 50

# Takes the LP's point and the work done so far, and may improve the standing.
Heuristic = Callable[[Point, float], None]
Formulation = Callable[..., FamilyModel]


class Tree:
    """Searches among `families`, which must hold every network that beats the standing's, and that one too."""

    # How SCIP may end without a proof.
    _ENDINGS: tuple[str, ...] = ("memlimit",)

    def __init__(
        self,
        state: SearchState,
        families: Ints,
        rows: ClusterCuts,
        context: RunContext,
        heuristic: Heuristic,
        scip_heuristics: bool = False,
        formulation: Formulation = FamilyModel,
    ) -> None:
        self.state, self.families, self.context, self.heuristic = state, families, context, heuristic
        self.model = formulation(state.table.subset(families), rows, scip_heuristics=scip_heuristics)
        self.scip = self.model.scip
        self.error: BaseException | None = None
        self.work, self.pivots, self.shared_score = 0.0, 0, state.score

    def solve(self) -> None:
        """Return at a proof or at the memory limit."""
        try:
            self._set_up()
            self._optimize()
            if self.error:
                raise self.error
            self._take_findings()
            self.status = self.scip.getStatus()
            if not self.state.proved_by:
                self.context.check()
                if self.status not in self._ENDINGS:
                    raise CheckError(f"SCIP ended with the status {self.status!r} and no proof.")
        finally:
            self.model.free()

    def _set_up(self) -> None:
        scip, handler = self.scip, _Acyclicity(self)
        scip.setParams(
            {"limits/absgap": self.state.margin, "limits/memory": min(self.context.memory_limit / 2**20, 1e12)}
        )
        # A negative priority puts the handler after the test for integrality. Without a constraint it is never called.
        scip.includeConshdlr(
            handler, "acyclic", "no cycles", sepapriority=100, enfopriority=-1, chckpriority=-1, sepafreq=1
        )
        scip.addPyCons(scip.createCons(handler, "acyclic", propagate=False))
        scip.includeHeur(
            _OrderHeuristic(self), "orders", "search over orders", "O", timingmask=SCIP_HEURTIMING.AFTERLPNODE
        )
        self._set_incumbent()

    def _set_incumbent(self) -> None:
        self.scip.addSol(self.model.solution(np.searchsorted(self.families, self.state.incumbent)))

    def _optimize(self) -> None:
        """SCIP can go a long time without a callback, so a second thread tells it when to stop."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(0.01):
                if self.context.stop_reason:
                    self._interrupt()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            self.scip.optimizeNogil()
        except Exception as error:  # PySCIPOpt raises nothing more specific
            self.error = self.error or CheckError(f"SCIP failed: {error}")
        finally:
            ended.set()
            watcher.join()

    def _interrupt(self) -> None:
        """SCIP refuses this while it sets up. The watcher, or the next callback, asks again."""
        if self.scip.getStage() == SCIP_STAGE.SOLVING:
            self.scip.interruptSolve()

    def guarded(self, action: Callable[[], Any], refusal: Any) -> dict[str, Any]:
        if self.error is None:
            try:
                return {"result": action()}
            except BaseException as error:
                self.error = error
        self._interrupt()
        return {"result": refusal}

    def _take_findings(self) -> None:
        best = self.scip.getBestSol() if self.scip.getNSols() else None
        if best is not None and -self.scip.getSolObjVal(best) > self.shared_score:
            self.shared_score = -self.scip.getSolObjVal(best)
            self.state.update_incumbent(self.families[self.model.chosen(best)])
        self.state.report_bound(self._bound(), "ilp")

    def _bound(self) -> float:
        return -float(self.scip.getDualbound())

    def point(self) -> Point:
        """The LP's point in the standing's table. Also the moment to report, and to count the work since the last."""
        self._take_findings()
        pivots = self.scip.getNLPIterations() + self.scip.getNStrongbranchLPIterations()
        work = 3e-3 + (pivots - self.pivots) * pivot_work(self.scip.getNLPRows(), len(self.families))
        self.work, self.pivots = self.work + work, pivots
        self.context.add_work(work)
        return Point(self.state.table, self.families, self.model.lp_weights())

    def separate(self) -> Any:
        return self.model.add_cuts(self.point().cuts(_CUTS_PER_ROUND), force=False)

    def enforce(self) -> Any:
        cluster = self.model.broken_cluster(None)
        if not cluster.size:
            return SCIP_RESULT.FEASIBLE
        return self.model.add_cuts(cluster.joined(self.point().cuts(_CUTS_PER_ROUND)), force=True)

    def check(self, solution: Any) -> Any:
        return SCIP_RESULT.INFEASIBLE if self.model.broken_cluster(solution).size else SCIP_RESULT.FEASIBLE

    def improve(self, plugin: Heur) -> Any:
        if self.scip.getLPSolstat() == SCIP_LPSOLSTAT.OPTIMAL:
            self.heuristic(self.point(), self.work)
        choice = self.state.incumbent
        if self.state.score <= self.shared_score or not np.isin(choice, self.families).all():
            return SCIP_RESULT.DIDNOTFIND
        self.shared_score = self.state.score
        stored = self.scip.trySol(
            self.model.solution(np.searchsorted(self.families, choice), plugin), printreason=False
        )
        return SCIP_RESULT.FOUNDSOL if stored else SCIP_RESULT.DIDNOTFIND


class _Acyclicity(Conshdlr):  # type: ignore[misc]
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def consinitsol(self, constraints: Any) -> None:
        self.tree.guarded(self.tree.model.start_solving, None)

    def conssepalp(self, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(self.tree.separate, SCIP_RESULT.DIDNOTRUN)

    def consenfolp(self, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(self.tree.enforce, SCIP_RESULT.CUTOFF)

    def consenfops(self, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(lambda: self.tree.check(None), SCIP_RESULT.CUTOFF)

    def conscheck(self, constraints: Any, solution: Any, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(lambda: self.tree.check(solution), SCIP_RESULT.INFEASIBLE)

    def conslock(self, constraint: Any, kind: Any, positive: int, negative: int) -> None:
        """Rows come in both forms, so moving any of their variables either way may break one."""
        scip, locks = self.tree.scip, positive + negative
        for original in self.tree.model.row_variables:
            variable = original if constraint.isOriginal() else scip.getTransformedVar(original)
            scip.addVarLocksType(variable, kind, locks, locks)


class _OrderHeuristic(Heur):  # type: ignore[misc]
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def heurexec(self, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(lambda: self.tree.improve(self), SCIP_RESULT.DIDNOTRUN)
