"""`method="auto"` on one part.

The full DP's cost is known beforehand, and where it is small that settles the choice. Otherwise the other ways get a
share of that cost, in two races:

1. The frontier DP on its own bounds, which ends most searches, against the root LP.
2. If the LP is done first: the frontier DP again, started from the LP's prices, against SCIP's tree.

The frontier DP takes no more than 64 variables. Beyond that the LP's side runs alone.
"""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._race import HEAD_START, Engine, race
from polybn._search.annealing import Annealer
from polybn._search.orders import positions
from polybn.dp.beam import Prices, beam_search
from polybn.dp.engine import FRONTIER_SHARE, QUICK_WORK, frontier_fits, frontier_steps, full_work
from polybn.dp.full import solve_full

if TYPE_CHECKING:
    from polybn.lp.rows import Relaxation

_ANNEALING_SHARE = 0.15
_BEAM_CELLS = 200_000  # width × variables²


def solve_auto(standing: Standing, run: Run) -> None:
    work = full_work(standing.table, run)
    if work > QUICK_WORK:
        Annealer(standing, run, 1).catch_up(min(0.015, 0.02 * work))
        _hold_races(standing, run, FRONTIER_SHARE * work)
    if standing.prover:
        return
    run.check()
    if work < math.inf:
        solve_full(standing, run)


def _hold_races(standing: Standing, run: Run, budget: float) -> None:
    from polybn.lp.engine import branch_and_cut, relax  # a small table needs no SCIP, which is slow to load

    relaxations: list[Relaxation] = []

    def root(standing: Standing, run: Run) -> bool:
        run.spend(HEAD_START)
        relaxations.append(relax(standing, run, Annealer(standing, run, 2)))
        return True

    def tree(standing: Standing, run: Run) -> None:
        run.spend(HEAD_START)
        branch_and_cut(standing, run, relaxations[0], Annealer(standing, run, 3))

    fits = frontier_fits(standing.table, run)
    first: list[Engine] = [root, _frontier] if fits else [root]
    if race(first, standing, run, budget) != 0 or standing.prover:
        return
    guide = _as_guide(standing, relaxations[0])
    found = beam_search(standing.table, guide, max(8, _BEAM_CELLS // max(standing.table.variables, 32) ** 2), run)
    Annealer(standing, run).polish(positions(standing.table, found))
    second: list[Engine] = [tree, partial(_frontier, guide=guide)] if fits else [tree]
    race(second, standing, run, budget)


def _frontier(standing: Standing, run: Run, guide: Prices | None = None) -> None:
    annealer = Annealer(standing, run, 5 if guide else 4)
    for spent in frontier_steps(standing, run, guide):
        annealer.catch_up(_ANNEALING_SHARE * spent)


def _as_guide(standing: Standing, relaxation: "Relaxation") -> Prices:
    tight = np.lexsort((relaxation.losses, standing.table.children()))[standing.table.starts[:-1]]
    return Prices(relaxation.rows.sets, relaxation.rows.ranks, relaxation.prices, tight)
