"""`method="ilp"` on one part: a warm start, the root relaxation, deletion by reduced cost, and SCIP's tree."""

import numpy as np

from polybn._core.bitset import Floats, unpack
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn.lp._ilp.branch_and_cut import Heuristic, Tree
from polybn.lp._ilp.cluster_cuts import LagrangianBound, no_rows
from polybn.lp._ilp.family_model import BYTES_PER_FAMILY
from polybn.lp._ilp.root_lp import Root
from polybn.lp._ilp.separation import Point

_ANNEALING_SHARE = 0.15
# The root ends early when this many rounds close less than this share of the gap.
_STALL_ROUNDS, _STALL_SHARE = 8, 0.02


def solve_ilp(state: SearchState, context: RunContext) -> None:
    """Return at a proof or at the memory limit."""
    annealer = Annealer(state, context)
    annealer.run_once()
    branch_and_cut(state, context, relax(state, context, annealer), annealer)


def solve_imset(state: SearchState, context: RunContext) -> None:
    """The same in the imset formulation. It owes nothing to the root relaxation, which is written in η."""
    from polybn.lp._ilp.imset_model import ImsetModel, imset_bytes  # most runs have no use for it

    annealer = Annealer(state, context)
    annealer.run_once()
    if imset_bytes(state.table) <= context.memory_limit:
        families, rows = np.arange(state.table.families), no_rows(state.table)
        Tree(state, families, rows, context, following(annealer), formulation=ImsetModel).solve()


def relax(state: SearchState, context: RunContext, annealer: Annealer) -> LagrangianBound:
    """Solve the root relaxation, or as much of it as pays, and look for a network near its point."""
    root, bounds = Root(state, context), []
    while not state.proved_by and root.step():
        annealer.catch_up(_ANNEALING_SHARE * root.work)
        bounds.append(root.best.bound)
        gap = bounds[-1] - state.score
        if len(bounds) > 2 * _STALL_ROUNDS and bounds[-_STALL_ROUNDS] - bounds[-1] < _STALL_SHARE * gap:
            break
    if root.point and not state.proved_by:
        annealer.polish(_order_of(root.point))
    state.report_bound(root.best.bound, "ilp")
    return root.best


def branch_and_cut(state: SearchState, context: RunContext, relaxation: LagrangianBound, annealer: Annealer) -> None:
    """Hand SCIP the rows that have a price, and the families whose loss is within the gap: no other is in a network
    as good as the best so far."""
    gap = relaxation.bound - state.score + state.tolerance
    families = np.union1d(np.flatnonzero(relaxation.reduced_costs <= gap), state.incumbent)
    if not state.proved_by and len(families) * BYTES_PER_FAMILY <= context.memory_limit:
        Tree(state, families, relaxation.rows, context, following(annealer)).solve()


def following(annealer: Annealer) -> Heuristic:
    """Round each point of the tree, and anneal for a share of the tree's work."""
    annealed = annealer.work

    def follow(point: Point, work: float) -> None:
        annealer.polish(_order_of(point))
        annealer.catch_up(annealed + _ANNEALING_SHARE * work)

    return follow


def _order_of(point: Point) -> Floats:
    """Positions that round a point: next comes the variable with the least weight on parents that are still to come."""
    variables = len(point.support.starts) - 1
    arrows = np.zeros((variables, variables))
    np.add.at(arrows, point.children, unpack(point.masks, variables) * point.support.weights[:, None])
    waiting, positions = arrows.sum(axis=1), np.zeros(variables)
    for position in range(variables):
        variable = waiting.argmin()
        positions[variable], waiting[variable] = position, np.inf
        waiting -= arrows[:, variable]
    return positions
