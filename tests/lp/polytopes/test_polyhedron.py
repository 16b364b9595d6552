import itertools
from fractions import Fraction

import pytest

import naive
import polybn
from laboratory import hull
from polybn import lp


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_the_weaker_conjecture(n):
    """The cluster inequalities are some of the non-specific ones, and suffice."""
    assert set(lp.polyhedron(n, ["specific", "cluster"]).lattice_points) == set(hull(n).vertices)
    assert all("non-specific" in hull(n).examine(each).classes for each in lp.inequalities("cluster", n))


def test_a_fractional_vertex_of_jaakkolas_relaxation():
    jaakkola = lp.polyhedron(3, ["non-negativity", "cluster"], space="family")
    (point,) = set(jaakkola.vertices) - set(hull(3, "family").vertices)
    assert set(point.values()) == {Fraction(1, 2)}
    assert point in jaakkola
    assert hull(3).separate(point) == lp.Inequality("c(abc) <= 1")
    assert set(jaakkola.image("standard").vertices) == set(
        lp.polyhedron(3, ["specific", "cluster"], space="standard").vertices
    )


@pytest.mark.parametrize("n", [3, 4])
def test_convexity_and_non_negativity_map_to_the_specific_inequalities(n):
    names = "abcd"[:n]
    choices = [[(child, parents) for parents in naive.subsets(set(names) - {child})] for child in names]
    graphs = (lp.Vector(dict.fromkeys(own, 1), space="family", variables=n) for own in itertools.product(*choices))
    images, specific = set(map(lp.characteristic_imset, graphs)), lp.polyhedron(n, "specific")
    assert set(specific.vertices) <= images == set(specific.lattice_points)


def test_orbits():
    assert [len(hull(n).orbits(hull(n).vertices)) for n in (3, 4)] == [5, 20]
    assert len(hull(4, "family").orbits(hull(4, "family").vertices)) == 31  # the unlabelled DAGs
    assert sorted(map(len, hull(3).orbits(hull(3).facets))) == [1, 1, 1, 1, 3, 3, 3]
    assert sorted(map(len, hull(3).orbits(hull(3).inclusion_edges))) == [3, 3, 3, 6, 6]


def test_polyhedra_that_are_flat_empty_or_off_the_equalities():
    flat = lp.polyhedron(3, [*hull(3).facets, "c(ab) = 0"])
    assert (len(flat.vertices), flat.dimension, flat.equalities) == (5, 3, (lp.Inequality("c(ab) = 0"),))
    assert flat.separate([("a", "b")]) == lp.Inequality("c(ab) = 0")
    empty = lp.polyhedron(3, ["specific", "cluster", "c(ab) >= 2"])
    assert (empty.vertices, empty.lattice_points, empty.edges, empty.dimension) == ((), (), (), -1)
    assert hull(3, "standard").separate(lp.Vector({"a": 1}, space="standard", variables=3)).sense == "="


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lp.polytope(6), "2 to 5 variables"),
        (lambda: lp.polytope(10**9), "2 to 5 variables"),
        (lambda: lp.polytope(3, space="famly"), "nearest is 'family'"),
        (lambda: lp.polytope(5).facets, "at most 4 variables"),
        (lambda: lp.polytope(5).edges, "at most 4 variables"),
        (lambda: lp.polyhedron(5, "cluster").vertices, "at most 4 variables"),
        (lambda: lp.polyhedron(3, "non-specific").vertices, "not bounded"),
        (lambda: lp.polyhedron(3, "non-negativity"), "not score equivalent"),
        (lambda: hull(3).neighbours(lp.Vector({("a", "b"): 0.5}, space="characteristic", variables=3)), "not a vertex"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(polybn.OptionError, match=words):
        call()
