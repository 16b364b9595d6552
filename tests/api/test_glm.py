import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from regressions import clinic

import polybn
from polybn._cli import run_command
from polybn._parent_sets import distributed
from score_twins import as_dict

BAN = "continuous parents of discrete variables"


def test_every_function_finds_the_continuous_cause():
    frame = clinic(1500)
    check = polybn.verify(frame, score="glm")
    assert check.agree
    assert set(check.dp.dag.edges) == {("age", "ill"), ("smoker", "ill"), ("ill", "marker"), ("ill", "grade")}
    assert check.dp.score == pytest.approx(polybn.score_dag(frame, check.dp.dag, score="glm"))
    assert polybn.posterior(frame, score="glm").edges.loc["age", "ill"] > 0.5  # the default score gives it 0
    with pytest.warns(polybn.PolybnWarning, match="glm is not score equivalent"):
        assert polybn.top_classes(frame, k=2, score="glm")[0].score == pytest.approx(check.dp.score)
    assert polybn.estimate(frame, score="glm").families == 5 * 2**4


def test_an_executor_gives_the_same_table(monkeypatch):
    monkeypatch.setattr(distributed, "MAX_LOCAL_SECONDS", 0)
    with ThreadPoolExecutor(2) as pool:
        shared = polybn.local_scores(clinic(), score="glm", executor=pool)
    assert as_dict(shared) == as_dict(polybn.local_scores(clinic(), score="glm"))


def test_the_command_takes_the_score(tmp_path, capsys):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    assert (
        run_command(["solve", str(tmp_path / "clinic.csv"), "--score", "glm", "--export", str(tmp_path / "m.json")])
        == 0
    )
    assert "under glm, equivalent networks differ in score" in capsys.readouterr().out
    assert '"regression": "logistic"' in (tmp_path / "m.json").read_text()


def test_separation_gives_the_supremum_and_a_warning():
    frame = clinic(100)[["age"]].assign(old=lambda rows: rows["age"] > 55)
    message = "separation in the logistic regression of 'old' given 'age'"
    with pytest.warns(polybn.PolybnWarning, match=message):
        assert polybn.local_score(frame, "old", ["age"], score="glm") == pytest.approx(-math.log(100), abs=1e-8)
    for function in (polybn.solve, polybn.posterior, polybn.local_scores):
        with pytest.warns(polybn.PolybnWarning, match=message):
            function(frame, score="glm")


@pytest.mark.filterwarnings("ignore:Mixed data has no Bayesian score")
@pytest.mark.parametrize("function", [polybn.solve, polybn.verify, polybn.posterior])
def test_the_default_states_its_ban(function, tmp_path):
    with pytest.warns(polybn.PolybnWarning, match=r"no continuous column \('age', 'marker'\).*score='glm'"):
        found = function(clinic(200))
    found.report(tmp_path / "report.html")
    assert BAN in str(found) and BAN in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_there_is_no_warning_if_the_constraints_imply_the_ban():
    frame, discrete = clinic(200), ["smoker", "ill", "grade"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert BAN in str(polybn.solve(frame, constraints=polybn.Constraints(layers=[discrete, ["age", "marker"]])))
        assert BAN not in str(polybn.solve(frame[discrete])) + str(polybn.solve(frame, score="glm"))
    with pytest.warns(polybn.PolybnWarning, match=r"no continuous column \('age'\)"):
        polybn.solve(frame, constraints=polybn.Constraints(leaves=["marker"]))
