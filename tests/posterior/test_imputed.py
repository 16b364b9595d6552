import itertools
import pickle
from math import lgamma

import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._posterior import imputed


def table(counts):
    return pd.DataFrame([row for row, count in counts.items() for _ in range(count)], columns=["x", "y"])


@pytest.fixture
def short_chains(monkeypatch):
    monkeypatch.setattr(imputed, "_MAX_COMPLETIONS", 6)
    monkeypatch.setattr(imputed, "_MAX_STANDARD_ERROR", 1)


def test_matches_the_posterior_of_the_observed_values():
    observed = {(0, 0): 20, (0, 1): 10, (1, 0): 10, (1, 1): 20}
    data = table(observed | {(0, None): 30, (1, None): 30})

    def marginal(*counts, prior):
        return (
            sum(lgamma(n + prior) - lgamma(prior) for n in counts) + lgamma(2 * prior) - lgamma(sum(counts) + 2 * prior)
        )

    # Under BDeu both directions have the evidence of x -> y, in which the missing y sum to 1.
    odds = 2 * np.exp(2 * marginal(20, 10, prior=0.25) - marginal(30, 30, prior=0.5))
    post = polybn.posterior(data, missing="impute", over="dags")
    assert post.adjacencies.loc["x", "y"] == pytest.approx(odds / (1 + odds), abs=3 * post.settings["standard_error"])
    assert post.settings["standard_error"] < 0.1
    assert (post.exact, post.log_evidence) == (False, None)
    assert str(post).startswith("APPROXIMATE")
    assert "standard errors up to" in str(post)


@pytest.mark.usefixtures("short_chains")
def test_answers_the_questions_of_a_posterior():
    data = polybn.datasets.asia(400)[0][["smoke", "bronc", "dysp"]]
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.2)
    options = {
        "missing": "impute",
        "constraints": polybn.Constraints(roots=["smoke"]),
        "parent_prior": lambda child, parents: float(len(parents) < 2),
    }
    post = pickle.loads(pickle.dumps(polybn.posterior(data, **options)))
    assert post.edges.equals(polybn.posterior(data, **options).edges)
    assert not post.edges["smoke"].any()
    assert post.parent_sets("dysp")[frozenset(["smoke", "bronc"])] == 0
    assert post.average("edge").mean.to_numpy() == pytest.approx(post.edges.to_numpy(), abs=0.04)
    assert post.probability(present=[("smoke", "bronc"), ("bronc", "dysp")]) > 0.5
    assert len(post.sample(3)) == 3
    rows = pd.DataFrame(itertools.product(["no", "yes"], repeat=3), columns=data.columns)
    assert np.exp(post.log_predictive(rows)).sum() == pytest.approx(1)
    assert post.fit(data).dag.has_edge("bronc", "dysp")


@pytest.mark.usefixtures("short_chains")
@pytest.mark.filterwarnings("ignore:The chains have not mixed")
@pytest.mark.parametrize("method", ["exact", polybn.MCMC(chains=2, draws=10)])
def test_continuous_data_with_weights(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("xyz")).eval("y = x + y")
    data = data.mask(rng.random(data.shape) < 0.2)
    post = polybn.posterior(data, missing="impute", method=method, weights=rng.uniform(1, 2, 300))
    assert post.adjacencies.loc["x", "y"] > 0.99
    assert post.adjacencies.loc["x", "z"] < 0.5


def test_stopped_chains_return_their_completions_so_far(monkeypatch):
    step, calls = imputed.ImputedEngine._step, itertools.count()

    def interrupted(self, sampler, index, log_priors, context):
        if next(calls) == 19:
            context.interrupt()
        return step(self, sampler, index, log_priors, context)

    monkeypatch.setattr(imputed.ImputedEngine, "_step", interrupted)
    with pytest.warns(polybn.PolybnWarning, match="stopped with 5 of"):
        post = polybn.posterior(table({(0, 0): 30, (1, 1): 30, (0, None): 5}), missing="impute")
    assert post.settings["imputations"] == 10
