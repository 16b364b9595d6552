import collections

import numpy as np
import pytest

import naive
import polybn
from summing import OVER, Brute, all_scores, close, members
from support import as_local_scores


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 0], [4, 1, 2]]}])
def test_modular_features(rules, over):
    scores = all_scores(3, 5, 0.5)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    brute = Brute(scores, over, **rules)
    has = brute.flags()
    close(post.probability(), 1.0)
    close(post.probability(present=[(0, 1)], absent=[(2, 1)]), brute.mean(has[:, 0, 1] & ~has[:, 2, 1]))
    expected = brute.mean(has[:, 0, 3] & has[:, 1, 2] & ~has[:, 3, 4])
    close(post.probability(present=[(0, 3), (1, 2)], absent=[(3, 4)]), expected)
    close(post.probability(parents={2: [0, 4], 3: []}), brute.mean((brute.dags[:, 2] == 17) & (brute.dags[:, 3] == 0)))
    assert post.probability(present=[(1, 2), (2, 4), (4, 1)]) == 0
    assert post.probability(present=[(1, 2), (0, 3)], absent=[(1, 2)]) == 0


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
