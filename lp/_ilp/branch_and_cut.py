"""Branch and cut: SCIP's search, with our constraint handler for acyclicity and our primal heuristic.

If a callback raises an exception, PySCIPOpt only prints it, and SCIP may then accept a solution that was never checked.
So every callback runs under `BranchAndCut.guarded`, which stores the exception, rejects the solution, and stops SCIP.
No bound from SCIP is used after that.
"""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pyscipopt import (
    SCIP_EVENTTYPE,
    SCIP_HEURTIMING,
    SCIP_LPSOLSTAT,
    SCIP_RESULT,
    SCIP_STAGE,
    Conshdlr,
    Eventhdlr,
    Heur,
)

from polybn._core.bitset import Flags, Ints
from polybn._core.errors import CheckError
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext, Stop
from polybn._runtime.cost_model import ILP_COUNTED_FRACTION, ILP_SECONDS_PER_CALLBACK
from polybn.lp._ilp.cuts import Cuts
from polybn.lp._ilp.family_model import FamilyModel
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.lp_interrupt import interrupt_lp
from polybn.lp._ilp.master_lp import count_cuts, pivot_work, spare_memory
from polybn.lp._ilp.rounding import Heuristic
from polybn.lp._ilp.separation import Point
from polybn.lp._ilp.separators import Cut, Query
from polybn.lp._ilp.side_constraints import SideConstraints

_CUTS_PER_ROUND = 50
_LOCAL_SHARE = 0.3  # of SCIP's time may go to local cuts
_SECONDS_TO_STOP = 0.5  # how long SCIP may take to stop before its LP is interrupted
_COMPLETE = ("optimal", "gaplimit", "infeasible")  # SCIP's statuses after a full search

Formulation = Callable[..., FamilyModel]


class Restriction(NamedTuple):
    """Limits a search to the networks that satisfy `constraints` and score above `cutoff`.

    Attributes:
        outside_bound: An upper bound on the networks that use a family which is not in the search.
    """

    constraints: SideConstraints
    cutoff: float
    outside_bound: float


