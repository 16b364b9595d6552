import numpy as np
import pytest

import naive
import polybn
from laboratory import as_graph
from polybn import lp
from support import random_frame


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu"])
def test_a_score_is_affine_in_both_imsets(score):
    frame = random_frame(1, 4, 60)
    vector, rows = lp.data_vector(frame, score=score), frame.values.tolist()
    assert (len(vector.t), len(vector.r)) == (16, 11)
    for dag in naive.all_dags(4)[::7]:
        expected = sum(naive.local_score(rows, child, sorted(parents), score) for child, parents in enumerate(dag))
        u, c = lp.standard_imset(as_graph(dag)), lp.characteristic_imset(as_graph(dag))
        assert vector.s - sum(t * u[key] for key, t in vector.t.items()) == pytest.approx(expected, abs=1e-9)
        assert vector.empty + sum(r * c[key] for key, r in vector.r.items()) == pytest.approx(expected, abs=1e-9)
        assert vector.score(u) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("score", ["bic", "bge"])
def test_the_data_vector_of_continuous_data(score):
    values = np.random.default_rng(0).normal(size=(40, 3)).cumsum(axis=1)
    for graph in map(as_graph, naive.all_dags(3)):
        assert lp.data_vector(values, score=score).score(graph) == pytest.approx(
            polybn.score_dag(values, graph, score=score)
        )


def test_a_score_that_is_not_equivalent_is_refused():
    with pytest.raises(polybn.OptionError, match="k2 is not score equivalent"):
        lp.data_vector(random_frame(0, 3, 20), score="k2")
