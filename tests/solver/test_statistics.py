"""`result.statistics`, and `method="full-dp"`."""

import json
from collections import Counter

import pytest

import naive
import polybn
from polybn._cli import run_command
from polybn._heuristics.annealing import Annealer
from polybn._solver import path_dp, search, staged
from polybn.lp._ilp.family_model import FamilyModel
from support import as_local_scores, random_frame, random_scores

# Each variable gains 1 from both others as parents. The cluster inequalities allow half of each, but c(0,1,2) ≤ 1.
TRIANGLE = [{frozenset(): -1.0, frozenset({0, 1, 2} - {child}): 0.0} for child in range(3)]
DENSE = as_local_scores(random_scores(0, 10, families=40))


def side_by_side(first, second):
    moved = [{frozenset(v + len(first) for v in parents): score for parents, score in own.items()} for own in second]
    return as_local_scores(first + moved)


@pytest.mark.parametrize("seed", range(10))
def test_the_full_dp_runs_alone_and_finds_the_best_of_all_dags(seed, monkeypatch):
    monkeypatch.setattr(search, "split", pytest.fail)
    monkeypatch.setattr(Annealer, "run_once", pytest.fail)
    scores = random_scores(seed, variables := 1 + seed % 4)
    result = polybn.solve(as_local_scores(scores), method="full-dp")
    assert (result.status, result.engine) == ("optimal", "full-dp")
    assert result.score == pytest.approx(naive.best_score(scores))
    counts = {"components": 1, "subsets": 2**variables, "nodes": 0, "lp_iterations": 0, "cuts": {}, "root_bound": None}
    assert result.statistics == {"algorithms": ("full-dp",), **counts}


def test_the_full_dp_gets_no_heuristic_start_on_data(monkeypatch):
    monkeypatch.setattr(staged, "_QUICK_SCORING", 0.0)
    frame = random_frame(0, 6, 200)
    full, usual = (polybn.solve(frame, method=method) for method in ("full-dp", "dp"))
    assert (full.statistics["algorithms"], usual.statistics["algorithms"][0]) == (("full-dp",), "heuristic")
    assert full.score == pytest.approx(usual.score)


def test_the_full_dp_says_before_scoring_that_it_cannot_run(monkeypatch):
    monkeypatch.setattr(staged, "score_anywhere", pytest.fail)
    for data in (random_frame(0, 70, 20), as_local_scores(random_scores(0, 50))):
        with pytest.raises(polybn.MemoryLimitError, match=r"'full-dp' visits all subsets of the [57]0 variables"):
            polybn.solve(data, method="full-dp")
    for data in (random_frame(0, 3, 20), as_local_scores(TRIANGLE)):
        with pytest.raises(polybn.OptionError, match="'full-dp' takes no ancestors"):
            polybn.solve(data, method="full-dp", constraints=polybn.Constraints(non_ancestors=[(0, 1)]))


def test_the_counts_are_sums_over_the_components():
    scores, both = as_local_scores(TRIANGLE), side_by_side(TRIANGLE, TRIANGLE)
    assert [polybn.solve(both, method=method).statistics["subsets"] for method in ("dp", "full-dp")] == [16, 64]
    one, two = (polybn.solve(each, method="ilp").statistics for each in (scores, both))
    assert (one["components"], two["components"], two["nodes"]) == (1, 2, 0)
    assert (one["root_bound"], two["root_bound"]) == pytest.approx((-2, -4))
    assert one["cuts"]["imset-bound"] == 1 and Counter(two["cuts"]) == Counter(one["cuts"]) + Counter(one["cuts"])
    assert two["lp_iterations"] == 2 * one["lp_iterations"] > 0


def test_the_counts_of_a_tree_are_those_of_scip(monkeypatch, tmp_path):
    free = FamilyModel.free
    monkeypatch.setattr(
        FamilyModel, "free", lambda model: model.scip.writeStatisticsJson(str(tmp_path / "scip.json")) or free(model)
    )
    result = polybn.solve(DENSE, method="ilp")
    counts, scip = result.statistics, json.loads((tmp_path / "scip.json").read_text())
    assert counts["algorithms"] == ("annealing", "root-lp", "branch-and-cut")
    assert counts["nodes"] == scip["tree"]["nodes"]["total"] - 1 > 0
    assert 0 < counts["cuts"]["zero-half"] <= scip["separator"]["plugins"]["zerohalf"]["cuts_found"]
    assert result.score + 1e-3 < counts["root_bound"] < polybn.lp.relax(DENSE).bound


@pytest.mark.parametrize("method", ["dp", "auto"])
def test_branch_and_bound_visits_few_subsets_also_in_a_race(method):
    result = polybn.solve(as_local_scores(random_scores(0, 28, families=10)), method=method)
    assert "subset-branch-and-bound" in result.statistics["algorithms"] and 0 < result.statistics["subsets"] < 2**20
    assert result.history[0][2] > result.statistics["root_bound"] > result.score


def test_searches_under_side_constraints_and_for_runners_up_are_counted(monkeypatch):
    frame, paths = random_frame(2, 5, 300), polybn.Constraints(ancestors=[(4, 0)], non_ancestors=[(1, 2)])
    both = polybn.verify(frame, constraints=paths)
    assert "path-dp" in both.dp.statistics["algorithms"] and both.ilp.statistics["cuts"]["path"]
    monkeypatch.setattr(path_dp, "WIDTHS", ())
    both = polybn.verify(frame, constraints=paths)
    assert {"path-branching", "full-dp"} <= set(both.dp.statistics["algorithms"])
    assert min(both.dp.statistics["root_bound"], both.ilp.statistics["root_bound"]) >= both.dp.score - 1e-9
    assert "root-lp" in polybn.top_classes(frame, k=3)[-1].statistics["algorithms"]
    assert polybn.solve(frame, method="heuristic").statistics["algorithms"] == ("heuristic",)


def test_the_command_prints_and_saves_them(capsys, tmp_path):
    (scores := side_by_side(TRIANGLE, TRIANGLE)).write(tmp_path / "s.jkl")
    arguments = ["solve", tmp_path / "s.jkl", "--method", "ilp", "--statistics", "-o", tmp_path / "r.json"]
    assert run_command(list(map(str, arguments))) == 0
    assert "2 imset-bound\n  root bound     -4.000000" in capsys.readouterr().out
    assert polybn.load_result(tmp_path / "r.json").statistics == polybn.solve(scores, method="ilp").statistics
