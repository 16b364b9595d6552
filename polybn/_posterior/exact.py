"""The exact posterior: the DP sums each independent factor, and the total is their product."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import ConstraintError
from polybn._core.score_table import ScoreTable
from polybn._posterior.devices import gpus_of, tasks_of
from polybn._posterior.engine import NO_NETWORK, Diagnostics
from polybn._posterior.factorization import Factorization, components, feasible_budgets, independent_sets
from polybn._posterior.factors import Factor, make_factor
from polybn._posterior.order_prior import OrderPrior, PredecessorPrior
from polybn._runtime.context import RunContext
from polybn._runtime.task_pool import task_pool
from polybn.dp._dense.normalization import Sums, check_probabilities, combined, normalised
from polybn.dp._dense.pairwise import Budget
from polybn.dp._dense.sampling import SampleRequest
from polybn.dp._dense.symmetric import symmetric_total


class PlannedFactor(NamedTuple):
    """A factor with the budget of its DP. A factor of one variable needs no DP, and has no budget."""

    factor: Factor
    budget: Budget | None


class ExactEngine:
    """The `PosteriorEngine` of `method="exact"`."""

    settings_types: ClassVar[tuple[type, ...]] = ()
    chains: Ints | None = None

    def __init__(self, method: object, over: str, order_prior: OrderPrior, device: str) -> None:
        self.over, self.order_prior, self.device, self.finished = over, order_prior, device, False
        self.has_ancestors = over == "dags"
        self.settings: dict[str, Any] = {"method": "exact", "device": device}

    def plan(self, names: tuple[Hashable, ...], factorization: Factorization, context: RunContext) -> None:
        """Find the independent factors, and choose for each a split that fits in memory."""
        self.factorization, self.predecessor_prior = factorization, PredecessorPrior(self.order_prior, names)
        self.variable_sets = independent_sets(factorization, self.over, self.predecessor_prior)
        self.budgets = self._budgets(self.variable_sets, context)

    def run(self, table: ScoreTable, log_priors: Floats, context: RunContext) -> None:
        """Sum the posterior weights, and then the prior weights, which normalise the evidence."""
        self.table = table
        with context.stage("summing"):
            self.factors = self._make_factors(self.variable_sets, self.budgets, context)
            self.sums = [self._sum(planned, table.scores, context) for planned in self.factors]
            self.family_probabilities: Floats = np.zeros(table.families)
            for (factor, _), sums in zip(self.factors, self.sums, strict=True):
                if sums.log_total == -math.inf:
                    raise ConstraintError(NO_NETWORK)
                by_group = sums.probabilities.clip(0, 1)
                self.family_probabilities[factor.families] = factor.family_probabilities(table.scores, by_group)
        with context.stage("normalising"):
            priors = [-self._log_prior_total(planned, log_priors, context) for planned in self.factors]
            log_evidence = math.fsum([*(sums.log_total for sums in self.sums), *priors])
        self.diagnostics = Diagnostics(exact=True, log_evidence=log_evidence)
        self.finished = True

    def finish(self) -> bool:
        """Return whether `run` came to its end. An unfinished sum is of no use."""
        return self.finished

    def log_expectation(self, log_factors: Floats, context: RunContext) -> float:
        """Sum again with each family's weight multiplied by its factor, and divide by the total weight."""
        logs, log_mean = self.table.scores + log_factors, 0.0
        for planned, sums in zip(self.factors, self.sums, strict=True):
            if log_factors[planned.factor.families].any():
                log_mean += self._sum(planned, logs, context, total_only=True).log_total - sums.log_total
        return log_mean

    def sample(self, count: int, rng: np.random.Generator, context: RunContext) -> Ints:
        """Draw independent networks from the exact posterior, one factor at a time."""
        choices = np.empty((count, self.table.variables), dtype=np.int64)
        for planned, sums in zip(self.factors, self.sums, strict=True):
            groups = self._sample_groups(planned, sums, count, rng, context)
            choices[:, planned.factor.members] = planned.factor.sample_families(self.table.scores, groups, rng)
        return choices

    def ancestor_probabilities(self, context: RunContext) -> Floats:
        """Compute the probabilities of directed paths, which only the sum over DAGs gives.

        A path can leave a strong component. If that is possible, the sum is repeated over the weak components.
        """
        connected, sums = components(self.factorization.allowed, "weak"), self.sums
        if len(connected) < len(self.variable_sets):
            budgets = self._budgets(connected, context)
            factors = self._make_factors(connected, budgets, context)
            sums = [self._sum(planned, self.table.scores, context) for planned in factors]
        probabilities = np.zeros((self.table.variables, self.table.variables))
        for members, own in zip(connected, sums, strict=True):
            if own.ancestors is not None:
                probabilities[np.ix_(members, members)] = own.ancestors.clip(0, 1)
        return probabilities

    def _budgets(self, variable_sets: list[Ints], context: RunContext) -> list[Budget | None]:
        gpus = gpus_of(self.device, context.executor, context)
        return feasible_budgets(self.factorization, variable_sets, self.over, self.predecessor_prior, context, gpus)

    def _make_factors(
        self, variable_sets: list[Ints], budgets: list[Budget | None], context: RunContext
    ) -> list[PlannedFactor]:
        precedes = self.factorization.precedes
        if self.over == "dags":  # there are no orders to restrict, and the table obeys the layers already
            precedes = np.zeros_like(precedes)
        factors = []
        for members, budget in zip(variable_sets, budgets, strict=True):
            earlier = np.asarray(precedes[members].all(axis=0))
            log_order_prior = self.predecessor_prior.log_weights(members, earlier, context)
            factor = make_factor(self.table, members, precedes[np.ix_(members, members)], log_order_prior, context)
            factors.append(PlannedFactor(factor, budget))
        return factors

    def _sum(self, planned: PlannedFactor, logs: Floats, context: RunContext, *, total_only: bool = False) -> Sums:
        """Run the DP on one factor. `logs` has the log weight of each family in the table."""
        factor, budget = planned
        log_weights, shift = normalised(factor.log_weights(logs))
        if budget is None or shift == -math.inf:
            return Sums(shift, np.ones(1))
        tasks, activity = tasks_of(self.device), f"summing over {self.over} of {log_weights.variables} variables"
        if self.over == "dags":
            with task_pool(log_weights, context, here=budget.is_small) as dag_pool:
                (sums,) = dag_pool.pieces(tasks.dag_sums, [0], activity)
        else:
            work = tasks.order_total if total_only else tasks.order_sums
            with task_pool((log_weights, budget.split), context, here=budget.is_small) as pool:
                sums = combined(pool.pieces(work, range(budget.split.pieces), activity))
            if not total_only and sums.log_total > -math.inf:
                advice = "This is a bug in polybn: please report it with the data."
                check_probabilities(log_weights, sums.probabilities, advice, tasks.tolerance)
        return sums._replace(log_total=sums.log_total + shift)

    def _log_prior_total(self, planned: PlannedFactor, log_priors: Floats, context: RunContext) -> float:
        log_weights, shift = normalised(planned.factor.log_weights(log_priors))
        closed_form = symmetric_total(log_weights, self.over)
        if closed_form is not None:
            return closed_form + shift
        return self._sum(planned, log_priors, context, total_only=True).log_total

    def _sample_groups(
        self, planned: PlannedFactor, sums: Sums, count: int, rng: np.random.Generator, context: RunContext
    ) -> Ints:
        """Draw a group of families for each variable of a factor, as [draw, member]."""
        factor, budget = planned
        if budget is None:
            return np.zeros((count, 1), dtype=np.int64)
        log_weights, _ = normalised(factor.log_weights(self.table.scores))
        tasks, seeds = tasks_of(self.device), rng.integers(2**62, size=budget.split.pieces).tolist()
        if self.over == "dags":
            with task_pool(log_weights, context, here=budget.is_small) as dag_pool:
                (groups,) = dag_pool.pieces(tasks.sample_over_dags, [SampleRequest(0, count, seeds[0])], "drawing")
            return groups
        # Divide the draws among the pieces by weight, and shuffle the results.
        weights = np.exp(np.array(sums.piece_log_totals) - max(sums.piece_log_totals))
        counts = rng.multinomial(count, weights / weights.sum()).tolist()
        requests = [SampleRequest(piece, draws, seeds[piece]) for piece, draws in enumerate(counts) if draws]
        with task_pool((log_weights, budget.split), context, here=budget.is_small) as pool:
            return rng.permutation(np.vstack(list(pool.pieces(tasks.sample_over_orders, requests, "drawing"))))
