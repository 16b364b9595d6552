import pytest

import polybn
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._solver import integer_program
from polybn._solver.integer_program import solve_ilp
from polybn.lp._ilp.master_lp import MasterLP
from polybn.lp._ilp.order_tree import OrderTree
from polybn.lp._ilp.root import bound_without_cuts
from support import as_local_scores, as_table, optimum, random_scores, random_table


@pytest.fixture
def no_first_attempt(monkeypatch):
    monkeypatch.setattr(integer_program, "first_attempt", lambda state, context: bound_without_cuts(state.table))


@pytest.mark.parametrize("seed", range(20))
def test_the_root_and_the_whole_engine(seed):
    table = random_table(seed, 8 + seed % 7, families=25)
    best, start, state = optimum(table), bound_without_cuts(table), SearchState(table)
    root = MasterLP(table, state.incumbent, start, state.score, state.tally, RunContext())
    for _ in root.rounds():
        assert root.best.bound >= best - 1e-9
    assert root.best.bound < start.bound

    state = SearchState(table)
    solve_ilp(state, RunContext())
    assert state.proved_by == "ilp"
    assert state.score == pytest.approx(best, abs=1e-6)


def test_more_than_64_variables_in_one_model():
    parts = [random_scores(seed, 7, families=4) for seed in range(10)]
    scores = [
        {frozenset(10 * p + i for p in s): x for s, x in parts[i][v].items()} for v in range(7) for i in range(10)
    ]
    state = SearchState(as_table(scores))
    solve_ilp(state, RunContext())
    assert state.score == pytest.approx(sum(optimum(as_table(part)) for part in parts), abs=1e-6)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_the_race_gives_the_same_network_on_any_number_of_threads(seed, no_first_attempt):
    scores = random_scores(seed, 12, families=25)
    one, two = (polybn.solve(as_local_scores(scores), method="ilp", threads=threads) for threads in (1, 2))
    assert "branch-and-price" in one.statistics["algorithms"]
    assert (one.status, one.engine, one.dag.edges) == ("optimal", "ilp", two.dag.edges)
    assert one.score == pytest.approx(optimum(as_table(scores)), abs=1e-6)


def test_a_race_that_is_stopped_names_the_cause(no_first_attempt, monkeypatch):
    def endless(state, context):
        while True:
            Annealer(state, context).run_once()

    monkeypatch.setattr(OrderTree, "solve", lambda tree, root: endless(tree.state, tree.context))
    monkeypatch.setattr(integer_program, "second_attempt", lambda state, context, root: endless(state, context))
    assert polybn.solve(as_local_scores(random_scores(0, 8)), method="ilp", time_limit=0.2).status == "time_limit"


def test_a_users_cuts_keep_the_search_in_scip(no_first_attempt):
    result = polybn.solve(as_local_scores(random_scores(0, 6)), method="ilp", cuts="k-cluster")
    assert result.status == "optimal" and "branch-and-price" not in result.statistics["algorithms"]