class BranchAndCut:
    """One run of SCIP on some families of a score table. It records networks and bounds in `state`.

    Without a restriction, `families` must contain the incumbent and every better network.

    Attributes:
        best: After `solve`, SCIP's best network, or None if it has none.
        out_of_memory: After `solve`, whether the memory limit ended the search.
    """

    def __init__(
        self,
        state: SearchState,
        families: Ints,
        cuts: Cuts,
        context: RunContext,
        heuristic: Heuristic,
        *,
        formulation: Formulation = FamilyModel,
        restriction: Restriction | None = None,
        scip_heuristics: bool = False,
        local_cuts: bool = False,
    ) -> None:
        self.state, self.families, self.context = state, families, context
        self.heuristic, self.restriction = heuristic, restriction
        self.paths = restriction.constraints.paths if restriction else None
        self.lazy = restriction.constraints.lazy if restriction else None
        self.model = formulation(state.table.subset(families), cuts, scip_heuristics=scip_heuristics)
        self.scip = self.model.scip
        self.local = LocalSeparator(self.model.table, context) if local_cuts else None
        self.error: BaseException | None = None
        self.best: Ints | None = None
        self.work, self.max_work, self.pivots, self.out_of_memory = 0.0, math.inf, 0, False
        self._counted_nodes = self._counted_pivots = 0
        self.shared_score = restriction.cutoff if restriction else state.score  # the best that SCIP and we both know

    def solve(self, max_work: float = math.inf) -> None:
        """Run SCIP until its search is complete, or it reaches the memory limit or this deterministic time."""
        self.state.tally.add_algorithm("branch-and-cut")
        self.max_work = max_work
        try:
            self._set_up()
            self._optimize()
            if self.error:
                raise self.error
            self._update_state()
            if self.restriction and self.scip.getNSols():
                self.best = self.families[self.model.chosen(self.scip.getBestSol())]
            status = self.scip.getStatus()
            self.out_of_memory = status == "memlimit"
            if not self.state.proved_by and self.work <= max_work:
                self.context.check()
                proof_is_due = self.restriction is None and self.model.scale == 1
                if not self.out_of_memory and (proof_is_due or status not in _COMPLETE):
                    raise CheckError(f"SCIP ended with the status {status!r} and no proof.")
        finally:
            self.model.free()

    def _set_up(self) -> None:
        scip, handler = self.scip, _Acyclicity(self)
        mebibytes = ILP_COUNTED_FRACTION * max(spare_memory(self.state.table, self.context), 0) / 2**20
        scip.setParams({"limits/absgap": self.state.margin, "limits/memory": min(mebibytes, 1e12)})
        # A negative priority puts the handler after the test for integrality. Without a constraint it is never called.
        scip.includeConshdlr(
            handler, "acyclic", "no cycles", sepapriority=100, enfopriority=-1, chckpriority=-1, sepafreq=1
        )
        scip.addPyCons(scip.createCons(handler, "acyclic", propagate=False))
        scip.includeHeur(
            _OrderHeuristic(self), "orders", "search over orders", "O", timingmask=SCIP_HEURTIMING.AFTERLPNODE
        )
        scip.includeEventhdlr(_ZeroHalfCounter(self), "zerohalf-counter", "counts cuts")
        if self.restriction is None:
            scip.addSol(self.model.solution(np.searchsorted(self.families, self.state.incumbent)))
            return
        constraints, cutoff, _ = self.restriction
        for weights, limit in zip(constraints.weights, constraints.limits, strict=True):
            self.model.add_constraint(weights, limit)
        if cutoff > -math.inf:
            scip.setObjlimit(min(-cutoff / self.model.scale - self.state.margin, scip.infinity()))

    def _optimize(self) -> None:
        """Run SCIP. It can go a long time without a callback, so a second thread tells it when to stop."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(0.01):
                if self.context.stop_reason:
                    self._interrupt()
                    if not ended.wait(_SECONDS_TO_STOP):
                        self._interrupt_lp()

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
        """Ask SCIP to stop. That is an error during its setup, so then the watcher or the next callback tries again."""
        if self.scip.getStage() == SCIP_STAGE.SOLVING:
            self.scip.interruptSolve()

    def _interrupt_lp(self) -> None:
        """Stop SCIP inside its LP. This counts as an error, so nothing that SCIP reports afterwards is used."""
        if self.scip.getStage() == SCIP_STAGE.SOLVING:
            self.error = self.error or Stop()
            interrupt_lp(self.scip)

    def guarded(self, action: Callable[[], Any], result_on_error: Any) -> dict[str, Any]:
        """Run a callback. If it or an earlier one has raised, stop SCIP and answer with `result_on_error`."""
        if self.error is None:
            try:
                return {"result": action()}
            except BaseException as error:
                self.error = error
        self._interrupt()
        return {"result": result_on_error}

    def _update_state(self) -> None:
        """Copy SCIP's best network, its dual bound and its counts to the search state."""
        scip, scale = self.scip, self.model.scale
        best = scip.getBestSol() if scip.getNSols() else None
        if best is not None and (score := -scip.getSolObjVal(best) * scale) > self.shared_score:
            self.shared_score = score
            self.state.update_incumbent(self.families[self.model.chosen(best)])
        dual_bound = scip.getDualbound()
        bound = -math.copysign(math.inf, dual_bound) if scip.isInfinity(abs(dual_bound)) else -dual_bound * scale
        if scale > 1:  # SCIP's imprecision is scaled too
            bound += self.state.margin * scale
        if self.restriction:
            bound = max(bound, self.restriction.outside_bound)
        nodes, pivots = max(scip.getNNodes() - 1, 0), self._pivots_so_far()
        self.state.tally.add("nodes", nodes - self._counted_nodes)
        self.state.tally.add("lp_iterations", pivots - self._counted_pivots)
        self._counted_nodes, self._counted_pivots = nodes, pivots
        self.state.report_bound(bound, "ilp", at_root=not nodes)

    def _pivots_so_far(self) -> int:
        return int(self.scip.getNLPIterations() + self.scip.getNStrongbranchLPIterations())

    def _current_point(self) -> Point:
        """Return the LP solution. Also update the search state, and count the work since the last call."""
        self._update_state()
        pivots, work = self._pivots_so_far(), ILP_SECONDS_PER_CALLBACK
        work += (pivots - self.pivots) * pivot_work(self.scip.getNLPRows(), len(self.families))
        self.work, self.pivots = self.work + work, pivots
        self.context.add_work(work)
        if self.work > self.max_work:
            self._interrupt()
        return Point(self.state.table, self.families, self.model.lp_weights())

    def separate(self) -> Any:
        """Add cuts that the fractional LP solution violates."""
        point = self._current_point()
        found = point.cuts(_CUTS_PER_ROUND)
        if self.local:
            found = found.joined(self.local.cuts(point, _LOCAL_SHARE * self.work))
        outcome = self._add_cuts(found, force=False)
        weights = np.zeros(len(self.families))
        weights[np.searchsorted(self.families, point.families)] = point.support.weights
        if self.paths and outcome != SCIP_RESULT.CUTOFF and (covers := self.paths.separate(weights)):
            outcome = self._add_covers(covers, force=False)
        for separator in filter(None, (self.lazy, self.state.separator)):
            query = Query(self.families, weights, self.scip.getDepth() == 0, self.context)
            if outcome != SCIP_RESULT.CUTOFF and (cuts := separator.separate(query)):
                outcome = self._add_weighted(cuts, force=False)
        return outcome

    def enforce(self) -> Any:
        """Accept an integer LP solution if it is acyclic and meets all constraints, and cut it off otherwise."""
        if (cluster := self.model.violated_cluster(None)).size:
            return self._add_cuts(cluster.joined(self._current_point().cuts(_CUTS_PER_ROUND)), force=True)
        if covers := self._path_faults(None):
            return self._add_covers(covers, force=True)
        cuts = self._lazy_faults(None)
        return self._add_weighted(cuts, force=True) if cuts else SCIP_RESULT.FEASIBLE

    def _add_cuts(self, cuts: Cuts, *, force: bool) -> Any:
        count_cuts(self.state.tally, cuts)
        return self.model.add_cuts(cuts, force=force)

    def _add_covers(self, covers: Sequence[Flags], *, force: bool) -> Any:
        self.state.tally.add_cuts("path", len(covers))
        return self.model.add_covers(covers, force=force)

    def _add_weighted(self, cuts: Sequence[Cut], *, force: bool) -> Any:
        for cut in cuts:
            self.state.tally.add_cuts(cut.kind, 1)
        return self.model.add_weighted(cuts, force=force)

    def check(self, solution: Any) -> Any:
        """Tell SCIP whether an integer solution is acyclic and meets the constraints that have no rows."""
        is_violated = self.model.violated_cluster(solution).size or self._path_faults(solution)
        return SCIP_RESULT.INFEASIBLE if is_violated or self._lazy_faults(solution) else SCIP_RESULT.FEASIBLE

    def _path_faults(self, solution: Any) -> list[Flags]:
        return [] if self.paths is None else self.paths.violated_by(self.model.chosen(solution))

    def _lazy_faults(self, solution: Any) -> list[Cut]:
        if self.lazy is None:
            return []
        return self.lazy.separate(Query(self.families, self.model.weights_in(solution), False, self.context))

    def improve(self, plugin: Heur) -> Any:
        """Run the heuristic, and give SCIP the incumbent if SCIP does not know it yet."""
        if self.scip.getLPSolstat() == SCIP_LPSOLSTAT.OPTIMAL:
            self.heuristic(self._current_point(), self.work)
        choice = self.state.incumbent
        if self.state.score <= self.shared_score or not np.isin(choice, self.families).all():
            return SCIP_RESULT.DIDNOTFIND
        self.shared_score = self.state.score
        stored = self.scip.trySol(
            self.model.solution(np.searchsorted(self.families, choice), plugin), printreason=False
        )
        return SCIP_RESULT.FOUNDSOL if stored else SCIP_RESULT.DIDNOTFIND


