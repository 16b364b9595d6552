"""`method="ilp"` on one part: a warm start, the root relaxation, deletion by reduced cost, and SCIP's tree."""

import numpy as np

from polybn._base.bits import Floats, unpack
from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._search.annealing import Annealer
from polybn.lp.model import BYTES_A_FAMILY
from polybn.lp.root import Root
from polybn.lp.rows import Relaxation, no_rows
from polybn.lp.separation import Point
from polybn.lp.tree import Heuristic, Tree

_ANNEALING_SHARE = 0.15
# The root ends early when this many rounds close less than this share of the gap.
_STALL_ROUNDS, _STALL_SHARE = 8, 0.02


def solve_ilp(standing: Standing, run: Run) -> None:
    """Return at a proof or at the memory limit."""
    annealer = Annealer(standing, run)
    annealer.run_once()
    branch_and_cut(standing, run, relax(standing, run, annealer), annealer)


def solve_imset(standing: Standing, run: Run) -> None:
    """The same in the imset formulation. It owes nothing to the root relaxation, which is written in η."""
    from polybn.lp.imset_model import ImsetModel, imset_bytes  # most runs have no use for it

    annealer = Annealer(standing, run)
    annealer.run_once()
    if imset_bytes(standing.table) <= run.memory_limit:
        families, rows = np.arange(standing.table.families), no_rows(standing.table)
        Tree(standing, families, rows, run, following(annealer), formulation=ImsetModel).solve()


def relax(standing: Standing, run: Run, annealer: Annealer) -> Relaxation:
    """Solve the root relaxation, or as much of it as pays, and look for a network near its point."""
    root, bounds = Root(standing, run), []
    while not standing.prover and root.step():
        annealer.catch_up(_ANNEALING_SHARE * root.work)
        bounds.append(root.best.bound)
        gap = bounds[-1] - standing.score
        if len(bounds) > 2 * _STALL_ROUNDS and bounds[-_STALL_ROUNDS] - bounds[-1] < _STALL_SHARE * gap:
            break
    if root.point and not standing.prover:
        annealer.polish(_order_of(root.point))
    standing.tighten(root.best.bound, "ilp")
    return root.best


def branch_and_cut(standing: Standing, run: Run, relaxation: Relaxation, annealer: Annealer) -> None:
    """Hand SCIP the rows that have a price, and the families whose loss is within the gap: no other is in a network
    as good as the best so far."""
    gap = relaxation.bound - standing.score + standing.tolerance
    families = np.union1d(np.flatnonzero(relaxation.losses <= gap), standing.choice)
    if not standing.prover and len(families) * BYTES_A_FAMILY <= run.memory_limit:
        Tree(standing, families, relaxation.rows, run, following(annealer)).solve()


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
