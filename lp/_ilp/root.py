"""The bound before any branching: a quick one from the root LP, and a tighter one for problems that need it."""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ROOT_BYTES_PER_FAMILY
from polybn.lp._ilp.cuts import LagrangianBound, lagrangian, no_cuts
from polybn.lp._ilp.first_order import descent
from polybn.lp._ilp.first_order.descent import Descent
from polybn.lp._ilp.first_order.log_determinant import LogDeterminant
from polybn.lp._ilp.local_cuts.search import LocalSeparator
from polybn.lp._ilp.master_lp import MasterLP
from polybn.lp._ilp.rounding import ANNEALING_FRACTION, order_of, rounding_heuristic

# A method has stalled when this many rounds close less than this fraction of the gap.
_STALL_ROUNDS, _STALL_FRACTION = 8, 0.02
_DESCENT_STALL_FRACTION = 0.04
# Rounds of the first-order method: without matrices, in their trial, if they pay, and before the two are compared.
_PLAIN_ROUNDS, _TRIAL_ROUNDS, _MAX_MATRIX_ROUNDS, _FAIR_ROUNDS = 40, 25, 70, 10
_MATRICES_PAY, _MATRICES_SUFFICE = 0.8, 0.5  # if they leave at most this fraction of the gap without them


class Tightened(NamedTuple):
    """A bound, and the log-determinant inequalities that it uses beside its cuts."""

    relaxation: LagrangianBound
    matrices: tuple[LogDeterminant, ...] = ()


def bound_without_cuts(table: ScoreTable) -> LagrangianBound:
    """Return the bound that gives each variable its best family."""
    return lagrangian(table, no_cuts(table), np.zeros(0))


def solve_root(
    state: SearchState, context: RunContext, annealer: Annealer, max_work: float = math.inf
) -> LagrangianBound:
    """Solve the root LP until it is done or stalls, and look for a network near its solution."""
    start = bound_without_cuts(state.table)
    if ROOT_BYTES_PER_FAMILY * state.table.families > context.memory_limit:
        return start
    state.tally.add_algorithm("root-lp")
    root, bounds = MasterLP(state.table, state.incumbent, start, state.score, state.tally, context), []
    for _ in root.rounds():
        state.report_bound(root.best.bound, "ilp", at_root=True)
        annealer.catch_up(ANNEALING_FRACTION * root.work)
        bounds.append(root.best.bound)
        if state.proved_by or root.work > max_work or _has_stalled(bounds, state.score, 2 * _STALL_ROUNDS):
            break
    if root.point and not state.proved_by:
        annealer.polish(order_of(root.point))
    state.report_bound(root.best.bound, "ilp", at_root=True)
    return root.best


def tighten(state: SearchState, context: RunContext, root: LagrangianBound, annealer: Annealer) -> Tightened:
    """Lower the root LP's bound with local cuts and log-determinant inequalities.

    The first-order method comes close to the LP's bound in a fraction of the time. Matrices make it slower, and only a
    trial shows whether they pay. The simplex method then finishes the LP, unless the matrices are far ahead of it.
    """
    if not descent.fits(state.table, context):
        return Tightened(_with_local_cuts(state, context, root, annealer))
    plain, with_matrices = _descend(state, context, root, annealer)
    found = [Tightened(with_matrices.relaxation(), with_matrices.best.matrices)] if with_matrices else []
    if not (with_matrices and _is_ahead(with_matrices, plain, _MATRICES_SUFFICE)):
        start = lagrangian(state.table, plain.best.cuts, plain.best.of_cuts)
        found.append(Tightened(_with_local_cuts(state, context, start, annealer)))
    return min(found, key=lambda each: each.relaxation.bound)


def _descend(
    state: SearchState, context: RunContext, root: LagrangianBound, annealer: Annealer
) -> tuple[Descent, Descent | None]:
    """Give the first-order method equal time without and with matrices. If they pay, go on with them alone."""
    plain, improve = Descent(state, context, root, with_matrices=False), rounding_heuristic(annealer)
    trial = Descent(state, context, root, with_matrices=True) if descent.max_matrices(state.table) else None
    searches = [plain, trial] if trial else [plain]
    rounds = dict(zip(searches, (_PLAIN_ROUNDS, _TRIAL_ROUNDS), strict=False))
    while not state.proved_by and (unfinished := [each for each in searches if each.rounds < rounds[each]]):
        search = min(unfinished, key=lambda each: each.work)
        if point := search.step():
            improve(point, sum(each.work for each in searches))
        if not point or _has_stalled(search.bounds, state.score, _TRIAL_ROUNDS, _DESCENT_STALL_FRACTION):
            rounds[search] = 0
        elif trial and rounds[trial] and plain.rounds >= _FAIR_ROUNDS and _is_ahead(trial, plain, _MATRICES_PAY):
            rounds = {plain: 0, trial: _MAX_MATRIX_ROUNDS}
    return plain, trial


def _is_ahead(search: Descent, other: Descent, fraction: float) -> bool:
    return search.bound - search.state.score < fraction * (other.bound - search.state.score)


def _with_local_cuts(
    state: SearchState, context: RunContext, start: LagrangianBound, annealer: Annealer
) -> LagrangianBound:
    if state.proved_by or ROOT_BYTES_PER_FAMILY * state.table.families > context.memory_limit:
        return start
    root = MasterLP(state.table, state.incumbent, start, state.score, state.tally, context)
    root.separator, improve, bounds = LocalSeparator(state.table, context), rounding_heuristic(annealer), []
    for point in root.rounds():
        state.report_bound(root.best.bound, "ilp", at_root=True)
        improve(point, root.work)
        bounds.append(root.best.bound)
        if state.proved_by or _has_stalled(bounds, state.score, 3 * _STALL_ROUNDS):
            break
    return root.best


def _has_stalled(bounds: list[float], score: float, min_rounds: int, fraction: float = _STALL_FRACTION) -> bool:
    if len(bounds) <= max(min_rounds, _STALL_ROUNDS):
        return False
    return bounds[-_STALL_ROUNDS] - bounds[-1] < fraction * (bounds[-1] - score)
