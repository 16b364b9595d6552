"""Known graphs as objects and files."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from given import AWKWARD, GivenPosterior, result_with

import polybn
from support import random_frame

LEARNED = result_with("ABCDEF", [("B", "A"), ("B", "C"), ("C", "D"), ("A", "E")])
KNOWN = [("A", "B"), ("B", "C"), ("D", "C"), ("D", "E")]
EXPECTED = {
    "missing": (("D", "E"),),
    "extra": (("A", "E"),),
    "reversed": (("B", "A"), ("C", "D")),
    "misdirected": (("B", "C"), ("C", "D")),
    "shd": 4,
}


def facts(comparison):
    return {name: getattr(comparison, name) for name in EXPECTED}


def test_every_kind_of_object():
    graph = nx.DiGraph(KNOWN)
    frames = nx.to_pandas_adjacency(graph), nx.to_pandas_edgelist(graph)[["target", "source"]]
    for known in (KNOWN, graph, *frames, "[A][B|A][C|B:D][D][E|D]", result_with("EDCBA", KNOWN)):
        assert facts(polybn.compare(LEARNED, known)) == EXPECTED
    assert facts(polybn.compare(LEARNED.dag, KNOWN)) == EXPECTED
    assert polybn.compare(GivenPosterior(list("ABCDE"), dict.fromkeys(KNOWN, 0.8) | {("A", "E"): 0.3}), KNOWN).shd == 0
    assert "reversed     2: B -> A, C -> D" in str(polybn.compare(LEARNED, KNOWN))


@pytest.mark.parametrize(
    "text",
    [
        "parent,child\nA,B\nB,C\nD,C\nD,E\n",
        "A,B\nB,C\nD,C\nD,E\n",
        "V1;V2\r\nA; B\r\nB; C\r\nD; C\r\nD; E\r\n",
        '"","To","From"\n1,B,A\n2,C,B\n3,C,D\n4,E,D\n',
        ",A,B,C,D,E\nA,0,1,0,0,0\nB,0,0,1,0,0\nD,0,0,1,0,1\nC,0,0,0,0,0\nE,0,0,0,0,0\n",
    ],
)
def test_tables_of_edges(text, tmp_path):
    (tmp_path / "known.csv").write_text(text)
    assert facts(polybn.compare(LEARNED, tmp_path / "known.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",A,B\nA,0,1\nb,0,0\n", "one row and one column for each variable, and 'b' has not"),
        (",A,B\nA,0,\nB,0,0\n", "has '' for the edge 'A' -> 'B'"),
        ("parent,child\nA,B\nC,\n", "not an edge"),
        ("A,Bb\nB,C\n", "nearest is 'B'"),
    ],
)
def test_a_faulty_table_is_not_misread(text, cause, tmp_path):
    (tmp_path / "known.csv").write_text(text)
    with pytest.raises(polybn.PolybnError, match=cause):
        polybn.compare(LEARNED, tmp_path / "known.csv")


@pytest.mark.parametrize("name", ["g.graphml", "g.txt", "g.json", "g.bif"])
def test_a_file_of_another_format_is_refused(name, tmp_path):
    (tmp_path / name).write_text("parent,child\nA,B\n")
    with pytest.raises(polybn.DataError, match=name):
        polybn.compare(LEARNED, tmp_path / name)


@pytest.mark.parametrize("name", ["g.csv", "g.graphml", "g.txt", "g.json", "g.bif"])
def test_our_own_files(name, tmp_path):
    names = list("ABCD") if name == "g.bif" else [0, 1, 2, 3]
    frame = random_frame(0, 4, 30).set_axis(names, axis=1)
    result = result_with(frame, [(names[0], names[2]), (names[1], names[2])])
    (result.save if name == "g.json" else result.fit(frame).export)(tmp_path / name)
    comparison = polybn.compare(result_with(frame, []), tmp_path / name)
    assert comparison.missing == result._edges and comparison.shd == 2


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ([("A", "Bb")], "Unknown variable of the known graph 'Bb'. The nearest is 'B'"),
        ([("A", "B"), ("B", "C"), ("C", "A")], "known graph has a cycle"),
        ([("A", "A")], "known graph has a cycle"),
        (["AB"], "not such a pair"),
        ("[A][B|]", "not a model string"),
        (pd.DataFrame([[0, 0.4], [0, 0]], ["A", "B"], ["A", "B"]), "0.4 for the edge 'A' -> 'B'"),
        (pd.DataFrame({"x": ["A"], "y": ["B"], "z": [1]}), "neither a list of edges"),
        ("absent.csv", "No such file"),
        ("graph.png", "Cannot read a graph"),
        (3, "not a int"),
    ],
)
def test_a_bad_known_graph(known, cause):
    with pytest.raises(polybn.PolybnError, match=cause):
        polybn.compare(LEARNED, known)


MATRIX = "0,1,0,0,0,0\n0,0,1,0,0,0\n0,0,0,0,0,0\n0,0,1,0,1,0\n0,0,0,0,0,0\n0,0,0,0,0,0\n"
LABELLED = "".join(f"{name},{row}" for name, row in zip("ABCDEF", MATRIX.splitlines(True), strict=True))
TETRAD = "Graph Nodes:\nA;B;C;D;E\n\nGraph Edges:\n1. A --> B dd nl\n2. C <-- B\n3. D --> C\n4. D --> E\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.csv", "No,Left,Link,Right,Note\n1,A,->,B,\n2,C,<-,B,sure\n3,D,-->,C,\n4,D,→,E,\n"),
        ("k.csv", "A,->,B\nB,->,C\nD,->,C\nD,->,E\n"),
        ("k.csv", "to,from,kind,weight\nB,A,->,1\nB,C,<-,1\nC,D,->,1\nE,D,->,1\n"),
        ("k.csv", "Edges that we expect,\nparent,child\nA,B\nB,C\nD,C\nD,E\n"),
        ("k.csv", "A,B,C,D,E,F\n" + MATRIX),
        ("k.csv", "A,B,C,D,E,F\n" + MATRIX.replace("0", "FALSE").replace("1", "TRUE")),
        ("k.csv", "cause,A,B,C,D,E,F\n" + LABELLED),
        ("k.csv", MATRIX),
        ("k.txt", TETRAD),
        ("k.tetrad", TETRAD.replace(";", ",") + "\nGraph Attributes:\nScore: -3.5\n"),
    ],
)
def test_other_layouts_of_a_file(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert facts(polybn.compare(LEARNED, tmp_path / name)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("k.csv", "A,<->,B\n", "A <-> B, which no DAG or CPDAG has"),
        ("k.csv", "0,1,0\n0,0,1\n0,0,0\n", "3 rows and no names, and the other graph has 6"),
        ("k.csv", "A,B,C\n0,1,0\n0,0,2\n0,0,0\n", "'2' for the edge 'B' -> 'C'"),
        ("k.csv", "A,B,A\n0,1,0\n0,0,0\n0,0,0\n", "and 'A' has not"),
        ("k.csv", "A,\nB,C\n", "not an edge"),
        ("k.txt", TETRAD.replace("D --> C", "D o-> C"), "line 7, has the edge D o-> C"),
        ("k.txt", TETRAD.replace("D --> C", "D to C"), "line 7: '3. D to C' is not an edge"),
        ("k.txt", TETRAD.replace("D --> E", "D --> F"), "line 8.*not among the nodes"),
    ],
)
def test_a_faulty_layout_is_named(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(polybn.DataError, match=cause):
        polybn.compare(LEARNED, tmp_path / name)


def test_an_undirected_arrow_makes_a_cpdag(tmp_path):
    (tmp_path / "k.csv").write_text("A,--,B\nB,->,C\nD,->,C\n")
    comparison = polybn.compare("[B][A|B][D][C|B:D]", tmp_path / "k.csv")
    assert comparison.shd == 0 and not comparison.reversed


def test_an_array_has_the_order_of_the_other_graph():
    array = np.loadtxt(MATRIX.splitlines(), delimiter=",")
    for known in (array, array.astype(bool), pd.DataFrame(array, columns=list("ABCDEF"))):
        assert facts(polybn.compare(LEARNED, known)) == EXPECTED
    assert polybn.compare(array, LEARNED).extra == EXPECTED["missing"]
    assert polybn.compare([(3, 4), (3, 2), (1, 2)], array).missing == ((0, 1),)
    assert polybn.compare(array, array.T).reversed == ((0, 1), (1, 2), (3, 2), (3, 4))
    assert polybn.compare(result_with("AB", []), np.array([[0, 0], [1, 0]])).missing == (("B", "A"),)
    assert polybn.compare([], np.array([[0, 1], [1, 2]])).missing == ((0, 1), (1, 2))  # two edges
    with pytest.raises(polybn.OptionError, match="does not give the order"):
        polybn.compare(KNOWN, array[:5, :5])


@pytest.mark.filterwarnings("ignore:Renamed for")
@pytest.mark.parametrize("name", ["g.csv", "g.graphml", "g.txt", "g.tetrad.txt", "g.bif"])
@pytest.mark.parametrize(
    "names",
    [AWKWARD, ["1e3", "001", "1", "=x", "'=x", "-1", "NA", " a", "a", " ", ""], ["from", "to"], [1, 0], ["a;b", "->"]],
)
def test_an_export_comes_back_with_any_names(name, names, tmp_path):
    frame = random_frame(0, len(names), 40).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    edges = tuple(pairwise(names))
    result_with(frame, edges).fit(frame).export(tmp_path / name)
    assert set(polybn.compare(result_with(frame, []), tmp_path / name).missing) == set(edges)
