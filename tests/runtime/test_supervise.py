"""Limits and interrupts. They are triggered by counting steps, never by the clock, so nothing here is timed."""

import _thread
import itertools
import threading

import networkx as nx
import pytest

import polybn
from polybn._core.search_state import SearchState
from polybn._problem import build
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext, Stop
from polybn._solver import search as solver_search
from polybn._solver.race import race
from polybn.dp._engine import solve_dp
from support import as_local_scores, optimum, random_frame, random_scores, random_table

HARD = as_local_scores(random_scores(0, 21, families=120, most=4))


@pytest.mark.parametrize("method", ["dp", "ilp", "auto"])
def test_wherever_the_time_runs_out_the_bound_is_true(method, monkeypatch):
    best, check, statuses = optimum(problem_of(HARD).table), RunContext.check, set()
    for allowed in (0, 2, 5, 12, 30, 60, 110):
        steps = itertools.count()

        def counted(run, steps=steps, allowed=allowed):
            if next(steps) >= allowed:
                (run.scheduler.context if hasattr(run, "scheduler") else run).deadline = 0.0
            check(run)

        monkeypatch.setattr(RunContext, "check", counted)
        result = polybn.solve(HARD, method=method)
        statuses.add(result.status)
        assert nx.is_directed_acyclic_graph(result.dag)
        assert result.score - 1e-6 <= best <= result.bound + 1e-6
        assert (result.status == "optimal") == (result.engine is not None) == (result.gap == 0)
    assert "time_limit" in statuses


@pytest.mark.parametrize("stage", ["scoring", "search"])
def test_ctrl_c_returns_even_if_the_work_cannot_be_interrupted(stage, monkeypatch):
    released = threading.Event()

    def stuck(*arguments, **options):
        _thread.interrupt_main()
        released.wait()
        raise Stop

    try:
        if stage == "scoring":
            monkeypatch.setattr(build, "build_problem", stuck)
            with pytest.raises(polybn.StoppedError, match="Ctrl-C stopped the run before scoring"):
                polybn.solve(HARD)
        else:
            monkeypatch.setattr(solver_search, "split", stuck)
            result = polybn.solve(HARD)
            assert result.status == "interrupted" and result.gap > 0
            assert "not proved" in str(result)
    finally:
        released.set()


def test_a_time_limit_during_scoring_is_an_error_where_there_is_no_partial_result():
    for function in (polybn.verify, polybn.local_scores):
        with pytest.raises(polybn.StoppedError, match="time limit"):
            function(random_frame(0, 8, 50), time_limit=0)


def test_verify_does_not_agree_without_two_proofs():
    both = polybn.verify(HARD, time_limit=0)
    assert not both.agree
    assert "Not verified" in str(both)


@pytest.mark.parametrize("method", ["ilp", "auto"])
def test_too_little_memory_gives_the_best_so_far(method):
    result = polybn.solve(HARD, method=method, memory_limit="200kB")
    assert result.status == "memory_limit"
    assert result.score - 1e-6 <= optimum(problem_of(HARD).table) <= result.bound


@pytest.mark.parametrize("threads", [1, 2])
def test_a_race_is_won_by_the_least_work_not_the_least_time(threads):
    table = random_table(0, 6)
    cheap_may_go = threading.Event()

    def engine(name, work, update_incumbent):
        def solve(state, run):
            run.add_work(work)
            if name == "cheap" and threads > 1:
                cheap_may_go.wait()
            update_incumbent(state, run)
            state.proved_by = name
            cheap_may_go.set()

        return solve

    state = SearchState(table)
    race(
        [(engine("dear", 2.0, solve_dp), 2**28), (engine("cheap", 1.0, solve_dp), 2**28)],
        state,
        RunContext(threads=threads),
    )
    assert state.proved_by == "cheap"
    assert state.score == pytest.approx(optimum(table))


def test_an_engine_that_fails_ends_the_race():
    def endless(state, run):
        while True:
            run.add_work(1e-3)

    with pytest.raises(ZeroDivisionError):
        race([(endless, 1), (lambda state, run: 1 / 0, 1)], SearchState(random_table(0, 6)), RunContext())


@pytest.mark.parametrize(
    "options", [{"time_limit": -1}, {"time_limit": "5"}, {"memory_limit": "lots"}, {"threads": 0}, {"method": "greedy"}]
)
def test_bad_options(options):
    with pytest.raises(polybn.OptionError, match=next(iter(options))):
        polybn.solve(HARD, **options)


def test_memory_sizes():
    assert [RunContext(memory_limit=size).memory_limit for size in ("4GiB", "1.5 MB", 2048, 4e9)] == [
        2**32,
        15e5,
        2048,
        4e9,
    ]
