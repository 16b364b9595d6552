"""On-demand scores against the definitions."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polybn import BIC, BDeu, BGe
from polybn._core.jit import kernel
from polybn._data.encoding import code_data
from polybn._heuristics.dag_search.dag import family_type
from polybn._heuristics.dag_search.scorer import focus, make_pool, scan, score_families, score_with, toggle
from polybn._parent_sets.on_demand.scorers import OnDemandScores, ThreadScorers
from polybn._runtime.context import RunContext
from polybn._scores.gaussian import StandardizedBGe
from polybn._scores.reference import family_score
from polybn._scores.registry import as_score
from score_twins import mixed_frame
from support import random_frame

CAPACITY = 64
DISCRETE_SCORES = ["bic", "aic", BIC(penalty=2), BDeu(3), "bds", "k2", "qnml", "fnml"]
CASES = [
    *((6, score) for score in DISCRETE_SCORES),
    *((0, score) for score in ("bic", "aic", BGe(ess_mean=2, ess_precision=11), StandardizedBGe())),
    (3, "bic"),
    (3, lambda frame, child, parents: -abs(frame[child].sum() - 9 * sum(parents))),
]


def dataset(discrete, rows=150, seed=1):
    frame = mixed_frame(seed, discrete, 6, rows)
    types = {v: "discrete" if (frame[v] % 1 == 0).all() else "continuous" for v in frame}
    return code_data(frame, "error", types)


def scorers_of(data, score):
    return ThreadScorers(OnDemandScores(data, score, RunContext()), CAPACITY)


def candidates(data, score, child):
    return [v for v, kind in enumerate(data.types) if v != child and score.allows_edge(kind, data.types[child])]


def all_families(data, score):
    found = [
        (child, parents)
        for child in range(len(data.names))
        for size in range(len(data.names))
        for parents in itertools.combinations(candidates(data, score, child), size)
    ]
    records = np.zeros(len(found), family_type(CAPACITY))
    for record, (child, parents) in zip(records, found, strict=True):
        record["child"], record["size"], record["parents"][: len(parents)] = child, len(parents), parents
    return records, [family_score(data, child, parents, score) for child, parents in found]


def assert_compiled_scores_agree(data, score):
    """Without `rescore`, which could hide a wrong kernel behind the definition."""
    (records, expected), scorers = all_families(data, score), scorers_of(data, score)
    score_families(scorers.handles, make_pool(CAPACITY), records, np.zeros(len(records)))
    assert records["score"].tolist() == pytest.approx(expected, abs=1e-7, rel=1e-9)


@kernel
def walk(handle, pool, steps, scores):
    focus(handle, pool, pool.size)
    for index in range(len(steps)):
        member = steps[index]
        scores[index] = score_with(handle, pool, member)
        toggle(handle, pool, member)
        pool.size += -1 if pool.chosen[member] else 1
        pool.chosen[member] = 1 - pool.chosen[member]


@kernel
def scan_pool(handle, pool, gains):
    scan(handle, pool, gains)


@pytest.mark.parametrize(("discrete", "score"), CASES)
def test_every_family_has_the_score_of_the_definition(discrete, score):
    assert_compiled_scores_agree(dataset(discrete), as_score(score))


@pytest.mark.parametrize(("discrete", "score"), CASES[:-1])
def test_weights_and_interventions(discrete, score):
    rng, data = np.random.default_rng(0), dataset(discrete, rows=90)
    intervened = rng.random((6, 90)) < np.array([0, 0, 0.2, 0.3, 0, 1])[:, None]
    assert_compiled_scores_agree(replace(data, intervened=intervened), as_score(score))
    assert_compiled_scores_agree(replace(data, weights=rng.uniform(0.2, 3, 90)), as_score(score))


@pytest.mark.parametrize("score", ["bic", "bdeu", "bds", "qnml"])
def test_columns_with_one_level_or_very_many(score):
    frame = random_frame(0, 5, 700, most_levels=9)
    frame[0], frame[1], frame[2] = 0, np.arange(700) % 300, np.arange(700) ** 2 % 83
    assert_compiled_scores_agree(code_data(frame, "error", "discrete"), as_score(score))


def test_configurations_with_too_few_rows_or_an_exact_fit_have_no_score():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3))).assign(a=[0] * 3 + [1] * 37, b=[0, 1] * 20)
    frame.loc[frame["b"] == 0, 0] = 2.5
    data = code_data(frame, "error", {"a": "discrete", "b": "discrete"})
    assert -math.inf in all_families(data, BIC())[1]
    assert_compiled_scores_agree(data, BIC())


@pytest.mark.parametrize("score", [BIC(), StandardizedBGe()])
def test_nearly_collinear_columns_of_any_scale_are_rescored_accurately(score):
    values = np.random.default_rng(0).normal(size=(2000, 4))
    values[:, 2] = values[:, 0] - values[:, 1] + 1e-4 * values[:, 2]
    data = code_data(pd.DataFrame(values * [1e150, 1e-150, 1, 1] + [0, 0, 0, 1e6]), "error")
    records, expected = all_families(data, score)
    scorers_of(data, score).rescore(records)
    assert records["score"].tolist() == pytest.approx(expected, abs=1e-7, rel=1e-10)


@pytest.mark.parametrize(("discrete", "score"), CASES)
def test_adding_dropping_and_scanning_parents(discrete, score):
    data, score, rng = dataset(discrete, rows=400), as_score(score), np.random.default_rng(0)
    scorers, pool = scorers_of(data, score), make_pool(CAPACITY)
    for child in range(6):
        handle, members = scorers.handles.of_kind[scorers.handles.kind_of[child]], candidates(data, score, child)
        pool["child"], pool["count"], pool["size"] = child, len(members), 1
        pool["members"][: len(members)], pool["chosen"] = members, np.arange(len(pool["chosen"])) < 1
        steps, scores, parents = rng.integers(len(members), size=12), np.zeros(12), {members[0]}
        walk(handle, pool, steps, scores)
        for step, found in zip(steps, scores, strict=True):
            parents ^= {members[step]}
            assert found == pytest.approx(family_score(data, child, sorted(parents), score), abs=1e-7)

        pool["count"], pool["size"], gains = 1, 1, np.where(np.isin(range(6), members[1:]), 0.0, -np.inf)
        scan_pool(handle, pool, gains)
        before = family_score(data, child, members[:1], score)
        for variable in members[1:]:
            gain = family_score(data, child, sorted([members[0], variable]), score) - before
            if gain > 100:
                assert gains[variable] > 90
            elif gains[variable] > -math.inf or gain > 0:
                assert gains[variable] == pytest.approx(gain, rel=0.03, abs=0.01)
