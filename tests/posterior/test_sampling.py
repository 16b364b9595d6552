"""Draws and chains against exact probabilities. All are seeded, so a pass or a failure repeats."""

import collections
import warnings

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2

import naive
import polybn
from polybn._posterior.mcmc.diagnostics import convergence_diagnostics
from polybn.dp._dense import pairwise
from summing import Brute, all_scores, members
from support import as_local_scores, random_frame

LAYERS = {"layers": [[3], [0, 1, 2]], "forbidden": [(1, 2)]}


def assert_distributed_as(post, brute, count=4000):
    """A chi-squared test over whole networks, with the rare ones pooled."""
    seen = collections.Counter(
        tuple(sum(1 << p for p in dag.pred[v]) for v in dag) for dag in post.sample(count, seed=1)
    )
    observed, expected = np.array([seen[tuple(dag)] for dag in brute.dags.tolist()]), count * brute.chances
    assert observed.sum() == count
    common = expected >= 5
    observed, expected = (np.append(each[common], each[~common].sum()) for each in (observed, expected))
    assert common.sum() > 5
    assert chi2.sf(((observed - expected) ** 2 / np.maximum(expected, 1)).sum(), common.sum()) > 1e-3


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


def test_features_with_their_standard_errors():
    scores = all_scores(2, 4, 0.0)
    post, brute = polybn.posterior(as_local_scores(scores), over="dags"), Brute(scores, "dags")
    listed, has = [tuple(map(members, dag)) for dag in brute.dags], brute.flags()
    classes = collections.defaultdict(list)
    for dag, flags in zip(listed, has, strict=True):
        classes[naive.equivalence_key(dag)].append(flags)
    spouses = np.array(
        [[[a != b and any({a, b} <= s for s in dag) for b in range(4)] for a in range(4)] for dag in listed]
    )
    expected = {
        "ancestor": brute.ancestors(),
        "markov_blanket": brute.mean(has | has.transpose(0, 2, 1) | spouses),
        "compelled": brute.mean(np.array([np.all(classes[naive.equivalence_key(dag)], axis=0) for dag in listed])),
    }
    for name, exact in expected.items():
        mean, error = post.average(name, draws=3000)
        np.testing.assert_allclose(error, np.sqrt(exact * (1 - exact) / 3000), rtol=0.15)
        assert (np.abs(mean - exact) <= 4 * error).all(axis=None)
    mean, error = post.average(lambda dag: dag.number_of_edges(), draws=3000)
    assert abs(mean - brute.edges().sum()) < 4 * error < 0.1
    with pytest.raises(polybn.OptionError, match="nearest is 'markov_blanket'"):
        post.average("blanket")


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


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregressive_series(memory):
    traces = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 200_000, 1)), axis=1)
    r_hat, effective = convergence_diagnostics(traces)
    assert effective[0] == pytest.approx(800_000 * (1 - memory) / (1 + memory), rel=0.1)
    assert r_hat[0] < 1.005
    traces[0] += 3 * traces.std()
    assert convergence_diagnostics(traces).r_hat[0] > 1.5
