"""`method="dp"` on one layer: the frontier DP while it looks cheaper, and the full DP otherwise."""

import math
from collections.abc import Iterator

import numpy as np

from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._bounded import branch_and_bound
from polybn.dp._bounded.beam import DualSolution, beam_search
from polybn.dp._dense import maximize

# In nominal seconds: a full DP below the first is run at once. A dearer one waits until the frontier has had its share.
QUICK_WORK = 0.06
FRONTIER_SHARE = 0.15
_HOPELESS = 44  # variables, beyond which the full DP takes months on one core even in one piece


def full_work(table: ScoreTable, context: RunContext) -> float:
    """The nominal seconds of the full DP in all its pieces, or infinity if it does not fit or is absurdly long.

    It is reckoned for one thread of this process, so that the choice of engine depends on neither threads nor workers.
    """
    if table.variables > _HOPELESS:
        return math.inf
    budget = maximize.full_budget(table.variables, table.families, context)
    if not (budget.fits and context.allows_duration(budget.seconds)):
        return math.inf
    alone = maximize.full_budget(
        table.variables, table.families, RunContext(memory_limit=context.memory_limit, threads=1)
    )
    return (alone if alone.fits else budget).work


def frontier_fits(table: ScoreTable, context: RunContext) -> bool:
    return table.variables <= branch_and_bound.MAX_VARIABLES and _frontier_need(table) <= context.memory_limit


def require_memory(table: ScoreTable, context: RunContext) -> None:
    if not frontier_fits(table, context):
        maximize.full_budget(table.variables, table.families, context).approve(
            f"The DP over {table.variables} variables that can form cycles with each other",
            "Use method 'ilp' or 'auto', split the variables into layers, or raise memory_limit.",
            context,
        )


def _frontier_need(table: ScoreTable) -> int:
    return branch_and_bound.memory_need(table.variables, table.families)


def solve_dp(state: SearchState, context: RunContext) -> None:
    work = full_work(state.table, context)
    if work > QUICK_WORK and frontier_fits(state.table, context):
        for spent in frontier_steps(state, context, beam=True):
            if spent > FRONTIER_SHARE * work:
                break
    if not state.proved_by:
        maximize.maximize_dense(state, context)


def frontier_steps(
    state: SearchState, context: RunContext, initial_duals: DualSolution | None = None, beam: bool = False
) -> Iterator[float]:
    """Run the frontier DP to its proof, yielding the work done so far after each short step.

    Without a `guide` it makes its own prices. With `beam` they also lead to a first network.
    """
    search, variables = branch_and_bound.SubsetBranchAndBound(state, context, initial_duals), state.table.variables
    if initial_duals is None:
        # Better prices pay most on sparse tables, where they are also cheap. Dense ones get a few trials only.
        trials = np.random.default_rng(context.seed).integers(variables, size=(8, variables // 3 + 1, 2))
        for number, some in enumerate(trials):
            if search.ended or (number > 2 and search.work > 0.02):
                break
            search.improve_root(some, 0.1)
            yield search.work
    if beam and not search.ended:
        state.update_incumbent(beam_search(state.table, search.root_prices(), 64, context))
    while not state.proved_by:
        if search.ended:
            search = branch_and_bound.SubsetBranchAndBound(state, context)
        search.step()
        yield search.work
