import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.lp._ilp.engine import solve_ilp
from polybn.lp._ilp.root_lp import RootLP
from support import as_table, optimum, random_scores, random_table


@pytest.mark.parametrize("seed", range(20))
def test_the_root_and_the_whole_engine(seed):
    table = random_table(seed, 8 + seed % 7, families=25)
    best, root = optimum(table), RootLP(SearchState(table), RunContext())
    first = root.best.bound
    while root.step():
        assert root.best.bound >= best - 1e-9
    assert root.best.bound < first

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
