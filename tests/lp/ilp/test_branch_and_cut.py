import threading

import numpy as np
import pytest

import polybn
from polybn._core.search_state import SearchState
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext, Stop
from polybn._solver.components import single_component
from polybn.lp._ilp import branch_and_cut, family_model, separation
from polybn.lp._ilp.branch_and_cut import BranchAndCut
from polybn.lp._ilp.cuts import no_cuts
from polybn.lp._ilp.lp_interrupt import interrupt_lp
from support import as_local_scores, assert_acyclic, optimum, random_constraints, random_scores, random_table


def bare_tree(state, run, scip_heuristics=False):
    """No root, no deletion and no heuristic of ours: the handler alone has to keep SCIP right."""
    table = state.table
    return BranchAndCut(
        state, np.arange(table.families), no_cuts(table), run, lambda point, work: None, scip_heuristics=scip_heuristics
    )


@pytest.mark.parametrize("scip_heuristics", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_scip_equals_dp_with_ties_pruned_families_and_constraints(seed, scip_heuristics):
    n = 4 + seed % 7
    constraints = polybn.Constraints(**{**random_constraints(seed, n), "required": ()}) if seed % 2 else None
    scores = as_local_scores(random_scores(seed, n, ties=seed % 3 == 0))
    table = single_component(problem_of(polybn.local_scores(scores, constraints=constraints)).table).table
    state = SearchState(table)
    bare_tree(state, RunContext(), scip_heuristics).solve()
    assert_acyclic(table, state.incumbent)
    assert state.proved_by == "ilp"
    assert state.score == pytest.approx(optimum(table), abs=1e-6)


@pytest.mark.parametrize("without", ["separation", "the LP"])
@pytest.mark.parametrize("seed", range(4))
def test_enforcement_alone_is_enough(seed, without, monkeypatch):
    if without == "separation":
        monkeypatch.setattr(separation.Point, "cuts", lambda point, most: no_cuts(table))
    else:
        monkeypatch.setitem(family_model._SETTINGS, "lp/solvefreq", -1)
    table = random_table(seed, 5, families=4)
    state = SearchState(table)
    bare_tree(state, RunContext()).solve()
    assert_acyclic(table, state.incumbent)
    assert state.score == pytest.approx(optimum(table), abs=1e-6)


@pytest.mark.parametrize("callback", ["separate", "enforce", "check", "improve"])
def test_an_error_in_a_callback_is_raised_and_proves_nothing(callback, monkeypatch):
    def fail(*arguments):
        raise ZeroDivisionError

    monkeypatch.setattr(separation.Point, "cuts", lambda point, most: no_cuts(state.table))
    monkeypatch.setattr(BranchAndCut, callback, fail)
    state = SearchState(random_table(2, 9))
    with pytest.raises(ZeroDivisionError):
        bare_tree(state, RunContext()).solve()
    assert state.proved_by is None


@pytest.mark.parametrize("steps", [0, 1, 3, 8])
def test_a_stopped_tree_leaves_a_true_bound(steps):
    class ShortRun(RunContext):
        left = steps

        def add_work(self, work):
            self.left -= 1
            if self.left < 0:
                self.interrupt()
            self.check()

    state = SearchState(random_table(0, 14, families=40))
    with pytest.raises(Stop):
        bare_tree(state, ShortRun()).solve()
    assert_acyclic(state.table, state.incumbent)
    assert state.score <= optimum(state.table) + 1e-9 <= state.bound + 2e-9


def test_a_tree_that_does_not_stop_has_its_lp_interrupted_and_proves_nothing(monkeypatch):
    interrupted = threading.Event()

    class StalledRun(RunContext):
        def add_work(self, work):
            self.interrupt()
            assert interrupted.wait(60)

    monkeypatch.setattr(branch_and_cut, "_SECONDS_TO_STOP", 0.01)
    monkeypatch.setattr(branch_and_cut, "interrupt_lp", lambda model: (interrupt_lp(model), interrupted.set()))
    state = SearchState(random_table(0, 14, families=40))
    tree = bare_tree(state, StalledRun())
    with pytest.raises(Stop):
        tree.solve()
    assert interrupted.is_set()
    assert isinstance(tree.error, Stop)
    assert state.proved_by is None
    assert state.score <= optimum(state.table) + 1e-9 <= state.bound + 2e-9
