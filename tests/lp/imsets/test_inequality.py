from fractions import Fraction

import numpy as np
import pytest

import naive
import polybn
from laboratory import GRAPHS
from polybn import lp

SPACES = ("family", "standard", "characteristic")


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
