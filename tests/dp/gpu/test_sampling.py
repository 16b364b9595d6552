"""Draws with device="cuda" against exact probabilities. All are seeded, so a pass or a failure repeats."""

import numpy as np
import pytest

import polybn
from polybn.dp._gpu import order_sums, sampling
from summing import Brute, all_scores, assert_distributed_as
from support import as_local_scores, random_frame

LAYERS = {"layers": [[3], [0, 1, 2]], "forbidden": [(1, 2)]}


@pytest.mark.parametrize("over", ["orders", "dags"])
@pytest.mark.parametrize(("gain", "rules"), [(-1.5, {}), (1e5, {}), (0.0, LAYERS)])
def test_samples_follow_the_posterior(gain, rules, over, monkeypatch):
    monkeypatch.setattr(sampling, "DRAWS_AT_ONCE", 1500)
    scores = [{s: score + gain * len(s) for s, score in own.items()} for own in all_scores(0, 4, 0.0)]
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules), device="cuda")
    assert_distributed_as(post, Brute(scores, over, **rules))


def weight(variable, others):
    return (variable + 2 * sum(others) + 2) % 7 + (not others)


@pytest.mark.parametrize(
    ("option", "prior"), [(weight, weight), ({1: [1, 0, 3, 20]}, lambda v, s: [1, 0, 3, 20][len(s)] if v == 1 else 1)]
)
def test_samples_follow_the_priors_of_the_user(option, prior):
    scores = all_scores(1, 4, 0.0)
    post = polybn.posterior(as_local_scores(scores), order_prior=option, parent_prior=weight, device="cuda")
    assert_distributed_as(post, Brute(scores, "orders", weight, prior))


@pytest.mark.parametrize("over", ["orders", "dags"])
def test_samples_of_a_larger_network_match_its_edges_and_depend_on_the_seed_alone(over, monkeypatch):
    monkeypatch.setattr(order_sums, "MIDDLE_VARIABLES", 1)
    post = polybn.posterior(random_frame(2, 11, 40), over=over, max_parents=2, device="cuda")
    exact, found = post.edges.to_numpy(), post.average("edge", draws=2000).mean.to_numpy()
    assert (np.abs(found - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / 2000) + 1 / 2000).all()
    first, same, other = ([list(dag.edges) for dag in post.sample(5, seed=seed)] for seed in (3, 3, 4))
    assert first == same != other
