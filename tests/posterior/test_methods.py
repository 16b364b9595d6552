"""A new engine or sampler needs only a registration."""

import numpy as np
import pytest

import polybn
from polybn._posterior import methods
from polybn._posterior.engine import Diagnostics
from polybn._posterior.mcmc import chains
from summing import Brute, all_scores, close
from support import as_local_scores

SCORES = all_scores(0, 3, 0.5)
BRUTE = Brute(SCORES, "dags")


def all_choices(table):
    """Each DAG of `BRUTE`, as the indexes of its families."""
    pairs = zip(table.children().tolist(), table.masks[:, 0].tolist(), strict=True)
    index = {pair: family for family, pair in enumerate(pairs)}
    return np.array([[index[pair] for pair in enumerate(dag)] for dag in BRUTE.dags.tolist()])


class ListingEngine:
    settings_types, chains, has_ancestors = (), None, False

    def __init__(self, method, over, order_prior, device):
        self.settings, self.diagnostics = {"method": method}, Diagnostics(exact=True)

    def plan(self, names, factorization, context):
        pass

    def run(self, table, log_priors, context):
        self.choices = all_choices(table)
        weights = np.exp(table.scores[self.choices].sum(axis=1))
        self.weights = weights / weights.sum()
        self.family_probabilities = np.bincount(self.choices.ravel(), np.repeat(self.weights, 3))

    def finish(self):
        return True

    def sample(self, count, rng, context):
        return rng.choice(self.choices, count, p=self.weights)

    def log_expectation(self, log_factors, context):
        return np.log(self.weights @ np.exp(log_factors[self.choices].sum(axis=1)))


class IndependentSampler:
    def __init__(self, table, precedes, settings):
        self.choices = all_choices(table)

    def initial_state(self, rng):
        return None

    def advance(self, state, seeds, context):
        return state, self.choices[np.searchsorted(np.cumsum(BRUTE.chances), seeds / 2**32)]


def test_a_registered_engine_answers_the_questions(monkeypatch):
    monkeypatch.setitem(methods.ENGINES, "listing", ListingEngine)
    post = polybn.posterior(as_local_scores(SCORES), over="dags", method="listing")
    close(post.edges, BRUTE.edges())
    close(post.probability(present=[(0, 1), (1, 2)]), BRUTE.mean(BRUTE.flags()[:, [0, 1], [1, 2]].all(axis=1)))
    mean, error = post.average(lambda dag: dag.number_of_edges())
    assert abs(mean - BRUTE.edges().sum()) < 4 * error
    assert post.settings["method"] == "listing"
    assert "Exact" in str(post)
    with pytest.raises(polybn.OptionError, match="ancestor"):
        post.ancestors()


def test_a_registered_sampler_gets_chains_and_diagnostics(monkeypatch):
    monkeypatch.setitem(chains.SAMPLERS, "dags", IndependentSampler)
    post = polybn.posterior(as_local_scores(SCORES), over="dags", method="mcmc")
    np.testing.assert_allclose(post.edges, BRUTE.edges(), atol=0.03)
    assert not post.exact
    assert post.r_hat < 1.01
