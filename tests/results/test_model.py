"""What a fitted model answers: likelihoods, samples and tables."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from given import mixed_frame, result_with

import polybn

MIXED_EDGES = [("A", "B"), ("A", "X"), ("A", "Y"), ("B", "Y"), ("X", "Y"), ("X", "Z"), ("Y", "Z")]
UNSEEN = pd.DataFrame({"A": list("0011"), "B": list("0011"), "C": list("xyzx")})


def fitted(frame, edges, **options):
    return result_with(frame, edges).fit(frame, **options)


def test_a_row_that_the_model_rules_out():
    row = pd.DataFrame({"C": ["z"], "B": ["0"], "A": ["0"], "other": [1.5]})
    assert fitted(UNSEEN, [("A", "C")]).log_likelihood(row) == -math.inf
    assert fitted(UNSEEN, [("A", "C")], smoothing=6).log_likelihood(row) == pytest.approx(math.log(0.5 * 0.5 * 0.2))


def test_a_sample_has_the_distribution_of_the_model():
    frame = mixed_frame(600)[["Z", "Y", "X", "B", "A"]]
    model = fitted(frame, MIXED_EDGES)
    sample = model.sample(60_000, seed=1)
    again = fitted(sample, MIXED_EDGES)
    assert list(sample) == list(frame) and again.levels == model.levels
    for name in frame:
        assert again.parameters(name).to_numpy() == pytest.approx(model.parameters(name).to_numpy(), abs=0.02, rel=0.05)
    assert pickle.loads(pickle.dumps(model)).sample(9, seed=2).equals(model.sample(9, seed=2))
    assert not model.sample(9, seed=2).equals(model.sample(9, seed=3))
    assert model.sample(0).shape == (0, 5)


def test_names_and_levels_come_back_unchanged():
    names = [0, "a b", ("t", 1), "größe"]
    bins = pd.qcut(np.arange(12), 3)
    columns = [bins, [True, False] * 6, pd.Categorical(list("ba") * 6, list("bca")), [3, 1, 2] * 4]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    model = fitted(frame, [(0, ("t", 1)), ("a b", ("t", 1))])
    assert model.levels == dict(
        zip(names, [tuple(bins.categories), (False, True), tuple("bca"), (1, 2, 3)], strict=True)
    )
    sample = model.sample(200)
    assert list(sample) == names and set(sample[("t", 1)]) == {"a", "b"} and set(sample[0]) == set(bins)
    assert model.log_likelihood(sample) > -math.inf and model.parameters(("t", 1)).shape == (6, 3)


def test_missing_cells_are_treated_as_in_the_search(tmp_path):
    (path := tmp_path / "t.csv").write_text("A,B\n0,1\n1,2\n0,\n1,\n0,1\n")
    model = polybn.solve(path, missing="category", max_parents=0).fit(path)
    assert model.levels["B"] == (1, 2, None) and model.parameters("B").iloc[0].tolist() == [0.4, 0.2, 0.4]
    assert model.sample(5000)["B"].isna().mean() == pytest.approx(0.4, abs=0.03)
    assert model.log_likelihood(pd.DataFrame({"A": [0], "B": [None]})) == pytest.approx(math.log(0.6 * 0.4))
    with pytest.warns(polybn.PolybnWarning, match="Dropped 2 of 5") as caught:
        model = polybn.solve(path, missing="drop", max_parents=0).fit(path)
        assert model.log_likelihood(path) == pytest.approx(2 * math.log(4 / 27))
    # The fit does not repeat the warning of the search.
    assert [each.message.code for each in caught].count("dropped-rows") == 2


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda frame, model: result_with(frame, []).fit(frame.drop(columns="X")), "no column 'X'"),
        (lambda frame, model: fitted(frame, [("X", "A")]), "'X' is a parent of the discrete 'A'"),
        (lambda frame, model: fitted(frame, [], smoothing=-1), "smoothing"),
        (lambda frame, model: model.log_likelihood(frame.assign(A="new")), "'A' holds a level.*'new'"),
        (lambda frame, model: model.log_likelihood(frame.assign(X="n/a")), "'X' is continuous, but holds 'n/a'"),
        (lambda frame, model: model.log_likelihood(frame.assign(B=None)), "'B' has missing values"),
        (lambda frame, model: model.parameters("y"), "nearest is 'Y'"),
        (lambda frame, model: model.sample(-1), "count"),
    ],
)
def test_an_error_names_its_cause(use, cause):
    frame = mixed_frame(50)
    with pytest.raises(polybn.PolybnError, match=cause):
        use(frame, fitted(frame, []))
