"""Branch and cut under side constraints, where no feasible network may be known at the start.

The root relaxation ignores the side constraints, so its bound is valid for them too. A network that uses a family with
a reduced cost above g scores less than bound - g. The search first keeps only the families with a reduced cost up to a
small g, and raises g until the best network found scores at least bound - g.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._core.tally import Tally
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn.lp._ilp.branch_and_cut import BranchAndCut, Restriction
from polybn.lp._ilp.cuts import LagrangianBound, lagrangian
from polybn.lp._ilp.engine import candidate_families
from polybn.lp._ilp.family_model import FamilyModel
from polybn.lp._ilp.imset_model import ImsetModel
from polybn.lp._ilp.master_lp import spare_memory
from polybn.lp._ilp.root import solve_root
from polybn.lp._ilp.rounding import rounding_heuristic
from polybn.lp._ilp.side_constraints import SideConstraints, dominance_margins

# The first search has this many families for each variable. Each later one has `_GROWTH` times as many.
_FIRST_FAMILIES_PER_VARIABLE, _GROWTH = 4, 6


def subsearch_state(
    table: ScoreTable,
    on_candidate: Callable[[Ints], object],
    on_bound: Callable[[float], None],
    tally: Tally,
    is_feasible: Callable[[Ints], bool] = lambda choice: True,
) -> SearchState:
    """Create the state of a search that serves another one, and passes on each network and bound that it finds."""

    def pass_on_bound() -> None:
        if not state.proved_by:  # after a proof, `bound` holds only within the tolerance
            on_bound(state.bound)

    state = SearchState(table, on_change=pass_on_bound, is_feasible=is_feasible, on_candidate=on_candidate, tally=tally)
    return state


def solve_unconstrained_root(
    table: ScoreTable,
    on_candidate: Callable[[Ints], object],
    on_bound: Callable[[float], None],
    tally: Tally,
    context: RunContext,
) -> tuple[LagrangianBound, Annealer]:
    """Anneal, and solve the root relaxation. Both ignore side constraints, so they need only the undominated families.

    Returns the bound, with reduced costs for the whole table, and the annealer, whose later networks are passed on too.
    """
    kept = np.flatnonzero(dominance_margins(table, [], context) < 0)
    state = subsearch_state(table.subset(kept), lambda choice: on_candidate(kept[choice]), on_bound, tally)
    annealer = Annealer(state, context)
    annealer.run_once()
    root = solve_root(state, context, annealer)
    on_bound(root.bound)
    return lagrangian(table, root.cuts, root.duals), annealer


def solve_constrained(state: SearchState, constraints: SideConstraints, context: RunContext, imset: bool) -> bool:
    """Search under side constraints. Return True if the search is complete, and False at the memory limit."""
    table, report_bound = state.table, partial(state.report_bound, engine="ilp", at_root=True)
    relaxation, annealer = solve_unconstrained_root(table, state.update_incumbent, report_bound, state.tally, context)
    thresholds = np.append(np.sort(relaxation.reduced_costs), math.inf)
    count = _FIRST_FAMILIES_PER_VARIABLE * table.variables
    while not state.proved_by:
        context.report(f"searching {table.variables} variables")
        threshold = float(thresholds[min(count, table.families)])
        candidates = candidate_families(table, relaxation, state.score - state.tolerance)
        postponed = candidates & (relaxation.reduced_costs > threshold)
        outside_bound = float(relaxation.family_bounds()[postponed].max(initial=-math.inf))
        families = np.flatnonzero(candidates & ~postponed)
        if state.has_incumbent:
            families = np.union1d(families, state.incumbent)
        if (ImsetModel if imset else FamilyModel).memory(table.subset(families)) > spare_memory(table, context):
            return False
        tree = BranchAndCut(
            state,
            families,
            relaxation.cuts,
            context,
            rounding_heuristic(annealer),
            formulation=partial(ImsetModel, binary=not constraints.score_equivalent) if imset else FamilyModel,
            restriction=Restriction(constraints.on(families), state.score, outside_bound),
        )
        tree.solve()
        if tree.out_of_memory:
            return bool(state.proved_by)
        if tree.best is not None:
            state.update_incumbent(tree.best)
            if outside_bound < state.score or not state.is_feasible(tree.best):
                # If there is no proof now, the cause is SCIP's precision. Exclude this network from the next search.
                constraints = constraints.excluding(tree.best)
        elif outside_bound == -math.inf and not state.has_incumbent:
            break
        count *= _GROWTH
    return True
