"""Scoring and pruning with counts, weights and interventions."""

import math

import numpy as np
import pandas as pd
import pytest
from studies import KINDS, QUIET, kish, random_targets, repeated, weighted_score

import naive
import polybn
from polybn._parent_sets import columns, dispatch
from score_twins import as_dict, mixed_frame, random_weights
from support import random_frame

pytestmark = QUIET


def table(frame, **options):
    return as_dict(polybn.local_scores(frame, **{"max_parents": None, "prune": False, **options}))


def assert_definition_agrees(found, frame, rounding=1e-7, **options):
    for (child, parents), value in list(found.items())[::9]:
        assert polybn.local_score(frame, child, parents, **options) == pytest.approx(value, abs=rounding)


@pytest.mark.parametrize("as_bytes", [True, False])
@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
def test_whole_counts_are_repeated_rows(score, discrete_count, as_bytes, monkeypatch):
    frame, counts = mixed_frame(1, discrete_count, 5, 40), np.random.default_rng(1).integers(0, 5, 40)
    counts[3] = 600
    expected = table(repeated(frame, counts), score=score)
    if not as_bytes:
        monkeypatch.setattr(columns, "_MAX_WEIGHT", 1)
        monkeypatch.setattr(columns, "_FEW_ROWS", 1)
    found = table(frame.assign(n=counts), score=score, counts="n")
    assert found == (expected if as_bytes and discrete_count == 5 else pytest.approx(expected, abs=1e-6))
    assert_definition_agrees(found, frame, score=score, counts=counts)


@pytest.mark.parametrize(("score", "discrete_count"), [kind for kind in KINDS if kind[0] != "bge"])
def test_weights_with_interventions_follow_the_definition(score, discrete_count):
    frame, weights = mixed_frame(2, discrete_count, 5, 90), np.random.default_rng(2).lognormal(size=90)
    flags = random_targets(2, frame)
    options = {"score": score, "weights": weights, "interventions": flags}
    found = table(frame, max_parents=2, **options)
    expected = {(v, own): weighted_score(frame, kish(weights) * ~flags[:, v], v, own, score) for v, own in found}
    assert len(found) > 25
    assert found == pytest.approx(expected, abs=1e-6)
    assert_definition_agrees(found, frame, **options)


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
def test_each_child_is_scored_on_the_rows_in_which_it_was_not_set(score, discrete_count):
    frame = mixed_frame(3, discrete_count, 5, 200)
    flags = random_targets(2, frame)
    found = table(frame, score=score, interventions=flags)
    own = [table(frame[~flags[:, child]], score=score) for child in range(5)]
    expected = {family: value for child in range(5) for family, value in own[child].items() if family[0] == child}
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
def test_the_scale_of_weights_changes_nothing(score, discrete_count):
    frame, weights = mixed_frame(4, discrete_count, 5, 60), np.random.default_rng(4).lognormal(size=60)
    expected = table(frame, score=score, weights=weights)
    assert table(frame, score=score, weights=weights * 3.7e-200) == expected
    assert table(frame, score=score, weights=weights * 1.3e250) == expected
    assert table(frame, score=score, weights=np.full(60, 0.1)) == table(frame, score=score) != expected


def test_counts_with_weights_are_repeated_weighted_rows():
    rng = np.random.default_rng(5)
    frame, counts = mixed_frame(5, 2, 4, 60).assign(w=rng.lognormal(size=60)), rng.integers(0, 4, 60)
    expected = table(repeated(frame, counts), weights="w", max_parents=1)
    assert table(frame, counts=counts, weights="w", max_parents=1) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
def test_a_count_may_be_a_billion(score, discrete_count):
    frame, counts = mixed_frame(6, discrete_count, 5, 80), np.random.default_rng(6).integers(1, 10**9, 80)
    found = table(frame, score=score, counts=counts)
    rounding = 1e-13 * counts.sum()  # the terms reach 25 times the sum
    assert_definition_agrees(found, frame, rounding, score=score, counts=counts)
    if score in ("bic", "bdeu"):
        child, parents = family = max(found, key=lambda family: len(family[1]) == 1)
        assert found[family] == pytest.approx(weighted_score(frame, counts, child, parents, score), abs=rounding)
    check = polybn.verify(frame, score=score, counts=counts)
    assert check.agree
    assert check.dp.score == pytest.approx(polybn.score_dag(frame, check.dp.dag, score=score, counts=counts), rel=1e-12)


@pytest.mark.parametrize("score", ["bic", "bdeu", "fnml"])
def test_a_child_with_many_levels(score):
    rng = np.random.default_rng(7)
    frame, counts = random_frame(7, 2, 1000), rng.random(1000) / 4
    frame[2] = (frame[0] * 7 + rng.integers(0, 28, 1000)) % 30
    found = table(frame, score=score, counts=counts, types="discrete")
    assert found == pytest.approx({family: weighted_score(frame, counts, *family, score) for family in found}, abs=1e-7)


