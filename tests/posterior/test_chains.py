"""Random draws against exact probabilities. All are seeded, so a pass or a failure repeats."""

import warnings

import numpy as np
import pytest

import polybn
from summing import all_scores
from support import as_local_scores, random_frame


@pytest.mark.parametrize("layer_size", [1, 2, 3, 8])
@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 5], [0, 1]], "required": [(2, 6)], "roots": [4]}])
def test_mcmc_finds_the_exact_answer_within_its_own_errors(layer_size, rules):
    scores, constraints = as_local_scores(all_scores(0, 7, 1.0, most=2)), polybn.Constraints(**rules)
    exact = polybn.posterior(scores, constraints=constraints)
    post = polybn.posterior(scores, constraints=constraints, method=polybn.MCMC(draws=3000, layer_size=layer_size))
    mean, error = post.average("edge")
    np.testing.assert_allclose(mean, post.edges, atol=1e-12)
    assert (np.abs(post.edges - exact.edges) <= 4.5 * error + 2e-4).all(axis=None)
    assert error.max(axis=None) < 0.02
    assert (post.exact, post.log_evidence) == (False, None)
    assert post.r_hat < 1.02
    assert 500 < post.effective_draws <= 12000
    feature = {"present": [(3, 0)], "absent": [(5, 1)]}
    assert post.probability(**feature) == pytest.approx(exact.probability(**feature), abs=0.03)


def test_mcmc_beyond_64_variables_at_any_thread_count():
    frame = random_frame(0, 70, 40)
    with warnings.catch_warnings(action="ignore", category=polybn.PolybnWarning):
        one, two = (polybn.posterior(frame, method=polybn.MCMC(draws=10), max_parents=1, threads=t) for t in (1, 2))
    assert one.edges.equals(two.edges)
    assert one.edges.iloc[64:].to_numpy().any()
    assert all(polybn.score_dag(frame, dag) < 0 for dag in one.sample(3))  # which refuses a cycle


def test_chains_that_cannot_meet_are_reported():
    """Two orders of six variables have all the weight, and each is the reverse of the other."""
    scores = all_scores(0, 6, 0.0)
    for v in range(6):
        scores[v][frozenset(range(v))] = scores[v][frozenset(range(v + 1, 6))] = 500.0
    with pytest.warns(polybn.PolybnWarning, match="have not mixed"):
        post = polybn.posterior(as_local_scores(scores), method=polybn.MCMC(chains=12, draws=20, layer_size=1))
    assert post.r_hat > 1.05


def test_mcmc_that_is_cut_short_says_so():
    scores = as_local_scores(all_scores(0, 5))
    polybn.posterior(scores, method="mcmc")
    with pytest.warns(polybn.PolybnWarning) as caught:
        post = polybn.posterior(scores, method=polybn.MCMC(draws=10**6), time_limit=1)
    assert "chains were stopped" in str(caught[0].message)
    assert post.edges.sum(axis=None) > 0
