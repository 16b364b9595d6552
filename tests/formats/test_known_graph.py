"""Known graphs as objects and files."""

import networkx as nx
import pandas as pd
import pytest
from given import GivenPosterior, result_with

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
