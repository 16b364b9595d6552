"""`method="auto"` on one component: a portfolio of the exact searches.

The cost of the full DP is known in advance. If it is small, the full DP runs at once. Otherwise the other searches get
a fraction of that cost first. The subset branch and bound, which finds most proofs, starts alone on all threads. After
a few seconds, or less on a wide table, it goes on in a race against the ILP, which takes one thread.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._heuristics.order_search import positions
from polybn._runtime.context import RunContext
from polybn._solver.race import race
from polybn.dp._bounded.beam import DualSolution, beam_search
from polybn.dp._bounded.branch_and_bound import MAX_EXTRA_BYTES, SubsetBranchAndBound, memory_need
from polybn.dp._dense.maximize import maximize_dense
from polybn.dp._engine import BRANCH_AND_BOUND_FRACTION, QUICK_WORK, branch_and_bound_fits, full_work, search_steps

if TYPE_CHECKING:
    from polybn.lp._ilp.cuts import LagrangianBound

_MAX_VARIABLES = 128  # for the subset search; on larger components only the ILP has found proofs
_NARROW = 64  # up to here the subset search nearly always wins, so it stays alone for the longest time
_ALONE_WORK, _ALONE_WORK_PER_FAMILY, _MAX_ALONE_WORK = 0.15, 2e-4, 4.0
_ANNEALING_FRACTION, _ANNEALING_DELAY = 0.04, 0.2  # of the subset search's work beyond this delay
_LATE_FRACTION, _LATE = 0.2, 6.0  # likewise, and in addition
_BEAM_CELLS = 200_000  # width × variables²


def solve_auto(state: SearchState, context: RunContext, max_work: float = math.inf) -> None:
    """Search until the optimum is proved, no engine fits in memory, or each search has done `max_work`."""
    work = full_work(state.table, context)
    if work > QUICK_WORK:
        _run_searches(state, context, min(BRANCH_AND_BOUND_FRACTION * work, max_work))
    if state.proved_by:
        return
    context.check()
    if work < max_work:
        maximize_dense(state, context)


def _run_searches(state: SearchState, context: RunContext, budget: float) -> None:
    table, annealer = state.table, Annealer(state, context, 1)
    if table.variables > _MAX_VARIABLES or not branch_and_bound_fits(table, context):
        annealer.run_once()
        race([(_integer_program, context.memory_limit)], state, context, budget)
        return
    # The subset search gets what it needs and a part of the rest. The ILP gets what is left.
    need = memory_need(table.variables, table.families)
    memory = need + min((context.memory_limit - need) // 4, MAX_EXTRA_BYTES)
    annealer.polish(np.zeros(table.variables))
    search = SubsetBranchAndBound(state, context, memory)
    steps = search_steps(search, improve=lambda: annealer.catch_up(_annealing_work(search.work)))
    alone = min(budget, _alone_work(table))
    while not state.proved_by and search.work <= alone:
        next(steps, None)
        context.check()
    if state.proved_by or search.work > budget:
        return

    def integer_program(state: SearchState, racer: RunContext) -> None:
        _integer_program(state, racer)
        search.threads = context.threads

    def subset_search(state: SearchState, racer: RunContext) -> None:
        search.state = annealer.state = state
        counted = search.work
        for _ in steps:
            racer.add_work(search.work - counted)
            counted = search.work

    search.threads = max(context.threads - 1, 1)
    race([(integer_program, context.memory_limit - memory), (subset_search, memory)], state, context, budget)


def _annealing_work(search_work: float) -> float:
    """Return the annealing that is due. A search that is still open after seconds may never find the optimum itself."""
    return _ANNEALING_FRACTION * (search_work - _ANNEALING_DELAY) + _LATE_FRACTION * max(search_work - _LATE, 0)


def _alone_work(table: ScoreTable) -> float:
    if table.variables <= _NARROW:
        return _MAX_ALONE_WORK
    return min(_ALONE_WORK + _ALONE_WORK_PER_FAMILY * table.families, _MAX_ALONE_WORK)


def _integer_program(state: SearchState, context: RunContext) -> None:
    """Solve the root LP, let its duals guide a beam search, and run SCIP."""
    from polybn.lp._ilp.engine import first_root, first_tree, second_attempt  # SCIP is slow to load

    relaxation = first_root(state, context, Annealer(state, context, 2))
    if state.proved_by:
        return
    state.tally.add_algorithm("beam-search")
    width = max(8, _BEAM_CELLS // max(state.table.variables, 32) ** 2)
    found = beam_search(state.table, _duals_of(state, relaxation), width, context)
    Annealer(state, context).polish(positions(state.table, found))
    first_tree(state, context, relaxation, Annealer(state, context, 3))
    second_attempt(state, context, relaxation)


def _duals_of(state: SearchState, relaxation: "LagrangianBound") -> DualSolution:
    tight = np.lexsort((relaxation.reduced_costs, state.table.children()))[state.table.starts[:-1]]
    cuts, duals = relaxation.clusters()
    return DualSolution(cuts.sets, cuts.k, np.zeros_like(cuts.sets), duals, tight)
