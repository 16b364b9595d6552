import _thread
import itertools
import math
import threading

import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._parent_sets import max_parents, request
from polybn._runtime.context import RunContext, Stop
from polybn._solver import staged
from support import random_frame

pytestmark = pytest.mark.filterwarnings("ignore:Column .* distinct values")


def majority(seed=0, rows=1500):
    """Column 4 is a noisy majority of 0, 1 and 2, so it needs three parents. 5 copies it, and 3 is noise."""
    rng = np.random.default_rng(seed)
    values = rng.integers(2, size=(rows, 6))
    values[:, 4] = (values[:, :3].sum(axis=1) >= 2) ^ (rng.random(rows) < 0.05)
    values[:, 5] = values[:, 4] ^ (rng.random(rows) < 0.2)
    return pd.DataFrame(values)


@pytest.fixture
def auto_limit(monkeypatch):
    """Make max_parents="auto" choose this limit, as it would on a wide table."""
    return lambda limit: monkeypatch.setattr(max_parents, "_largest_affordable", lambda *_: limit)


@pytest.mark.parametrize("limit", [1, 2])
def test_a_network_beyond_the_limit_is_returned_as_unproved(limit, auto_limit, tmp_path):
    auto_limit(limit)
    result = polybn.solve(majority())
    assert (result.status, result.engine, result.bound, result.at_limit) == ("unproved", None, math.inf, ())
    assert result.settings["max_parents"] is None and not result.warnings
    assert result.score == pytest.approx(polybn.solve(majority(), max_parents=None, method="dp").score)
    assert (result.limited.status, result.limited.settings["max_parents"]) == ("optimal", limit)
    assert result.limited.score == pytest.approx(polybn.solve(majority(), max_parents=limit, method="ilp").score)
    result.save(tmp_path / "result.json")
    assert polybn.load_result(tmp_path / "result.json").limited.score == result.limited.score


