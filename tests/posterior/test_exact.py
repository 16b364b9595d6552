import numpy as np
import pytest

import naive
import polybn
from summing import OVER, Brute, all_scores, assert_same, close
from support import as_local_scores, random_constraints, random_frame


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("spread", [3.0, 200.0, 1e5])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_it_is_the_sum_over_all_networks(n, spread, over, low):
    for seed, most in [(0, None), (1, 2)]:
        scores = all_scores(seed, n, spread, most)
        assert_same(polybn.posterior(as_local_scores(scores), over=over), Brute(scores, over))


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("gain", [100, 315, 319, 325, 331, 660, 1e5])
def test_scores_that_underflow_plain_floats(gain, over, low):
    """Each variable gains with each parent, and no network can give all of them that.

    The middle gains put a block's weights just within, and just beyond, the range of a float.
    """
    scores = [{s: score + gain * len(s) for s, score in own.items()} for own in all_scores(2, 5)]
    assert_same(polybn.posterior(as_local_scores(scores), over=over), Brute(scores, over))


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("seed", range(16))
def test_with_constraints(seed, over):
    n = 5 if seed < 6 else 4
    scores, rules = all_scores(seed, n, 1e5 if seed % 3 == 0 else 1.0), random_constraints(seed, n)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    assert_same(post, Brute(scores, over, **rules))


@pytest.mark.parametrize("over", OVER)
def test_more_variables_than_brute_force_can_list(over, monkeypatch):
    """Equal weights make all edges alike, and the closed form of the prior's total must then equal the DP's."""
    flat = [dict.fromkeys(naive.subsets(set(range(14)) - {v}, 2), -7.0) for v in range(14)]
    post = polybn.posterior(as_local_scores(flat), over=over)
    close(post.log_evidence, -98.0)
    close(post.edges, post.edges.iloc[0, 1] * (1 - np.eye(14)))

    frame = random_frame(0, 14, 60)
    post, turned = (polybn.posterior(data, over=over, max_parents=2) for data in (frame, frame.iloc[:, ::-1]))
    close(turned.edges.loc[frame.columns, frame.columns], post.edges)
    assert post.edges.to_numpy().max() > 0.5
