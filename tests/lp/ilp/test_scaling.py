"""Huge penalties beside small scores, in every search that uses SCIP, against brute force."""

import math

import pytest

import naive
import polybn
from polybn import lp
from polybn._heuristics.annealing import Annealer
from support import as_local_scores, penalised_scores


def close_to(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-6)


@pytest.mark.parametrize("penalty", [1e10, 1e16, 1e30, 1e99])
@pytest.mark.parametrize("seed", range(3))
def test_every_search_finds_the_optimum_and_records_only_true_bounds(seed, penalty):
    scores = penalised_scores(seed, 4, penalty)
    table, classes = as_local_scores(scores), {}
    for dag in naive.all_dags(4):
        total = math.fsum(own.get(parents, -math.inf) for own, parents in zip(scores, dag, strict=True))
        key = naive.equivalence_key(dag)
        classes[key] = max(total, classes.get(key, -math.inf))
    ranked = sorted(filter(math.isfinite, classes.values()), reverse=True)
    lowest_bound = ranked[0] - 1e-6 - 1e-12 * abs(ranked[0])

    results = [polybn.solve(table, method="dp")]
    for formulation in ("family", "imset"):
        results.append(polybn.solve(table, method="ilp", formulation=formulation))
        results.append(polybn.solve(table, inequalities="c(0,1) <= 1", formulation=formulation))
    for result in results:
        assert (result.status, result.score) == ("optimal", close_to(ranked[0]))
        assert min(bound for _, _, bound in result.history) >= lowest_bound

    top = polybn.top_classes(table, k=12)
    assert (top.status, [result.score for result in top]) == ("optimal", close_to(ranked[:12]))
    relaxed = lp.relax(table, inequalities="k-cluster" if seed else "cluster")
    assert relaxed.status == "optimal"
    assert min(each.bound for each in relaxed.rounds) >= lowest_bound


@pytest.mark.parametrize("formulation", ["family", "imset"])
@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_a_penalised_incumbent_does_not_hide_the_small_scores(seed, formulation, monkeypatch):
    scores = penalised_scores(seed, 4, 1e30)
    monkeypatch.setattr(Annealer, "_anneal", lambda annealer, *_: setattr(annealer, "work", math.inf))
    result = polybn.solve(as_local_scores(scores), method="ilp", formulation=formulation)
    assert (result.status, result.score) == ("optimal", close_to(naive.best_score(scores)))


@pytest.mark.parametrize("seed", range(1, 30, 3))
def test_the_first_bound_survives_the_rounding_of_a_huge_first_score(seed):
    scores = [{parents: score + 3 for parents, score in own.items()} for own in penalised_scores(seed, 8, 1e18)]
    result = polybn.solve(as_local_scores(scores), method="dp")
    assert min(bound for _, _, bound in result.history) >= result.score - 1e-12 * abs(result.score)
