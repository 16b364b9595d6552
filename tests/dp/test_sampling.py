"""Random draws against exact probabilities. All are seeded, so a pass or a failure repeats."""

import numpy as np
import pytest

import polybn
from polybn.dp._dense import pairwise
from summing import Brute, all_scores, assert_distributed_as
from support import as_local_scores, random_frame

LAYERS = {"layers": [[3], [0, 1, 2]], "forbidden": [(1, 2)]}


@pytest.mark.parametrize("over", ["orders", "dags"])
@pytest.mark.parametrize(
    ("gain", "rules"), [(0.0, {}), (-1.5, {}), (1e5, {}), (0.0, LAYERS), (0.0, {"required": [(2, 0)]})]
)
def test_samples_follow_the_posterior(gain, rules, over, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", 2)
    scores = [{s: score + gain * len(s) for s, score in own.items()} for own in all_scores(0, 4, 0.0)]
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    assert_distributed_as(post, Brute(scores, over, **rules))


def test_samples_follow_the_priors_of_the_user():
    def weight(variable, others):
        return (variable + 2 * sum(others) + 2) % 7 + (not others)

    scores = all_scores(1, 4, 0.0)
    rules = {"layers": [[3], [0, 1, 2]]}
    post = polybn.posterior(
        as_local_scores(scores), order_prior=weight, parent_prior=weight, constraints=polybn.Constraints(**rules)
    )
    assert_distributed_as(post, Brute(scores, "orders", weight, weight, **rules))


@pytest.mark.parametrize("over", ["orders", "dags"])
def test_samples_of_a_larger_network_match_its_edges_and_depend_on_the_seed_alone(over):
    frame = random_frame(2, 11, 40)
    post, alone = (polybn.posterior(frame, over=over, max_parents=2, threads=threads) for threads in (2, 1))
    exact, found = post.edges.to_numpy(), post.average("edge", draws=2000).mean.to_numpy()
    assert (np.abs(found - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / 2000) + 1 / 2000).all()
    first, same, other = (
        [list(dag.edges) for dag in p.sample(5, seed=s)] for p, s in [(post, 3), (alone, 3), (post, 4)]
    )
    assert first == same != other
