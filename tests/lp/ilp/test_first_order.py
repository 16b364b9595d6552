"""Log-determinant inequalities hold for every DAG, and the first-order method's bounds are true."""

import itertools

import numpy as np
import pytest

import polybn
from polybn._core.bitset import unpack
from polybn._core.score_table import build_table
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._problem.local_scores import problem_of
from polybn._runtime.context import RunContext
from polybn._solver.components import single_component
from polybn.dp._dense.maximize import maximize_dense
from polybn.lp._ilp import engine, root
from polybn.lp._ilp.cuts import cluster_cuts
from polybn.lp._ilp.first_order import descent
from polybn.lp._ilp.first_order.correlations import guess_correlations
from polybn.lp._ilp.first_order.log_determinant import LogDeterminant
from polybn.lp._ilp.first_order.quasi_newton import minimize
from polybn.lp._ilp.first_order.smoothing import Duals, SmoothedBound
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.separation import Point
from support import as_table, assert_acyclic, optimum, random_table


def gaussian_rows(seed, variables, rows=300):
    rng = np.random.default_rng(seed)
    slopes = np.triu(rng.normal(size=(variables, variables)) * (rng.random((variables, variables)) < 0.5), 1)
    return rng.normal(size=(rows, variables)) @ np.linalg.inv(np.eye(variables) - slopes)


def gaussian_table(seed, variables, **options):
    scores = polybn.local_scores(gaussian_rows(seed, variables), max_parents=3, **options)
    return single_component(problem_of(scores).table).table


def random_matrix(rng, variables, spread=1.0):
    return LogDeterminant(np.tril(rng.normal(size=(variables, variables)) * spread, -1) + np.eye(variables))


@pytest.mark.parametrize("spread", [0.1, 1, 30])
def test_the_coefficients_are_conditional_variances_and_no_dag_violates_the_inequality(spread):
    sets = [frozenset(members) for size in range(6) for members in itertools.combinations(range(6), size)]
    table = as_table([{parents: 0.0 for parents in sets if child not in parents} for child in range(6)])
    matrix = random_matrix(np.random.default_rng(0), 6, spread)
    coefficients = matrix.coefficients(table)
    least = -optimum(build_table(6, table.children(), table.masks, -coefficients))
    assert least >= matrix.limit
    if spread <= 1:
        assert least == pytest.approx(matrix.limit, abs=1e-5)  # a complete DAG meets it
        covariance = matrix.factor @ matrix.factor.T
        for child, parents, found in zip(table.children(), unpack(table.masks, 6), coefficients, strict=True):
            members = [*np.flatnonzero(parents), child]
            assert found == pytest.approx(
                -np.log(np.linalg.inv(covariance[np.ix_(members, members)])[-1, -1]), abs=1e-6
            )


def test_the_gradient_is_that_of_the_smoothed_bound():
    rng, table = np.random.default_rng(0), random_table(0, 5)
    cuts = cluster_cuts(np.array([[0b00111], [0b11110], [0b11001]]), np.array([1, 1, 2]))
    point = Point(table, np.arange(table.families), 1 / np.diff(table.starts)[table.children()])
    cuts = cuts.joined(LocalSeparator(table, RunContext()).cuts(point, np.inf))
    assert cuts.size > 3
    duals = Duals(cuts, rng.random(cuts.size), (random_matrix(rng, 5), random_matrix(rng, 5)), np.array([0.3, 0.5]))
    bound = SmoothedBound(table, duals, 2.0)
    point = bound.start + rng.random(len(bound.start)) / 4
    steps = 1e-5 * np.eye(len(point))
    slopes = [(bound.evaluate(point + step)[0] - bound.evaluate(point - step)[0]) / 2e-5 for step in steps]
    assert bound.evaluate(point)[1] == pytest.approx(slopes, abs=1e-5)


def test_the_quasi_newton_method_keeps_to_its_bounds():
    target, curvatures = np.array([-1.0, 2, -3, 4]), np.array([1.0, 10, 100, 0.1])
    found = minimize(lambda x: (curvatures @ (x - target) ** 2 / 2, curvatures * (x - target)), np.ones(4), 2, 60)
    assert found == pytest.approx([0, 2, -3, 4], abs=1e-4)


def test_the_guess_recovers_the_rows_and_the_correlations_of_gaussian_data():
    correlations, half_rows = guess_correlations(gaussian_table(1, 8))
    assert half_rows == pytest.approx(150, rel=0.1)
    assert np.abs(correlations) == pytest.approx(np.abs(np.corrcoef(gaussian_rows(1, 8).T)), abs=0.2)


@pytest.mark.parametrize("seed", range(12))
def test_every_bound_is_true_and_no_optimal_family_is_dropped(seed, monkeypatch):
    monkeypatch.setattr(descent, "_STEPS", 15)
    monkeypatch.setattr(descent, "_FIRST_LOCAL_ROUND", 2)
    monkeypatch.setattr(descent, "_ACTIVE_FAMILIES", [3, 100][seed // 2 % 2])
    table = gaussian_table(seed, 9) if seed % 2 else random_table(seed, 9, ties=seed % 4 == 0, empty=seed % 3 > 0)
    state, best = SearchState(table), SearchState(table)
    maximize_dense(best, RunContext())
    start = root.bound_without_cuts(table)
    search = descent.Descent(state, RunContext(), start, with_matrices=seed < 8)
    for turn in range(10):
        if turn == 5:
            state.update_incumbent(best.incumbent)
        assert state.proved_by or search.step()
        assert search.bound >= best.score - 1e-9
        assert (search.relaxation().family_bounds()[best.incumbent] >= best.score - 1e-9).all()
    assert search.bound - best.score < (start.bound - best.score) / 2


@pytest.mark.parametrize("seed", range(8))
def test_scip_finds_the_optimum_when_it_starts_again_after_the_tightening(seed, monkeypatch):
    rounds = {"_PLAIN_ROUNDS": 2, "_TRIAL_ROUNDS": 3, "_MAX_MATRIX_ROUNDS": 4, "_FAIR_ROUNDS": 1}
    fractions = dict.fromkeys(["_MATRICES_PAY", "_MATRICES_SUFFICE"], np.inf if seed % 4 < 2 else -np.inf)
    for name, value in (rounds | fractions).items():
        monkeypatch.setattr(root, name, value)
    monkeypatch.setattr(Annealer, "catch_up", lambda annealer, work: None)
    table = gaussian_table(seed, 8) if seed % 2 else random_table(seed, 12, families=25)
    state = SearchState(table)
    engine.second_attempt(state, RunContext(), root.bound_without_cuts(table))
    assert "first-order" in state.tally.statistics()["algorithms"]
    assert_acyclic(table, state.incumbent)
    assert state.proved_by and state.score == pytest.approx(optimum(table), abs=1e-6)
