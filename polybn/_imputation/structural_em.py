"""Structural EM (Friedman, 1998) with drawn values: from incomplete data to completed, weighted data.

A round searches for a network on the completed rows, fits it, and draws the missing values from it. An edge then stays
only if the observed values alone support it (`evidence`). So the completed data can overrate only edges that have
earned their place without it. Any other edge is underrated, since the draws follow a network that lacks it.

The result depends on the data and the score alone, and not on constraints, limits or the seed. So all functions see the
same completed data, and their scores can be compared.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from polybn._core.bitset import Flags
from polybn._data.dataset import Dataset
from polybn._data.incomplete import as_plain_rows, one_draw, stack_draws
from polybn._imputation.evidence import supported_parents
from polybn._imputation.structure import improve_network
from polybn._parameters.missing_values import MissingValueSampler
from polybn._runtime.context import RunContext
from polybn._scores.base import Score
from polybn._scores.glm import GLM
from polybn._scores.likelihood import BIC
from polybn._scores.user import UserScore

_DRAWS = 4  # of each missing cell. The final scoring takes up to this many times as long as on complete data.
_MAX_ROUNDS, _STEADY_ROUNDS = 12, 3
_EM_STEPS, _SWEEPS = 2, 2  # the steps in a round, and the Gibbs sweeps in a step


class StructuralEM:
    """The imputation of one dataset. Another thread may read `completed` at any time.

    Attributes:
        completed: The data with the latest draws. At first these are independent of all other columns.
    """

    def __init__(self, data: Dataset, score: Score, context: RunContext) -> None:
        # A score function takes no weights and may be slow, so BIC imputes for it and it gets one draw.
        self._wants_plain_rows = isinstance(score, UserScore) and data.weights is None
        self._score, self._context = BIC() if isinstance(score, UserScore) else score, context
        stacked = stack_draws(data, _DRAWS, context)
        self._sampler = MissingValueSampler(stacked, uses_glm(data, score), np.random.default_rng(0), context)
        self._sampler.draw_independently()
        self._publish()

    def run(self) -> None:
        """Run rounds until the same pairs stay joined. No round starts after half of the time that was left."""
        context, unchanged = self._context, 0
        last_start = (time.monotonic() + context.deadline) / 2
        with context.stage("imputing"):
            for done in range(_MAX_ROUNDS):
                context.report("imputing")
                if done and time.monotonic() > last_start:
                    context.warn(
                        "imputation-cut-short",
                        "The time limit ended the imputation before it had settled, so the completed data may hide "
                        "true edges and show false ones. Allow more time.",
                    )
                    return
                before = self._edges()
                self._run_round()
                after = self._edges()
                unchanged = unchanged + 1 if ((before | before.T) == (after | after.T)).all() else 0
                if unchanged == _STEADY_ROUNDS:
                    return

    def _run_round(self) -> None:
        sampler, context = self._sampler, self._context
        edges = improve_network(sampler.data, self._score, self._edges(), context)
        parents = [tuple(np.flatnonzero(own).tolist()) for own in edges]
        for _ in range(_EM_STEPS):
            sampler.fit(parents)
            sampler.draw(_SWEEPS)
        changed = list(range(len(parents)))
        while changed:
            kept = list(context.map(partial(supported_parents, sampler, score=self._score), changed))
            for child, own in zip(changed, kept, strict=True):
                parents[child] = own
            if changed := [child for child in changed if parents[child] != sampler.parents[child]]:
                sampler.fit(parents)
                sampler.draw(_SWEEPS)
        self._publish()

    def _edges(self) -> Flags:
        edges = np.zeros((len(self._sampler.parents),) * 2, dtype=bool)
        for child, parents in enumerate(self._sampler.parents):
            edges[child, list(parents)] = True
        return edges

    def _publish(self) -> None:
        data = self._sampler.completed()
        assert data.imputation is not None
        data = replace(data, imputation=data.imputation._replace(edges=self._edges()))
        self.completed = as_plain_rows(one_draw(data, 0)) if self._wants_plain_rows else data


def uses_glm(data: Dataset, score: Score | None) -> bool:
    """Tell whether the values are drawn from regressions. Without discrete variables, the two models are the same."""
    return isinstance(score, GLM) and not data.continuous.all()
