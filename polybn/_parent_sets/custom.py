"""Enumeration for a score with no compiled formula, such as a user's function. It has no bounds, so it skips no set."""

import math
import threading

import numpy as np

from polybn._core.bitset import Ints
from polybn._parent_sets.enumeration import Batch, BatchScores, Level, ParentSetEnumerator
from polybn._parent_sets.pruning import PRUNED
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext

_CALLS_PER_BATCH = 256


class CustomEnumerator(ParentSetEnumerator):
    """Calls `Score.local_score` for each family.

    The score need not be thread-safe: there is one call at a time, and none after a call has failed.
    """

    def __init__(self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families]) -> None:
        super().__init__(request, children, context, found, np.arange(len(request.names)))
        self.batch_size, self.lock = max(1, _CALLS_PER_BATCH // len(children)), threading.Lock()
        self.failure: BaseException | None = None

    def _score(self, batch: Batch, smaller: Level) -> BatchScores:
        with self.lock:
            if self.failure:
                raise self.failure
            try:
                return self._score_one_by_one(batch)
            except BaseException as error:
                self.failure = error
                raise

    def _score_one_by_one(self, batch: Batch) -> BatchScores:
        score, data, scores = self.request.score, self.request.data, np.full(batch.best.shape, -np.inf)
        assert data is not None
        for row, child in np.argwhere(batch.best != PRUNED).tolist():
            self.context.check()
            scores[row, child] = score.local_score(data, int(self.children[child]), sorted(batch.parents[row].tolist()))
        return BatchScores(scores, math.inf, np.zeros(len(scores)))
