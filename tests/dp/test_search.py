import numpy as np
import pytest

import naive
import polybn
from polybn._core.bitset import pack
from polybn._core.search_state import SearchState
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext
from polybn._solver.components import single_component
from polybn.dp._bounded import branch_and_bound
from polybn.dp._bounded.beam import DualSolution, beam_search
from polybn.dp._dense import maximize, pairwise
from polybn.dp._engine import branch_and_bound_steps
from support import as_local_scores, as_table, assert_acyclic, optimum, random_frame, random_scores, random_table


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("low", "kept"), [(1, 2), (2, 3), (13, 5)])
def test_full_dp_equals_brute_force(seed, low, kept, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", low)
    monkeypatch.setattr(maximize, "_KEPT_LEVELS", kept)
    scores = random_scores(seed, 5 if seed < 3 else 4)
    state = SearchState(as_table(scores))
    maximize.maximize_dense(state, RunContext())
    assert_acyclic(state.table, state.incumbent)
    assert state.proved_by == "dp"
    assert state.score == pytest.approx(naive.best_score(scores), abs=1e-9)


def tables(seed):
    """Random scores with ties and without some empty sets, and the scores of data, where equivalent DAGs tie."""
    n = 6 + seed % 11
    yield random_table(seed, n, families=5 + seed % 30, most=1 + seed % 4, empty=seed % 3 > 0)
    frame = random_frame(seed, n, 30 + 5 * (seed % 40))
    yield single_component(
        problem_of(polybn.local_scores(frame, score=["bic", "bdeu"][seed % 2], max_parents=3)).table
    ).table


def random_duals(seed, table):
    rng = np.random.default_rng(seed)
    inside = rng.random((12, table.variables)) < 0.3
    inside[np.arange(12), rng.integers(table.variables, size=12)] = True
    return DualSolution(pack(inside), rng.integers(1, inside.sum(axis=1) + 1), rng.random(12) / 2, table.starts[:-1])


@pytest.mark.parametrize("seed", range(120))
def test_branch_and_bound_equals_full_dp_and_every_bound_is_true(seed, monkeypatch):
    """The search starts from a poor network, so that its own rules have to find the best one."""
    if seed % 4 == 0:
        monkeypatch.setattr(branch_and_bound, "_MAX_CLUSTERS", 3)
        monkeypatch.setattr(branch_and_bound, "_MAX_VISITED", 4)
    monkeypatch.setattr(branch_and_bound, "_STEP_WORK", 20_000)
    for table in tables(seed):
        if (table.any_acyclic_choice() < 0).any():
            continue
        best, state = optimum(table), SearchState(table)
        search = branch_and_bound.SubsetBranchAndBound(
            state, RunContext(), random_duals(seed, table) if seed % 3 == 1 else None
        )
        if seed % 5:
            search.improve_root(np.random.default_rng(seed).integers(table.variables, size=(seed % 5, 2)), 1.0)
        while not state.proved_by:
            assert state.bound >= best - 1e-9
            search.step()
        assert_acyclic(table, state.incumbent)
        assert state.score == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_on_64_variables(seed):
    """Four shuffled, independent problems in one table, so that the full DP knows the answer."""
    parts = [random_scores(4 * seed + part, 16, families=2, most=2) for part in range(4)]
    names = np.random.default_rng(seed).permutation(64).reshape(4, 16).tolist()
    scores = [None] * 64
    for part, name in zip(parts, names, strict=True):
        for child, own in enumerate(part):
            scores[name[child]] = {frozenset(name[p] for p in parents): score for parents, score in own.items()}
    state = SearchState(as_table(scores))
    list(branch_and_bound_steps(state, RunContext(), beam=True))
    assert_acyclic(state.table, state.incumbent)
    assert state.score == pytest.approx(sum(optimum(as_table(part)) for part in parts), abs=1e-6)


def no_duals(table):
    return DualSolution(table.masks[:0], np.zeros(0, dtype=np.int64), np.zeros(0), table.starts[:-1])


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_wide_enough_for_all_subsets_is_exact(seed):
    table = random_table(seed, 7)
    assert table.scores[beam_search(table, no_duals(table), 64, RunContext())].sum() == pytest.approx(optimum(table))


def test_beam_beyond_64_variables():
    table = random_table(0, 150, families=4)
    choice = beam_search(table, no_duals(table), 8, RunContext())
    assert_acyclic(table, choice)
    assert table.scores[choice].sum() > SearchState(table).score


def test_layers_of_78_and_22():
    frame, truth = polybn.datasets.parity2(400)
    first, second = list(frame.columns[:78]), list(frame.columns[78:])
    options = {"max_parents": 3, "constraints": polybn.Constraints(layers=[first, second], roots=first)}
    both = polybn.verify(frame, **options)
    assert both.agree
    assert both.dp.score >= polybn.score_dag(frame, truth)


def test_a_layer_too_large_is_refused_with_the_need_and_advice():
    scores = as_local_scores(random_scores(0, 70, families=30))
    with pytest.raises(polybn.MemoryLimitError, match=r"70 variables .* needs .* 'ilp'.*layers"):
        polybn.solve(scores, method="dp")
    with pytest.raises(polybn.MemoryLimitError, match=r"needs [\d.]+ MiB of memory, or .* and 75 KiB is left"):
        polybn.solve(as_local_scores(random_scores(0, 25, families=30)), method="dp", memory_limit="100KiB")