def test_a_network_within_the_limit_is_proved_and_names_the_limit(auto_limit):
    auto_limit(3)
    result = polybn.solve(majority())
    assert (result.status, result.gap, result.limited, result.warnings) == ("optimal", 0, None, ())
    assert str(result).startswith("Optimal network with at most 3 parents")
    times, scores, bounds = np.array(result.history).T
    assert (np.diff(times) >= 0).all() and (np.diff(scores) >= -1e-9).all() and (bounds >= result.score - 1e-9).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_default_is_never_below_the_optimum_within_its_limit(seed, auto_limit, monkeypatch):
    """Also when the heuristic search is given almost no work at first."""
    auto_limit(limit := 1 + seed % 2)
    if seed % 3 == 0:
        monkeypatch.setattr(staged, "_MIN_FREE_SEARCH", 0.0)
    frame, score = random_frame(seed, 8, 300), ["bic", "bdeu", "k2"][seed // 4]
    result, within = polybn.solve(frame, score=score), polybn.solve(frame, score=score, method="dp")
    assert result.score == pytest.approx(polybn.score_dag(frame, result.dag, score=score))
    if result.status == "optimal":
        assert result.score == pytest.approx(within.score)
    else:
        assert result.status == "unproved" and result.score > within.score == pytest.approx(result.limited.score)
        assert max(degree for _, degree in result.dag.in_degree) > limit
    assert list(polybn.solve(frame, score=score, threads=1).dag.edges) == list(result.dag.edges)


def test_a_narrow_table_that_stays_below_the_limit_needs_no_heuristic_search(auto_limit, monkeypatch):
    auto_limit(4)
    monkeypatch.setattr(staged.StagedSearch, "_search_heuristically", None)
    frame = majority().join(majority(1).add_prefix("b"))[[3, 4, 5, "b3", "b4", "b5"]]
    result = polybn.solve(frame)
    assert result.settings["max_parents"] == 4
    assert result.score == pytest.approx(polybn.solve(frame, max_parents=None).score)


@pytest.mark.parametrize("limit", ["auto", 4])
def test_a_time_limit_shorter_than_scoring_puts_the_heuristic_search_first(limit, auto_limit, monkeypatch):
    def time_is_up(request, context):
        context.deadline = 0.0
        context.check()

    auto_limit(4)
    monkeypatch.setattr(staged, "score_anywhere", time_is_up)
    monkeypatch.setattr(staged, "_SAFE_TIME_LIMIT", math.inf)
    result = polybn.solve(majority(), max_parents=limit, time_limit=1000)
    assert result.status == "time_limit" and set(result.dag.pred[4]) == {0, 1, 2}


def test_slow_scoring_of_a_beaten_limit_is_skipped(auto_limit, monkeypatch):
    auto_limit(1)
    monkeypatch.setattr(staged, "_MAX_NARROW", 0)
    monkeypatch.setattr(staged, "_SLOW_SCORING", 0.0)
    result = polybn.solve(majority())
    assert (result.status, result.limited, set(result.dag.pred[4])) == ("unproved", None, {0, 1, 2})
    assert polybn.solve(majority()[[3, 4, 5]]).status == "optimal"


def test_a_beaten_limit_gets_only_a_brief_proof(auto_limit, monkeypatch):
    auto_limit(2)
    monkeypatch.setattr(staged, "_BRIEF_PROOF", 0.0)
    result = polybn.solve(majority())
    assert result.status == result.limited.status == "unproved"
    assert result.limited.score <= polybn.solve(majority(), max_parents=2).score <= result.limited.bound


@pytest.mark.parametrize("options", [{"max_parents": 2}, {"method": "dp"}, {"method": "ilp"}, None])
def test_an_explicit_limit_or_an_exact_method_keeps_the_limit_and_warns(options, auto_limit):
    auto_limit(2)
    with pytest.warns(polybn.PolybnWarning, match="parent limit is reached by") as caught:
        result = polybn.verify(majority()).ilp if options is None else polybn.solve(majority(), **options)
    assert [each.message.code for each in caught] == ["parent-limit"]
    assert (result.status, result.settings["max_parents"], result.limited) == ("optimal", 2, None)


def test_a_limit_that_does_not_bind_gets_no_warning():
    assert polybn.solve(majority(), max_parents=4).warnings == ()


@pytest.mark.parametrize("limit", ["auto", 2, {4: 1}])
def test_the_heuristic_method_proves_nothing_and_keeps_an_explicit_limit(limit):
    result = polybn.solve(majority(), method="heuristic", max_parents=limit)
    assert (result.status, result.bound, result.limited) == ("unproved", math.inf, None)
    assert result.score == pytest.approx(polybn.solve(majority(), max_parents=limit).score)


def test_the_heuristic_method_takes_local_scores():
    scores = polybn.local_scores(random_frame(1, 9, 400))
    result, best = polybn.solve(scores, method="heuristic"), polybn.solve(scores).score
    assert result.status == "unproved" and result.score == pytest.approx(best) and best < result.bound < math.inf
    with pytest.raises(polybn.OptionError, match="'heuristic' takes no formulation"):
        polybn.solve(scores, method="heuristic", formulation="imset")


def test_a_limit_too_high_to_enumerate_gives_the_heuristic_network(monkeypatch):
    frame = majority().assign(extra=np.random.default_rng(0).normal(size=1500))
    best = polybn.solve(frame, max_parents=4).score
    monkeypatch.setattr(request, "MAX_FAMILIES", 20)
    with pytest.warns(polybn.PolybnWarning, match="heuristic search, with no proof. There are more than 20"):
        result = polybn.solve(frame, max_parents=4)
    assert (result.status, result.settings["max_parents"], result.score) == ("unproved", 4, pytest.approx(best))
    with pytest.raises(polybn.OptionError, match="more than 20 families"):
        polybn.solve(frame, max_parents=4, method="dp")


@pytest.mark.filterwarnings("ignore:The time limit ended the search")
@pytest.mark.parametrize("options", [{}, {"max_parents": 3}, {"method": "dp"}, {"method": "heuristic"}])
def test_wherever_the_time_runs_out_there_is_a_network_with_a_true_bound(options, auto_limit, monkeypatch):
    auto_limit(2)
    monkeypatch.setattr(staged, "_QUICK_SCORING", 0.0)
    monkeypatch.setattr(staged, "_MAX_NARROW", 0)
    frame, known, check = majority(), polybn.Constraints(required=[(4, 5)]), RunContext.check
    optima = {limit: polybn.solve(frame, max_parents=limit, constraints=known).score for limit in (None, 2, 3)}
    scores = []
    for allowed in itertools.chain(range(8), (2**power for power in range(3, 12))):
        steps = itertools.count()

        def counted(context, steps=steps, allowed=allowed):
            if next(steps) >= allowed:
                context.deadline = 0.0
            check(context)

        monkeypatch.setattr(RunContext, "check", counted)
        result = polybn.solve(frame, constraints=known, threads=1, **options)
        assert result.dag.has_edge(4, 5)
        assert result.score - 1e-6 <= optima[result.settings["max_parents"]] <= result.bound + 1e-6
        assert result.status == "time_limit" or allowed > 0
        scores.append(result.score)
    assert result.status != "time_limit" and (np.diff(scores) > -1e-6).all() and scores[0] < scores[-1]


def test_ctrl_c_during_scoring_returns_the_heuristic_network(monkeypatch):
    released = threading.Event()

    def stuck(*arguments):
        _thread.interrupt_main()
        released.wait()
        raise Stop

    monkeypatch.setattr(staged, "score_anywhere", stuck)
    monkeypatch.setattr(staged, "scoring_work", lambda request: 100.0)
    try:
        result = polybn.solve(majority(), max_parents=4)
    finally:
        released.set()
    assert (result.status, result.bound) == ("interrupted", math.inf)
    assert set(result.dag.pred[4]) == {0, 1, 2}


def test_a_proof_that_the_heuristic_search_refutes_is_an_error(auto_limit, monkeypatch):
    auto_limit(3)
    monkeypatch.setattr(staged, "_MAX_NARROW", 0)
    score = staged.score_anywhere
    monkeypatch.setattr(
        staged, "score_anywhere", lambda asked, run: score(asked._replace(limits=asked.limits - 1), run)
    )
    with pytest.raises(polybn.CheckError, match="above the proved optimum"):
        polybn.solve(majority())


def test_single_parents_are_proved_by_the_branching():
    frame = random_frame(0, 18, 200)
    result = polybn.solve(frame, max_parents=1)
    assert result.engine == "branching"
    assert result.score == pytest.approx(polybn.solve(frame, max_parents=1, method="dp").score)


def test_time_is_reserved_for_the_check_of_a_large_network(monkeypatch):
    monkeypatch.setattr(staged, "_MAX_QUICKLY_CHECKED", 5)
    monkeypatch.setattr(staged, "_TIMED_FAMILIES", 2)
    contexts, reserve = [], RunContext.reserve_time
    monkeypatch.setattr(RunContext, "reserve_time", lambda run, seconds: contexts.append(run) or reserve(run, seconds))
    polybn.solve(majority(), method="heuristic", time_limit=1000)
    assert 500 < contexts[0].deadline - contexts[0].started < 1000
