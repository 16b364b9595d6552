import math

import pytest

import polybn
from summing import OVER, Brute, all_scores, assert_same
from support import as_local_scores


def odd_weight(variable, others):
    return (3 * variable + sum(other**2 for other in others) + 1) % 11 + (not others)


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize(
    ("option", "prior"),
    [
        ("size", lambda v, s: 1 / math.comb(3, len(s))),
        ({(0, 1): 20.0, (3, 2): 0.1}, lambda v, s: 20 ** (v == 1 and 0 in s) * 0.1 ** (v == 2 and 3 in s)),
        (odd_weight, odd_weight),
    ],
)
def test_priors_on_parent_sets(option, prior, over):
    scores = all_scores(0, 4)
    assert_same(polybn.posterior(as_local_scores(scores), over=over, parent_prior=option), Brute(scores, over, prior))


@pytest.mark.parametrize("spread", [1.0, 1e5])
@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 0], [4, 1, 2]], "roots": [3, 0]}, {"layers": [[2], [0]]}])
def test_priors_on_predecessor_sets(rules, spread, low):
    scores, by_position = all_scores(1, 5, spread), {0: [5, 1, 0.1, 0, 2], 4: [1, 1, 3, 9, 0.5]}
    for option, place in [
        (odd_weight, odd_weight),
        (by_position, lambda v, before: by_position.get(v, [1] * 5)[len(before)]),
    ]:
        post = polybn.posterior(as_local_scores(scores), order_prior=option, constraints=polybn.Constraints(**rules))
        assert_same(post, Brute(scores, "orders", place=place, **rules))
