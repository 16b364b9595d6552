"""The verification script passes on sound engines, needs branching, and catches planted bugs."""

import importlib
import json
from pathlib import Path

import pytest

from polybn._heuristics.annealing import Annealer
from polybn._parent_sets import pruning
from polybn._solver import integer_program
from polybn.lp._ilp.cuts import Cuts

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("verify_dp_vs_ilp")


def totals(printed):
    """The last row of the table: instances, cuts, tree, branching, failed."""
    return [int(word) for word in next(line for line in printed.splitlines() if line.startswith("all")).split()[1:]]


def test_sound_engines_pass_and_many_instances_need_branching(script, capsys):
    assert script.main(["--instances", "20"]) == 0
    instances, cuts, tree, branching, failed = totals(capsys.readouterr().out)
    assert instances == 20 >= cuts >= tree >= branching >= 6 and failed == 0


def test_every_kind_passes(script, monkeypatch):
    for name, kind in dict(script.KINDS).items():
        monkeypatch.setattr(script, "KINDS", {name: kind._replace(variables=kind.variables[:1])})
        part = script.run_part("broad", None, {}, range(3))
        assert (part["failures"], part["counts"][f"{name} {kind.variables[0]}"]["instances"]) == ([], 3)


def test_it_catches_an_ilp_that_is_only_its_warm_start(script, monkeypatch, capsys):
    def warm_start(state, context):
        Annealer(state, context).run_once()
        state.report_bound(state.score, "ilp", at_root=True)

    monkeypatch.setattr(integer_program, "solve_ilp", warm_start)
    assert script.main(["--instances", "20"]) == 1
    assert capsys.readouterr().out.count("the optima differ") >= 4


def test_it_catches_a_wrong_pruning_rule(script, monkeypatch, capsys):
    rule = pruning.cannot_improve
    monkeypatch.setattr(pruning, "cannot_improve", lambda bound, best, prior: rule(bound - 30, best, prior))
    assert script.main(["--instances", "20"]) == 1
    printed = capsys.readouterr().out
    assert "was pruned, but scores" in printed and "DIFFER" not in printed and "the optima differ" not in printed


def test_it_catches_an_invalid_cut_behind_an_optimal_warm_start(script, monkeypatch, capsys):
    limits = Cuts.limits
    monkeypatch.setattr(Cuts, "limits", lambda cuts: limits(cuts) - 1)
    assert script.main(["--mix", "broad", "--instances", "10"]) == 1
    assert "root bound is" in capsys.readouterr().out


def test_a_run_can_be_cut_into_parts_and_added_up(script, monkeypatch, tmp_path, capsys):
    def run(*arguments):
        assert script.main(["--mix", "broad", *map(str, arguments)]) == 0
        return totals(capsys.readouterr().out)

    monkeypatch.setattr(script, "PART", 5)
    first, second = tmp_path / "first.log", tmp_path / "second.log"
    whole = run("--instances", 20)
    run("--instances", 5, "--log", first)
    assert run("--instances", 10, "--log", first)[0] == 10
    assert [json.loads(line)["seeds"] for line in first.read_text().splitlines()] == [[0, 5], [5, 10]]
    run("--instances", 10, "--seed", 10, "--log", second)
    assert run("--total", first, second) == whole
    with pytest.raises(SystemExit, match="two parts have the seed 0"):
        run("--total", first, first)
