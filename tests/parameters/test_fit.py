"""Fitted parameters against counts, regressions and scores that are computed independently."""

import math

import numpy as np
import pandas as pd
import pytest
from given import mixed_frame, result_with
from scipy import stats

import polybn
from support import random_frame

MIXED_EDGES = [("A", "B"), ("A", "X"), ("A", "Y"), ("B", "Y"), ("X", "Y"), ("X", "Z"), ("Y", "Z")]
UNSEEN = pd.DataFrame({"A": list("0011"), "B": list("0011"), "C": list("xyzx")})


def fitted(frame, edges, **options):
    return result_with(frame, edges).fit(frame, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_log_likelihood_is_the_one_in_the_score(seed):
    frame = random_frame(seed, 5, 300)
    result = polybn.solve(frame, score="aic")
    model = result.fit(frame)
    free = sum(model.parameters(name).size - len(model.parameters(name)) for name in frame)
    assert model.log_likelihood(frame) - free == pytest.approx(result.score)
    assert list(model.dag.edges) == list(result.dag.edges)


def test_unseen_configurations_have_valid_rows():
    edges = [("A", "C"), ("B", "C")]
    table = fitted(UNSEEN, edges).parameters("C")
    assert list(table.index) == [("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")] and list(table) == list("xyz")
    assert table.to_numpy() == pytest.approx(np.array([[0.5, 0.5, 0], [1 / 3] * 3, [1 / 3] * 3, [0.5, 0, 0.5]]))
    smooth = fitted(UNSEEN, edges, smoothing=12).parameters("C")  # a pseudo-count of 1 in each cell
    assert smooth.to_numpy() == pytest.approx(np.array([[0.4, 0.4, 0.2], [1 / 3] * 3, [1 / 3] * 3, [0.4, 0.2, 0.4]]))


def test_regressions_are_least_squares_in_each_configuration():
    frame = mixed_frame(600)
    model = fitted(frame, MIXED_EDGES)
    for (a, b), rows in frame.groupby(["A", "B"]):
        slope, intercept = np.polyfit(rows.X, rows.Y, 1)
        deviation = np.std(rows.Y - intercept - slope * rows.X)
        own = model.parameters("Y").loc[(a, b)]
        assert own.to_dict() == pytest.approx({"(intercept)": intercept, "X": slope, "(sd)": deviation})

    def best_normal(child, regressors, rows):
        design = np.column_stack([np.ones(len(rows)), rows[regressors]])
        errors = rows[child] - design @ np.linalg.lstsq(design, rows[child])[0]
        return stats.norm.logpdf(errors, scale=np.std(errors)).sum()

    counts = frame.value_counts(["A", "B"])
    expected = (counts * np.log(counts / len(frame))).sum() + best_normal("Z", ["X", "Y"], frame)
    expected += sum(best_normal("X", [], rows) for _, rows in frame.groupby("A"))
    expected += sum(best_normal("Y", ["X"], rows) for _, rows in frame.groupby(["A", "B"]))
    assert model.log_likelihood(frame) == pytest.approx(expected)


def test_a_large_offset_or_unit_costs_no_precision():
    frame, edges = mixed_frame(300)[["X", "Y", "Z"]], [("X", "Z"), ("Y", "Z")]
    plain = fitted(frame, edges).parameters("Z").iloc[0]
    moved = fitted(frame.assign(X=frame.X + 1e9, Y=frame.Y * 1e-12), edges).parameters("Z").iloc[0]
    assert [moved["X"], moved["Y"] * 1e-12, moved["(sd)"]] == pytest.approx(plain[["X", "Y", "(sd)"]].tolist(), 1e-6)


def test_a_configuration_with_too_few_rows_gets_the_pooled_regression():
    frame = pd.DataFrame({"A": pd.Categorical(list("aaab"), list("abc")), "X": [1.0, 2.0, 3.0, 10.5]})
    with pytest.warns(polybn.PolybnWarning, match="2 of the 3 configurations of 'A'"):
        table = fitted(frame, [("A", "X")]).parameters("X")
    pooled = [frame.X.mean(), np.std(frame.X)]
    assert table.to_numpy() == pytest.approx(np.array([[2, math.sqrt(2 / 3)], pooled, pooled]))


def test_an_exact_function_keeps_a_finite_density():
    frame = mixed_frame(50)[["X"]].assign(Z=lambda rows: 2 * rows.X)
    with pytest.warns(polybn.PolybnWarning, match="'Z' is an exact function"):
        model = fitted(frame, [("X", "Z")])
    assert math.isfinite(model.log_likelihood(frame)) and model.parameters("Z")["X"][0] == pytest.approx(2)


def test_a_result_from_a_score_file_takes_its_types_from_the_data(tmp_path):
    frame = random_frame(1, 4, 100)
    polybn.local_scores(frame).write(tmp_path / "s.jkl")
    frame.to_csv(tmp_path / "t.csv", index=False)
    model = polybn.solve(tmp_path / "s.jkl").fit(tmp_path / "t.csv")
    assert model.types == dict.fromkeys(range(4), "discrete")
    assert model.log_likelihood(frame) == pytest.approx(polybn.solve(frame).fit(frame).log_likelihood(frame))


def test_a_huge_table_is_refused_before_it_is_made():
    frame = pd.DataFrame({name: [f"id{row}" for row in range(1000)] for name in "ABCD"})
    with pytest.raises(polybn.MemoryLimitError, match="'D' given 'A', 'B', 'C'"):
        fitted(frame, [(parent, "D") for parent in "ABC"])
