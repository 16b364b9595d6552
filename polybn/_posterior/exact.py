"""The exact sum over a whole table: each part by the DP, and their product."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import ConstraintError
from polybn._core.score_table import ScoreTable
from polybn._posterior.factorization import Factorization, approved_budgets, components, independent_parts
from polybn._posterior.factors import Part, make_part
from polybn._posterior.order_prior import PredecessorPrior
from polybn._runtime.context import RunContext
from polybn._runtime.task_pool import task_pool
from polybn.dp._dense.dag_sums import dag_sums
from polybn.dp._dense.normalization import Sums, check_probabilities, combined, normalised
from polybn.dp._dense.order_sums import piece_sums, piece_total
from polybn.dp._dense.pairwise import Budget
from polybn.dp._dense.sampling import SampleRequest, sample_over_dags, sample_over_orders
from polybn.dp._dense.symmetric import symmetric_total

NO_NETWORK = "Every network has the prior weight 0: the constraints and the weights leave none."


class Factor(NamedTuple):
    part: Part
    budget: Budget | None  # a part of one variable needs no DP


class Exact:
    """Works out the cost when it is made, and refuses what is out of reach. `compute` needs the table."""

    def __init__(self, outline: Factorization, over: str, places: PredecessorPrior, context: RunContext) -> None:
        self.outline, self.over, self.places = outline, over, places
        self.groups = independent_parts(outline, over, places)
        self.budgets = approved_budgets(outline, self.groups, over, places, context)

    def compute(self, table: ScoreTable, log_priors: Floats, context: RunContext) -> None:
        self.table, self.logs = table, table.scores
        with context.stage("summing"):
            self.factors = list(self._factors(self.groups, self.budgets, context))
            self.sums = [self._sum(factor, self.logs, True, context) for factor in self.factors]
            self.shares: Floats = np.zeros(table.families)
            for (part, _), sums in zip(self.factors, self.sums, strict=True):
                if sums.log_total == -math.inf:
                    raise ConstraintError(NO_NETWORK)
                self.shares[part.families] = part.unfolded(self.logs, sums.probabilities.clip(0, 1))
        with context.stage("normalising"):
            priors = [-self._log_prior_total(factor, log_priors, context) for factor in self.factors]
            self.log_evidence = math.fsum([*(sums.log_total for sums in self.sums), *priors])

    def log_mean(self, log_factors: Floats, context: RunContext) -> float:
        """ln of the posterior mean of a product with a factor for each family. A modular feature is one such."""
        logs, log_mean = self.logs + log_factors, 0.0
        for factor, sums in zip(self.factors, self.sums, strict=True):
            if log_factors[factor.part.families].any():
                log_mean += self._sum(factor, logs, False, context).log_total - sums.log_total
        return log_mean

    def draws(self, count: int, rng: np.random.Generator, context: RunContext) -> Ints:
        choices = np.empty((count, self.table.variables), dtype=np.int64)
        for factor, sums in zip(self.factors, self.sums, strict=True):
            groups = self._draw_groups(factor, sums, count, rng, context)
            choices[:, factor.part.members] = factor.part.drawn_within(self.logs, groups, rng)
        return choices

    def ancestors(self, context: RunContext) -> Floats:
        """A path can cross strong components, so these need the sum over all variables that edges can connect."""
        groups, sums = components(self.outline.allowed, "weak"), self.sums
        if len(groups) < len(self.groups):
            budgets = approved_budgets(self.outline, groups, self.over, self.places, context)
            sums = [self._sum(factor, self.logs, True, context) for factor in self._factors(groups, budgets, context)]
        chances = np.zeros((self.table.variables,) * 2)
        for members, own in zip(groups, sums, strict=True):
            chances[np.ix_(members, members)] = 0.0 if own.ancestors is None else own.ancestors.clip(0, 1)
        return chances

    def _factors(self, groups: list[Ints], budgets: list[Budget | None], context: RunContext) -> Iterator[Factor]:
        precedes = self.outline.precedes & (self.over == "orders")
        for members, budget in zip(groups, budgets, strict=True):
            places = self.places.logs(members, np.asarray(precedes[members].all(axis=0)), context)
            yield Factor(make_part(self.table, members, precedes[np.ix_(members, members)], places, context), budget)

    def _sum(self, factor: Factor, logs: Floats, with_shares: bool, context: RunContext) -> Sums:
        problem, shift = normalised(factor.part.problem(logs))
        if factor.budget is None or shift == -math.inf:
            return Sums(shift, np.ones(1))
        split, activity = factor.budget.split, f"summing over {self.over} of {problem.variables} variables"
        if self.over == "dags":
            with task_pool(problem, context, here=factor.budget.is_small) as pool:
                (sums,) = pool.pieces(dag_sums, [0], activity)
        else:
            with task_pool((problem, split), context, here=factor.budget.is_small) as other:
                sums = combined(other.pieces(piece_sums if with_shares else piece_total, range(split.pieces), activity))
            if with_shares and sums.log_total > -math.inf:
                check_probabilities(
                    problem, sums.probabilities, "This is a bug in polybn: please report it with the table."
                )
        return sums._replace(log_total=sums.log_total + shift)

    def _log_prior_total(self, factor: Factor, log_priors: Floats, context: RunContext) -> float:
        problem, shift = normalised(factor.part.problem(log_priors))
        known = symmetric_total(problem, self.over)
        return self._sum(factor, log_priors, False, context).log_total if known is None else known + shift

    def _draw_groups(
        self, factor: Factor, sums: Sums, count: int, rng: np.random.Generator, context: RunContext
    ) -> Ints:
        part, budget = factor
        if budget is None:
            return np.zeros((count, 1), dtype=np.int64)
        problem, seeds = normalised(part.problem(self.logs))[0], rng.integers(2**62, size=budget.split.pieces).tolist()
        if self.over == "dags":
            with task_pool(problem, context, here=budget.is_small) as pool:
                return np.vstack(list(pool.pieces(sample_over_dags, [SampleRequest(0, count, seeds[0])], "drawing")))
        weights = np.exp(np.array(sums.piece_log_totals) - max(sums.piece_log_totals))
        counts = rng.multinomial(count, weights / weights.sum()).tolist()
        requests = [SampleRequest(piece, draws, seeds[piece]) for piece, draws in enumerate(counts) if draws]
        with task_pool((problem, budget.split), context, here=budget.is_small) as other:
            return rng.permutation(np.vstack(list(other.pieces(sample_over_orders, requests, "drawing"))))
