"""The walk for continuous children, whose scores come from least squares.

With k continuous parents, q configurations of the discrete ones, and n_j rows with the squared residuals s_j in each:

    BIC, AIC   -Σ_j n_j (ln(2π s_j / n_j) + 1) / 2 - weight · q (k + 2)

For BGe let R be the centred columns' inner products plus t·I, s the child's residual under R, m the prior's rows for
the mean, and d its degrees of freedom less the number of variables (Kuipers, Moffa and Heckerman, 2014):

    BGe        ln Γ((N + d + k + 1) / 2) - ln Γ((d + k + 1) / 2) + [ ln(m / (N + m)) - N ln π + (d + 2k + 1) ln t
               - ln det R[parents] - (N + d + k + 1) ln s ] / 2
"""

import math

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import listed
from polybn._graph.constraints import ParentRules
from polybn._parent_sets.enumeration import Batch, Level, ParentSetEnumerator, Scored
from polybn._parent_sets.gaussian.regression import Fits, Fitter, scratch_bytes
from polybn._parent_sets.max_parents import count_families
from polybn._parent_sets.pruning import CLOSED
from polybn._parent_sets.request import Families, ScoringRequest, check_families
from polybn._runtime.context import RunContext
from polybn._scores.base import BGe
from polybn._scores.gaussian import collinear, too_few_residual_df

_STEP_WORK = 5 * 10**7  # entries of the factors × sets
_FEWEST_SETS = 16
_SLACK = 1e-6  # for the rounding in a bound, by row


class ContinuousWalk(ParentSetEnumerator):
    def __init__(self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families]) -> None:
        assert request.measurements is not None
        self.data = data = request.measurements
        # Discrete parents come first: a change in them means a pass over the rows.
        super().__init__(request, children, context, found, np.argsort(data.places, kind="stable"))
        self.ranks = np.arange(len(data.places)) + len(data.places) * (data.places >= 0)
        self.step = min(self.step, max(_FEWEST_SETS, _STEP_WORK // max(data.factor.size, data.values.size)))
        self.exact: list[tuple[int, list[int], int]] = []

        # Little closes a set of continuous parents, so their number is a fair measure of the work.
        rules = ParentRules(*(flags[children][:, data.places >= 0] for flags in vars(request.rules).values()))
        most = np.minimum(self.limits, data.rows - data.spare_rows)
        check_families(count_families(rules, most))
        self.crowded = data.spare_rows > 0 and 2 * np.minimum(most, rules.allowed.sum(axis=1)).max() > data.rows
        mixed = (data.places[np.append(self.required, self.pool)] < 0).any()
        self.best_fit = math.inf if mixed or isinstance(request.score, BGe) else self._fit_on_all_others()

    def finish(self) -> None:
        super().finish()
        names, doubts = self.request.names, []
        if self.crowded:
            doubts.append(
                f"There are only {self.data.rows} rows, and a Gaussian likelihood favours parents without reason once "
                "they are nearly as many. Lower max_parents, or use the score 'bge'."
            )
        if rare := [names[v] for v in self.pool.tolist() if self.data.places[v] < 0 and self._has_lone_row(v)]:
            doubts.append(
                f"Column {listed(rare)} has a level with one row only, too few for a variance, so it cannot be a "
                "parent of a continuous variable. Merge its rare levels, or leave out those rows."
            )
        if self.exact:
            _, parents, child = min(self.exact)
            doubts.append(
                f"Column {names[child]!r} is constant, or fitted exactly, in some configuration of the parents "
                f"{listed(names[parent] for parent in parents)}. Such a family has no Gaussian score and is ruled out, "
                "so the network may lack these edges. Bin the column, or leave out those rows."
            )
        for doubt in doubts:
            self.context.warn("too-few-rows", doubt)

    def _has_lone_row(self, variable: int) -> bool:
        return bool((np.bincount(self.data.codes[variable]) == 1).any())

    def _scratch_bytes(self, parents: int) -> int:
        return scratch_bytes(self.data, parents)

    def _prepare(self, smaller: Level, size: int, spare_memory: int) -> None:
        self.fitter = Fitter(self.data, self.children, len(self.required) + size, self.context)

    def _score(self, batch: Batch, smaller: Level) -> Scored:
        parents, wanted, score = batch.parents, batch.best != CLOSED, self.request.score
        if len(self.required):
            parents = np.sort(self.ranks[parents]) % len(self.ranks)
        fits = self.fitter.fit(parents, wanted)
        if isinstance(score, BGe):
            return Scored(np.where(wanted, self._bge(score, parents, fits), -np.inf), math.inf, fits.volumes)

        weight, continuous = score._formula(self.data.rows).weight, (self.data.places[parents] >= 0).sum(axis=1)
        penalties = (weight * self.data.levels[parents].prod(axis=1, dtype=float) * (continuous + 2))[:, None]
        if (exact := ~np.isfinite(fits.logs)).any():
            self._note_exact_fits(parents, continuous == parents.shape[1], fits.logs)
        scores = np.where(wanted & ~exact & ~fits.starved[:, None], self._likelihood(fits.logs) - penalties, -np.inf)
        return Scored(
            scores, np.where(fits.starved[:, None], -np.inf, self.best_fit - penalties - weight), fits.volumes
        )

    def _likelihood(self, logs: Floats) -> Floats:
        log_scales = self.data.log_scales[self.data.places[self.children]]
        likelihood: Floats = -logs / 2 - self.data.rows * (log_scales + (math.log(2 * math.pi) + 1) / 2)
        return likelihood

    def _bge(self, score: BGe, parents: Ints, fits: Fits) -> Floats:
        rows, size, (spare, scale) = self.data.rows, parents.shape[1], score._prior(len(self.ranks))
        freedom, log_scales = spare + size + 1, 2 * self.data.log_scales
        constant = math.lgamma((rows + freedom) / 2) - math.lgamma(freedom / 2) - rows * math.log(math.pi) / 2
        constant += (math.log(score.ess_mean / (rows + score.ess_mean)) + (freedom + size) * math.log(scale)) / 2
        volumes = fits.volumes + log_scales[parents].sum(axis=1)
        residuals = fits.logs / rows + (math.log(rows) + log_scales[self.children])
        scores: Floats = constant - (volumes[:, None] + (rows + freedom) * residuals) / 2
        return scores

    def _fit_on_all_others(self) -> Floats | float:
        """Each child's likelihood given all other columns, or infinity if these are too near collinear to tell."""
        factor, rows = self.data.factor, self.data.rows
        if len(factor) < factor.shape[1] or (np.diag(factor) ** 2 <= self.data.floors).any():
            return math.inf
        squares = 1 / np.square(np.linalg.inv(factor)).sum(axis=1)
        if not (squares > 2 * self.data.floors).all():
            return math.inf
        return self._likelihood(rows * (np.log(squares[self.data.places[self.children]] / rows) - _SLACK))

    def _note_exact_fits(self, parents: Ints, on_all_rows: Ints, logs: Floats) -> None:
        names, size = self.request.names, parents.shape[1]
        if not too_few_residual_df(self.data.rows, size):
            for row, child in np.argwhere(~np.isfinite(logs) & on_all_rows[:, None])[:1].tolist():
                raise collinear(names[self.children[child]], (names[parent] for parent in parents[row].tolist()))
        for row, child in np.argwhere(logs == -np.inf)[:1].tolist():
            self.exact.append((size, parents[row].tolist(), int(self.children[child])))
