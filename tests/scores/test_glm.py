import math

import numpy as np
import pandas as pd
import pytest
from regressions import any_to_any, clinic

import polybn


@pytest.mark.parametrize("child", ["age", "ill", "grade"])
def test_the_score_is_the_bic_of_statsmodels(child):
    api, frame = pytest.importorskip("statsmodels.api"), clinic()
    parents = [name for name in frame if name != child]
    design = api.add_constant(pd.get_dummies(frame[parents], drop_first=True, dtype=float))
    if child == "age":
        fit, variances = api.OLS(frame[child], design).fit(), 1
    else:
        fit, variances = api.MNLogit(pd.factorize(frame[child])[0], design).fit(disp=0), 0
    expected = fit.llf - (fit.params.size + variances) * math.log(len(frame)) / 2
    assert polybn.local_score(frame, child, parents, score="glm") == pytest.approx(expected, abs=1e-7)


def test_counts_equal_repeated_rows():
    frame, counts = clinic(60), np.random.default_rng(0).integers(1, 5, 60)
    edges = [("age", "ill"), ("smoker", "ill"), ("ill", "marker"), ("marker", "grade")]
    expected = polybn.score_dag(frame.loc[frame.index.repeat(counts)], edges, score="glm")
    assert polybn.score_dag(frame, edges, score="glm", counts=counts) == pytest.approx(expected, abs=1e-8)


def test_on_continuous_data_it_is_the_gaussian_bic():
    frame = any_to_any(0, 10, 100).select_dtypes(float)
    assert polybn.solve(frame, score="glm").score == pytest.approx(polybn.solve(frame).score, abs=1e-9)


@pytest.mark.filterwarnings("ignore:.*far from its other values")
def test_an_extreme_value_is_named():
    frame = clinic(100)
    frame.loc[7, "age"] = 99999999
    with pytest.raises(polybn.DataError, match=r"'age' holds 1e\+08"):
        polybn.solve(frame, score="glm")
    with pytest.raises(polybn.DataError, match=r"'age' holds 1e\+08"):
        polybn.local_score(frame, "ill", ["age"], score="glm")
