"""The search in SCIP on one component: annealing, the root relaxation, reduced-cost fixing, and branch and cut.

The root LP and SCIP are the quickest way to a proof on a small model, so they get a few seconds first. After that the
relaxation is tightened, and SCIP starts again from there.
"""

import math
from collections.abc import Sequence

import numpy as np

from polybn._core.bitset import Flags
from polybn._core.errors import CheckError
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn.lp._ilp.branch_and_cut import BranchAndCut
from polybn.lp._ilp.cuts import LagrangianBound
from polybn.lp._ilp.family_model import FamilyModel
from polybn.lp._ilp.first_order.log_determinant import LogDeterminant
from polybn.lp._ilp.master_lp import spare_memory
from polybn.lp._ilp.root import bound_without_cuts, solve_root, tighten
from polybn.lp._ilp.rounding import rounding_heuristic
from polybn.lp._ilp.scaling import can_reach, objective_scale

# In the first attempt: the deterministic time of the root LP and of SCIP, and the most families for SCIP.
_FIRST_ROOT_WORK, _FIRST_TREE_WORK, _SMALL_MODEL = 1.0, 3.0, 5000


def first_attempt(state: SearchState, context: RunContext) -> LagrangianBound:
    """Anneal, solve the root LP and run SCIP, each for a short time. Return the root's bound."""
    annealer = Annealer(state, context)
    annealer.run_once()
    root = first_root(state, context, annealer)
    first_tree(state, context, root, annealer)
    return root


def first_root(state: SearchState, context: RunContext, annealer: Annealer) -> LagrangianBound:
    """Solve the root LP for a short time."""
    return solve_root(state, context, annealer, _FIRST_ROOT_WORK)


def first_tree(state: SearchState, context: RunContext, root: LagrangianBound, annealer: Annealer) -> None:
    """Run SCIP for a short time, if the root's bound leaves few families."""
    if not state.proved_by and candidate_families(state.table, root, state.score).sum() <= _SMALL_MODEL:
        branch_and_cut(state, context, root, annealer, max_work=_FIRST_TREE_WORK)


def second_attempt(state: SearchState, context: RunContext, root: LagrangianBound) -> None:
    """Tighten the root's bound, and run SCIP with local cuts until a proof or the memory limit."""
    if not state.proved_by:
        annealer = Annealer(state, context, 4)
        relaxation, matrices = tighten(state, context, root, annealer)
        branch_and_cut(state, context, relaxation, annealer, matrices=matrices, local_cuts=True)


def solve_imset(state: SearchState, context: RunContext) -> None:
    """Search in the imset formulation. To be an independent check, it does not use the root LP, which is in η."""
    from polybn.lp._ilp.imset_model import ImsetModel  # most runs do not need it

    annealer = Annealer(state, context)
    annealer.run_once()
    branch_and_cut(state, context, bound_without_cuts(state.table), annealer, ImsetModel)


def branch_and_cut(
    state: SearchState,
    context: RunContext,
    relaxation: LagrangianBound,
    annealer: Annealer,
    formulation: type[FamilyModel] = FamilyModel,
    *,
    matrices: Sequence[LogDeterminant] = (),
    local_cuts: bool = False,
    max_work: float = math.inf,
) -> None:
    """Run SCIP, starting from the relaxation's cuts and `matrices`, on the families that can match the incumbent.

    One run is enough unless the scores are huge. Then a better incumbent allows another run at a finer scale.
    """
    table, last_scale = state.table, math.inf
    while not state.proved_by:
        candidates = candidate_families(table, relaxation, state.score - state.tolerance)
        families = np.union1d(np.flatnonzero(candidates), state.incumbent)
        if formulation.memory(table.subset(families)) > spare_memory(table, context):
            return
        scale = objective_scale(table.scores[families])
        if scale >= last_scale:
            raise CheckError("SCIP found no proof, because the scores are too large. Use method='dp'.")
        cuts, heuristic = relaxation.first_rows(table.variables), rounding_heuristic(annealer)
        tree = BranchAndCut(state, families, cuts, context, heuristic, formulation=formulation, local_cuts=local_cuts)
        for matrix in matrices:
            tree.model.add_valid_row(matrix.coefficients(tree.model.table), matrix.limit)
        state.tally.add_cuts("log-determinant", len(matrices))
        tree.solve(max_work)
        if tree.out_of_memory or tree.work > max_work:
            return
        last_scale = scale


def candidate_families(table: ScoreTable, relaxation: LagrangianBound, score: float) -> Flags:
    """Mark the families that may be in a network with at least this score. This is reduced-cost fixing."""
    return can_reach(table, score) & (relaxation.family_bounds() >= score)
