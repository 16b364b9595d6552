"""The public function that finds a best network."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Literal

from polybn._api.pipeline import Job
from polybn._core.errors import OptionError, unknown
from polybn._data.encoding import Data
from polybn._graph.constraints import Constraints
from polybn._parent_sets.max_parents import MaxParents
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types
from polybn._results.result import Result
from polybn._runtime.context import RunContext
from polybn._scores.base import ScoreOption
from polybn._solver.search import FORMULATIONS, METHODS, Plan

if TYPE_CHECKING:
    from polybn.lp._imsets.inequality import Inequality


def solve(
    data: Data | LocalScores,
    *,
    method: Literal["auto", "dp", "ilp"] = "auto",
    formulation: Literal["family", "imset"] = "family",
    score: ScoreOption = None,
    max_parents: MaxParents = "auto",
    parent_prior: ParentPrior = "uniform",
    constraints: Constraints | None = None,
    inequalities: "Iterable[Inequality | str] | Inequality | str | None" = None,
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    seed: int = 0,
) -> Result:
    """Find the Bayesian network with the highest score, and prove that it is the best.

    Args:
        data: A pandas or polars frame, an array, the path of a table or .jkl file, or a table of local scores.
        method: "dp" for dynamic programming over subsets, "ilp" for branch and cut, "auto" for whichever is faster.
        formulation: The ILP's integer variables: "family" for η, or "imset" for the characteristic imset.
        score: "bic" (the default) or "aic" for any column types; "bdeu", "bds", "k2", "qnml" or "fnml" for discrete
            data; "bge" for continuous data; an object such as `BDeu(ess=10)`; or a function
            (data, child, parents) -> float.
        max_parents: A number, a mapping per variable, None for no limit, or "auto" for the largest that is cheap.
        parent_prior: "uniform"; "size" for the weight 1 / C(n - 1, number of parents); or a mapping from edges
            (parent, child) to positive weights, where 1 is neutral.
        constraints: What is known about the edges.
        inequalities: Linear conditions in η, u or c that the network must meet, each a `polybn.lp.Inequality` or its
            text. They need the ILP and, unless they only bound c from above, the score of every parent set.
        types: "discrete", "continuous" or a mapping per column, in place of what is inferred.
        missing: "error", "drop" to leave out incomplete rows, or "category" to make missing a level.
        columns: The only columns to use.
        exclude: Columns to leave out.
        time_limit: Seconds. When they are up, or on Ctrl-C, the result is the best network so far with a true bound.
        memory_limit: Bytes, or a text such as "4GiB". The default is the memory that is free.
        threads: The default is one for each core. The network does not depend on it.
        executor: Any `concurrent.futures.Executor`, for scoring and the pieces of the full DP. The default is threads
            here.
        progress: Whether to report on standard error. The default is to do so on a terminal.
        seed: For the heuristics. It can change the time, and which of several equally good networks is returned.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if formulation not in FORMULATIONS:
        raise unknown("formulation", formulation, FORMULATIONS)
    context = RunContext(
        time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor, seed=seed
    )
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    job, texts = Job(data, options, context), tuple[str, ...]()
    if inequalities is not None:
        from polybn._api.unpruned import RestrictedJob  # most runs have no use for these
        from polybn.lp._imsets.inequality import as_inequality, as_list

        if own := [as_inequality(given) for given in as_list(inequalities)]:
            job, texts = RestrictedJob(data, options, context, own), tuple(map(str, own))
    if not texts and formulation == "family":
        return job.results([Plan(method)], progress)[0]
    if method == "dp":
        raise OptionError(f"Method 'dp' takes no {'inequalities' if texts else 'formulation'}. Use method 'ilp'.")
    return job.results([Plan("ilp", False, formulation, texts)], progress)[0]
