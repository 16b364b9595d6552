"""Comparison with a known graph, against the equivalence classes of all small DAGs."""

import functools
import itertools
import math
import random
from collections import defaultdict

import networkx as nx
import pytest
from given import result_with

import polybn


@functools.cache
def equivalence_classes():
    pairs, classes = list(itertools.combinations(range(4), 2)), defaultdict(list)
    for ways in itertools.product((0, 1, -1), repeat=len(pairs)):
        dag = nx.DiGraph([pair[::way] for pair, way in zip(pairs, ways, strict=True) if way])
        if nx.is_directed_acyclic_graph(dag):
            colliders = frozenset((frozenset((a, b)), middle) for a, middle, b in nx.dag.v_structures(dag))
            classes[tuple(map(abs, ways)), colliders].append(list(dag.edges))
    return classes


def test_the_distance_counts_the_pairs_on_which_the_classes_differ():
    classes = equivalence_classes()
    dags = [(dag, set().union(*members)) for members in classes.values() for dag in members]
    rng = random.Random(0)
    for (first, first_class), (second, second_class) in (rng.choices(dags, k=2) for _ in range(500)):
        expected = len({frozenset(edge) for edge in first_class ^ second_class})
        assert polybn.compare(first, second).shd == polybn.compare(first, second_class).shd == expected
    assert all(polybn.compare(members[0], members[-1]).shd == 0 for members in classes.values())


def test_constraints_do_not_put_the_true_graph_at_a_distance():
    assert polybn.compare(result_with("AB", [("A", "B")], undirected=[]), [("A", "B")]).shd == 0


def fraction_in(items, others):
    return len(items & others) / len(items) if items else math.nan


def test_under_constraints_a_class_is_its_members_that_meet_them():
    rng, classes = random.Random(0), list(equivalence_classes().values())
    edges, compared = list(itertools.permutations(range(4), 2)), 0
    while compared < 300:
        forbidden, required = rng.sample(edges, rng.randrange(3)), rng.sample(edges, rng.randrange(2))
        first, second = rng.choices(classes, k=2)
        meeting = [
            [dag for dag in own if {*required} <= {*dag} - {*forbidden} and not {*forbidden} & {*dag}]
            for own in (first, second)
        ]
        if not all(meeting):
            continue
        compared += 1
        ours, theirs = (set().union(*members) for members in meeting)
        pairs = [{frozenset(edge) for edge in arcs} for arcs in (ours, theirs)]
        directed = [{edge for edge in arcs if edge[::-1] not in arcs} for arcs in (ours, theirs)]
        rates = [fraction_in(*sets[::way]) for sets in (pairs, directed) for way in (1, -1)]
        constraints = polybn.Constraints(forbidden=forbidden, required=required)
        learned = result_with(range(4), rng.choice(meeting[0]))
        for known in (rng.choice(meeting[1]), set().union(*second)):  # a DAG, and the CPDAG without constraints
            found = polybn.compare(learned, known, constraints=constraints)
            assert found.shd == len({frozenset(edge) for edge in ours ^ theirs}) and not found.ruled_out
            assert [
                found.adjacency_precision,
                found.adjacency_recall,
                found.direction_precision,
                found.direction_recall,
            ] == pytest.approx(rates, nan_ok=True)


def test_a_known_edge_that_the_constraints_rule_out_is_listed_and_counted():
    layers = polybn.Constraints(layers=["A", "B", "C"])
    learned, known = result_with("ABC", [("A", "B")]), [("B", "A"), ("B", "C")]
    plain, constrained = polybn.compare(learned, known), polybn.compare(learned, known, constraints=layers)
    assert (plain.shd, constrained.shd, constrained.ruled_out) == (1, 2, (("B", "A"),))
    assert "under the constraints: 2" in str(constrained) and "ruled out    1: B -> A" in str(constrained)
    assert "precision 1.000, recall 0.500" in str(plain) and "precision undefined" in str(plain)
    with pytest.raises(polybn.OptionError, match="not a bool"):
        polybn.compare(learned, known, constraints=True)