class _Acyclicity(Conshdlr):  # type: ignore[misc]
    def __init__(self, tree: BranchAndCut) -> None:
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
        """Lock each variable in both directions, since cuts have both a packing and a covering form."""
        scip, locks = self.tree.scip, positive + negative
        model = self.tree.model
        locks_etas = self.tree.paths is not None and model.cut_variables is not model.etas
        for original in [*model.cut_variables, *(model.etas if locks_etas else ())]:
            variable = original if constraint.isOriginal() else scip.getTransformedVar(original)
            scip.addVarLocksType(variable, kind, locks, locks)


class _ZeroHalfCounter(Eventhdlr):  # type: ignore[misc]
    """Counts SCIP's own cuts, which it names after their separator. One cut can come from the pool many times."""

    def __init__(self, tree: BranchAndCut) -> None:
        self.tree, self.names = tree, set[str]()

    def eventinit(self) -> None:
        self.model.catchEvent(SCIP_EVENTTYPE.ROWADDEDSEPA, self)

    def eventexec(self, event: Any) -> None:
        if (name := event.getRow().name).startswith("zerohalf") and name not in self.names:
            self.names.add(name)
            self.tree.state.tally.add_cuts("zero-half", 1)


class _OrderHeuristic(Heur):  # type: ignore[misc]
    def __init__(self, tree: BranchAndCut) -> None:
        self.tree = tree

    def heurexec(self, *_: Any) -> dict[str, Any]:
        return self.tree.guarded(lambda: self.tree.improve(self), SCIP_RESULT.DIDNOTRUN)