def study_of(seed, frame):
    """Sampling weights, small fractions, large counts or none; and interventions in half of the cases."""
    rng, rows = np.random.default_rng(seed), len(frame)
    weighting = [
        {"weights": rng.lognormal(sigma=1.5, size=rows)},
        {"counts": rng.random(rows) * rng.choice([0.1, 0.4, 1.0])},
        {"counts": rng.integers(1, 4, rows) * rng.choice([1, 10**5], rows)},
        {"counts": rng.random(rows) * rng.choice([0.1, 0.4, 1.0])},
        {},
    ][seed % 5]
    return weighting | ({"interventions": random_targets(seed, frame)} if seed % 2 or not weighting else {})


@pytest.mark.parametrize(
    ("score", "discrete_count"), [*KINDS, (polybn.BIC(0.05), 5), (polybn.BIC(3), 0), (polybn.BDeu(30), 5)]
)
@pytest.mark.parametrize("seed", range(10))
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(seed, score, discrete_count, monkeypatch):
    lattice = str(score).startswith(("bic", "bdeu"))
    monkeypatch.setattr(
        dispatch, "suits_lattice", lambda request, _: lattice and request.prune and request.columns.has_byte_weights
    )
    frame = mixed_frame(seed, discrete_count, 5, [30, 60, 300][seed % 3])
    options = {"score": score, "parent_prior": ["uniform", "uniform", "size", random_weights(seed, 5)][seed % 4]}
    options |= study_of(seed, frame)
    everything, kept = table(frame, **options), table(frame, prune=True, **options)
    assert kept == pytest.approx({family: everything[family] for family in kept}, abs=1e-8, rel=1e-12)
    for (child, parents), value in everything.items():
        rivals = [everything.get((child, subset), -math.inf) for subset in naive.subsets(parents) if subset != parents]
        if abs(margin := value - max(rivals, default=-math.inf)) > 1e-6:
            assert ((child, parents) in kept) == (margin > 0)
    unpruned = polybn.solve(polybn.local_scores(frame, max_parents=None, prune=False, **options))
    assert polybn.solve(frame, max_parents=None, **options).score == pytest.approx(unpruned.score, abs=1e-6)


@pytest.mark.parametrize("score", ["bic", "bge", None])
def test_a_parent_may_be_constant_in_the_rows_of_a_child(score):
    frame, first_half = mixed_frame(8, 0, 3, 40), np.arange(40) < 20
    frame.loc[first_half, 0] = 0.0
    options = {"score": score, "interventions": {0: first_half, 1: ~first_half}}
    found = table(frame, **options)
    assert found[1, frozenset([0])] < found[1, frozenset()] + 0.5
    for (child, parents), value in found.items():
        assert polybn.local_score(frame, child, parents, **options) == pytest.approx(value, abs=1e-8)
    assert np.isfinite(polybn.posterior(frame, **options).edges).all(axis=None)


def test_a_child_that_is_constant_in_its_own_rows_is_named():
    frame, first_half = mixed_frame(8, 0, 3, 40), np.arange(40) < 20
    frame.loc[first_half, 0] = 0.5
    for function in (polybn.solve, lambda *given, **options: polybn.score_dag(*given, [], **options)):
        with pytest.raises(polybn.DataError, match=r"Column 0 .* one value only in the rows where it was not set"):
            function(frame, interventions={0: ~first_half})


def test_a_variable_that_was_always_set_has_only_its_required_parents():
    frame = random_frame(9, 3, 200)
    options = {"interventions": [2] * 200, "constraints": polybn.Constraints(required=[(0, 2)])}
    with pytest.warns(polybn.PolybnWarning, match="Column 2 was set in every row"):
        found, result = table(frame, **options), polybn.solve(frame, **options)
    assert {parents: value for (child, parents), value in found.items() if child == 2} == {frozenset([0]): 0}
    assert list(result.dag.predecessors(2)) == [0]


def test_a_score_function_gets_the_rows_of_the_child_but_no_weights():
    frame = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "set": ["a", None, "a;b", None]}, index=list("wxyz"))
    seen = {}

    def score(data, child, parents):
        seen[child] = ("".join(data.index), list(data))
        return 0.0

    polybn.solve(frame, score=score, interventions="set")
    assert seen == {"a": ("xz", ["a", "b"]), "b": ("wxz", ["a", "b"])}
    with pytest.raises(polybn.OptionError, match="cannot take counts, weights"):
        polybn.solve(frame, score=score, interventions="set", counts=[1, 2, 3, 4])


@pytest.mark.parametrize("score", ["bic", "bdeu", "fnml"])
def test_the_check_allows_for_the_rounding_of_one_huge_count(score):
    """Rare events: the score is small, but it is a difference of terms near 1e13."""
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 5)) < 0.3)
    frame.iloc[0] = False
    result = polybn.solve(frame, score=score, counts=[10**12] + [1] * 59)
    assert result.status == "optimal"
    assert -1e4 < result.score < 0
