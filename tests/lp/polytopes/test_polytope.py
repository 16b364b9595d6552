import itertools
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import naive
import polybn
from laboratory import COUNTEREXAMPLE, hull
from polybn import lp


@pytest.mark.parametrize(("n", "dags", "imsets"), [(2, 3, 2), (3, 25, 11), (4, 543, 185), (5, 29281, 8782)])
def test_vertices(n, dags, imsets):
    assert len(set(hull(n, "family").vertices)) == dags
    assert len(set(hull(n).vertices)) == imsets
    assert not hull(n).vertices[0]
    assert {lp.characteristic_imset(dag) for dag in hull(n).dags(hull(n).vertices[-1])} == {hull(n).vertices[-1]}


@pytest.mark.parametrize("space", ["standard", "characteristic"])
@pytest.mark.parametrize(
    ("n", "through", "edges", "inclusions"), [(3, (5, 8, 0), 33, 21), (4, (37, 113, 4), 4259, 756)]
)
def test_the_published_counts(space, n, through, edges, inclusions):
    body = hull(n, space)
    faces = [body.examine(facet) for facet in body.facets]
    assert all(face.is_facet for face in faces)
    places = Counter((face.through_complete, face.through_empty) for face in faces)
    assert (places[True, False], places[False, True], places[False, False]) == through
    assert len(faces) == sum(through)
    assert all(
        ("non-specific" in face.classes) == face.through_complete != ("specific" in face.classes) for face in faces
    )
    assert (len(body.edges), len(body.inclusion_edges)) == (edges, inclusions)
    assert set(map(frozenset, body.inclusion_edges)) < set(map(frozenset, body.edges))
    assert set(body.lattice_points) == set(body.vertices)


@pytest.mark.parametrize(("n", "facets"), [(3, 17), (4, 135)])
def test_the_family_polytope(n, facets):
    body = hull(n, "family")
    assert len(body.facets) == facets
    assert sum("non-negativity" in body.examine(facet).classes for facet in body.facets) == n * 2 ** (n - 1)
    jaakkola = lp.polyhedron(n, ["non-negativity", "cluster"], space="family")
    assert set(jaakkola.lattice_points) == set(body.vertices) == set(map(lp.family_vector, body.dags()))


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_unimodularity(n):
    """The matrix of c is a unit triangular one times a network matrix."""
    c, u = lp.transformation(n), lp.transformation(n, space="standard")
    zeta = np.array([[small <= large for large in c.index] for small in c.index], dtype=int)
    assert (np.tril(zeta) == np.eye(len(zeta))).all()
    assert (c.values == -zeta @ u.values).all()
    assert (u.values.min(axis=0) == -1).all()
    assert ((u == 1).sum() <= 1).all()
    assert ((u < 0).sum() == 1).all()
    if n == 3:
        minors = {round(np.linalg.det(c.values[:, own])) for own in itertools.combinations(range(12), 7)}
        assert minors == {-1, 0, 1}


@pytest.mark.parametrize("n", [3, 4, 5])
def test_the_neighbours_of_the_empty_and_the_complete_graph(n):
    body = hull(n)
    stars = [[(parent, child) for parent in t - {child}] for t in naive.subsets(body.variables) for child in t]
    expected = {frozenset(lp.characteristic_imset(star)) for star in stars if star}
    assert set(map(frozenset, body.neighbours([]))) == expected
    complete = body.vertices[-1]
    assert body.neighbours(complete) == body.inclusion_neighbours(complete)
    assert len(body.neighbours(complete)) == n * (n - 1) * 2 ** (n - 3)


@pytest.mark.parametrize(("n", "space"), [(3, "family"), (4, "standard")])
def test_neighbours_without_facets_equal_those_from_facets(n, space):
    body = hull(n, space)
    for vertex, *_ in body.orbits(body.vertices):
        assert set(body.neighbours(vertex)) == {end for edge in body.edges if vertex in edge for end in edge} - {vertex}


def test_greedy_search_stops_short_of_a_geometric_neighbour():
    rows = [(a, b, a ^ b) for a in (0, 1) for b in (0, 1)] * 25
    body, score = lp.polytope(range(3)), lp.data_vector(np.array(rows)).score
    empty = body.vertices[0]
    assert max(map(score, body.inclusion_neighbours(empty))) < score(empty) < max(map(score, body.neighbours(empty)))


@pytest.mark.parametrize(("n", "space"), [(3, "family"), (3, "standard"), (4, "characteristic")])
def test_membership_agrees_with_the_facets(n, space):
    body, rng, outcomes = hull(n, space), np.random.default_rng(n), set()
    for _ in range(25):
        picked = [body.vertices[number] for number in rng.integers(len(body.vertices), size=6)]
        weights = [Fraction(int(weight), 7) for weight in rng.integers(0, 4, 5)]
        pairs = list(zip([*weights, 1 - sum(weights)], picked, strict=True))
        point = lp.Vector(
            {key: sum(w * v[key] for w, v in pairs) for own in picked for key in own}, space=space, variables=n
        )
        cut = body.separate(point)
        outcomes.add(cut is None)
        assert (cut is None) == all(facet.holds(point) for facet in body.facets)
        assert cut is None or (cut in body.facets and not cut.holds(point))
    assert outcomes == {True, False}
    assert all(vertex in body for vertex in body.vertices[::5])


def test_membership_is_exact_for_five():
    tight = hull(5).examine(COUNTEREXAMPLE).tight
    centre = {key: Fraction(sum(vertex[key] for vertex in tight), 59) for key in hull(5).vertices[-1]}
    assert lp.Vector(centre, space="characteristic", variables=5) in hull(5)
    centre[frozenset("ce")] += Fraction(1, 10**30)
    beyond = lp.Vector(centre, space="characteristic", variables=5)
    assert hull(5).separate(beyond) == lp.Inequality(COUNTEREXAMPLE)


def test_only_facets_need_normaliz(monkeypatch):
    monkeypatch.setitem(sys.modules, "PyNormaliz", None)
    body = lp.polytope(3)
    assert body.examine("c(abc) <= 1").is_facet
    assert len(body.lattice_points) == 11
    with pytest.raises(polybn.PolybnError, match="pip install PyNormaliz"):
        _ = body.facets
