"""Branch and price, and its labelling algorithm, against the full DP."""

import numpy as np
import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._solver.components import single_component
from polybn.lp._ilp import labelling, node_enumeration, order_tree
from polybn.lp._ilp.cuts import cluster_cuts, lagrangian
from polybn.lp._ilp.master_lp import MasterLP
from polybn.lp._ilp.node_enumeration import Enumerator
from polybn.lp._ilp.root import bound_without_cuts
from support import as_table, assert_acyclic, optimum, penalised_scores, random_table


def feasible_table(seed, n, families):
    """Every third table lacks some empty parent sets, and every second one has ties."""
    table = random_table(seed, n, families=families, empty=seed % 3 > 0)
    return table if (table.any_acyclic_choice() >= 0).all() else random_table(seed, n, families=families)


@pytest.mark.parametrize("seed", range(30))
def test_the_labelling_is_exact_for_any_duals(seed, monkeypatch):
    monkeypatch.setattr(node_enumeration, "_STEPS_PER_CALL", 1000)
    rng, n = np.random.default_rng(seed), 3 + seed % 9
    table = feasible_table(seed, n, 15)
    sets = rng.integers(1, 2**n, (20, 1))
    sets = sets[np.bitwise_count(sets[:, 0]) > 1]
    cuts = cluster_cuts(sets, rng.integers(1, np.bitwise_count(sets[:, 0])))
    relaxation, best = lagrangian(table, cuts, rng.random(cuts.size) * rng.choice([0, 0.1, 3])), optimum(table)
    enumerator = Enumerator(2**20, RunContext())
    for below in (1e-6, 3):
        ended, choice = enumerator.run(table, relaxation, best - below, 1.0)
        assert_acyclic(table, choice)
        assert ended and table.scores[choice].sum() == pytest.approx(best, abs=1e-9)
    assert enumerator.run(table, relaxation, best + 1e-6, 1.0) == (True, None)


@pytest.mark.parametrize(("memory", "work"), [(0, 1.0), (2**24, 1e-5)])
def test_the_labelling_gives_up_at_its_limits(memory, work):
    table = random_table(0, 16, families=30)
    assert Enumerator(memory, RunContext()).run(table, bound_without_cuts(table), -1e3, work) == (False, None)


def test_the_labelling_takes_its_most_variables():
    n, costs = labelling.MAX_VARIABLES, np.random.default_rng(0).random(labelling.MAX_VARIABLES)
    table = as_table([{frozenset([(v + 1) % n]): 0.0, frozenset(): -costs[v]} for v in range(n)])
    ended, choice = Enumerator(2**24, RunContext()).run(table, bound_without_cuts(table), -5.0, 1.0)
    assert_acyclic(table, choice)
    assert ended and table.scores[choice].sum() == -costs.min()


def searched(table):
    """Start with no good network and no cut, and return the state with all the bounds on the way."""
    state, bounds = SearchState(table), []
    state.on_change = lambda: bounds.append(state.bound)
    order_tree.OrderTree(state, RunContext()).solve(bound_without_cuts(table))
    assert_acyclic(table, state.incumbent)
    assert state.proved_by == "ilp"
    return state, bounds


@pytest.mark.parametrize("without", ["nothing", "labelling", "LP"])
@pytest.mark.parametrize("seed", range(12))
def test_the_tree_finds_the_optimum_with_true_bounds(seed, without, monkeypatch):
    monkeypatch.setattr(order_tree, "_QUICK_WORK", 0 if without == "labelling" else 3e-6)
    monkeypatch.setattr(order_tree, "_LABELLING_SHARE", 0 if without == "labelling" else 2e-4)
    if without == "LP":  # as after numerical trouble
        monkeypatch.setattr(MasterLP, "rounds", lambda lp: iter(()))
    table = feasible_table(seed, 6 + seed % 3, 12)
    (state, bounds), best = searched(table), optimum(table)
    assert state.score == pytest.approx(best, abs=1e-6)
    assert min(bounds) >= best - 1e-6
    assert without == "nothing" or state.tally.statistics()["nodes"]


@pytest.mark.parametrize("quick_work", [0, 0.005])
@pytest.mark.parametrize("penalty", [1e10, 1e16, 1e99])
@pytest.mark.parametrize("seed", range(3))
def test_the_tree_with_huge_penalties(seed, penalty, quick_work, monkeypatch):
    monkeypatch.setattr(order_tree, "_QUICK_WORK", quick_work)
    table = single_component(as_table(penalised_scores(seed, 6, penalty))).table
    assert searched(table)[0].score == pytest.approx(optimum(table), rel=1e-12, abs=1e-6)
