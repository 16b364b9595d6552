"""The `Engine` protocol, and the table of methods. A new engine is one class and one entry in `ENGINES`."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ILP_BYTES_PER_FAMILY
from polybn._solver.portfolio import solve_auto
from polybn.dp._dense.maximize import full_budget
from polybn.dp._dense.pairwise import Budget
from polybn.dp._engine import require_memory, solve_dp

FORMULATIONS = ("family", "imset")
_MAX_QUICK_VARIABLES = 16  # a component of this size is solved too quickly to need a first network


class Plan(NamedTuple):
    """How to search.

    Attributes:
        method: A key of `ENGINES`.
        split_components: Whether each strong component of the candidate parents is searched on its own.
        inequalities: The user's inequalities as text, for the result's settings.
    """

    method: str
    split_components: bool = True
    formulation: str = "family"
    inequalities: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """A name that differs between the plans of one run."""
        return "imset" if self.formulation == "imset" else self.method


class Requirement(NamedTuple):
    """The bytes for one piece of a job, its pieces, its rough seconds (NaN if unknown), and whether it would start."""

    memory: int
    pieces: int
    seconds: float
    feasible: bool


class Engine(Protocol):
    """A way to find the best network of a score table, and to prove it.

    Attributes:
        proof_name: The engine that a result names when the table leaves nothing to search.
    """

    proof_name: str

    def supports(self, plan: Plan) -> bool:
        """Say whether the engine takes the plan's formulation and inequalities."""

    def estimate(
        self, variables: int, components: Sequence[int], families: int, context: RunContext
    ) -> Requirement | None:
        """Return what a table with strong components of these sizes would need, or None if it is not worth listing."""

    def start(self, states: Sequence[SearchState], context: RunContext) -> None:
        """Look at all components before the first is solved: refuse one that cannot fit, or find first networks."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        """Record incumbents and bounds in `state`. Return at a proof, or at the memory limit."""


class DynamicProgram:
    """`method="dp"`."""

    proof_name = "dp"

    def supports(self, plan: Plan) -> bool:
        return plan.formulation == "family" and not plan.inequalities

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> Requirement:
        budgets = [full_budget(size, families * size // variables, context) for size in components]
        return requirement_of(budgets, 0, context)

    def start(self, states: Sequence[SearchState], context: RunContext) -> None:
        for state in states:
            require_memory(state.table, context)

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        solve_dp(state, context)


class IntegerProgram:
    """`method="ilp"`."""

    proof_name = "ilp"

    def supports(self, plan: Plan) -> bool:
        return True

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> Requirement:
        return Requirement(ILP_BYTES_PER_FAMILY * families, 1, math.nan, True)

    def start(self, states: Sequence[SearchState], context: RunContext) -> None:
        _find_first_networks(states, context)

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        from polybn.lp._ilp.engine import solve_ilp, solve_imset  # SCIP is slow to load, and a small table needs none

        (solve_imset if plan.formulation == "imset" else solve_ilp)(state, context)


class Portfolio:
    """`method="auto"`."""

    proof_name = "dp"

    def supports(self, plan: Plan) -> bool:
        return plan.formulation == "family" and not plan.inequalities

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> None:
        return None

    def start(self, states: Sequence[SearchState], context: RunContext) -> None:
        _find_first_networks(states, context)

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        solve_auto(state, context)


ENGINES: dict[str, Engine] = {"auto": Portfolio(), "dp": DynamicProgram(), "ilp": IntegerProgram()}


def requirement_of(budgets: Sequence[Budget], min_memory: int, context: RunContext) -> Requirement:
    """Add up DP jobs that run one after another. A job that fits in no number of pieces counts as one piece."""
    memory = max([min_memory, *((each.cost if each.fits else each.whole).memory for each in budgets)])
    pieces = max([1, *(each.split.pieces for each in budgets if each.fits)])
    seconds = sum(each.seconds if each.fits else each.whole.work / context.workers.threads for each in budgets)
    all_start = all(each.fits and context.allows_duration(each.seconds) for each in budgets)
    return Requirement(memory, pieces, float(seconds), all_start and min_memory <= context.memory_limit)


def _find_first_networks(states: Sequence[SearchState], context: RunContext) -> None:
    """Give each component a good network, in case the run is stopped while it solves another."""
    for state in states:
        if len(states) > 1 and state.table.variables > _MAX_QUICK_VARIABLES:
            Annealer(state, context).run_once()
