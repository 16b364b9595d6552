"""The walk for a user's score function, of which nothing is known: every family is scored."""

import math
import threading

import numpy as np

from polybn._core.bitset import Ints
from polybn._parent_sets.enumeration import Batch, Level, ParentSetEnumerator, Scored
from polybn._parent_sets.pruning import CLOSED
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext
from polybn._scores.base import UserScore

_STEP_CALLS = 256


class FunctionWalk(ParentSetEnumerator):
    """The function need not be safe for threads: it is called once at a time, and not again after it has failed."""

    def __init__(self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families]) -> None:
        super().__init__(request, children, context, found, np.arange(len(request.names)))
        self.step, self.lock = max(1, _STEP_CALLS // len(children)), threading.Lock()
        self.failure: BaseException | None = None

    def _score(self, batch: Batch, smaller: Level) -> Scored:
        with self.lock:
            if self.failure:
                raise self.failure
            try:
                return self._call(batch)
            except BaseException as error:
                self.failure = error
                raise

    def _call(self, batch: Batch) -> Scored:
        score, names, scores = self.request.score, self.request.names, np.full(batch.best.shape, -np.inf)
        assert isinstance(score, UserScore)
        for row, child in np.argwhere(batch.best != CLOSED).tolist():
            self.context.check()
            parents = tuple(names[parent] for parent in sorted(batch.parents[row].tolist()))
            scores[row, child] = score._of(self.request.frame, names[self.children[child]], parents)
        return Scored(scores, math.inf, np.zeros(len(scores)))
