"""BGe against its definition, and its dependence on the units."""

import functools
import json
import math

import numpy as np
import pandas as pd
import pytest

import naive
import polybn
from score_twins import (
    all_families,
    assert_both_paths_give,
    mixed_frame,
    normal_wishart,
)


@pytest.mark.parametrize(
    ("score", "ess_mean", "spare"), [("bge", 1, 2), (polybn.BGe(ess_mean=3, ess_precision=9), 3, 5)]
)
@pytest.mark.parametrize("rows", [3, 20])
@pytest.mark.filterwarnings("ignore:BGe's prior expects")
def test_bge(score, ess_mean, spare, rows):
    frame = mixed_frame(rows, 0, 4, rows) * [1, 100, 0.01, 1]
    marginal = {s: normal_wishart(frame[list(s)].to_numpy(), ess_mean, spare) for s in naive.subsets(range(4))}
    expected = {(child, s): marginal[s | {child}] - marginal[s] for child, s in all_families(4)}
    assert_both_paths_give(expected, frame, score)


UNITS = np.array([0.002, 1e6, 1e-200, 1e200])


@pytest.mark.parametrize("rows", [3, 20])
def test_the_default_posterior_against_the_definition(rows):
    """The prior's matrix is t times the sample variances. The evidence is a density of the data as given."""
    frame = mixed_frame(rows, 0, 3, rows) * [0.01, 20, 1]
    marginal = {
        s: normal_wishart(frame[sorted(s)].to_numpy(), 1, 2, frame[sorted(s)].var().to_numpy())
        for s in naive.subsets(range(3))
    }
    dags = list(naive.all_dags(3))
    logs = np.array([sum(marginal[s | {child}] - marginal[s] for child, s in enumerate(dag)) for dag in dags])
    weights, post = np.exp(logs - logs.max()), polybn.posterior(frame, over="dags")
    assert post.log_evidence == pytest.approx(logs.max() + math.log(weights.mean()))
    assert post.edges.loc[0, 1] == pytest.approx(np.average([0 in dag[1] for dag in dags], weights=weights))
    assert post.settings["score"] == json.loads(post.to_json())["settings"]["score"] == "bge(standardised)"


def test_the_default_posterior_does_not_depend_on_the_units():
    frame = mixed_frame(0, 0, 4, 42)
    frame = (frame - frame[:40].mean()) / frame[:40].std()
    standard, scaled = polybn.posterior(frame[:40], score="bge"), polybn.posterior((frame[:40] + 7) * UNITS)
    assert scaled.edges.to_numpy() == pytest.approx(standard.edges.to_numpy(), abs=1e-9)
    assert scaled.log_evidence == pytest.approx(standard.log_evidence - 40 * np.log(UNITS).sum())
    expected = np.asarray(standard.log_predictive(frame[40:])) - np.log(UNITS).sum()
    assert np.asarray(scaled.log_predictive((frame[40:] + 7) * UNITS)) == pytest.approx(expected)
    assert not standard.warnings and not scaled.warnings and standard.settings["score"] == "bge"


@pytest.mark.parametrize("score", ["bge", polybn.BGe(ess_mean=2)])
@pytest.mark.parametrize("unit", [0.002, 50, 1e200])
def test_an_explicit_bge_warns_about_the_units(score, unit):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)) * [1, unit], columns=["a", "b"])
    for call in (polybn.solve, polybn.posterior, functools.partial(polybn.local_score, child="b")):
        with pytest.warns(polybn.PolybnWarning, match="column 'b' has a variance") as caught:
            call(frame, score=score)
        assert [warning.message.code for warning in caught] == ["bge-units"]
