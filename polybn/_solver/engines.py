"""The built-in engines, and the table of methods."""

import math
from collections.abc import Sequence

from polybn._core.bitset import sizes
from polybn._core.errors import OptionError
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ILP_BYTES_PER_FAMILY
from polybn._solver.base import MAX_QUICK_VARIABLES, Engine, Plan, Requirement
from polybn._solver.branching import solve_branching
from polybn._solver.portfolio import solve_auto
from polybn.dp._dense.maximize import full_budget, maximize_dense
from polybn.dp._dense.pairwise import Budget
from polybn.dp._engine import require_memory, solve_dp

FORMULATIONS = ("family", "imset")
_STALL_RUNS = 24


class DynamicProgram(Engine):
    """`method="dp"`."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        solve_dp(state, context)

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> Requirement:
        budgets = [full_budget(size, families * size // variables, context) for size in components]
        return requirement_of(budgets, 0, context)

    def start(self, states: Sequence[SearchState], context: RunContext) -> None:
        for state in states:
            require_memory(state.table, context)


class FullProgram(Engine):
    """`method="full-dp"`: the recurrence over all subsets of all variables, and nothing else."""

    proof_name, needs_components, takes_start = "full-dp", False, False

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        _require_full_dp(state.table.variables, state.table.families, context)
        maximize_dense(state, context, self.proof_name)

    def check_problem(self, variables: int, has_paths: bool, context: RunContext) -> None:
        if has_paths:
            raise OptionError(
                "Method 'full-dp' takes no ancestors or non_ancestors, since its recurrence does not know paths. "
                "Use method 'dp'."
            )
        _require_full_dp(variables, variables, context)

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> Requirement:
        return requirement_of([full_budget(variables, families, context)], 0, context)


def _require_full_dp(variables: int, families: int, context: RunContext) -> None:
    full_budget(variables, families, context).require_feasible(
        f"Method 'full-dp' visits all subsets of the {variables} variables. That",
        "Use method 'dp' or 'auto', which visit far fewer, or raise memory_limit.",
        context,
    )


class IntegerProgram(Engine):
    """`method="ilp"`."""

    proof_name = "ilp"

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        from polybn._solver.integer_program import solve_ilp  # SCIP is slow to load, and a small table needs none
        from polybn.lp._ilp.engine import solve_imset

        (solve_imset if plan.formulation == "imset" else solve_ilp)(state, context)

    def supports(self, plan: Plan) -> bool:
        return True

    def estimate(self, variables: int, components: Sequence[int], families: int, context: RunContext) -> Requirement:
        return Requirement(ILP_BYTES_PER_FAMILY * families, 1, math.nan, True)


class Portfolio(Engine):
    """`method="auto"`."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        solve_auto(state, context, plan.max_work)


class Branching(Engine):
    """`method="auto"` on a table in which no family has more than one parent."""

    needs_components = False

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        solve_branching(state, context)


class Annealing(Engine):
    """`method="heuristic"` on local scores. On data, that method needs no score table: see `staged`."""

    is_exact, activity = False, "searching heuristically among"

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        annealer, last_improvement = Annealer(state, context), 0
        while annealer.runs < 2 * last_improvement + _STALL_RUNS:
            before = state.score
            annealer.run_once()
            if state.score > before:
                last_improvement = annealer.runs


ENGINES: dict[str, Engine] = {
    "auto": Portfolio(),
    "dp": DynamicProgram(),
    "full-dp": FullProgram(),
    "ilp": IntegerProgram(),
    "heuristic": Annealing(),
}


def engine_for(plan: Plan, table: ScoreTable) -> Engine:
    """Return the engine of the plan's method, or a faster one for this table."""
    if plan.method == "auto" and table.variables > MAX_QUICK_VARIABLES and sizes(table.masks).max() <= 1:
        return Branching()
    return ENGINES[plan.method]


def requirement_of(budgets: Sequence[Budget], min_memory: int, context: RunContext) -> Requirement:
    """Add up DP jobs that run one after another. A job that fits in no number of pieces counts as one piece."""
    memory = max([min_memory, *((each.cost if each.fits else each.whole).memory for each in budgets)])
    pieces = max([1, *(each.split.pieces for each in budgets if each.fits)])
    seconds = sum(
        each.seconds if each.fits else each.whole.work / (each.gpus or context.workers).threads for each in budgets
    )
    all_start = all(each.fits and context.allows_duration(each.seconds) for each in budgets)
    return Requirement(memory, pieces, float(seconds), all_start and min_memory <= context.memory_limit)
