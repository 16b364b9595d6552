import numpy as np
import pytest

import polybn
from polybn._core.bitset import pack
from polybn._core.search_state import SearchState
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext
from polybn._solver.components import single_component
from polybn.dp._bounded import branch_and_bound
from polybn.dp._bounded.beam import DualSolution
from polybn.dp._engine import branch_and_bound_steps
from support import as_table, assert_acyclic, optimum, random_frame, random_scores, random_table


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
