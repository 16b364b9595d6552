"""Models in pgmpy and pyAgrum, converted directly and through files."""

import sys
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from given import AWKWARD, awkward_model, mixed_frame, renamings, result_with
from pgmpy.inference import VariableElimination
from pgmpy.models import LinearGaussianBayesianNetwork
from pgmpy.readwrite import BIFReader

import polybn
from support import random_frame

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # pyAgrum warns as it loads, and crashes if that is an error
    import pyagrum
    import pyagrum.clg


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


def test_an_absent_library_is_one_plain_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    with pytest.raises(polybn.PolybnError, match="pip install pyagrum"):
        result_with(frame := random_frame(0, 2, 9), []).fit(frame).to_pyagrum()


def test_other_scripts_are_spelled_in_latin_letters_in_bif(tmp_path):
    columns = {"дождь": ["да", "нет"], "βροχή": ["ναι", "όχι"], "雨": ["是", "否"], "鱼": ["≤5", "−1"]}
    frame, path = pd.DataFrame(columns), str(tmp_path / "m.bif")
    renamings(lambda: result_with(frame, [("дождь", "雨")]).fit(frame).export(path))
    expected = {"dozhd_": {"da", "net"}, "vrochi": {"nai", "ochi"}, "Yu": {"Shi", "Fou"}, "Yu_2": {"le_5", "minus_1"}}
    in_pgmpy, in_agrum = BIFReader(path).get_model(), pyagrum.loadBN(path)
    assert {name: set(levels) for name, levels in in_pgmpy.states.items()} == expected
    assert {name: set(in_agrum.variable(name).labels()) for name in in_agrum.names()} == expected
