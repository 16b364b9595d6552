"""The public function that finds a best network."""

from typing import Literal

from polybn._base.errors import unknown
from polybn._base.run import Run
from polybn._constraints import Constraints
from polybn._data.coding import Data
from polybn._job import Job
from polybn._methods import METHODS, Plan
from polybn._result import Result
from polybn._scoring.limits import MaxParents
from polybn._scoring.scores import Score
from polybn._tables import LocalScores, Names, ParentPrior, ScoreOptions, Types


def solve(
    data: Data | LocalScores,
    *,
    method: Literal["auto", "dp", "ilp"] = "auto",
    score: str | Score | None = None,
    max_parents: MaxParents = "auto",
    parent_prior: ParentPrior = "uniform",
    constraints: Constraints | None = None,
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    seed: int = 0,
) -> Result:
    """Find the Bayesian network with the highest score, and prove that it is the best.

    Args:
        data: A data frame, an array, the path of a CSV, TSV or .jkl file, or a table of local scores.
        method: "dp" for dynamic programming over subsets, "ilp" for branch and cut, "auto" for whichever is faster.
        score: "bic" (the default), "aic", "bdeu", "k2", or an object such as `BDeu(ess=10)`.
        max_parents: A number, a mapping per variable, None for no limit, or "auto" for the largest that is cheap.
        parent_prior: "uniform", or "size" for the weight 1 / C(n - 1, number of parents).
        constraints: What is known about the edges.
        missing: "error", "drop" to leave out incomplete rows, or "category" to make missing a level.
        time_limit: Seconds. When they are up, or on Ctrl-C, the result is the best network so far with a true bound.
        memory_limit: Bytes, or a text such as "4GiB". The default is the memory that is free.
        threads: The default is one for each core. The network does not depend on it.
        progress: Whether to report on standard error. The default is to do so on a terminal.
        seed: For the heuristics. It can change the time, and which of several equally good networks is returned.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    run = Run(time_limit=time_limit, memory_limit=memory_limit, threads=threads, seed=seed)
    job = Job(data, ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude), run)
    return job.results([Plan(method)], progress)[0]
