"""A covariance matrix gives the scores of its rows."""

import json

import numpy as np
import pandas as pd
import pytest
from studies import QUIET

import polybn
from polybn._cli import run_command
from score_twins import as_dict, mixed_frame

pytestmark = QUIET

DATA = mixed_frame(0, 0, 4, 60).add_prefix("v")
GIVEN = polybn.Covariance(DATA.cov(), rows=60)
TRIANGLE = "80\na b c\n2.5\n.1 3.0\n-.4 0.2 1.5\n"
WHOLE = [[2.5, 0.1, -0.4], [0.1, 3.0, 0.2], [-0.4, 0.2, 1.5]]


@pytest.mark.parametrize("score", ["bic", "aic", "bge", polybn.BGe(ess_mean=3, ess_precision=11)])
@pytest.mark.parametrize("rows", [4, 7, 200])
def test_all_scores_are_those_of_the_rows(rows, score):
    frame = mixed_frame(rows, 0, 6, rows) * [1, 1e-3, 1, 1e4, 1, 1]
    given, options = polybn.Covariance(frame.cov(), rows=rows), {"score": score, "exclude": [2]}
    expected = as_dict(polybn.local_scores(frame, prune=False, **options))
    assert as_dict(polybn.local_scores(given, prune=False, **options)) == pytest.approx(expected, abs=1e-5)
    result = polybn.solve(given, **options)
    assert result.score == pytest.approx(polybn.solve(frame, **options).score, abs=1e-5)
    assert polybn.score_dag(given, result.dag, **options) == pytest.approx(result.score)


def test_the_other_functions(tmp_path):
    post = polybn.posterior(GIVEN)
    assert post.edges.to_numpy() == pytest.approx(polybn.posterior(DATA).edges.to_numpy(), abs=1e-9)
    with pytest.raises(polybn.OptionError, match="need the means"):
        post.log_predictive(DATA[:1])
    assert polybn.verify(GIVEN).agree
    scores = [[result.score for result in polybn.top_classes(data, k=3)] for data in (GIVEN, DATA)]
    assert scores[0] == pytest.approx(scores[1])
    assert polybn.estimate(GIVEN).families == polybn.estimate(DATA).families
    polybn.solve(GIVEN).save(tmp_path / "r.json")
    assert "a covariance matrix of 60 rows" in str(polybn.load_result(tmp_path / "r.json"))


def test_the_forms_of_a_matrix():
    matrix = DATA.cov()
    for form in (
        matrix.where(np.tri(4, dtype=bool)),
        matrix[::-1],
        matrix.reset_index(),
        matrix.reset_index(drop=True),
    ):
        pd.testing.assert_frame_equal(polybn.Covariance(form, rows=60).matrix, matrix)
    assert polybn.Covariance(matrix.to_numpy(), rows=60).variables == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("matrix", "rows", "cause"),
    [
        (WHOLE[:2], 9, "has 2 rows and 3 columns"),
        ([[1, 0.5], [0.4, 1]], 9, "not symmetric: for 0 and 1 it has both 0.5 and 0.4"),
        ([[1, 2], [2, 1]], 9, "not positive semi-definite"),
        ([[1, 0], [0, 0]], 9, "variance of 1 is not above 0"),
        ([[1, None], [None, 1]], 9, "covariance of 0 and 1 is not a finite number"),
        ([["a", "b"], ["b", "a"]], 9, "not a table of numbers"),
        (WHOLE, 1, "rows must be a whole number, 2 or more"),
    ],
)
def test_a_bad_matrix(matrix, rows, cause):
    with pytest.raises(polybn.PolybnError, match=cause):
        polybn.Covariance(matrix, rows=rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": "bdeu"}, "is for discrete data"),
        ({"score": lambda *family: 0.0}, "cannot take counts, weights or a Covariance"),
        ({"types": "discrete"}, "types cannot make one discrete"),
        ({"weights": "v0"}, "weights is about the rows"),
        ({"missing": "drop"}, "missing is about the rows"),
    ],
)
def test_options_that_need_rows(options, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        polybn.solve(GIVEN, **options)


def test_a_singular_matrix_is_reported_like_its_rows():
    frame = DATA.assign(total=DATA.v0 + DATA.v1)
    with pytest.raises(polybn.DataError, match="is a linear function of"):
        polybn.solve(polybn.Covariance(frame.cov(), rows=60))


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE,
        TRIANGLE.replace(" ", "\t").replace("\n", "\t\r\n"),
        TRIANGLE.replace(" ", ", "),
        "// a comment\n/Covariance\n\n" + TRIANGLE.replace("a b c", '"a"  "b"  "c"'),
        "80\na b c\n" + "".join(" ".join(map(str, row)) + "\n" for row in WHOLE),
    ],
)
def test_tetrads_format(text, tmp_path):
    (tmp_path / "t.cov.txt").write_text(text)
    given = polybn.read_data(tmp_path / "t.cov.txt")
    assert (given.rows, given.variables, given.matrix.to_numpy().tolist()) == (80, ("a", "b", "c"), WHOLE)


def test_an_option_for_tables_gives_a_warning(tmp_path):
    (tmp_path / "t.txt").write_text("A title\n" + TRIANGLE)
    with pytest.warns(polybn.PolybnWarning, match="transpose") as caught:
        assert polybn.read_data(tmp_path / "t.txt", skip_rows=1, transpose=True).rows == 80
    assert [warning.message.code for warning in caught] == ["unused-option"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TRIANGLE.replace(" 0.2", ""), "line 5: this row of covariances needs 3 numbers, not 2"),
        (TRIANGLE.replace("3.0", "*"), "line 4: a covariance is not a number"),
        (TRIANGLE.replace("a b c", "a b c d"), "line 2: 4 variables need as many rows of covariances, not 3"),
    ],
)
def test_a_damaged_file(text, cause, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(polybn.DataError, match=cause):
        polybn.read_data(tmp_path / "t.txt")


def test_a_table_under_a_number_is_still_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("2024\na,b\n1,2\n3,4\n")
    assert polybn.read_data(tmp_path / "t.csv", skip_rows=1).shape == (2, 2)
    with pytest.warns(polybn.PolybnWarning):
        assert polybn.read_data(tmp_path / "t.csv").shape == (2, 2)


def test_a_file_as_the_input(tmp_path, capsys):
    (tmp_path / "t.txt").write_text(TRIANGLE)
    expected = polybn.solve(polybn.Covariance(WHOLE, rows=80)).score
    assert polybn.solve(tmp_path / "t.txt").score == expected
    assert run_command(["solve", str(tmp_path / "t.txt"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"] == expected
