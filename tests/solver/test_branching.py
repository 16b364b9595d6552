import networkx as nx
import numpy as np
import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._solver.branching import solve_branching
from support import as_table, assert_acyclic, optimum, random_scores


def solved(table):
    state = SearchState(table)
    solve_branching(state, RunContext())
    assert state.proved_by == "branching"
    assert_acyclic(table, state.incumbent)
    return state.score


def test_it_equals_the_full_dp_with_ties_and_required_parents():
    tables = [as_table(random_scores(seed, 2 + seed % 9, 1 + seed % 7, 1, empty=seed % 3 > 0)) for seed in range(200)]
    feasible = [table for table in tables if (table.any_acyclic_choice() >= 0).all()]
    assert len(feasible) > 150
    for table in feasible:
        assert solved(table) == pytest.approx(optimum(table), abs=1e-9)


def test_symmetric_gains_give_a_maximum_spanning_tree_across_words():
    gains = np.triu(np.random.default_rng(0).random((140, 140)), 1)
    gains += gains.T
    scores = [{frozenset(): 0.0} | {frozenset([p]): gains[p, v] for p in range(140) if p != v} for v in range(140)]
    tree = nx.maximum_spanning_tree(nx.from_numpy_array(gains))
    assert solved(as_table(scores)) == pytest.approx(tree.size("weight"), abs=1e-9)
