"""`posterior`."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Literal, Unpack

from polybn._api.keywords import (
    PosteriorKeywords,
    split_options,
    takes_options,
)
from polybn._api.pipeline import settings_of
from polybn._core.bitset import Floats
from polybn._core.errors import OptionError, emit, unknown
from polybn._data.encoding import Data
from polybn._graph.constraints import Constraints, combined
from polybn._posterior.exact import Exact
from polybn._posterior.factorization import Factorization, outline_of
from polybn._posterior.mcmc.chains import MCMC, Chains
from polybn._posterior.order_prior import OrderPrior, PredecessorPrior, SetWeight, family_logs
from polybn._problem.build import build_problem, make_request
from polybn._problem.completeness import require_unpruned
from polybn._problem.inputs import read_input
from polybn._problem.local_scores import LocalScores
from polybn._problem.options import ProblemOptions
from polybn._problem.problem import Problem
from polybn._results.posterior import Posterior
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import run_to_end, stopped_early, supervise
from polybn._scores.priors import ParentPrior

OVER = ("orders", "dags")
METHODS = ("exact", "mcmc")


@takes_options
def posterior(
    data: Data | LocalScores,
    *,
    over: Literal["orders", "dags"] = "orders",
    method: Literal["exact", "mcmc"] | MCMC = "exact",
    parent_prior: ParentPrior | SetWeight = "uniform",
    order_prior: OrderPrior = None,
    **options: Unpack[PosteriorKeywords],
) -> Posterior:
    """The posterior probability of every edge and parent set. Options that are not listed here are those of `solve`.

    Args:
        over: "orders" weighs a network once for each order of the variables that it fits, and takes about 2^n steps.
            "dags" weighs each network once, and takes 3^n.
        method: "exact"; or "mcmc" or an `MCMC` object, for an approximation over orders where exact is out of reach.
        score: The default is BDeu for discrete data and BGe for continuous data.
        parent_prior: As in `solve`, or a function from (child, frozenset of parents) to a weight.
        order_prior: Over orders, weights on each variable's predecessors: a mapping from a variable to a weight for
            each position, or a function from (variable, frozenset of predecessors) to a weight.
        time_limit: Seconds. A part of an exact sum is worth nothing, so this and Ctrl-C raise `StoppedError`. MCMC
            returns what it has, with a warning.
    """
    if over not in OVER:
        raise unknown("value of over", over, OVER)
    if not isinstance(method, MCMC) and method not in METHODS:
        raise unknown("method", method, METHODS)
    if method != "exact" and (over == "dags" or order_prior is not None):
        raise OptionError("MCMC is over orders with a uniform order_prior. Use over='orders', or the exact method.")
    if over == "dags" and order_prior is not None:
        raise OptionError("order_prior goes with over='orders'.")
    set_weight = parent_prior if callable(parent_prior) else None
    stated = "uniform" if set_weight else parent_prior
    problem_options, context = split_options(data, options, parent_prior=stated, bayesian=True)
    sampling = MCMC() if method == "mcmc" else method

    def make_engine(outline: Factorization, names: tuple[Hashable, ...]) -> Exact | Chains:
        if isinstance(sampling, MCMC):
            return Chains(outline, sampling, context)
        return Exact(outline, over, PredecessorPrior(order_prior, names), context)

    def start() -> tuple[Problem, Exact | Chains, Floats | float]:
        problem, engine = _prepare(data, problem_options, make_engine, context)
        return problem, engine, family_logs(set_weight, problem, context) if set_weight else 0.0

    def compute() -> bool:
        table = problem.table._replace(scores=problem.table.scores + log_weights)
        engine.compute(table, problem.log_priors() + log_weights, context)
        return True

    problem, engine, log_weights = run_to_end(start, context)
    finished = supervise(compute, context)
    warnings = engine.conclude() if isinstance(engine, Chains) else [] if finished else None
    if warnings is None:
        raise stopped_early(context, "the sum", "Allow more time, or lower max_parents. A part of a sum says nothing.")
    for warning in warnings:
        emit(warning)
    settings = {"method": "exact"} | settings_of(problem, context)
    if isinstance(sampling, MCMC):
        settings |= {"method": "mcmc", **vars(sampling)}
    if set_weight:
        settings["parent_prior"] = "function"
    if over == "orders":
        settings["order_prior"] = (
            "uniform" if not order_prior else "function" if callable(order_prior) else "by position"
        )
    return Posterior(
        _engine=engine,
        _problem=problem,
        _data=problem.dataset,
        _context=context.restart(),
        _progress=context.options.progress,
        over=over,
        settings=settings,
        times=context.times_so_far(),
        warnings=tuple(map(str, [*context.warnings, *warnings])),
    )


def _prepare(
    data: Data | LocalScores,
    options: ProblemOptions,
    make_engine: Callable[[Factorization, tuple[Hashable, ...]], Exact | Chains],
    context: RunContext,
) -> tuple[Problem, Exact | Chains]:
    """Make the engine before the data is scored, because it refuses a sum that is out of reach."""
    source = read_input(data, options, context)
    if isinstance(source, Problem):
        require_unpruned(source, "a posterior", context, for_sums=True)
        problem = build_problem(replace(source, pruned=False), options, context)
        return problem, make_engine(outline_of(problem, problem.constraints), problem.names)
    with context.stage("scoring"):
        outline = outline_of(make_request(source, options, prune=False), combined(Constraints(), options.constraints))
    engine = make_engine(outline, source.names)
    return build_problem(source, options, context, prune=False), engine
