"""Local cuts hold for every DAG, and are found exactly where a point leaves the polytope."""

import numpy as np
import pytest
from scipy.optimize import linprog

import naive
from laboratory import members
from polybn._core.score_table import build_table
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.lp._ilp.branch_and_cut import BranchAndCut
from polybn.lp._ilp.cuts import cluster_cuts, coefficients, lagrangian, no_cuts
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.master_lp import MasterLP
from polybn.lp._ilp.root import bound_without_cuts
from polybn.lp._ilp.separation import Point
from support import as_table, assert_acyclic, optimum, random_scores, random_table


def complete_table(n):
    return as_table([dict.fromkeys(naive.subsets(set(range(n)) - {v}), 0.0) for v in range(n)])


def local_cuts(table, weights):
    point = Point(table, np.arange(table.families), weights)
    return LocalSeparator(table, RunContext()).cuts(point, np.inf)


def rows_of(cuts, table):
    return coefficients(cuts, table.children(), table.masks)


def solved_lp(table, local):
    state, context = SearchState(table), RunContext()
    lp = MasterLP(table, state.incumbent, bound_without_cuts(table), state.score, state.tally, context)
    lp.separator = LocalSeparator(table, context) if local else None
    return lp, [(lp.cuts, lp.best.bound) for _ in lp.rounds()]


def test_a_cut_is_found_exactly_if_the_point_is_not_an_average_of_dags():
    table, rng, outcomes = complete_table(4), np.random.default_rng(0), []
    numbers = {(v, members(mask, 4)): f for f, (v, mask) in enumerate(zip(table.children(), table.masks, strict=True))}
    dags = np.array([np.bincount([numbers[f] for f in enumerate(dag)], minlength=32) for dag in naive.all_dags(4)])
    has_parents = table.masks.any(axis=1)
    for _ in range(60):
        weights = rng.dirichlet(np.where(has_parents[:8], 0.3, 1.5), 4).ravel()
        least = linprog(np.ones(len(dags)), -dags.T[has_parents], -weights[has_parents]).fun
        cuts = local_cuts(table, weights)
        if not 1 + 1e-9 < least < 1.01:
            assert bool(cuts.size) == (least > 1.005)
        assert ((rows_of(cuts, table) @ dags.T).max(axis=1) == cuts.limits()).all()
        assert (rows_of(cuts, table) @ weights > cuts.limits()).all()
        outcomes.append(bool(cuts.size))
    assert 10 < sum(outcomes) < 50


@pytest.mark.parametrize("seed", range(12))
def test_every_cut_of_an_lp_holds_for_all_dags_also_with_parent_sets_that_the_table_lacks(seed):
    n = 6 + seed % 5
    table, complete = random_table(seed, n, families=20), complete_table(n)
    _, rounds = solved_lp(table, local=True)
    assert min(bound for _, bound in rounds) >= optimum(table) - 1e-9
    seen = no_cuts(table)
    for cuts, _ in rounds:
        seen = seen.joined(cuts.pick(np.flatnonzero(cuts.k == 0)).without(seen))
    for row, limit in list(zip(rows_of(seen, complete), seen.limits(), strict=True))[-12:]:
        assert optimum(build_table(n, complete.children(), complete.masks, row.astype(float))) == limit


def test_they_close_the_gap_that_clusters_leave_on_few_variables():
    gaps = []
    for seed in range(15):  # each variable gains only from all of two or three others, as in a feedback vertex set
        rng = np.random.default_rng(seed)
        wanted = [frozenset(rng.permutation(np.delete(np.arange(6), v))[: 2 + v % 2].tolist()) for v in range(6)]
        table = as_table([{parents: 0.0, frozenset(): -1 - rng.random()} for parents in wanted])
        gaps.append([solved_lp(table, local)[0].best.bound - optimum(table) for local in (False, True)])
    without, with_local = np.array(gaps).T
    assert (without > 0.01).sum() >= 2
    assert np.abs(with_local).max() < 1e-6


def test_members_in_different_words():
    small = random_scores(3, 6, families=12, most=2)
    places, scores = [0, 63, 64, 100, 127, 129], [{frozenset(): 0.0} for _ in range(130)]
    for place, own in zip(places, small, strict=True):
        scores[place] = {frozenset(places[parent] for parent in parents): score for parents, score in own.items()}
    narrow, wide = as_table(small), as_table(scores)
    inside = np.isin(wide.children(), places)
    weights = np.ones(wide.families)
    weights[inside] = 1 / np.diff(narrow.starts)[narrow.children()]
    found, expected = local_cuts(wide, weights), local_cuts(narrow, weights[inside])
    assert found.size == expected.size > 0
    assert sorted(rows_of(found, wide)[:, inside].tolist()) == sorted(rows_of(expected, narrow).tolist())


def test_mixed_cuts_keep_their_tables_when_they_are_picked_and_joined():
    table = complete_table(5)
    local = [local_cuts(table, np.random.default_rng(seed).dirichlet([0.1] * 16, 5).ravel()) for seed in range(3)]
    cuts = local[0].joined(cluster_cuts(np.array([[7], [30]]), np.array([1, 2]))).joined(local[1]).joined(local[2])
    assert min(each.size for each in local) > 0
    order, rows = np.random.default_rng(0).permutation(cuts.size), rows_of(cuts, table)
    assert (rows_of(cuts.pick(order), table) == rows[order]).all()
    assert (cuts.pick(order).limits() == cuts.limits()[order]).all()
    known = rows_of(local[1], table).tolist()
    assert rows_of(cuts.without(local[1]), table).tolist() == [row for row in rows.tolist() if row not in known]
    duals = np.linspace(0.1, 1, cuts.size)
    expected = (-duals @ rows).reshape(5, 16).max(axis=1).sum() + duals @ cuts.limits()
    assert lagrangian(table, cuts, duals).bound == pytest.approx(expected)


def test_scip_with_local_cuts_equals_the_dp():
    found = 0
    for seed in range(10):
        table = random_table(seed, 7 + seed % 4, families=15)
        state, families = SearchState(table), np.arange(table.families)
        BranchAndCut(state, families, no_cuts(table), RunContext(), lambda point, work: None, local_cuts=True).solve()
        assert_acyclic(table, state.incumbent)
        assert state.proved_by and state.score == pytest.approx(optimum(table), abs=1e-6)
        found += state.tally.statistics()["cuts"].get("local", 0)
    assert found > 10
