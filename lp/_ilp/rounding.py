"""Rounding the points of a relaxation to networks."""

from collections.abc import Callable

import numpy as np

from polybn._core.bitset import Floats
from polybn._heuristics.annealing import Annealer
from polybn.lp._ilp.separation import Point

ANNEALING_FRACTION = 0.15  # of the relaxation's deterministic time

# Takes the relaxation's point and the deterministic time so far, and may improve the incumbent.
Heuristic = Callable[[Point, float], None]


def rounding_heuristic(annealer: Annealer) -> Heuristic:
    """Return a heuristic that rounds each point to an order, and anneals for a fraction of the work."""
    work_before = annealer.work

    def improve(point: Point, work: float) -> None:
        annealer.polish(order_of(point))
        annealer.catch_up(work_before + ANNEALING_FRACTION * work)

    return improve


def order_of(point: Point) -> Floats:
    """Round a point to an order, as positions. The next variable is that with the least weight on unplaced parents."""
    arrows = point.arrows()
    unplaced, positions = arrows.sum(axis=1), np.zeros(len(arrows))
    for position in range(len(arrows)):
        variable = unplaced.argmin()
        positions[variable], unplaced[variable] = position, np.inf
        unplaced -= arrows[:, variable]
    return positions
