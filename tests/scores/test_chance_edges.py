"""The expected number of chance edges, against SciPy and against simulation, and its warning."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polybn
from polybn._data.encoding import code_data
from polybn._scores.chance_edges import chi_square_tail, count_pairs, expected_chance_edges


def independent(seed, levels, rows):
    """One column for each entry of `levels`, where 0 means continuous."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({v: rng.integers(0, r, rows) if r else rng.normal(size=rows) for v, r in enumerate(levels)})


def predicted(frame, score):
    data = code_data(frame, "error", {})
    return expected_chance_edges(count_pairs(data, ~np.eye(frame.shape[1], dtype=bool)), data.rows, score)


@pytest.mark.parametrize("df", [1, 2, 3, 8, 45, 200, 201, 5000])
def test_the_chi_square_tail(df):
    for tail in (0.999, 0.5, 0.01, 1e-4):
        assert chi_square_tail(stats.chi2.isf(tail, df), df) == pytest.approx(tail, rel=1e-9 if df <= 200 else 0.02)
    assert chi_square_tail(0.0, df) == 1 and chi_square_tail(1e9, df) == 0


@pytest.mark.parametrize(
    ("score", "levels"),
    [
        (polybn.BIC(), [0] * 200),
        (polybn.BIC(penalty=0.5), [2, 3, 4] * 60),
        (polybn.BIC(), [0, 2] * 100),
        (polybn.AIC(), [0, 2, 3] * 30),
        (polybn.QNML(), [2, 3] * 100),
    ],
)
def test_the_prediction_matches_simulation(score, levels):
    """With at most one parent, pruning keeps exactly the edges that gain."""
    frame = independent(0, levels, 500)
    table = polybn.local_scores(frame, score=score, max_parents=1)
    gaining = {frozenset({child, *parents}) for child, parents, _ in table if parents}
    expected = predicted(frame, score)
    assert expected > 100 and abs(len(gaining) - expected) < 3 * math.sqrt(expected)


def test_unused_levels_add_penalty_but_no_degrees_of_freedom():
    frame = independent(0, [2, 2, 1], 100).astype("category")
    frame[0] = frame[0].cat.add_categories([9])
    assert predicted(frame, polybn.AIC()) == pytest.approx(stats.chi2.sf(2 * 2, 1))


def test_there_is_no_prediction_for_a_marginal_likelihood():
    assert predicted(independent(0, [2, 2], 100), polybn.BDeu()) is None


def test_the_warning_gives_the_number_and_a_penalty_that_works():
    frame = independent(1, [0] * 40, 60)
    with pytest.warns(polybn.PolybnWarning) as caught:
        result = polybn.solve(frame, max_parents=1)
    assert [warning.message.code for warning in caught] == ["parent-limit", "chance-edges"]
    assert f"about {780 * stats.chi2.sf(math.log(60), 1):.0f} would" in result.warnings[1]
    penalty = float(re.search(r"--penalty ([\d.]+)", result.warnings[1])[1])
    strict = polybn.solve(frame, max_parents=1, score=polybn.BIC(penalty))
    assert strict.dag.number_of_edges() <= 3 < 20 < result.dag.number_of_edges() and "chance" not in str(
        strict.warnings
    )


def test_no_warning_where_the_user_has_ruled_chance_out():
    frame, chain = independent(1, [0] * 40, 60), list(itertools.pairwise(range(40)))
    frame = frame.cumsum(axis=1)
    for options in ({"constraints": polybn.Constraints(allowed=chain)}, {"parent_prior": "size"}):
        result = polybn.solve(frame, max_parents=1, **options)
        assert result.dag.number_of_edges() == 39 and "chance" not in str(result.warnings)


@pytest.mark.parametrize("score", ["bic", "aic", "qnml"])
def test_no_warning_on_a_small_table(score):
    assert not polybn.solve(polybn.datasets.asia(1000)[0], score=score).warnings
