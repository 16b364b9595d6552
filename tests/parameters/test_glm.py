import json
import math

import numpy as np
import pandas as pd
import pytest
from regressions import clinic

import polybn

EDGES = [("age", "ill"), ("smoker", "ill"), ("ill", "marker"), ("age", "marker"), ("ill", "grade"), ("age", "grade")]


def solved(frame, edges=EDGES, **options):
    constraints = polybn.Constraints(required=edges, allowed=edges)
    return polybn.solve(frame, score="glm", constraints=constraints, method="dp", **options)


@pytest.fixture(scope="module")
def model():
    return solved(clinic()).fit(clinic())


def test_the_likelihood_is_the_one_inside_the_score(model, tmp_path):
    frame, result = clinic(), solved(clinic())
    assert model.log_likelihood(frame) - (2 + 1 + 3 + 4 + 6) * math.log(600) / 2 == pytest.approx(result.score)
    result.save(tmp_path / "result.json")
    loaded = polybn.load_result(tmp_path / "result.json").fit(frame)
    pd.testing.assert_frame_equal(loaded.parameters("ill"), model.parameters("ill"))


def test_the_parameters_are_those_of_statsmodels(model):
    api, frame = pytest.importorskip("statsmodels.api"), clinic()
    design = np.column_stack([np.ones(600), frame["ill"] == "yes", frame["age"]])
    grade, marker = model.parameters("grade"), model.parameters("marker")
    assert list(grade.columns) == ["(intercept)", "ill=yes", "age"] and not grade.loc["a"].any()
    expected = api.MNLogit(pd.Categorical(frame["grade"]).codes, design).fit(disp=0).params
    assert grade.loc[["b", "c"]].to_numpy() == pytest.approx(expected.T, abs=1e-4)
    fit = api.OLS(frame["marker"].to_numpy(), design).fit()
    assert marker.to_numpy()[0] == pytest.approx([*fit.params, fit.resid.std()])


def test_a_large_sample_gives_the_parameters_back(model):
    sample = model.sample(20_000)
    again = solved(clinic()).fit(sample)
    for name in ("ill", "marker", "grade"):
        assert again.parameters(name).to_numpy() == pytest.approx(model.parameters(name).to_numpy(), rel=0.1, abs=0.2)


def test_counts_equal_repeated_rows():
    frame, counts = clinic(200), np.random.default_rng(0).integers(1, 4, 200)
    weighted = solved(frame, counts=counts).fit(frame, smoothing=1)
    repeated = solved(frame).fit(frame.loc[frame.index.repeat(counts)], smoothing=1)
    for name in frame:
        pd.testing.assert_frame_equal(weighted.parameters(name), repeated.parameters(name), atol=1e-6)


def test_json_holds_the_regressions_and_other_formats_refuse(model, tmp_path):
    model.export(tmp_path / "model.json")
    cpds = json.loads((tmp_path / "model.json").read_text())["cpds"]
    assert cpds["ill"]["regression"] == "logistic" and cpds["ill"]["terms"] == [[], ["smoker", "yes"], ["age"]]
    assert cpds["ill"]["coefficients"] == model.parameters("ill").to_numpy().tolist()
    assert cpds["marker"]["variance"] == model.parameters("marker")["(sd)"].item() ** 2
    for export in (model.to_pgmpy, lambda: model.export(tmp_path / "m.bif"), lambda: model.export(tmp_path / "m.R")):
        with pytest.raises(polybn.OptionError, match="cannot take a model under the score 'glm'"):
            export()


@pytest.mark.filterwarnings("ignore:There is separation")
def test_smoothing_keeps_separated_coefficients_moderate():
    frame = clinic(100)[["age"]].assign(old=lambda rows: rows["age"] > 55)
    result = solved(frame, [("age", "old")])
    with pytest.warns(polybn.PolybnWarning, match="separation in the logistic regression of 'old' given 'age'"):
        assert result.fit(frame).parameters("old")["age"].iloc[1] > 10
    assert 0 < result.fit(frame, smoothing=1).parameters("old")["age"].iloc[1] < 3
