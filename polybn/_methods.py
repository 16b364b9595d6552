"""The search for a best network: split the table, give each part to a method, and put the answers together."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from polybn._auto import solve_auto
from polybn._base.bits import Ints
from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._base.table import Table
from polybn._search.annealing import Annealer
from polybn._search.components import Part, split, whole_part
from polybn.dp.engine import require_memory, solve_dp


def solve_ilp(standing: Standing, run: Run, imset: bool = False) -> None:
    from polybn.lp import engine  # a small table needs no SCIP, which is slow to load

    (engine.solve_imset if imset else engine.solve_ilp)(standing, run)


METHODS: dict[str, Callable[[Standing, Run], None]] = {"auto": solve_auto, "dp": solve_dp, "ilp": solve_ilp}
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

    def __init__(self, table: Table, names: tuple[Hashable, ...], plan: Plan) -> None:
        self.table, self.names, self.plan, self.method = table, names, plan, plan.method
        self.parts = self._with_standings([whole_part(table)])
        self._started, self._history = time.monotonic(), list[tuple[float, float, float]]()
        self._recording = threading.Lock()
        self.ended = False

    def finish(self, run: Run) -> None:
        self._started = time.monotonic()
        if self.plan.splitting:
            self.parts = self._with_standings(split(self.table, run))
        self._record()
        standings = [standing for _, standing in self.parts]
        if self.method == "dp":
            for standing in standings:
                require_memory(standing.table, run)
        elif len(standings) > 1:
            # A run that is cut short in one part should have a fair network for the others too.
            for standing in standings:
                if standing.table.variables > 16:
                    Annealer(standing, run).run_once()
        for standing in standings:
            run.report(f"searching {standing.table.variables} variables")
            if self.plan.formulation == "imset":
                solve_ilp(standing, run, imset=True)
            else:
                METHODS[self.method](standing, run)
        self.ended = True

    def state(self) -> State:
        choice, gap, provers = self.table.starts[:-1].copy(), 0.0, set()
        for part, standing in self.parts:
            prover, bound, chosen = standing.prover, standing.bound, standing.choice
            choice[part.variables] = part.families[chosen]
            gap += 0.0 if prover else max(bound - float(part.table.scores[chosen].sum()), 0.0)
            provers.add(prover or "")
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

    def _with_standings(self, parts: list[Part]) -> list[tuple[Part, Standing]]:
        """The parts share the tolerance, so that the whole proof keeps it."""
        return [(part, Standing(part.table, 1 / len(parts), self._record)) for part in parts]
