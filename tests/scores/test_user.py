"""A function of the user's as the score."""

import math
import time

import numpy as np
import pytest

import naive
import polybn
from score_twins import all_families, mixed_frame
from support import random_constraints, random_frame


@pytest.mark.parametrize("seed", range(4))
def test_a_function_as_the_score(seed):
    """It may give a discrete child continuous parents, and rule families out."""
    frame, rng, known = mixed_frame(seed, 2, 4, 10), np.random.default_rng(seed), random_constraints(seed, 4)
    scores = [{} for _ in range(4)]
    for child, parents in all_families(4):
        scores[child][parents] = -math.inf if len(parents) == 3 and rng.random() < 0.5 else rng.normal()

    def own(data, child, parents):
        assert list(data) == [0, 1, 2, 3] and len(data) == 10 and parents == tuple(sorted(parents))
        return scores[child][frozenset(parents)]

    result = polybn.solve(frame.assign(x=None), score=own, exclude="x", constraints=polybn.Constraints(**known))
    assert result.score == pytest.approx(naive.best_score(scores, **known))
    assert result.score == pytest.approx(polybn.score_dag(frame, result.dag, score=own))
    assert result.settings["score"] == "function own"


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda data, child, parents: math.nan, polybn.OptionError, "gave nan for 0"),
        (lambda data, child, parents: None, polybn.OptionError, "gave None"),
        (lambda data, child, parents: -math.inf, polybn.ConstraintError, "gives -inf"),
        (lambda data, child, parents: 1 / len(parents), ZeroDivisionError, r"as \(data, 0, \(\)\)"),
        (lambda data, child, parents: time.perf_counter(), polybn.OptionError, "same family"),
    ],
)
def test_a_function_that_misbehaves(function, error, cause):
    with pytest.raises(error, match=cause):
        polybn.solve(random_frame(0, 3, 10), score=function)
