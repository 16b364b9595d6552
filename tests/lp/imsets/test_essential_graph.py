import itertools

import naive
import polybn
from polybn import lp


def test_only_the_imsets_of_dags_have_essential_graphs():
    sets, accepted = [t for t in naive.subsets("abcd") if len(t) > 1], 0
    for values in itertools.product((0, 1), repeat=len(sets)):
        try:
            lp.essential_graph(lp.Vector(dict(zip(sets, values, strict=True)), space="characteristic", variables=4))
            accepted += 1
        except polybn.OptionError:
            pass
    assert accepted == 185


def test_the_essential_graph_is_the_cpdag_of_a_result():
    result = polybn.solve(polybn.datasets.asia(1000)[0])
    assert set(lp.essential_graph(lp.characteristic_imset(result)).edges) == set(result.cpdag.edges)
