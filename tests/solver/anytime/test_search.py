"""The anytime search against the exact one, and its promises on rules, threads, stopping and memory."""

import math
import tracemalloc
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._core.bitset import pack, unpack
from polybn._data.encoding import code_data
from polybn._problem.build import specify
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext, Stop
from polybn._scores.reference import family_score
from polybn._solver.anytime.search import AnytimeSearch
from score_twins import mixed_frame
from support import random_constraints, random_frame

pytestmark = pytest.mark.filterwarnings("ignore::polybn.PolybnWarning")


def types_of(frame):
    return {v: "discrete" if (frame[v] % 1 == 0).all() else "continuous" for v in frame}


def start(frame, context=None, **options):
    problem = specify(code_data(frame, "error", types_of(frame)), ProblemOptions(**options))
    arguments = (problem.source, problem.score, problem.rules, problem.limits, problem.prior)
    return AnytimeSearch(*arguments, context or RunContext(threads=1)), problem


def checked_score(search, problem):
    """The best network's score, after a check of all that is claimed of it."""
    edges = unpack(search.best.parents, len(problem.names))
    parents = {child: np.flatnonzero(flags).tolist() for child, flags in enumerate(edges)}
    TopologicalSorter(parents).prepare()
    assert (edges <= problem.rules.allowed).all() and (edges >= problem.rules.required).all()
    assert (edges.sum(axis=1) <= problem.limits).all()
    terms = [
        family_score(problem.source, child, own, problem.score) + problem.prior.of_family(child, own)
        for child, own in parents.items()
    ]
    assert search.best.score == pytest.approx(math.fsum(terms), abs=1e-6, rel=1e-10)
    return search.best.score


def exact_score(frame, **options):
    return polybn.solve(frame, **{"max_parents": None, "method": "dp", "types": types_of(frame)} | options).score


