"""The sums with device="cuda", against brute force and against the CPU."""

import math

import numpy as np
import pandas as pd
import pytest

import naive
import polybn
from gpu import close
from polybn.dp._gpu import dag_sums, order_sums
from summing import Brute, all_scores, members
from support import as_local_scores, random_constraints, random_frame

pytestmark = pytest.mark.parametrize("over", ["orders", "dags"])


def on_gpu(scores, **options):
    return polybn.posterior(as_local_scores(scores), device="cuda", **options)


def assert_same_as_brute_force(post, brute):
    close(post.edges, brute.edges())
    assert post.log_evidence == pytest.approx(brute.log_evidence, abs=1e-8, rel=1e-15)
    for child in range(brute.n):
        by_mask, found = np.bincount(brute.dags[:, child], brute.chances, 2**brute.n), post.parent_sets(child)
        close([found.get(members(mask), 0.0) for mask in range(2**brute.n)], by_mask)
    if post.over == "dags":
        close(post.ancestors(), brute.ancestors())


def assert_same_as_cpu(data, **options):
    found, expected = (polybn.posterior(data, device=device, **options) for device in ("cuda", "cpu"))
    close(found.edges, expected.edges)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=2e-8, rel=1e-15)
    if found.over == "dags":
        close(found.ancestors(), expected.ancestors())
    return found, expected


@pytest.mark.parametrize(("n", "spread"), [(1, 3.0), (2, 3.0), (3, 200.0), (4, 1e5), (5, 3.0), (5, 200.0), (5, 1e5)])
def test_it_is_the_sum_over_all_networks(n, spread, over):
    scores = all_scores(n, n, spread)
    assert_same_as_brute_force(on_gpu(scores, over=over), Brute(scores, over))


@pytest.mark.parametrize("gain", [1e3, 1e7])
def test_scores_that_underflow_plain_floats(gain, over):
    """Each variable gains a lot for each parent, and no network can give all of them that."""
    scores = [{s: round(score * 8) / 8 + gain * len(s) for s, score in own.items()} for own in all_scores(2, 4)]
    post, brute = on_gpu(scores, over=over), Brute(scores, over)
    close(post.edges, brute.edges())
    assert post.log_evidence == pytest.approx(brute.log_evidence, abs=1e-7)


def test_scores_beyond_the_range_of_the_exponents_are_refused(over):
    scores = [{s: score + 1e9 * len(s) for s, score in own.items()} for own in all_scores(2, 4)]
    with pytest.raises(polybn.CheckError, match="beyond the range"):
        on_gpu(scores, over=over)


@pytest.mark.parametrize("seed", range(6))
def test_with_constraints(seed, over):
    scores, rules = all_scores(seed, 4, 1e5 if seed % 3 == 0 else 1.0), random_constraints(seed, 4)
    post = on_gpu(scores, over=over, constraints=polybn.Constraints(**rules))
    assert_same_as_brute_force(post, Brute(scores, over, **rules))


@pytest.mark.parametrize("rules", [{"layers": [[3, 0], [4, 1, 2]]}, {"layers": [[2], [0]]}])
def test_layers_and_modular_features(rules, over):
    scores = all_scores(3, 5, 0.5)
    post, brute = on_gpu(scores, over=over, constraints=polybn.Constraints(**rules)), Brute(scores, over, **rules)
    assert_same_as_brute_force(post, brute)
    has = brute.flags()
    expected = brute.mean(has[:, 0, 3] & has[:, 1, 2] & ~has[:, 3, 4])
    close(post.probability(present=[(0, 3), (1, 2)], absent=[(3, 4)]), expected)
    assert post.probability(present=[(1, 2), (2, 4), (4, 1)]) == 0


def odd_weight(variable, others):
    return (3 * variable + sum(other**2 for other in others) + 1) % 11 + (not others)


@pytest.mark.parametrize(
    ("option", "prior"), [("size", lambda v, s: 1 / math.comb(3, len(s))), (odd_weight, odd_weight)]
)
def test_priors_on_parent_sets(option, prior, over):
    scores = all_scores(0, 4)
    assert_same_as_brute_force(on_gpu(scores, over=over, parent_prior=option), Brute(scores, over, prior))


def test_a_prior_that_leaves_no_network(over):
    with pytest.raises(polybn.ConstraintError, match="prior weight 0"):
        on_gpu(all_scores(0, 3), over=over, parent_prior=lambda child, parents: len(parents))


def gaussian_frame(n, rows):
    rng = np.random.default_rng(rows)
    weights = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.25), 1)
    return pd.DataFrame(rng.normal(size=(rows, n)) @ np.linalg.inv(np.eye(n) - weights))


@pytest.mark.parametrize("rows", [100, 100_000])
@pytest.mark.parametrize("kind", ["discrete", "gaussian"])
def test_data_against_the_cpu(kind, rows, over):
    frame = random_frame(1, 11, rows) if kind == "discrete" else gaussian_frame(11, rows)
    found, _ = assert_same_as_cpu(frame.sample(frac=1, axis=1, random_state=0), over=over, max_parents=3)
    assert found.edges.to_numpy().max() > 0.5
    assert found.settings["device"] == "cuda"


def test_every_loop_of_the_kernels_against_the_cpu(over, monkeypatch):
    """Enough variables for the loops over high variables, in several launches, with weights that are all alike."""
    monkeypatch.setattr(order_sums, "MIDDLE_VARIABLES", 5)  # two transforms, and an outer variable
    monkeypatch.setattr(dag_sums, "_MIN_BLOCKS", 4)
    monkeypatch.setattr(dag_sums, "_TERMS_PER_LAUNCH", 2**17)
    assert_same_as_cpu(as_local_scores(all_scores(0, 15 if over == "orders" else 12, 0.5, 2)), over=over)


def test_independent_variables(over):
    """The empty network has nearly all the weight, so over DAGs all terms are equally large, and nearly all cancel."""
    rng = np.random.default_rng(0)
    scores = [{s: rng.normal() - 8 * len(s) for s in naive.subsets(set(range(11)) - {v}, 1)} for v in range(11)]
    assert_same_as_cpu(as_local_scores(scores), over=over)


def test_predictions(over):
    frame = random_frame(4, 4, 70)
    found, expected = assert_same_as_cpu(frame, over=over)
    close(found.log_predictive(frame[:2]), expected.log_predictive(frame[:2]))
    close(found.predict(frame.iloc[:1, :3], 3), expected.predict(frame.iloc[:1, :3], 3))


def test_the_same_input_gives_the_same_digits(over):
    first, second = (on_gpu(all_scores(0, 10, 0.5, 2), over=over) for _ in range(2))
    assert first.edges.equals(second.edges)
