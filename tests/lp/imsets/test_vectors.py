import itertools
from fractions import Fraction

import networkx as nx
import pytest

import naive
import polybn
from laboratory import as_graph
from polybn import lp


def test_the_three_encodings_of_an_immorality():
    dag, s = nx.DiGraph([("a", "c"), ("b", "c")]), frozenset
    assert lp.family_vector(dag) == {("a", s()): 1, ("b", s()): 1, ("c", s("ab")): 1}
    assert lp.standard_imset(dag) == {s(): 1, s("a"): -1, s("b"): -1, s("ab"): 1}
    assert dict(lp.characteristic_imset(dag)) == {s("ac"): 1, s("bc"): 1, s("abc"): 1}
    assert lp.characteristic_imset(list(dag.edges))["a", "b"] == 0
    assert [lp.characteristic_imset(dag).get(s(key), "none") for key in ("a", "ab", "ac")] == ["none", "none", 1]
    assert str(lp.standard_imset(nx.DiGraph([("x", "yy")]))) == "0"


def test_imsets_follow_their_definitions_and_decide_equivalence():
    classes = {}
    for dag in naive.all_dags(4):
        c, u = lp.characteristic_imset(as_graph(dag)), lp.standard_imset(as_graph(dag))
        assert dict(c) == {t: 1 for t in naive.subsets(range(4)) if len(t) > 1 and any(t - {i} <= dag[i] for i in t)}
        assert all(c[t] == 1 - sum(u[s] for s in u if t <= s) for t in naive.subsets(range(4)) if len(t) > 1)
        assert lp.standard_imset(c) == u
        assert lp.characteristic_imset(u) == c
        classes.setdefault(c, []).append(dag)
    assert len(classes) == len({naive.equivalence_key(dag) for dag in naive.all_dags(4)}) == 185
    for (c, members), other in zip(classes.items(), itertools.cycle(list(classes.values())[1:3])):
        assert set(lp.essential_graph(c).edges) == set().union(*map(naive.edges, members))
        assert lp.markov_equivalent(as_graph(members[0]), as_graph(members[-1]))
        assert lp.markov_equivalent(c, as_graph(other[0])) == (other is members)


def test_the_maps_are_affine_and_exact_on_fractional_points():
    graphs = [as_graph(dag) for dag in naive.all_dags(4)[100:400:100]]
    weights = [Fraction(1, 6), Fraction(1, 3), Fraction(1, 2)]

    def mixture(encode):
        points = [encode(graph) for graph in graphs]
        entries = {key: sum(w * p[key] for w, p in zip(weights, points, strict=True)) for q in points for key in q}
        return lp.Vector(entries, space=points[0].space, variables=range(4))

    eta, u, c = map(mixture, (lp.family_vector, lp.standard_imset, lp.characteristic_imset))
    assert lp.standard_imset(eta) == lp.standard_imset(c) == u
    assert lp.characteristic_imset(eta) == lp.characteristic_imset(u) == c


def test_a_large_network_with_odd_names():
    frame, truth = polybn.datasets.parity2(300)
    truth = nx.relabel_nodes(truth, {"x1": 0, "x2": ("t", 1), "x3": "a b"})
    frame.columns = list(truth)
    u, c = lp.standard_imset(truth), lp.characteristic_imset(truth)
    assert len(u) <= 200
    assert lp.standard_imset(c) == u
    assert lp.characteristic_imset(u) == c
    assert set(truth.edges) <= set(lp.essential_graph(c).edges)
    assert lp.Cluster(list(truth)).slack(truth) == 77
    assert lp.data_vector(frame).score(truth) == pytest.approx(polybn.score_dag(frame, truth), abs=1e-7)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lp.standard_imset([("a", "b"), ("b", "a")]), "cycle through 'a', 'b'"),
        (lambda: lp.standard_imset(nx.Graph([("a", "b")])), "not this Graph"),
        (lambda: lp.family_vector(lp.standard_imset([("a", "b")])), "no family vector"),
        (lambda: lp.characteristic_imset([(parent, 99) for parent in range(40)]), "subsets of 40"),
        (lambda: lp.characteristic_imset([("smoke", "lung")])["smok", "lung"], "nearest is 'smoke'"),
        (lambda: lp.Vector({("a", "b"): float("nan")}, space="standard", variables=2), "finite"),
        (lambda: lp.Vector({"a": 1}, space="characteristic", variables=2), "two or more"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(polybn.OptionError, match=words):
        call()
