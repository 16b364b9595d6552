"""Compare the times that `polybn/_runtime/cost_model.py` predicts with real times, on one thread.

Each row names a group of coefficients by its prefix. To fit a group to this machine, multiply its coefficients by the
ratio. The ratios between groups matter more than their size, because they decide which engine runs. The sums are
predicted for the slower WIDE semiring, which large data needs, so they are measured on many rows.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

import polybn
from measure import machine
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext, Stop
from polybn._solver.components import single_component
from polybn._solver.integer_program import solve_ilp
from polybn.dp._dense.maximize import maximize_dense
from polybn.dp._engine import branch_and_bound_steps, full_work

Search = Callable[[SearchState, RunContext], object]

SEARCHES: dict[str, Search] = {
    "ANNEALING": lambda state, context: Annealer(state, context).catch_up(math.inf),
    "SUBSET_SEARCH, BEAM": lambda state, context: list(branch_and_bound_steps(state, context, beam=True)),
    "LP, ILP (with annealing)": solve_ilp,
}


class CountingContext(RunContext):
    """Adds up the deterministic time that an engine reports, and stops the engine when it reaches `limit`."""

    def __init__(self, limit: float) -> None:
        super().__init__(threads=1)
        self.limit, self.counted = limit, 0.0

    def add_work(self, work: float) -> None:
        self.counted += work
        if self.counted >= self.limit:
            raise Stop


def score_table(frame: pd.DataFrame) -> ScoreTable:
    return single_component(problem_of(polybn.local_scores(frame, score="aic", max_parents=3)).table).table


def time_search(search: Search, table: ScoreTable, limit: float) -> tuple[float, float]:
    """The counted and the real seconds of a search."""
    state, context, started = SearchState(table), CountingContext(limit), time.perf_counter()
    with suppress(Stop):
        search(state, context)
    return context.counted, time.perf_counter() - started


def measurements(variables: int, limit: float) -> Iterator[tuple[str, int, float, float]]:
    """Yield the coefficients' prefix, the number of variables, the predicted seconds and the real seconds."""
    frame = polybn.datasets.parity1(20_000)[0].iloc[:, -variables:]
    options: dict[str, Any] = {"score": "bdeu", "max_parents": 3, "threads": 1}
    for prefix, over, size in [("ORDER_SUM", "orders", variables), ("DAG_SUM", "dags", variables - 5)]:
        predicted = polybn.estimate(frame.iloc[:, -size:], **options).methods["seconds"]
        times = polybn.posterior(frame.iloc[:, -size:], over=over, **options).times
        yield prefix, size, predicted[over], times["summing"]
        if over == "orders":
            yield "SCORING", size, predicted["scoring"], times["scoring"]

    table = score_table(frame.head(100))
    _, real = time_search(maximize_dense, table, math.inf)
    yield "FULL_DP", table.variables, full_work(table, RunContext(threads=1)), real
    table = score_table(polybn.datasets.parity2(100)[0].iloc[:, -2 * variables :])
    for prefix, search in SEARCHES.items():
        yield prefix, table.variables, *time_search(search, table, limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=21, choices=range(15, 23), help="the size of the DP")
    parser.add_argument("--seconds", type=float, default=1.0, help="the deterministic time of each search")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    list(measurements(15, 0.3))  # loads the kernels
    columns = ["coefficients", "variables", "predicted", "real"]
    rows = pd.DataFrame(measurements(arguments.variables, arguments.seconds), columns=columns)
    rows["ratio"] = rows["real"] / rows["predicted"]
    print(machine(), rows.to_string(index=False, float_format="{:.3f}".format), sep="\n")


if __name__ == "__main__":
    main()
