"""What only the sum over orders has: priors on predecessors, and pieces."""

import numpy as np
import pytest

import polybn
from gpu import close
from summing import Brute, all_scores
from support import as_local_scores

SCORES = as_local_scores(all_scores(0, 13, 0.5, 2))


def odd_weight(variable, others):
    return (3 * variable + sum(other**2 for other in others) + 1) % 11 + (not others)


@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 0], [4, 1, 2]], "roots": [3, 0]}])
def test_priors_on_predecessor_sets(rules):
    scores, by_position = all_scores(1, 5), {0: [5, 1, 0.1, 0, 2], 4: [1, 1, 3, 9, 0.5]}
    for option, weight in [
        (odd_weight, odd_weight),
        (by_position, lambda v, before: by_position.get(v, [1] * 5)[len(before)]),
    ]:
        options = {"order_prior": option, "constraints": polybn.Constraints(**rules), "device": "cuda"}
        post, brute = (
            polybn.posterior(as_local_scores(scores), **options),
            Brute(scores, "orders", place=weight, **rules),
        )
        close(post.edges, brute.edges())
        close(post.log_evidence, brute.log_evidence)


@pytest.mark.parametrize("prior", [odd_weight, {0: list(range(11)), 9: [1] * 10 + [50], 10: list(range(11, 0, -1))}])
def test_priors_on_the_predecessors_of_high_variables(prior, middle):
    scores = as_local_scores(all_scores(0, 11, 0.5, 2))
    found, expected = (polybn.posterior(scores, order_prior=prior, device=device) for device in ("cuda", "cpu"))
    close(found.edges, expected.edges)
    close(found.log_evidence, expected.log_evidence)


@pytest.mark.parametrize(("memory", "pieces"), [(500_000, 2), (250_000, 4)])
def test_a_job_past_the_free_memory_is_cut_into_pieces(memory, pieces, free_memory):
    free_memory(memory)
    rules = polybn.Constraints(required=[(12, 11)])  # half of the pieces have no weight
    assert polybn.estimate(SCORES, constraints=rules, device="cuda").methods.loc["orders", "pieces"] == pieces
    with pytest.warns(polybn.PolybnWarning, match=f"cut into {pieces} pieces"):
        found = polybn.posterior(SCORES, constraints=rules, device="cuda")
    expected = polybn.posterior(SCORES, constraints=rules)
    close(found.edges, expected.edges)
    close(found.log_evidence, expected.log_evidence)
    exact, sampled = expected.edges.to_numpy(), found.average("edge", draws=1000).mean.to_numpy()
    assert (np.abs(sampled - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / 1000) + 1e-3).all()


def test_tiny_probabilities_keep_their_digits():
    scores = as_local_scores(all_scores(0, 5, 100.0))
    found, expected = (polybn.posterior(scores, device=device).parent_sets(0) for device in ("cuda", "cpu"))
    assert min(expected.values()) < 1e-50
    assert found == pytest.approx(expected, rel=1e-8, abs=0)