@pytest.mark.parametrize(
    ("discrete", "score"),
    [*((9, name) for name in ("bic", "aic", "bdeu", "bds", "k2", "qnml", "fnml")), (0, "bic"), (0, "bge"), (4, "bic")],
)
def test_it_reaches_the_optimum_of_small_problems(discrete, score):
    for seed in range(3):
        frame = mixed_frame(seed, discrete, 9, 200)
        search, problem = start(frame, score=score)
        assert search.run()
        assert checked_score(search, problem) == pytest.approx(exact_score(frame, score=score), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_it_keeps_constraints_limits_and_priors(seed):
    rng, frame = np.random.default_rng(seed), mixed_frame(seed, 8 * (seed % 2), 8, 200)
    constraints = random_constraints(seed, 8)
    needed = [sum(child == v for _, child in constraints.get("required", ())) for v in range(8)]
    weights = {(u, v): math.exp(4 * rng.normal()) for u in range(8) for v in range(8) if u != v and rng.random() < 0.4}
    options = {
        "constraints": polybn.Constraints(**constraints),
        "max_parents": {v: max(needed[v], int(rng.integers(4))) for v in range(8)},
        "parent_prior": ["uniform", "size", weights][seed % 3],
    }
    search, problem = start(frame, **options)
    checked_score(search, problem)
    search.run()
    assert checked_score(search, problem) == pytest.approx(exact_score(frame, **options), abs=1e-6)


def test_a_function_is_called_within_the_limit_and_may_rule_out_the_empty_set():
    def score(frame, child, parents):
        assert len(parents) <= 2
        return -math.inf if child == 0 and not parents else math.sin(7 * child + sum(p**2 + 1 for p in parents))

    frame = random_frame(0, 6, 20)
    search, problem = start(frame, score=score, max_parents=2)
    assert search.best.score == -math.inf
    search.run()
    assert checked_score(search, problem) == pytest.approx(exact_score(frame, score=score, max_parents=2), abs=1e-6)


def test_the_error_of_a_function_is_raised():
    search, _ = start(random_frame(0, 5, 20), score=lambda frame, child, parents: 1 / (len(parents) - 1))
    with pytest.raises(ZeroDivisionError):
        search.run()


@pytest.mark.parametrize("discrete", [0, 8, 16])
def test_neither_threads_nor_pauses_change_the_network(discrete):
    frame = mixed_frame(0, discrete, 16, 200)
    (alone, _), (together, _) = (start(frame, RunContext(threads=threads, seed=3)) for threads in (1, 3))
    alone.run()
    pauses = 0
    while not together.run(0.003):
        pauses += 1
    assert pauses > 1 and alone.work == together.work
    assert np.array_equal(alone.best.parents, together.best.parents)


def test_after_a_stall_it_searches_for_longer():
    search, _ = start(random_frame(0, 12, 200))
    search.run()
    first, score = search.work, search.best.score
    assert search.run() and search.work > 2 * first and search.best.score >= score


def test_an_interruption_leaves_the_best_network_so_far():
    context = RunContext(threads=2)
    (search, problem), seen = start(mixed_frame(0, 0, 30, 300), context), []
    empty = search.best.score
    search.on_improvement = lambda: (seen.append(search.best.score), len(seen) == 2 and context.interrupt())
    with pytest.raises(Stop):
        search.run()
    assert empty < seen[0] < seen[1] == checked_score(search, problem)


def test_an_offered_network_is_kept_if_it_is_better():
    """No single parent says anything about the parity of eight, so local search cannot find it."""
    bits = np.random.default_rng(0).integers(2, size=(4000, 24))
    bits[:, 8] = bits[:, :8].sum(axis=1) % 2
    bits[:, 10] = bits[:, 9]
    search, problem = start(pd.DataFrame(bits))
    edges = np.zeros((24, 24), dtype=bool)
    edges[8, :8] = True
    search.offer(pack(edges))
    offered = checked_score(search, problem)
    search.offer(pack(np.zeros_like(edges)))
    assert np.array_equal(search.best.parents, pack(edges))
    search.run()
    assert checked_score(search, problem) > offered + 2000


def test_with_more_columns_than_rows_no_fit_is_nearly_exact():
    context = RunContext(threads=1)
    search, problem = start(pd.DataFrame(np.random.default_rng(0).normal(size=(12, 40))), context)
    search.run(0.05)
    assert math.isfinite(checked_score(search, problem))
    assert unpack(search.best.parents, 40).sum(axis=1).max() == 5
    assert [warning.code for warning in context.warnings] == ["too-few-rows"]


def test_the_most_parents_of_the_search_are_announced_and_an_offer_may_have_more():
    values = np.random.default_rng(0).normal(size=(1500, 81))
    values[:, 0] += values[:, 1:].sum(axis=1)
    context = RunContext(threads=1)
    search, problem = start(pd.DataFrame(values), context, constraints=polybn.Constraints(roots=range(1, 81)))
    search.run(0.1)
    assert unpack(search.best.parents, 81)[0].sum() == 64
    assert [warning.code for warning in context.warnings] == ["many-parents"]
    score = checked_score(search, problem)
    search.offer(pack(problem.rules.allowed))
    assert checked_score(search, problem) > score


@pytest.mark.parametrize("discrete", [0, 2])
def test_collinear_and_constant_columns_are_errors(discrete):
    frame = mixed_frame(0, discrete, 6, 100)
    first, second = [v for v, kind in types_of(frame).items() if kind == "continuous"][:2]
    with pytest.raises(polybn.DataError, match="linear function"):
        start(frame.assign(total=frame[first] + frame[second]))[0].run()
    with pytest.raises(polybn.DataError, match="one value"):
        start(frame.assign(constant=0.5))


def test_it_keeps_the_memory_limit():
    frame, limit = random_frame(0, 60, 500, most_levels=4), 3 * 2**20
    start(frame)[0].run(0.01)
    peaks = []
    for memory_limit in (limit, None):
        tracemalloc.start()
        search, problem = start(frame, RunContext(memory_limit=memory_limit, threads=2))
        while search.work < 0.3:
            search.run(0.3 - search.work)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        checked_score(search, problem)
    assert peaks[0] <= limit < peaks[1]
    with pytest.raises(polybn.MemoryLimitError, match="memory_limit"):
        start(frame, RunContext(memory_limit=50_000))
