"""Comparison with a known graph, against the equivalence classes of all small DAGs."""

import itertools
import random
from collections import defaultdict

import networkx as nx
from given import result_with

import polybn


def test_the_distance_counts_the_pairs_on_which_the_classes_differ():
    pairs, classes = list(itertools.combinations(range(4), 2)), defaultdict(list)
    for ways in itertools.product((0, 1, -1), repeat=len(pairs)):
        dag = nx.DiGraph([pair[::way] for pair, way in zip(pairs, ways, strict=True) if way])
        if nx.is_directed_acyclic_graph(dag):
            colliders = frozenset((frozenset((a, b)), middle) for a, middle, b in nx.dag.v_structures(dag))
            classes[tuple(map(abs, ways)), colliders].append(list(dag.edges))
    dags = [(dag, set().union(*members)) for members in classes.values() for dag in members]
    rng = random.Random(0)
    for (first, first_class), (second, second_class) in (rng.choices(dags, k=2) for _ in range(500)):
        expected = len({frozenset(edge) for edge in first_class ^ second_class})
        assert polybn.compare(first, second).shd == polybn.compare(first, second_class).shd == expected
    assert all(polybn.compare(members[0], members[-1]).shd == 0 for members in classes.values())


def test_constraints_do_not_put_the_true_graph_at_a_distance():
    assert polybn.compare(result_with("AB", [("A", "B")], undirected=[]), [("A", "B")]).shd == 0
