import functools
import itertools
import json
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import naive
import polybn
from polybn import lp
from polybn._cli import run_command
from polybn.lp._imsets import exact_arithmetic

COUNTEREXAMPLE = (
    "-c(ab) + 2c(ac) + 3c(ae) + c(bc) - c(bd) + 2c(cd) + 5c(ce) + 3c(de) + 2c(abc) + 4c(abd) + 3c(abe) + c(acd) "
    "- 2c(ace) + 2c(bcd) - c(bce) - 3c(cde) - 5c(abcd) - 2c(abce) - 3c(abde) - c(acde) + c(bcde) + 5c(abcde) ≤ 16"
)


@functools.cache
def hull(n, space="characteristic"):
    return lp.polytope(n, space=space)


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


@pytest.mark.parametrize(("n", "reduced"), [(2, 1), (3, 8), (4, 117)])
def test_the_stronger_conjecture_holds_up_to_four(n, reduced):
    body = hull(n, "standard")
    assert sum(body.examine(each).is_facet for each in lp.inequalities("specific", n)) == reduced
    assert set(lp.polyhedron(n, ["specific", "non-specific"], space="standard").vertices) == set(body.vertices)


def test_the_stronger_conjecture_fails_for_five():
    face = hull(5).examine(COUNTEREXAMPLE)
    assert (face.valid, face.is_facet, len(face.tight), face.classes) == (True, True, 59, ())
    assert str(face.inequality) == COUNTEREXAMPLE
    weaker, stronger = (hull(5).examine(COUNTEREXAMPLE.replace("16", bound)) for bound in ("17", "15"))
    assert (weaker.valid, weaker.is_facet, weaker.dimension) == (True, False, -1)
    assert (stronger.valid, stronger.is_facet, set(stronger.violated)) == (False, False, set(face.tight))
    assert hull(5).examine(lp.Cluster(list("abc"), k=2)).classes == ("non-specific", "k-cluster")


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_the_weaker_conjecture(n):
    """The cluster inequalities are some of the non-specific ones, and suffice."""
    assert set(lp.polyhedron(n, ["specific", "cluster"]).lattice_points) == set(hull(n).vertices)
    assert all("non-specific" in hull(n).examine(each).classes for each in lp.inequalities("cluster", n))


@pytest.mark.parametrize(("n", "facets"), [(3, 17), (4, 135)])
def test_the_family_polytope(n, facets):
    body = hull(n, "family")
    assert len(body.facets) == facets
    assert sum("non-negativity" in body.examine(facet).classes for facet in body.facets) == n * 2 ** (n - 1)
    jaakkola = lp.polyhedron(n, ["non-negativity", "cluster"], space="family")
    assert set(jaakkola.lattice_points) == set(body.vertices) == set(map(lp.family_vector, body.dags()))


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


def test_orbits():
    assert [len(hull(n).orbits(hull(n).vertices)) for n in (3, 4)] == [5, 20]
    assert len(hull(4, "family").orbits(hull(4, "family").vertices)) == 31  # the unlabelled DAGs
    assert sorted(map(len, hull(3).orbits(hull(3).facets))) == [1, 1, 1, 1, 3, 3, 3]
    assert sorted(map(len, hull(3).orbits(hull(3).inclusion_edges))) == [3, 3, 3, 6, 6]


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


def test_polyhedra_that_are_flat_empty_or_off_the_equalities():
    flat = lp.polyhedron(3, [*hull(3).facets, "c(ab) = 0"])
    assert (len(flat.vertices), flat.dimension, flat.equalities) == (5, 3, (lp.Inequality("c(ab) = 0"),))
    assert flat.separate([("a", "b")]) == lp.Inequality("c(ab) = 0")
    empty = lp.polyhedron(3, ["specific", "cluster", "c(ab) >= 2"])
    assert (empty.vertices, empty.lattice_points, empty.edges, empty.dimension) == ((), (), (), -1)
    assert hull(3, "standard").separate(lp.Vector({"a": 1}, space="standard", variables=3)).sense == "="


@pytest.mark.parametrize("seed", range(10))
def test_the_exact_simplex_and_rank(seed):
    rng = np.random.default_rng(seed)
    columns, target = rng.integers(0, 2, (12, 6)), rng.integers(0, 2, 6) | np.eye(6, dtype=int)[0]
    inside = linprog(np.ones(12), A_eq=columns.T, b_eq=target)
    least, _ = exact_arithmetic.minimise(columns, 1, target.tolist(), 10**6)
    assert least == pytest.approx(inside.fun) if inside.success else least > 1000
    assert (exact_arithmetic.minimise(columns, 0, target.tolist(), 1)[0] == 0) == inside.success
    assert exact_arithmetic.in_cone(columns[columns.any(axis=1)], target) == inside.success
    low = rng.integers(-3, 4, (9, seed)) @ rng.integers(-3, 4, (seed, 7))
    assert exact_arithmetic.rank(low) == np.linalg.matrix_rank(low)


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


def test_only_facets_need_normaliz(monkeypatch):
    monkeypatch.setitem(sys.modules, "PyNormaliz", None)
    body = lp.polytope(3)
    assert body.examine("c(abc) <= 1").is_facet
    assert len(body.lattice_points) == 11
    with pytest.raises(polybn.PolybnError, match="pip install PyNormaliz"):
        _ = body.facets


def test_the_command(capsys):
    def run(*arguments):
        assert run_command(["polytope", *arguments]) == 0
        return capsys.readouterr().out

    counts = {"vertices": 11, "facets": 13, "edges": 33, "inclusion_edges": 21}
    assert json.loads(run("3", "--json"))["counts"] == counts
    assert "3 × c(ab) ≥ 0" in run("3", "--list", "facets", "--orbits")
    assert "valid, not a facet" in run("3", "--examine", "c(ab) + c(ac) <= 2")
    document = json.loads(run("3", "--neighbours", "ab,cb", "--examine", "c(abc) <= 1/2", "--json"))
    assert len(document["neighbours"]) == len(hull(3).neighbours([("a", "b"), ("c", "b")]))
    assert document["examined"][0]["inequality"]["terms"] == [[["a", "b", "c"], 1]]
    assert (document["examined"][0]["valid"], document["examined"][0]["inequality"]["bound"]) == (False, "1/2")
    relaxed = run("3", "--space", "family", "--relaxation", "non-negativity", "--relaxation", "cluster")
    assert "26 vertices" in relaxed
    assert run_command(["polytope", "6"]) == run_command(["polytope", "5", "--list", "facets"]) == 2
    assert "at most 4 variables" in capsys.readouterr().err
