"""Counts, weights and interventions from the call to the outputs."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from studies import KINDS, QUIET, kish, random_targets, repeated

import polybn
from polybn._cli import run_command
from polybn._parent_sets import distributed
from score_twins import mixed_frame

pytestmark = QUIET

RNG = np.random.default_rng(0)
DATA = mixed_frame(0, 2, 4, 240).add_prefix("v")
STUDY = DATA.assign(n=RNG.integers(0, 4, 240), w=RNG.lognormal(size=240), set=[None, "v0", "v1;v2", "v3"] * 60)
OPTIONS = {"counts": "n", "weights": "w", "interventions": "set"}


def assert_same_parameters(first, second, variables=tuple(DATA)):
    for variable in variables:
        pd.testing.assert_frame_equal(first.parameters(variable), second.parameters(variable))


@pytest.mark.parametrize("score", ["bic", "glm"])
@pytest.mark.parametrize("function", [polybn.solve, polybn.posterior])
def test_a_fit_counts_the_rows_as_its_run_did(function, score):
    counts = STUDY["n"].to_numpy()
    run, rows = function(DATA, counts=counts, score=score), repeated(DATA, counts)
    assert_same_parameters(run.fit(DATA, smoothing=2), run.fit(rows, smoothing=2, counts=False))


def test_each_variable_is_fitted_on_its_own_rows():
    result = polybn.solve(STUDY, **OPTIONS)
    model = result.fit(STUDY)
    for variable in DATA:
        own = STUDY[~STUDY["set"].str.contains(variable, na=False)]
        assert_same_parameters(model, result.fit(own, interventions=False), [variable])


def test_the_weighted_likelihood_of_a_fit_is_the_one_in_the_score():
    result = polybn.solve(DATA, weights=STUDY["w"], score="aic")
    model, weights = result.fit(DATA), kish(STUDY["w"].to_numpy())
    likelihood = sum(weight * model.log_likelihood(DATA[row : row + 1]) for row, weight in enumerate(weights))
    tables = {variable: model.parameters(variable) for variable in DATA}
    parameters = sum(table.size - len(table) * (variable in model.levels) for variable, table in tables.items())
    assert likelihood - parameters == pytest.approx(result.score)


def test_a_saved_result_keeps_the_columns_and_asks_for_values(tmp_path):
    result = polybn.solve(STUDY, **OPTIONS)
    result.save(tmp_path / "r.json")
    loaded = polybn.load_result(tmp_path / "r.json")
    assert (loaded.settings, str(loaded)) == (result.settings, str(result))
    assert_same_parameters(loaded.fit(STUDY), result.fit(STUDY))
    with pytest.raises(polybn.DataError, match=r"no column 'n' for counts\. To fit without it, pass counts=False"):
        loaded.fit(DATA)

    polybn.solve(DATA, weights=STUDY["w"]).save(tmp_path / "r.json")
    with pytest.raises(polybn.OptionError, match="given weights as values"):
        polybn.load_result(tmp_path / "r.json").fit(DATA)


def test_a_fit_from_a_covariance_matrix_is_that_of_the_centred_rows():
    frame = mixed_frame(1, 0, 4, 50).add_prefix("v")
    given = polybn.Covariance(frame.iloc[:, ::-1].cov(), rows=50)
    result = polybn.solve(frame)
    with pytest.warns(polybn.PolybnWarning, match="has no means"):
        assert_same_parameters(result.fit(given), result.fit(frame - frame.mean()))


@pytest.mark.filterwarnings("ignore:Mixed data has no")
def test_every_output_says_how_the_rows_counted(tmp_path):
    for function in (polybn.solve, polybn.posterior):
        run = function(STUDY, **OPTIONS)
        run.report(tmp_path / "r.html")
        for text in (str(run), (tmp_path / "r.html").read_text(encoding="utf-8").replace("&#x27;", "'")):
            assert f"weights from 'w', for an effective sample size of {run.settings['sample_size']:.1f}" in text
            assert "'v0', 'v1', 'v2', 'v3' (interventions from 'set')" in text


def test_the_other_ways_to_run(monkeypatch):
    expected = polybn.solve(STUDY, **OPTIONS)
    assert polybn.score_dag(STUDY, expected.dag, **OPTIONS) == pytest.approx(expected.score)
    assert polybn.verify(STUDY, **OPTIONS).ilp.score == pytest.approx(expected.score)
    assert polybn.estimate(STUDY, **OPTIONS).families == polybn.estimate(DATA).families
    from_scores = polybn.solve(polybn.local_scores(STUDY, **OPTIONS))
    assert set(from_scores.cpdag.edges) == set(expected.cpdag.edges)
    assert_same_parameters(from_scores.fit(STUDY), expected.fit(STUDY))
    monkeypatch.setattr(distributed, "MAX_LOCAL_SECONDS", 0)
    with ThreadPoolExecutor(2) as executor:
        assert polybn.solve(STUDY, executor=executor, **OPTIONS).score == pytest.approx(expected.score)


def test_the_estimator():
    pytest.importorskip("pgmpy")
    search = polybn.ExactSearch(**OPTIONS).fit(STUDY)
    assert search.result_.score == polybn.solve(STUDY, **OPTIONS).score
    assert list(search.adjacency_matrix_) == list(DATA)
    with pytest.raises(polybn.OptionError, match="cannot take interventions"):
        polybn.ExactSearch("ll-g", interventions={"v0": STUDY["n"] > 1}).fit(DATA)


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    STUDY.to_csv("study.csv", index=False)
    flags = [text for option, column in OPTIONS.items() for text in (f"--{option}", column)]
    limits = ["--max-parents", "3", "--max-parents", "v0=2"]
    assert run_command(["solve", "study.csv", *flags, *limits, "--export", "cli.json", "--json"]) == 0
    expected = polybn.solve("study.csv", **OPTIONS, max_parents={"v0": 2})
    assert json.loads(capsys.readouterr().out)["score"] == expected.score
    expected.fit("study.csv").export("api.json")
    assert (tmp_path / "cli.json").read_text() == (tmp_path / "api.json").read_text()


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
@pytest.mark.parametrize("kind", ["weights", "huge counts", "interventions"])
def test_the_heuristic_search_finds_the_optimum_of_a_small_study(kind, score, discrete_count):
    frame, rng = mixed_frame(1, discrete_count, 5, 200), np.random.default_rng(1)
    options = {
        "weights": {"weights": rng.lognormal(size=200), "interventions": random_targets(1, frame)},
        "huge counts": {"counts": rng.integers(1, 10**9, 200), "max_parents": 2},
        "interventions": {"interventions": random_targets(2, frame)},
    }[kind]
    found = polybn.solve(frame, score=score, method="heuristic", **options)
    assert found.score == pytest.approx(polybn.solve(frame, score=score, method="dp", **options).score, rel=1e-11)


def test_the_heuristic_search_takes_a_covariance_matrix():
    frame = mixed_frame(2, 0, 6, 100)
    found = polybn.solve(polybn.Covariance(frame.cov(), rows=100), method="heuristic")
    assert found.score == pytest.approx(polybn.solve(frame).score)
