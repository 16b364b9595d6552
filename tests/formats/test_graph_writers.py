"""Each export of a graph, through the program that it is for."""

import csv
import re
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pygraphviz
import pytest
from given import AWKWARD, CHAIN, GivenPosterior, renamings, result_with

import polybn
from support import random_frame


def read_matrix(path):
    return nx.from_pandas_adjacency(pd.read_csv(path, index_col=0, dtype={0: str}), nx.DiGraph)


def read_dot(path):
    graph = pygraphviz.AGraph(string=path.read_text())
    return nx.DiGraph({str(node): [str(child) for child in graph.successors(node)] for node in graph})


def read_model_string(path):
    families = [family.partition("|") for family in path.read_text().strip()[1:-1].split("][")]
    return nx.DiGraph({child: parents.split(":") if parents else [] for child, _, parents in families}).reverse()


@pytest.mark.parametrize(
    ("name", "reader", "kept"),
    [
        ("g.dot", read_dot, {"x:y", "<b>bold</b>", 'say "hi"', "node", "größe"}),
        ("g.graphml", nx.read_graphml, {"x:y", "<b>bold</b>", "back\\N\\", "=1+1", "名前"}),
        ("g.csv", read_matrix, {"x:y", "<b>bold</b>", "a,b", 'say "hi"', "名前"}),
        ("g.txt", read_model_string, {"<b>bold</b>", "a b", "größe"}),
    ],
)
def test_a_graph_comes_back_under_its_names_or_the_reported_ones(name, reader, kept, tmp_path):
    _, changes = renamings(lambda: result_with(AWKWARD, CHAIN).export(tmp_path / name))
    texts = {name: changes.get((None, name), str(name)) for name in AWKWARD}
    graph = reader(tmp_path / name)
    assert sorted(graph) == sorted(texts.values()) and kept | {"isolated", "0"} <= set(graph)
    assert set(graph.edges) == {(texts[parent], texts[child]) for parent, child in CHAIN}


def test_names_stay_text_in_a_spreadsheet_and_in_graphviz(tmp_path):
    result = result_with(AWKWARD, CHAIN)
    renamings(lambda: [result.export(tmp_path / name) for name in ("g.csv", "g.dot")])
    cells = [cell for row in csv.reader((tmp_path / "g.csv").read_text().splitlines()) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith(tuple("=+-@")) for cell in cells)
    drawn = pygraphviz.AGraph(string=(tmp_path / "g.dot").read_text()).draw(format="svg", prog="dot")
    labels = ElementTree.fromstring(re.sub(rb"<title>.*?</title>", b"", drawn)).findall(".//{*}text")
    assert sorted(label.text for label in labels) == sorted(str(name).replace("\n", " ") for name in AWKWARD)


def test_a_cpdag_keeps_its_undirected_edges(tmp_path):
    result = result_with("ABCD", [("A", "B"), ("B", "C")], undirected=[("A", "B")])
    for name, reader in (("g.csv", read_matrix), ("g.graphml", nx.read_graphml)):
        result.export(tmp_path / name, kind="cpdag")
        assert set(reader(tmp_path / name).edges) == {("A", "B"), ("B", "A"), ("B", "C")}
    assert nx.read_graphml(tmp_path / "g.graphml").nodes["D"] == {"type": "discrete"}
    result.export(tmp_path / "g.dot", kind="cpdag")
    graph = pygraphviz.AGraph(str(tmp_path / "g.dot"))
    assert [edge.attr["dir"] for edge in graph.edges()] == ["none", ""]
    result.export(tmp_path / "g.txt")
    assert (tmp_path / "g.txt").read_text() == "[A][B|A][C|B][D]\n"


def test_a_posterior_exports_its_probabilities_and_a_consensus_dag(tmp_path):
    chances = {("A", "B"): 0.9, ("B", "C"): 0.8, ("C", "A"): 0.4, ("A", "C"): 0.3, ("A", "D"): 0.2}
    posterior = GivenPosterior(list("ABCD"), chances)
    for name in ("p.csv", "p.graphml", "p.txt"):
        posterior.export(tmp_path / name)
    assert pd.read_csv(tmp_path / "p.csv", index_col=0).equals(posterior.edges)
    edges = {
        (parent, child): p for parent, child, p in nx.read_graphml(tmp_path / "p.graphml").edges(data="probability")
    }
    assert edges == {("A", "B"): 0.9, ("B", "C"): 0.8, ("C", "A"): 0.7, ("A", "C"): 0.7}
    assert (tmp_path / "p.txt").read_text() == "[A][B|A][C|A:B][D]\n"  # C -> A would close a cycle
    frame = random_frame(0, 4, 50).set_axis(list("ABCD"), axis=1)
    assert set(posterior.fit(frame, threshold=0.75).dag.edges) == {("A", "B"), ("B", "C")}
    one_way = GivenPosterior(list("ABC"), {("A", "B"): 0.7, ("B", "C"): 0.7, ("C", "A"): 0.6})
    assert set(one_way.fit(frame).dag.edges) == {("A", "B"), ("B", "C")}


def test_tetrads_text(tmp_path):
    result = result_with(["A", "B", "C (mg)", "D"], [("A", "B"), ("B", "C (mg)")], undirected=[("A", "B")])
    with pytest.warns(polybn.PolybnWarning, match="Renamed for Tetrad"):
        result.export(tmp_path / "g.tetrad.txt", kind="cpdag")
    expected = "Graph Nodes:\nA;B;C__mg_;D\n\nGraph Edges:\n1. A --- B\n2. B --> C__mg_\n"
    assert (tmp_path / "g.tetrad.txt").read_text() == expected
