"""The limit on the number of parents."""

import numpy as np

import polybn
from polybn._parent_sets import max_parents as limits
from support import random_frame


def test_forms_of_max_parents(monkeypatch):
    frame = random_frame(0, 6, 40)

    def largest(max_parents):
        table = polybn.local_scores(frame, max_parents=max_parents, prune=False)
        return [max(len(parents) for child, parents, _ in table if child == v) for v in range(6)]

    assert largest(0) == [0] * 6
    assert largest(np.int64(2)) == [2] * 6
    assert largest(None) == largest(99) == largest("auto") == [5] * 6
    monkeypatch.setattr(limits, "_AUTO_BUDGET", 6 * (1 + 5 + 10) * 1000)
    assert largest("auto") == [2] * 6
    assert largest({0: 1, 1: None}) == [1, 5, 2, 2, 2, 2]
