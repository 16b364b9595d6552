import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._solver import portfolio, race
from support import optimum, random_table


@pytest.mark.parametrize("limit", [2**23, 2**25, 2**30])
def test_racers_share_the_memory_limit_whatever_the_threads(limit, monkeypatch):
    table, shares, outcomes = random_table(0, 14, families=40), [], set()
    create = race._Racer.__init__

    def record(racer, *arguments):
        create(racer, *arguments)
        shares.append(racer.memory_limit)

    monkeypatch.setattr(race._Racer, "__init__", record)
    monkeypatch.setattr(portfolio, "_MAX_ALONE_WORK", 0.0)
    for threads in (1, 2):
        state = SearchState(table)
        portfolio._run_searches(state, RunContext(memory_limit=limit, threads=threads), 1e9)
        assert state.proved_by and state.score == pytest.approx(optimum(table), abs=1e-6)
        outcomes.add(tuple(state.incumbent))
    assert len(outcomes) == 1
    assert min(shares) > 0
    assert {first + second for first, second in zip(shares[::2], shares[1::2], strict=True)} == {limit}
