"""The search for a best network: split the table, give each part to a method, and put the answers together."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._solver.components import Component, single_component, split
from polybn._solver.portfolio import solve_auto
from polybn.dp._engine import require_memory, solve_dp


def solve_ilp(standing: SearchState, context: RunContext, imset: bool = False) -> None:
    from polybn.lp._ilp import engine  # a small table needs no SCIP, which is slow to load

    (engine.solve_imset if imset else engine.solve_ilp)(standing, context)


METHODS: dict[str, Callable[[SearchState, RunContext], None]] = {"auto": solve_auto, "dp": solve_dp, "ilp": solve_ilp}
FORMULATIONS = ("family", "imset")


class Plan(NamedTuple):
    """How to search. With `splitting`, each strong component is searched on its own."""

    method: str
    splitting: bool = True
    formulation: str = "family"
    inequalities: tuple[str, ...] = ()  # as text, for the record

    @property
    def label(self) -> str:
        """Tells the plans of one job apart."""
        return "imset" if self.formulation == "imset" else self.method

    def settings(self) -> dict[str, Any]:
        return {"method": self.method, "formulation": self.formulation, "inequalities": self.inequalities}


class State(NamedTuple):
    choice: Ints
    score: float
    gap: float
    engine: str | None  # set only when every part is proved


class Search:
    """One method's search of one table. `state` may be read from another thread at any time."""

    def __init__(self, table: ScoreTable, names: tuple[Hashable, ...], plan: Plan) -> None:
        self.table, self.names, self.plan, self.method = table, names, plan, plan.method
        self.parts = self._with_standings([single_component(table)])
        self._started, self._history = time.monotonic(), list[tuple[float, float, float]]()
        self._recording = threading.Lock()
        self.ended = False

    def finish(self, context: RunContext) -> None:
        self._started = time.monotonic()
        if self.plan.splitting:
            self.parts = self._with_standings(split(self.table, context))
        self._record()
        standings = [standing for _, standing in self.parts]
        if self.method == "dp":
            for standing in standings:
                require_memory(standing.table, context)
        elif len(standings) > 1:
            # A run that is cut short in one part should have a fair network for the others too.
            for standing in standings:
                if standing.table.variables > 16:
                    Annealer(standing, context).run_once()
        for standing in standings:
            context.report(f"searching {standing.table.variables} variables")
            if self.plan.formulation == "imset":
                solve_ilp(standing, context, imset=True)
            else:
                METHODS[self.method](standing, context)
        self.ended = True

    def state(self) -> State:
        choice, gap, provers = self.table.starts[:-1].copy(), 0.0, set()
        for part, standing in self.parts:
            proved_by, bound, chosen = standing.proved_by, standing.bound, standing.incumbent
            choice[part.variables] = part.families[chosen]
            gap += 0.0 if proved_by else max(bound - float(part.table.scores[chosen].sum()), 0.0)
            provers.add(proved_by or "")
        # With no part left, every variable takes its best family: the layered DP on layers of one.
        engine = None if "" in provers else "+".join(sorted(provers)) or ("ilp" if self.method == "ilp" else "dp")
        return State(choice, float(self.table.scores[choice].sum()), gap, engine)

    def history(self) -> tuple[tuple[float, float, float], ...]:
        """(Seconds into the search, best score, bound) at each change, and as they stand."""
        self._record()
        return tuple(self._history)

    def _record(self) -> None:
        with self._recording:
            state = self.state()
            point = (time.monotonic() - self._started, state.score, state.score + state.gap)
            if not self._history or self._history[-1][1:] != point[1:]:
                self._history.append(point)

    def _with_standings(self, parts: list[Component]) -> list[tuple[Component, SearchState]]:
        """The parts share the tolerance, so that the whole proof keeps it."""
        return [(part, SearchState(part.table, 1 / len(parts), self._record)) for part in parts]
