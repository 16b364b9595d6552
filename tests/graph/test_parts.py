"""The parts around a variable, against networkx."""

import networkx as nx
import pytest

from polybn._graph.network import Network
from polybn._graph.parts import part_around


@pytest.mark.parametrize("seed", range(3))
def test_each_part_of_a_dag_is_its_definition(seed):
    dag = nx.DiGraph(edge for edge in nx.gnp_random_graph(14, 0.2, seed=seed).edges)
    network = Network(tuple(dag), tuple(dag.edges))
    for variable in dag:
        expected = {
            "neighbours": nx.all_neighbors(dag, variable),
            "markov_blanket": nx.moral_graph(dag)[variable],
            "ancestors": nx.ancestors(dag, variable),
        }
        for part, others in expected.items():
            found, members = part_around(network, variable, part), {variable, *others}
            assert set(found.variables) == members and set(found.edges) == set(dag.subgraph(members).edges)


def test_an_undirected_edge_leads_to_possible_ancestors_and_to_no_spouse():
    edges = (("A", "B"), ("C", "B"), ("C", "D"))
    network = Network(tuple("ABCDE"), edges, frozenset(edges[:2]))
    assert part_around(network, "A", "markov_blanket").variables == tuple("AB")
    assert part_around(network, "A", "ancestors").variables == tuple("ABC")
