"""Each export, through the program that it is for."""

import ast
import csv
import json
import re
import shutil
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pygraphviz
import pytest
from given import AWKWARD, CHAIN, GivenPosterior, mixed_frame, result_with
from pgmpy.inference import VariableElimination
from pgmpy.models import LinearGaussianBayesianNetwork
from pgmpy.readwrite import BIFReader
from scipy import stats

import polybn
from support import random_frame

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # pyAgrum warns as it loads, and crashes if that is an error
    import pyagrum
    import pyagrum.clg

LEVELS = [
    "(0, 5]",
    "(5, 9]",
    "<=50K",
    ">50K",
    "-1",
    "1",
    "1.5",
    "01",
    "None",
    "table",
    "é",
    '"',
    "a b",
    "a_b",
    "",
    "日",
]
MIXED_EDGES = [("A", "B"), ("A", "X"), ("B", "Y"), ("X", "Y"), ("A", "Y"), ("Y", "Z"), ("X", "Z")]


def renamings(export):
    """Run an export, and return its outcome with the changes that it reports, as {(variable or None, old): new}."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", polybn.PolybnWarning)
        outcome = export()
    text = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    label = rf"{text}|\([^)]*\)|\d+"
    found = re.findall(rf"({label})(?: in ({label}))? to ({text})", " ".join(str(each.message) for each in caught))
    return outcome, {
        (ast.literal_eval(of or "None"), ast.literal_eval(old)): ast.literal_eval(new) for old, of, new in found
    }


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


def test_a_query_has_one_answer_by_counting_in_pgmpy_and_in_pyagrum(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: rng.choice(list("abcd")[:size], 400) for name, size in zip("CABD", (3, 2, 4, 2), strict=True)}
    )
    frame = frame[(frame.A != "a") | (frame.B != "a")].assign(E=lambda rows: rng.choice(["x", "y"], len(rows)))
    edges = [("B", "C"), ("A", "C"), ("A", "B"), ("C", "D"), ("A", "D"), ("B", "D")]  # complete, so it is the counts
    model = result_with(frame, edges).fit(frame)
    model.export(path := tmp_path / "m.bif")
    expected = frame[(frame.D == "b") & (frame.A == "b")].B.value_counts(normalize=True).sort_index().tolist()
    for network in (model.to_pgmpy(), BIFReader(str(path)).get_model()):
        assert network.check_model() and set(network) == set(frame)
        answer = VariableElimination(network).query(["B"], {"D": "b", "A": "b"}, show_progress=False)
        assert [answer.get_value(B=level) for level in "abcd"] == pytest.approx(expected)
    for network in (model.to_pyagrum(), pyagrum.loadBN(str(path))):
        assert network.names() == set(frame)
        answer = pyagrum.getPosterior(network, evs={"D": "b", "A": "b"}, target="B")
        assert [answer[{"B": level}] for level in "abcd"] == pytest.approx(expected)


def awkward_model():
    frame = random_frame(0, len(AWKWARD), 200).astype(object)
    frame[1], frame[2] = np.resize(LEVELS, 200), np.resize([1, "1", 2], 200)
    frame = frame.set_axis(pd.Index(AWKWARD, tupleize_cols=False), axis=1)
    return result_with(frame, CHAIN).fit(frame)


def test_odd_names_and_levels_reach_both_libraries(tmp_path):
    model, path = awkward_model(), str(tmp_path / "m.bif")
    _, in_bif = renamings(lambda: model.export(path))
    in_agrum, agrum_changes = renamings(model.to_pyagrum)
    direct, from_bif, agrum_from_bif = model.to_pgmpy(), BIFReader(path).get_model(), pyagrum.loadBN(path)
    assert direct.check_model() and list(direct) == AWKWARD and in_bif["0", "<=50K"] == "le_50K"
    for name in AWKWARD:
        table, text = model.parameters(name).to_numpy(), in_bif.get((None, name), str(name))
        assert direct.get_cpds(name).state_names[name] == list(model.levels[name])
        assert from_bif.get_cpds(text).state_names[text] == [in_bif.get((name, x), str(x)) for x in model.levels[name]]
        assert pytest.approx(table) == direct.get_cpds(name).get_values().T
        assert pytest.approx(table) == from_bif.get_cpds(text).get_values().T
        for network, changes in ((in_agrum, agrum_changes), (agrum_from_bif, in_bif)):
            text = changes.get((None, name), str(name))
            assert list(network.variable(text).labels()) == [changes.get((name, x), str(x)) for x in model.levels[name]]
            assert network.cpt(text).toarray().reshape(table.shape) == pytest.approx(table)


def test_a_constant_column_is_in_every_model(tmp_path):
    frame = pd.DataFrame({"A": list("0111"), "K": list("kkkk"), "alone": list("aaaa")})
    model = result_with(frame, [("K", "A")]).fit(frame)
    with pytest.warns(polybn.PolybnWarning, match="'K', 'alone' gets a second one with probability 0"):
        model.export(tmp_path / "m.bif")
    assert model.to_pgmpy().get_cardinality() == {"A": 2, "K": 1, "alone": 1}
    for network in (model.to_pyagrum(), pyagrum.loadBN(str(tmp_path / "m.bif"))):
        assert pyagrum.getPosterior(network, evs={}, target="A").tolist() == pytest.approx([0.25, 0.75])
        assert network.cpt("alone")[{"alone": "a"}] == 1


def test_a_gaussian_model_has_the_moments_of_the_data_in_both_libraries(tmp_path):
    frame = mixed_frame(300)[["Z", "X", "Y"]].assign(isolated=np.linspace(0, 1, 300))
    model = result_with(frame, [("X", "Y"), ("Y", "Z"), ("X", "Z")]).fit(frame)
    model.export(tmp_path / "m.json")
    for network in (model.to_pgmpy(), LinearGaussianBayesianNetwork.load(tmp_path / "m.json")):
        order = list(nx.topological_sort(network))
        mean, covariance = network.to_joint_gaussian()
        assert mean == pytest.approx(frame[order].mean().to_numpy())
        assert pd.DataFrame(covariance, order, order).loc[[*"XYZ"], [*"XYZ"]].to_numpy() == pytest.approx(
            frame[[*"XYZ"]].cov(ddof=0).to_numpy()
        )
    network = model.to_pyagrum()
    answer = pyagrum.clg.CLGVariableElimination(network).posterior("Z")
    assert set(network.names()) == set(frame)
    assert (answer.mu(), answer.sigma()) == pytest.approx((frame.Z.mean(), frame.Z.std(ddof=0)))


def test_the_json_of_a_mixed_model_gives_its_likelihood(tmp_path):
    frame = mixed_frame(200)
    model = result_with(frame, MIXED_EDGES).fit(frame)
    model.export(tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    cpds, total = document["cpds"], 0.0
    for row in frame.to_dict("records"):
        for name, cpd in cpds.items():
            place = 0
            for parent in (parent for parent in cpd["parents"] if "levels" in cpds[parent]):
                place = place * len(cpds[parent]["levels"]) + cpds[parent]["levels"].index(row[parent])
            if "levels" in cpd:
                total += np.log(cpd["probabilities"][place][cpd["levels"].index(row[name])])
            else:
                mean = sum(values[place] * row.get(term, 1) for term, values in cpd["coefficients"].items())
                total += stats.norm.logpdf(row[name], mean, cpd["variance"][place] ** 0.5)
    assert total == pytest.approx(model.log_likelihood(frame))
    assert (document["nodes"], document["arcs"]) == (list(frame), [list(edge) for edge in MIXED_EDGES])


def run_r(script, folder):
    done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, text=True)
    if "no package called" in done.stderr:
        pytest.skip("needs the R package bnlearn")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
@pytest.mark.parametrize("columns", ["ABC", "XYZ", "ZYXCBA", "AZ"])
def test_bnlearn_finds_the_same_likelihood_and_edges(columns, tmp_path):
    frame = mixed_frame(300).assign(C=lambda rows: np.where(rows.Z > 0, "up", "down"))[list(columns)]
    edges = [edge for edge in [*MIXED_EDGES, ("B", "C"), ("A", "C")] if set(edge) <= set(columns)]
    model = result_with(frame, edges).fit(frame)
    model.export(tmp_path / "m.R"), model.export(tmp_path / "m.txt"), frame.to_csv(tmp_path / "t.csv", index=False)
    script = """library(bnlearn); source("m.R")
        stopifnot(isTRUE(all.equal(model2network(readLines("m.txt")), bn.net(model))))
        cat(format(logLik(model, read.csv("t.csv", stringsAsFactors = TRUE)), digits = 15))"""
    assert float(run_r(script, tmp_path)) == pytest.approx(model.log_likelihood(frame))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
def test_names_stay_text_in_r(tmp_path):
    _, changes = renamings(lambda: awkward_model().export(tmp_path / "m.R"))
    printed = run_r('source("m.R"); writeLines(names(model), useBytes = TRUE)', tmp_path)
    assert printed.splitlines() == [changes.get((None, name), str(name)) for name in AWKWARD]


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


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda result, model: result.export("g.xyz"), "Unsupported file extension"),
        (lambda result, model: result.export("g.bif"), "fit them first"),
        (lambda result, model: result.export("g.txt", kind="cpdag"), "cannot hold undirected"),
        (lambda result, model: result.export("g.dot", kind="pdag"), "Unknown kind"),
        (lambda result, model: model.export("g.bif"), "BIF cannot take this conditional Gaussian model.*json"),
        (lambda result, model: model.to_pgmpy(), "pgmpy cannot take.*bnlearn"),
        (lambda result, model: model.to_pyagrum(), "pyAgrum cannot take"),
    ],
)
def test_a_format_that_cannot_hold_it_says_so(use, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = result_with(frame := mixed_frame(100), [("A", "X")], undirected=[("A", "X")])
    with pytest.raises(polybn.OptionError, match=cause):
        use(result, result.fit(frame))
    assert not list(tmp_path.iterdir())


def test_an_absent_library_is_one_plain_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    with pytest.raises(polybn.PolybnError, match="pip install pyagrum"):
        result_with(frame := random_frame(0, 2, 9), []).fit(frame).to_pyagrum()
