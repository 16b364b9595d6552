"""The forms that counts, weights and interventions may take, and the errors for others."""

import numpy as np
import pandas as pd
import pytest
from studies import repeated

import polybn
from polybn._problem.inputs import make_dataset
from polybn._problem.options import ProblemOptions

FRAME = pd.DataFrame({"a": list("xyxyx"), "b": list("ppqqp"), "c, d": list("uvvvu")}, index=[50, 40, 30, 20, 10])
FLAGS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0]], dtype=bool)


def coded(frame=FRAME, **options):
    return make_dataset(frame, ProblemOptions(**options))


@pytest.mark.parametrize(
    "given",
    [
        ["", "a", "a; b", "c, d", "None"],
        [None, "a", "b+a", "c, d", np.nan],
        [(), ["a"], {"a", "b"}, ("c, d",), []],
        FLAGS,
        FLAGS.astype(int),
        pd.DataFrame(FLAGS, FRAME.index, FRAME.columns).iloc[::-1, ::-1],
        {"b": FLAGS[:, 1], "a": FLAGS[:, 0].tolist(), "c, d": FLAGS[:, 2]},
    ],
)
def test_the_forms_of_interventions(given):
    assert np.array_equal(coded(interventions=given).intervened, FLAGS.T)


def test_a_column_that_an_option_names_is_no_variable():
    frame = FRAME.assign(n=[1, 2, 3, 4, 5], w=2.5, t=[None, "a", "a|b", "c, d", None])
    data = coded(frame, counts="n", weights="w", interventions="t", exclude=["b"])
    assert (data.names, data.weights.tolist(), data.sample_size) == (("a", "c, d"), [1, 2, 3, 4, 5], 15)
    assert np.array_equal(data.intervened, FLAGS.T[[0, 2]])
    assert data.for_child(0).weights.tolist() == [1, 4, 5]


def test_a_series_is_matched_by_its_index():
    assert coded(counts=pd.Series([1, 2, 3, 4, 5], [10, 20, 30, 40, 50])).weights.tolist() == [5, 4, 3, 2, 1]
    with pytest.raises(polybn.DataError, match="index of counts does not match"):
        coded(counts=pd.Series([1, 2, 3, 4, 5]))


def test_weights_are_rescaled_over_the_rows_that_are_kept():
    frame = FRAME.assign(b=["p", None, "q", "q", "p"])
    data = coded(frame, weights=[1, 100, 2, 0, 1], missing="drop", interventions=FLAGS)
    assert data.weights == pytest.approx(np.array([1, 2, 1]) * 4 / 6)
    assert data.frame.index.tolist() == [50, 30, 10]
    assert np.array_equal(data.intervened, FLAGS[[0, 2, 4]].T)


def test_types_and_levels_are_those_of_the_repeated_rows():
    frame, counts = pd.DataFrame({"a": range(16), "b": ["x", "y"] * 7 + ["x", "never"]}), [40] * 15 + [0]
    ours, expected = coded(frame, counts=counts), coded(repeated(frame, counts))
    assert (ours.types, ours.labels, ours.warnings) == (("discrete", "discrete"), expected.labels, ())


def test_a_missing_value_is_reported_in_the_users_row():
    with pytest.raises(polybn.DataError, match="first in data row 4"):
        coded(FRAME.assign(b=[None, "p", "q", None, "p"]), counts=[0, 0, 1, 1, 1])


@pytest.mark.parametrize("option", ["counts", "weights"])
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1, 1, -2, 1, 1], "is -2 in data row 3"),
        ([1, None, 2, 1, 1], "is missing in data row 2"),
        (pd.array([1, 1, 2, 1, None], dtype="Int64"), "is missing in data row 5"),
        ([1, 1, 1, np.inf, 1], "is inf in data row 4"),
        (["1", "many", "1", "1", "1"], "is 'many' in data row 2"),
        ([0] * 5, "is 0 in every row, from data row 1 to 5"),
        ([1, 2], "has 2 values, and the data has 5 rows"),
        (np.ones((5, 2)), "must be the name of a column, or one value for each row"),
    ],
)
def test_bad_numbers_are_named(option, values, cause):
    with pytest.raises(polybn.PolybnError, match=f"{option} {cause}"):
        coded(**{option: values})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": "aa"}, "Unknown column for weights 'aa'. The nearest is 'a'"),
        ({"counts": "a", "weights": "a"}, "must not name the same column"),
        ({"counts": [1, 0, 0, 0, 0], "weights": [0, 1, 1, 1, 1]}, "either counts or weights is 0"),
        ({"counts": [1e300] * 5}, "which is the limit"),
        ({"interventions": ["", "a", "a;z", "", ""]}, "has 'z' in data row 3, which is not a variable"),
        ({"interventions": FLAGS[:, 0]}, "has 'False' in data row 1, which is not a variable"),
        ({"interventions": {"z": FLAGS[:, 0]}}, "Unknown variable in interventions 'z'"),
        ({"interventions": {"a": [0, 1, None, 0, 0]}}, "has nan for 'a' in data row 3"),
        ({"interventions": FLAGS[:, :2]}, "has 2 columns, and the data has 3 variables"),
    ],
)
def test_other_bad_options(options, cause):
    with pytest.raises(polybn.PolybnError, match=cause):
        coded(**options)


def test_fractional_counts_may_be_weights():
    (warning,) = coded(counts=[1, 2, 0.5, 1, 1]).warnings
    assert warning.code == "fractional-counts"
    assert "data row 3" in str(warning)


@pytest.mark.parametrize("option", ["counts", "weights", "interventions"])
def test_local_scores_cannot_take_them(option):
    with pytest.raises(polybn.OptionError, match=f"this {option} cannot apply"):
        polybn.solve(polybn.local_scores(FRAME), **{option: "a"})
