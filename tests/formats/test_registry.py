"""A new format is its functions and one entry in the list."""

import importlib
import sys
from pathlib import Path

import pytest
from given import mixed_frame, result_with

import polybn
from polybn._cli import run_command
from polybn._formats import registry
from polybn._graph.network import from_arcs

RESULT = result_with("ABC", [("A", "B"), ("B", "C")], undirected=[("A", "B")])


def write_pairs(network):
    return "".join(f"{parent} {child}\n" for parent, child in network.edges)


def read_pairs(path, variables):
    return from_arcs((), (tuple(line.split()) for line in Path(path).read_text().splitlines()))


@pytest.fixture(autouse=True)
def with_new_formats(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    pairs = registry.Format("pairs", (".pairs", ".pairs.csv"), write_graph=write_pairs, read=read_pairs)
    sizes = registry.Format(
        "Sizes", (".sizes",), write_model=lambda model: str(len(model.cpds)), model_kinds=("Gaussian",)
    )
    monkeypatch.setattr(registry, "FORMATS", [*registry.FORMATS, pairs, sizes])


@pytest.mark.parametrize("name", ["g.pairs", "G.PAIRS", "g.pairs.csv"])
def test_the_library_writes_and_reads_it(name):
    RESULT.export(name)
    assert Path(name).read_text() == "A B\nB C\n" and polybn.compare(RESULT, name).shd == 0


def test_what_it_can_hold_is_enforced():
    frame = mixed_frame(50)
    result_with(frame[["X", "Y"]], []).fit(frame).export("m.sizes")
    assert Path("m.sizes").read_text() == "2"
    with pytest.raises(polybn.OptionError, match="Sizes cannot take this conditional Gaussian model"):
        result_with(frame, []).fit(frame).export("m.sizes")
    with pytest.raises(polybn.OptionError, match="fit them first"):
        RESULT.export("m.sizes")
    with pytest.raises(polybn.OptionError, match="cannot hold undirected edges"):
        RESULT.export("g.pairs", kind="cpdag")


def test_the_errors_offer_it():
    with pytest.raises(polybn.OptionError, match=r"\.pairs \(pairs\)\. For the model.*\.sizes \(Sizes\)"):
        RESULT.export("g.xyz")
    with pytest.raises(polybn.OptionError, match=r"\.pairs \(pairs\)"):
        polybn.compare(RESULT, "g.xyz")


def test_the_command_takes_it_and_its_help_lists_it(monkeypatch, capsys):
    command = importlib.import_module("polybn._cli.commands.solve").__name__
    monkeypatch.delitem(sys.modules, command)  # the help is built when the command is imported
    assert run_command(["solve", "--help"]) == 0 and capsys.readouterr().out.count(".pairs") == 2
    mixed_frame(300)[["X", "Z"]].to_csv("t.csv", index=False)
    assert run_command(["solve", "t.csv", "--export", "g.pairs", "--export", "m.sizes"]) == 0
    assert sorted(Path("g.pairs").read_text().split()) == ["X", "Z"] and Path("m.sizes").read_text() == "2"
