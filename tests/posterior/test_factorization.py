import pytest

import polybn
from summing import OVER, Brute, all_scores, assert_same
from support import as_local_scores, random_frame


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize(
    "rules",
    [
        {"layers": [[3, 0], [4, 1, 2]]},
        {"layers": [[1, 4, 2], [0, 3]], "roots": [1, 4, 2]},
        {"layers": [[2], [0], [1, 3], [4]]},
        {"layers": [[2], [0]]},
        {"allowed": [(0, 1), (1, 0), (2, 3), (3, 4)]},
    ],
)
def test_parts_that_are_summed_apart(rules, over):
    scores = all_scores(0, 5)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    assert_same(post, Brute(scores, over, **rules))


def test_layers_of_78_and_22_variables():
    frame, truth = polybn.datasets.parity2(600)
    names = list(frame)
    allowed = [(parent, child) for parent in names for child in names[78:] if parent != child]
    rules = polybn.Constraints(layers=[names[:78], names[78:89], names[89:]], allowed=allowed)
    post = polybn.posterior(frame, max_parents=2, constraints=rules)
    pairs = [
        child for child in names if truth.in_degree(child) == 2 and all(p in names[:78] for p in truth.pred[child])
    ]
    assert pairs
    assert all(post.probability(parents={child: truth.pred[child]}) > 0.9 for child in pairs)
    assert not post.edges.iloc[:, :78].to_numpy().any()
    assert all(set(draw.pred[child]) >= set(truth.pred[child]) for draw in post.sample(3) for child in pairs)


@pytest.mark.parametrize("over", OVER)
def test_too_many_variables_are_refused_before_scoring(over):
    def score(data, child, parents):
        raise AssertionError("scoring has begun")

    with pytest.raises(polybn.MemoryLimitError, match=r"40 variables needs [\d.]+ TiB.*layers.*'mcmc'"):
        polybn.posterior(random_frame(0, 40, 50), over=over, score=score, max_parents=2, memory_limit="16GiB")
