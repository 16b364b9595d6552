"""The public function that sums over all networks."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

from polybn._api.settings import settings_of
from polybn._core.errors import OptionError, emit, unknown
from polybn._data.encoding import Data, Dataset
from polybn._graph.constraints import Constraints, combined
from polybn._parent_sets.max_parents import MaxParents
from polybn._posterior.exact import Exact
from polybn._posterior.factorization import outline_of
from polybn._posterior.mcmc.chains import MCMC, Chains
from polybn._posterior.order_prior import OrderPrior, PredecessorPrior, SetWeight, family_logs
from polybn._problem.build import make_request
from polybn._problem.completeness import check_unpruned
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types, make_scores, read_input
from polybn._results.posterior import Posterior
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise
from polybn._scores.base import ScoreOption

OVER = ("orders", "dags")
METHODS = ("exact", "mcmc")


def posterior(
    data: Data | LocalScores,
    *,
    over: Literal["orders", "dags"] = "orders",
    method: Literal["exact", "mcmc"] | MCMC = "exact",
    score: ScoreOption = None,
    max_parents: MaxParents = "auto",
    parent_prior: ParentPrior | SetWeight = "uniform",
    order_prior: OrderPrior = None,
    constraints: Constraints | None = None,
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
    context = RunContext(
        time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor, seed=seed
    )
    stated = "uniform" if callable(parent_prior) else parent_prior
    options = ScoreOptions(score, max_parents, stated, constraints, missing, types, columns, exclude, "bayesian")
    job = _Job(options, over, MCMC() if method == "mcmc" else method, order_prior, context)
    finished = supervise(lambda: job.work(data, parent_prior if callable(parent_prior) else None), context, progress)
    return job.result(finished, progress)


class _Job:
    def __init__(
        self, options: ScoreOptions, over: str, method: str | MCMC, order_prior: OrderPrior, context: RunContext
    ) -> None:
        self.options, self.over, self.method, self.order_prior, self.context = (
            options,
            over,
            method,
            order_prior,
            context,
        )
        self.engine: Exact | Chains | None = None

    def work(self, data: Data | LocalScores, set_weight: SetWeight | None) -> None:
        """The cost is worked out before the data is scored."""
        options, context = self.options, self.context
        self.source = source = read_input(data, options, context)
        if isinstance(source, LocalScores):
            check_unpruned(source, context)
            source = make_scores(replace(source, pruned=False), options, context)
            names, outline = source.variables, outline_of(source, source._constraints)
        else:
            with context.stage("scoring"):
                request = make_request(source, options, prune=False)
            names, outline = source.names, outline_of(request, combined(Constraints(), options.constraints))
            del request
        if isinstance(self.method, MCMC):
            engine: Exact | Chains = Chains(outline, self.method, context)
        else:
            engine = Exact(outline, self.over, PredecessorPrior(self.order_prior, names), context)
        self.scores = source if isinstance(source, LocalScores) else make_scores(source, options, context, prune=False)
        table, log_priors, self.has_function = self.scores._table, self.scores._log_priors(), set_weight is not None
        if set_weight:
            logs = family_logs(set_weight, self.scores, context)
            table, log_priors = table._replace(scores=table.scores + logs), log_priors + logs
        self.engine = engine
        engine.compute(table, log_priors, context)

    def result(self, finished: bool, progress: bool | None) -> Posterior:
        engine, context = self.engine, self.context
        if engine is None:
            raise stopped_early(context)
        doubts = engine.conclude() if isinstance(engine, Chains) else [] if finished else None
        if doubts is None:
            raise stopped_early(
                context, "the sum", "Allow more time, or lower max_parents. A part of a sum says nothing."
            )
        for doubt in doubts:
            emit(doubt)
        return Posterior(
            _engine=engine,
            _scores=self.scores,
            _data=self.source if isinstance(self.source, Dataset) else None,
            _context=context.restart(),
            _progress=progress,
            over=self.over,
            settings=self._settings(),
            times=context.times_so_far(),
            warnings=tuple(map(str, [*context.warnings, *doubts])),
        )

    def _settings(self) -> dict[str, Any]:
        settings = {"method": "exact"} | settings_of(self.scores, self.options, self.context)
        if isinstance(self.method, MCMC):
            settings |= {"method": "mcmc", **vars(self.method)}
        if self.has_function:
            settings["parent_prior"] = "function"
        kind = "uniform" if not self.order_prior else "function" if callable(self.order_prior) else "by position"
        return settings | ({"order_prior": kind} if self.over == "orders" else {})
