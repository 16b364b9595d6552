"""`method="dp"` on one layer: the frontier DP while it looks cheaper, and the full DP otherwise."""

import math
from collections.abc import Iterator

import numpy as np

from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._base.table import Table
from polybn.dp import frontier, full
from polybn.dp.beam import Prices, beam_search

# In nominal seconds: a full DP below the first is run at once. A dearer one waits until the frontier has had its share.
QUICK_WORK = 0.06
FRONTIER_SHARE = 0.15
_HOPELESS = 44  # variables, beyond which the full DP takes months on one core even in one piece


def full_work(table: Table, run: Run) -> float:
    """The nominal seconds of the full DP in all its pieces, or infinity if it does not fit or is absurdly long.

    It is reckoned for one thread of this process, so that the choice of engine depends on neither threads nor workers.
    """
    if table.variables > _HOPELESS:
        return math.inf
    budget = full.full_budget(table.variables, table.families, run)
    if not (budget.fits and run.has_patience_for(budget.seconds)):
        return math.inf
    alone = full.full_budget(table.variables, table.families, Run(memory_limit=run.memory_limit, threads=1))
    return (alone if alone.fits else budget).work


def frontier_fits(table: Table, run: Run) -> bool:
    return table.variables <= frontier.MOST_VARIABLES and _frontier_need(table) <= run.memory_limit


def require_memory(table: Table, run: Run) -> None:
    if not frontier_fits(table, run):
        full.full_budget(table.variables, table.families, run).approve(
            f"The DP over {table.variables} variables that can form cycles with each other",
            "Use method 'ilp' or 'auto', split the variables into layers, or raise memory_limit.",
            run,
        )


def _frontier_need(table: Table) -> int:
    return frontier.memory_need(table.variables, table.families)


def solve_dp(standing: Standing, run: Run) -> None:
    work = full_work(standing.table, run)
    if work > QUICK_WORK and frontier_fits(standing.table, run):
        for spent in frontier_steps(standing, run, beam=True):
            if spent > FRONTIER_SHARE * work:
                break
    if not standing.prover:
        full.solve_full(standing, run)


def frontier_steps(standing: Standing, run: Run, guide: Prices | None = None, beam: bool = False) -> Iterator[float]:
    """Run the frontier DP to its proof, yielding the work done so far after each short step.

    Without a `guide` it makes its own prices. With `beam` they also lead to a first network.
    """
    search, variables = frontier.Frontier(standing, run, guide), standing.table.variables
    if guide is None:
        # Better prices pay most on sparse tables, where they are also cheap. Dense ones get a few trials only.
        trials = np.random.default_rng(run.seed).integers(variables, size=(8, variables // 3 + 1, 2))
        for number, some in enumerate(trials):
            if search.ended or (number > 2 and search.work > 0.02):
                break
            search.improve_root(some, 0.1)
            yield search.work
    if beam and not search.ended:
        standing.offer(beam_search(standing.table, search.root_prices(), 64, run))
    while not standing.prover:
        if search.ended:
            search = frontier.Frontier(standing, run)
        search.step()
        yield search.work
