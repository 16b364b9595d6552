from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import naive
import polybn
from polybn import lp

SPACES = ("family", "standard", "characteristic")
GRAPHS = lp.polytope(4).dags()[::9]


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("c(ba)+2*c(a, c) - 0.5c(abc)<=1", "c(ab) + 2c(ac) - 1/2 c(abc) ≤ 1"),
        ("1 + u() ≥ u(a) - 2/3 u(ab)", "u(∅) - u(a) + 2/3 u(ab) ≥ -1"),
        ("eta(lung|smoke) + η(a|bc) + eta(a|smoke,) == 1", "η(a|smoke,) + η(a|bc) + η(lung|smoke) = 1"),
        ('c(age >= 65, "x (cm), y") - c(ab) + c(ab) >= 1', 'c(age >= 65,"x (cm), y") ≥ 1'),
    ],
)
def test_text_is_read_and_printed(text, printed):
    assert str(lp.Inequality(text)) == printed
    assert lp.Inequality(printed) == lp.Inequality(text)


@pytest.mark.parametrize(
    "text",
    ["", "c(ab)", "c(ab) <=", "c(ab) < 1", "0 <= c(ab) <= 1", "c(ab) c(ac) <= 1", "c(ab) + u(ab) <= 1", "1 <= 2",
     "c(a) <= 1", "c(aa) <= 1", "eta(ab) <= 1", "eta(a|a) <= 1", "1/0 c(ab) <= 1", "c(ab <= 1", "c(a,,b) <= 1"],
)  # fmt: skip
def test_bad_text_is_refused(text):
    with pytest.raises(polybn.OptionError):
        lp.Inequality(text)


def test_equality_is_up_to_a_factor():
    one = lp.Inequality({("a", "b"): 1, ("a", "c"): -1}, "<=", 0.5)
    assert len({one, lp.Inequality("2c(ac) - 2c(ab) >= -1")}) == 1
    assert one != lp.Inequality("c(ab) - c(ac) >= 1/2")
    assert one.slack([("a", "b"), ("b", "c")]) == Fraction(-1, 2)
    assert not one.holds([("a", "b"), ("b", "c")])
    assert one.to("standard", variables=3).slack([("a", "b")]) == Fraction(-1, 2)


@pytest.mark.parametrize("space", SPACES[1:])
def test_every_form_has_the_same_slack(space):
    rng = np.random.default_rng(0)
    sets = [t for t in naive.subsets("abcd") if space == "standard" or len(t) > 1]
    given = lp.Inequality({t: rng.integers(-5, 6) for t in sets}, "<=", 3, space=space, variables=4)
    forms = [given.to(first).to(second) for first in SPACES for second in SPACES]
    for graph in GRAPHS:
        point = (lp.standard_imset if space == "standard" else lp.characteristic_imset)(graph)
        slack = 3 - sum(value * point[key] for key, value in given.coefficients.items())
        assert {form.slack(each) for form in forms for each in (graph, point)} == {slack}


def test_k_clusters_and_their_images():
    for cluster in lp.inequalities("k-cluster", 4):
        members, k = cluster.members, cluster.k
        m = {t: len(t & members) - k for t in naive.subsets("abcd") if len(t & members) > k}
        assert cluster.to("standard") == lp.Inequality(m, ">=", 0, space="standard")
        listed = lp.Inequality(str(cluster), variables=4)
        assert listed == cluster
        assert listed.to("characteristic") == cluster.to("characteristic")
        for graph in GRAPHS:
            spare = sum(len(members & set(graph.pred[v])) < k for v in members) - k
            assert cluster.slack(graph) == cluster.slack(lp.standard_imset(graph)) == spare >= 0
    assert str(lp.Cluster(["a", "b", "c"]).to("characteristic")) == "c(ab) + c(ac) + c(bc) - c(abc) ≤ 2"
    assert not lp.Cluster(range(3)).holds(lp.family_vector(nx.cycle_graph(3, nx.DiGraph)))


@pytest.mark.parametrize(
    ("family", "counts"),
    [
        ("non-negativity", [4, 12, 32]),
        ("convexity", [2, 3, 4]),
        ("cluster", [1, 4, 11]),
        ("k-cluster", [1, 5, 17]),
        ("imset-bound", [1, 4, 11]),
        ("equalities", [3, 4, 5]),
        ("specific", [4, 18, 166, 7579]),
        ("non-specific", [1, 5, 37]),
    ],
)
def test_the_families_have_the_published_sizes_and_are_valid(family, counts):
    assert [len(lp.inequalities(family, n)) for n in range(2, 2 + len(counts))] == counts
    assert len(set(lp.inequalities(family, 4))) == counts[2]
    assert all(each.holds(graph) for each in lp.inequalities(family, 4) for graph in GRAPHS[::6])


def test_non_specific_inequalities_are_supermodular():
    sets = naive.subsets("abcd")
    for inequality in lp.inequalities("non-specific", 4):
        m = dict.fromkeys(sets, 0) | dict(inequality.coefficients)
        assert all(m[c | d] + m[c & d] >= m[c] + m[d] for c in sets for d in sets)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lp.Inequality("eta(a|b) >= 0", variables=3).to("standard"), "not score equivalent"),
        (lambda: lp.Inequality("c(ab) <= 1").to("standard"), "Give variables="),
        (lambda: lp.Inequality("c(ab) <= 1").to("family", variables=20), "at most 12"),
        (lambda: lp.Inequality("c(ax) <= 1", variables=3), "Unknown variable 'x'"),
        (lambda: lp.inequalities("specific", 3)[0].slack(GRAPHS[0]), "is over 3 variables"),
        (lambda: lp.inequalities("non-specific", 5), "long_run=True"),
        (lambda: lp.inequalities("specific", 6), "up to 5"),
        (lambda: lp.inequalities("clustr", 3), "nearest is 'cluster'"),
        (lambda: lp.Cluster(["a", "b"], k=2), "at least 3"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(polybn.OptionError, match=words):
        call()
