"""The regression kernels on difficult data."""

import math

import numpy as np
import pandas as pd
import pytest

import polybn
from score_twins import conditional_gaussian, is_discrete, mixed_frame

pytestmark = pytest.mark.filterwarnings("ignore:There are only", "ignore:.* a level with one row")


@pytest.mark.parametrize("discrete_count", [0, 1])
def test_nearly_collinear_columns_keep_their_accuracy(discrete_count):
    frame = mixed_frame(1, discrete_count, 4, 5000)
    first, second = [column for column in frame if not is_discrete(frame[column])][:2]
    frame[4] = (frame[first] * 1.8 + frame[second] + 32).round(3)
    for child, parents, score in polybn.local_scores(frame):
        assert score == pytest.approx(conditional_gaussian(frame, child, parents, "bic"), abs=1e-6)


def test_a_measurement_that_is_constant_in_one_group():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": ["no"] * 20 + ["yes"] * 20, "pay": np.append(np.zeros(20), rng.normal(size=20))})
    with pytest.warns(polybn.PolybnWarning, match="'pay' is constant.*'job'.*ruled out"):
        assert not polybn.solve(frame).dag.edges
    assert polybn.local_score(frame, "pay", ["job"]) == -math.inf
    with pytest.warns(polybn.PolybnWarning), pytest.raises(polybn.ConstraintError, match="'pay' has no usable"):
        polybn.solve(frame, constraints=polybn.Constraints(required=[("job", "pay")]))


def test_a_level_with_one_row_gives_a_warning():
    frame = pd.DataFrame({"city": list("aaabbbc"), "pay": [1.1, 1.2, 1.4, 9.1, 9.3, 9.4, 5.5]})
    with pytest.warns(polybn.PolybnWarning, match="'city' has a level with one row only"):
        assert not polybn.solve(frame).dag.edges
    assert list(polybn.solve(frame[:6]).cpdag.edges) == [("city", "pay")]


def test_few_rows_for_many_parents_give_a_warning():
    with pytest.warns(polybn.PolybnWarning, match="only 6 rows"):
        assert polybn.solve(mixed_frame(0, 0, 8, 6)).status == "optimal"
