"""The inequality with twins, through the search that uses it."""

import itertools

import numpy as np
import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._bounded import branch_and_bound
from support import as_table, optimum


def twin_scores(rng, s, t, a, b):
    """Scores on which every k-cluster inequality allows about 2.5, and no DAG more than about 2."""
    sets = {s: [{t}, {a, b}], t: [{s}, {a, b}], a: [{b, s}, {b, t}], b: [{a, s}, {a, t}]}
    return {v: {frozenset(): 0.0} | {frozenset(each): 1 + rng.random() / 50 for each in own} for v, own in sets.items()}


def smoothed_root(table):
    search = branch_and_bound.SubsetBranchAndBound(SearchState(table), RunContext(threads=1), 2**26)
    list(search.smooth_root())
    return search


@pytest.mark.parametrize("names", list(itertools.permutations(range(4)))[::4])
def test_twins_close_the_gap_that_k_clusters_leave(names):
    scores = twin_scores(np.random.default_rng(0), *names)
    table = as_table([scores[v] for v in range(4)])
    assert optimum(table) - 1e-9 <= smoothed_root(table).state.root_bound < optimum(table) + 0.15


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_twins_keep_every_bound_true_also_below_the_root(seed, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_FIRST_STEP", 5000)
    monkeypatch.setattr(branch_and_bound, "_PATIENCE", 10)
    rng, n = np.random.default_rng(seed), 7 + seed % 6
    scores = [{frozenset(): 0.0} for _ in range(n)]
    for _ in range(n // 2):
        for v, own in twin_scores(rng, *rng.permutation(n)[:4].tolist()).items():
            scores[v] |= own
    table = as_table(scores)
    search, best = smoothed_root(table), optimum(table)
    while not search.ended:
        assert search.state.bound >= best - 1e-9
        search.step()
    assert search.state.proved_by and search.state.score == pytest.approx(best, abs=1e-6)
