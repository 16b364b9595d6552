"""BIC and AIC, against their definitions."""

import json
import math

import pytest

import naive
import polybn
from polybn._cli import run_command
from score_twins import all_families, assert_both_paths_give, conditional_gaussian, mixed_frame, random_weights
from support import random_frame

pytestmark = pytest.mark.filterwarnings("ignore:There are only", "ignore:.* a level with one row")


@pytest.mark.parametrize(
    ("score", "discrete_count", "n", "rows"),
    [("bic", 0, 4, 50), ("aic", 0, 5, 4), ("bic", 1, 4, 900), ("aic", 2, 5, 25), ("bic", 3, 5, 150)],
)
def test_gaussian_likelihoods(score, discrete_count, n, rows):
    """The shapes reach more columns than rows, cells of several blocks, small cells, and cells too small for a fit."""
    frame = mixed_frame(rows, discrete_count, n, rows)
    expected = {family: conditional_gaussian(frame, *family, score) for family in all_families(n)}
    assert_both_paths_give(expected, frame, score)


@pytest.mark.parametrize("seed", range(6))
def test_mixed_data_to_optimum_and_cpdag_equals_brute_force(seed):
    frame, weights = mixed_frame(seed, seed % 3, 4, 80), random_weights(seed, 4) if seed > 3 else {}
    scores = [{} for _ in range(4)]
    for child, parents in all_families(4):
        prior = sum(math.log(weights.get((parent, child), 1)) for parent in parents)
        scores[child][parents] = conditional_gaussian(frame, child, parents, "bic") + prior
    both = polybn.verify(frame, parent_prior=weights)
    assert both.agree and both.dp.score == pytest.approx(naive.best_score(scores), abs=1e-7)
    assert both.dp.score == pytest.approx(polybn.score_dag(frame, both.dp.dag, parent_prior=weights))

    key = naive.equivalence_key([frozenset(both.dp.dag.pred[v]) for v in range(4)])
    possible = (dag for dag in naive.all_dags(4) if all(scores[v][dag[v]] > -math.inf for v in range(4)))
    equivalent = [naive.edges(dag) for dag in possible if naive.equivalence_key(dag) == key]
    assert set(both.dp.cpdag.edges) == set().union(*equivalent)
    assert set(polybn.solve(polybn.local_scores(frame, parent_prior=weights)).cpdag.edges) == set(both.dp.cpdag.edges)


@pytest.mark.parametrize("penalty", [0.2, 3])
@pytest.mark.parametrize("discrete_count", [0, 2, 4])
def test_the_penalty_is_a_multiple_of_the_usual_one(penalty, discrete_count):
    frame, expected = mixed_frame(0, discrete_count, 4, 80), {}
    for family in all_families(4):
        bic, aic = (conditional_gaussian(frame, *family, score) for score in ("bic", "aic"))
        parameters = (aic - bic) / (math.log(80) / 2 - 1) if bic > -math.inf else 0
        expected[family] = bic - (penalty - 1) * parameters * math.log(80) / 2
    assert_both_paths_give(expected, frame, polybn.BIC(penalty=penalty))


def test_how_bic_prints_and_compares():
    assert (repr(polybn.BIC()), str(polybn.BIC())) == ("BIC()", "bic")
    assert (repr(polybn.BIC(2.5)), str(polybn.BIC(2.0))) == ("BIC(penalty=2.5)", "bic(penalty=2)")
    assert polybn.BIC() == polybn.BIC(penalty=1) != polybn.BIC(penalty=2)
    with pytest.raises(polybn.OptionError, match="local scores already"):
        polybn.solve(polybn.local_scores(random_frame(0, 3, 20)), score=polybn.BIC(penalty=2))


@pytest.mark.parametrize("penalty", [0, -1, math.nan, math.inf, 1e7, "2", None])
def test_a_bad_penalty(penalty):
    with pytest.raises(polybn.OptionError, match="penalty must be"):
        polybn.BIC(penalty=penalty)


@pytest.mark.parametrize("command", ["solve", "posterior"])
def test_the_flag_alone_selects_bic(command, tmp_path, capsys):
    random_frame(0, 3, 50).add_prefix("v").to_csv(tmp_path / "data.csv", index=False)
    assert run_command([command, str(tmp_path / "data.csv"), "--penalty", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["settings"]["score"] == "bic(penalty=2)"
