"""Branch and cut under further rows, where no feasible network need be known.

The root relaxation ignores those rows, so its bound holds, and a family whose loss exceeds g is in no network that
scores above bound - g. The search starts with a small g and widens it until the best network found reaches that floor.
"""

import math
from functools import partial

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn.lp._ilp.branch_and_cut import Tree
from polybn.lp._ilp.cluster_cuts import LagrangianBound, lagrangian
from polybn.lp._ilp.engine import following, relax
from polybn.lp._ilp.family_model import BYTES_PER_FAMILY, FamilyModel
from polybn.lp._ilp.imset_model import ImsetModel, imset_bytes
from polybn.lp._ilp.side_constraints import SideConstraints, dominance_margins

# The first search has this many families for each variable, and each later one this many times more.
_FIRST_FAMILIES, _WIDENING = 4, 6


class Unrestricted(SearchState):
    """A standing for the heuristics and the root, which know no further rows and so need only the families that beat
    their subsets. It passes on all that they find."""

    def __init__(self, heir: SearchState, context: RunContext) -> None:
        self.heir, self.families = heir, np.flatnonzero(dominance_margins(heir.table, [], context) < 0)
        super().__init__(heir.table.subset(self.families))

    def update_incumbent(self, choice: Ints) -> bool:
        self.heir.update_incumbent(self.families[choice])
        return super().update_incumbent(choice)

    def report_bound(self, bound: float, engine: str) -> None:
        self.heir.report_bound(bound, engine)
        super().report_bound(bound, engine)


class RestrictedTree(Tree):
    """Looks for a network that meets `side` and beats the standing's score. Those of other families score at most
    `floor`. Afterwards `best` is SCIP's best choice, if it has one."""

    _ENDINGS = ("memlimit", "optimal", "gaplimit", "infeasible")

    def __init__(
        self,
        state: SearchState,
        families: Ints,
        relaxation: LagrangianBound,
        side: SideConstraints,
        floor: float,
        annealer: Annealer,
        imset: bool = False,
    ) -> None:
        formulation = partial(ImsetModel, binary=not side.by_class) if imset else FamilyModel
        super().__init__(state, families, relaxation.rows, annealer.context, following(annealer), False, formulation)
        self.side, self.floor = side, floor
        self.best: Ints | None = None

    def _set_incumbent(self) -> None:
        for weights, limit in zip(self.side.weights, self.side.limits, strict=True):
            self.model.restrict(weights, limit)
        if self.state.score > -math.inf:
            self.scip.setObjlimit(-self.state.score - self.state.margin)

    def _optimize(self) -> None:
        super()._optimize()
        if self.scip.getNSols() and not self.error:
            self.best = self.families[self.model.chosen(self.scip.getBestSol())]

    def _bound(self) -> float:
        return max(super()._bound(), self.floor)


def start(state: SearchState, context: RunContext) -> tuple[LagrangianBound, Annealer]:
    """The root's prices with their losses over the whole table, and the annealer that goes with them."""
    free = Unrestricted(state, context)
    annealer = Annealer(free, context)
    annealer.run_once()
    root = relax(free, context, annealer)
    return lagrangian(state.table, root.rows, root.duals), annealer


def solve_restricted(state: SearchState, constraints: SideConstraints, context: RunContext, imset: bool) -> bool:
    """Return whether the search is complete: False at the memory limit."""
    table, (weights, limits, by_class) = state.table, constraints
    relaxation, annealer = start(state, context)
    reduced_costs, count = np.append(np.sort(relaxation.reduced_costs), math.inf), _FIRST_FAMILIES * table.variables
    while not state.proved_by:
        context.report(f"searching {table.variables} variables")
        gap = min(float(reduced_costs[min(count, table.families)]), relaxation.bound - state.score + state.tolerance)
        families = np.union1d(np.flatnonzero(relaxation.reduced_costs <= gap), state.incumbent)
        floor = relaxation.bound - gap if len(families) < table.families else -math.inf
        if (imset_bytes(table.subset(families)) if imset else len(families) * BYTES_PER_FAMILY) > context.memory_limit:
            return False
        side = SideConstraints(weights[:, families], limits, by_class)
        tree = RestrictedTree(state, families, relaxation, side, floor, annealer, imset)
        tree.solve()
        if tree.status == "memlimit":
            return bool(state.proved_by)
        if tree.best is not None:
            state.update_incumbent(tree.best)
            if floor < state.score or not constraints.admits(tree.best):
                # Only SCIP's tolerances can leave the proof open here. The next search leaves out this one network.
                weights = np.vstack([weights, np.isin(np.arange(table.families), tree.best)])
                limits, by_class = [*limits, table.variables - 1], False
        elif floor == -math.inf and not state.has_incumbent:
            break
        count *= _WIDENING
    return True
