"""The search for a best network: split the score table, give each component to an engine, and combine the answers."""

import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from polybn._core.bitset import Floats, Ints
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._solver.components import Component, single_component, split
from polybn._solver.engines import ENGINES, Engine, Plan

History = tuple[tuple[float, float, float], ...]


class SearchOutcome(NamedTuple):
    """The best network that a search has, and how far it is proved.

    Attributes:
        parents: Each variable's parents, as a bit mask.
        family_scores: The score that the search claims for each variable's family, with its log prior.
        gap: By how much another network could be better.
        status: "optimal", or what ended the search.
        proved_by: The engines of the proof, joined by "+". None without a proof.
        history: (Seconds into the search, best score, upper bound) at each change.
    """

    plan: Plan
    parents: Ints
    family_scores: Floats
    gap: float
    status: str
    proved_by: str | None
    history: History = ()


class Search:
    """One plan's search of one score table. Another thread may call `outcome` and `describe` at any time.

    Args:
        engine: An engine in place of that of the plan's method.
        is_feasible: A test that the network must pass. The plan must then not split components.
    """

    def __init__(
        self,
        table: ScoreTable,
        plan: Plan,
        engine: Engine | None = None,
        is_feasible: Callable[[Ints], bool] = lambda choice: True,
    ) -> None:
        self.table, self.plan, self.engine, self.is_feasible = table, plan, engine or ENGINES[plan.method], is_feasible
        self.components = self._with_states([single_component(table)])
        self.ended = False
        self._started, self._history = time.monotonic(), list[tuple[float, float, float]]()
        self._recording = threading.Lock()

    @property
    def has_incumbent(self) -> bool:
        """Whether a feasible network is known."""
        return all(state.has_incumbent for _, state in self.components)

    def run(self, context: RunContext) -> None:
        """Search until every component is proved or has reached the memory limit."""
        with context.stage(self.plan.label):
            self._started = time.monotonic()
            if self.plan.split_components:
                self.components = self._with_states(split(self.table, context))
            self._record()
            states = [state for _, state in self.components]
            self.engine.start(states, context)
            for state in states:
                context.report(f"searching {state.table.variables} variables")
                self.engine.solve(state, self.plan, context)
            self.ended = True

    def outcome(self, context: RunContext) -> SearchOutcome:
        """Return what is known now."""
        self._record()
        choice, gap, proved_by = self._combine()
        status = "optimal" if proved_by else unproved_status(self.ended, context)
        parents, scores = self.table.masks[choice], self.table.scores[choice]
        return SearchOutcome(self.plan, parents, scores, gap, status, proved_by, tuple(self._history))

    def describe(self) -> str:
        """Return the text for the progress line. It is empty after a proof."""
        choice, gap, proved_by = self._combine()
        if proved_by or not self.has_incumbent:
            return ""
        return f"best {self.table.scores[choice].sum():.3f}, gap {gap:.3f}"

    def _combine(self) -> tuple[Ints, float, str | None]:
        """Return the whole network, the sum of the gaps, and the engines if every component is proved."""
        choice, gap, engines = self.table.starts[:-1].copy(), 0.0, set[str | None]()
        for component, state in self.components:
            proved_by, bound, incumbent = state.proved_by, state.bound, state.incumbent
            choice[component.variables] = component.families[incumbent]
            if not proved_by:
                gap += max(bound - float(component.table.scores[incumbent].sum()), 0.0)
            engines.add(proved_by)
        if None in engines:
            return choice, gap, None
        # With no component, no cycle is possible and every variable takes its best family.
        return choice, gap, "+".join(sorted(map(str, engines))) or self.engine.proof_name

    def _record(self) -> None:
        with self._recording:
            choice, gap, _ = self._combine()
            score = math.fsum(self.table.scores[choice])
            if self.has_incumbent and (not self._history or self._history[-1][1:] != (score, score + gap)):
                self._history.append((time.monotonic() - self._started, score, score + gap))

    def _with_states(self, components: list[Component]) -> list[tuple[Component, SearchState]]:
        """Divide the tolerance among the components, so that the whole proof keeps it."""
        return [
            (component, SearchState(component.table, 1 / len(components), self._record, self.is_feasible))
            for component in components
        ]


def unproved_status(ended: bool, context: RunContext) -> str:
    """Say what stopped an exact search that has no proof. Only the memory limit makes one end by itself."""
    return "memory_limit" if ended else str(context.stop_reason)
