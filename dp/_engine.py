"""`method="dp"` on one component: branch and bound over subsets first, and the full DP if that takes too long."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._bounded.beam import DualSolution, beam_search
from polybn.dp._bounded.branch_and_bound import MAX_VARIABLES, SubsetBranchAndBound, memory_need
from polybn.dp._dense import maximize

QUICK_WORK = 0.06  # a full DP that needs less deterministic time than this is run at once
BRANCH_AND_BOUND_FRACTION = 0.15  # otherwise, branch and bound first gets this fraction of the full DP's time
_QUICK_ROOT_WORK = 1e-3  # if the first dual ascent takes less than this, one step is tried before smoothing
_FIRST_BEAM_WIDTH = 8
_BEAMS = ((0.01, 32), (2.0, 256), (30.0, 2048))  # the work below the root after which a beam search runs, and its width
_MAX_BEAM_CELLS = 10**7  # width × variables²
_MAX_FULL_DP_VARIABLES = 44  # beyond this, the full DP takes months on one core even in one piece


def full_work(table: ScoreTable, context: RunContext) -> float:
    """Predict the deterministic time of the full DP. It is infinite if the DP would be refused.

    The prediction is for one thread of this process, so the choice of engine does not depend on threads or workers.
    """
    if table.variables > _MAX_FULL_DP_VARIABLES:
        return math.inf
    budget = maximize.full_budget(table.variables, table.families, context)
    if not (budget.fits and context.allows_duration(budget.seconds)):
        return math.inf
    one_thread = RunContext(memory_limit=context.memory_limit, threads=1)
    alone = maximize.full_budget(table.variables, table.families, one_thread)
    return (alone if alone.fits else budget).work


def branch_and_bound_fits(table: ScoreTable, context: RunContext) -> bool:
    """Test whether branch and bound can handle this many variables within the memory limit."""
    need = memory_need(table.variables, table.families)
    return table.variables <= MAX_VARIABLES and need <= context.memory_limit


def require_memory(table: ScoreTable, context: RunContext) -> None:
    """Raise `MemoryLimitError` if neither branch and bound nor the full DP can run."""
    if not branch_and_bound_fits(table, context):
        maximize.full_budget(table.variables, table.families, context).require_feasible(
            f"The DP over {table.variables} variables that can form cycles with each other",
            "Use method 'ilp' or 'auto', split the variables into layers, or raise memory_limit.",
            context,
        )


def solve_dp(state: SearchState, context: RunContext) -> None:
    """Find an optimal network, and record it and its proof in `state`."""
    work = full_work(state.table, context)
    if work > QUICK_WORK and branch_and_bound_fits(state.table, context):
        for spent in branch_and_bound_steps(state, context, beam=True):
            if spent > BRANCH_AND_BOUND_FRACTION * work:
                break
    if not state.proved_by:
        maximize.maximize_dense(state, context)


def branch_and_bound_steps(state: SearchState, context: RunContext, beam: bool = False) -> Iterator[float]:
    """Run branch and bound until it has a proof, and yield the deterministic time used after each short step."""
    search, counted = SubsetBranchAndBound(state, context, context.memory_limit), 0.0
    for _ in search_steps(search, beam):
        context.add_work(search.work - counted)
        counted = search.work
        yield counted


def search_steps(
    search: SubsetBranchAndBound, beam: bool = False, improve: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Take a new search to a proof, and pause after each short step.

    With `beam`, a beam search on the root's duals gives a first network. Wider ones follow if the search is long.
    `improve` looks for better networks in another way. It is called beside each step.
    """
    if beam and not search.ended:
        _beam(search, search.root_duals(), _FIRST_BEAM_WIDTH)
    if search.work < _QUICK_ROOT_WORK and not search.ended:
        search.step()  # an easy table needs no better duals, and any other may get a better incumbent
        yield
        if not search.state.proved_by:
            search.restart()
    while not search.state.proved_by:
        yield from search.smooth_root()
        if not search.ended:
            duals, start, beams = search.root_duals(), search.work, list(_BEAMS)
        while not search.ended:
            is_due = beams and search.work - start >= beams[0][0]
            search.step(partial(_beam, search, duals, beams.pop(0)[1]) if is_due else improve)
            yield
        if not search.state.proved_by:
            search.restart()


def _beam(search: SubsetBranchAndBound, duals: DualSolution, width: int) -> None:
    state = search.state
    state.tally.add_algorithm("beam-search")
    width = max(min(width, _MAX_BEAM_CELLS // state.table.variables**2), 1)
    state.update_incumbent(beam_search(state.table, duals, width, search.context))
