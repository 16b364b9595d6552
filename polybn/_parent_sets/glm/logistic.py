"""Multinomial logistic regression by Newton's method, with an upper bound that ends most fits before their first step.

At any coefficients let L be the log-likelihood, P the probabilities, g the gradient and H minus the Hessian. Newton's
step is H⁻¹g, its squared decrement is λ² = g·H⁻¹g, and its *change* t is the most that it moves the log odds of any two
levels in any row. Let Q be P after that step, to first order. Then Q has the same sums with each column as the observed
indicators have, and if t <= 1 it is not negative. By duality no coefficients have a log-likelihood above

    Σ Q ln Q = L + KL(Q, P) <= L + λ² (1 + t) / 2

The last step holds since (1 + u) ln(1 + u) - u <= u² (1 + t) / 2 for u >= -t, and Σ P u² = λ² for u = Q / P - 1.

A fit begins at a *start*, which is the fit of a subset of the parents. Many sets share one start, so the moments there
are cached, and a bound on t needs only the columns' ranges. Most sets thus cost one small Cholesky factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, kernel
from polybn._parent_sets.glm.design import Design
from polybn._parent_sets.glm.linear import Basis, list_columns, make_basis, orthogonalise
from polybn._parent_sets.glm.moments import (
    Moments,
    Point,
    count_terms,
    covariance_term,
    evaluate,
    make_moments,
    make_point,
    predict,
    sum_moments,
)
from polybn._parent_sets.glm.vectors import add_multiple, dot, fill
from polybn._scores.regression import (
    DAMPING_PER_ROW,
    FIRST_REACH,
    LOOSENING,
    MAX_STEPS,
    MIN_CURVATURE,
    PATIENCE,
    TOLERANCE,
    TOLERANCE_PER_ROW,
)

SLACK = 1e4  # times Newton's tolerance. It keeps an upper bound valid in spite of rounding.
_CACHE_SLOTS = 2**13
_WORK_PER_CALL = 10**9  # rows × moments


class Workspace(NamedTuple):
    """The working arrays of one thread. Coefficients are flat, by [position of the column, level]."""

    basis: Basis
    start: Point
    start_columns: Ints  # followed by -1
    start_coefficients: Floats
    start_value: Floats  # the log-likelihood, as the only entry
    current: Point
    moments: Moments
    cholesky: Floats
    step: Floats
    changes: Floats  # [level, row]: what the step adds to the log odds
    scratch: Floats


def workspace_bytes(levels: int, width: int, rows: int) -> int:
    """Return the memory of `make_workspace`."""
    terms = count_terms(levels)
    return 8 * rows * (2 * terms + 3 * levels + 4 + width) + width**2 * (9 * terms + 8 * levels**2) + 16 * _CACHE_SLOTS


def make_workspace(design: Design, levels: int, width: int) -> Workspace:
    """Return the arrays for up to `levels` levels beside the baseline, and `width` columns with the intercept."""
    rows, size = len(design.weights), levels * width
    return Workspace(
        basis=make_basis(design, width),
        start=make_point(levels, rows),
        start_columns=np.full(width + 1, -1),
        start_coefficients=np.zeros(size),
        start_value=np.zeros(1),
        current=make_point(levels, rows),
        moments=make_moments(levels, width, _CACHE_SLOTS),
        cholesky=np.zeros((size, size)),
        step=np.zeros(size),
        changes=np.zeros((levels, rows)),
        scratch=np.zeros((4, rows)),
    )


@kernel
def set_start(design: Design, space: Workspace, child: int, parents: Ints, coefficients: Floats) -> None:
    """Make the fit of these ascending parents the start of later fits, which must have at least these parents."""
    levels = design.first_column[child + 1] - design.first_column[child]
    count = list_columns(design, parents, space.start_columns)
    space.start_columns[count] = -1
    for index in range(count * levels):
        space.start_coefficients[index] = coefficients[index]
    for slot in range(len(space.moments.cached_keys)):
        space.moments.cached_keys[slot] = 0
    predict(design, space.start_columns[:count], space.start_coefficients, levels, space.start.log_odds)
    space.start_value[0] = evaluate(design, child, space.start, space.scratch)


@kernel
def fit_logistic_sets(
    design: Design, space: Workspace, child: int, parents: Ints, needed: Floats, fits: Floats, coefficients: Floats
) -> int:
    """Apply `logistic_fit` to the rows of `parents`, up to the work limit of one call. Return how many were done."""
    for index in range(len(parents)):
        fits[index] = logistic_fit(design, space, child, parents[index], needed[index], coefficients[index])
        if (index + 1) * len(design.weights) * len(space.step) ** 2 > _WORK_PER_CALL:
            return index + 1
    return len(parents)


@helper
def logistic_fit(
    design: Design, space: Workspace, child: int, parents: Ints, needed: float, coefficients: Floats
) -> float:
    """Return the supremum of the log-likelihood, and write the coefficients that a later start needs.

    Return -inf if it is proved to be below `needed`, and NaN if Newton's method does not converge.
    """
    levels = design.first_column[child + 1] - design.first_column[child]
    count = list_columns(design, parents, space.basis.columns)
    kept = count if design.is_independent else orthogonalise(design, space.basis, count)
    columns, point, value, source = space.basis.columns[:kept], space.start, space.start_value[0], 0
    fill(coefficients, 0.0)
    for position, column in enumerate(columns):
        if space.start_columns[source] == column:
            for level in range(levels):
                coefficients[position * levels + level] = space.start_coefficients[source * levels + level]
            source += 1
    if kept < count:  # the start may use a column that is left out, so this fit begins at 0
        fill(coefficients, 0.0)
        predict(design, columns, coefficients, levels, space.current.log_odds)
        point, value = space.current, evaluate(design, child, space.current, space.scratch)
    value = _newton(design, space, child, columns, point, value, kept == count, needed, coefficients[: kept * levels])
    if kept < count:
        fill(coefficients, 0.0)
    return value


@inlined
def _newton(
    design: Design,
    space: Workspace,
    child: int,
    columns: Ints,
    point: Point,
    value: float,
    at_start: bool,
    needed: float,
    coefficients: Floats,
) -> float:
    levels, reach = len(coefficients) // len(columns), FIRST_REACH
    tolerance = TOLERANCE + TOLERANCE_PER_ROW * design.sample_size
    for steps in range(MAX_STEPS):
        if steps == PATIENCE:
            tolerance *= LOOSENING
        sum_moments(design, point, columns, levels, space.moments, at_start)
        decrement, room = _solve(design, space, columns, levels), needed - value - SLACK * tolerance
        if _is_below(decrement, _change_bound(design, columns, space.step, levels), room):
            return -math.inf
        predict(design, columns, space.step, levels, space.changes)
        change = _largest_range(space.changes, levels, space.scratch)
        if _is_below(decrement, change, room):
            return -math.inf
        if decrement * min(change, 1.0) <= tolerance:  # the gain that is left is λ² / 2, up to a fraction t of it
            return value + decrement / 2
        if not math.isfinite(decrement + change):
            break
        for level in range(levels if at_start else 0):
            fill(space.current.log_odds[level], 0.0)
            add_multiple(space.current.log_odds[level], point.log_odds[level], 1.0)
        length, value = _line_search(design, space, child, value, min(1.0, reach / change), change)
        add_multiple(coefficients, space.step, length)
        point, at_start, reach = space.current, False, max(FIRST_REACH, 2 * length * change)
    return math.nan


@inlined
def _is_below(decrement: float, change: float, room: float) -> bool:
    return change <= 1 and decrement * (1 + change) / 2 < room


@inlined
def _line_search(
    design: Design, space: Workspace, child: int, value: float, length: float, change: float
) -> tuple[float, float]:
    """Move the current point, and halve the length while the likelihood falls. Return the length and the new value."""
    move = length
    while True:
        for level in range(design.first_column[child + 1] - design.first_column[child]):
            add_multiple(space.current.log_odds[level], space.changes[level], move)
        tried = evaluate(design, child, space.current, space.scratch)
        if tried >= value or length * change <= 1:  # so short a step cannot lower it, except by rounding
            return length, tried
        length /= 2
        move = -length


@helper
def _solve(design: Design, space: Workspace, columns: Ints, levels: int) -> float:
    """Compute Newton's step from the moments, and return its squared decrement."""
    damping, step, cholesky = MIN_CURVATURE, space.step[: len(columns) * levels], space.cholesky
    while not _factorise(design, space, columns, levels, damping):
        damping *= 10
        if damping > 1:
            return math.nan
    for row in range(len(step)):
        gradient = space.moments.values[row % levels, row // levels, 0]
        step[row] = (gradient - dot(step[:row], cholesky[row])) / cholesky[row, row]
    decrement = float(dot(step, step))
    for row in range(len(step) - 1, -1, -1):
        step[row] /= cholesky[row, row]
        add_multiple(step[:row], cholesky[row], -step[row])
    return decrement


@inlined
def _factorise(design: Design, space: Workspace, columns: Ints, levels: int, damping: float) -> bool:
    """Factorise the Hessian with its diagonal raised by a fraction. Tell whether that was positive definite."""
    cholesky, count = space.cholesky, len(columns)
    for position in range(count):
        for level in range(levels):
            for earlier in range(position + 1):
                for other in range(levels):
                    term = covariance_term(levels, max(level, other), min(level, other))
                    moment = space.moments.values[term, position, earlier]
                    cholesky[position * levels + level, earlier * levels + other] = moment
    for row in range(count * levels):
        largest = max(design.highest[columns[row // levels]], -design.lowest[columns[row // levels]])
        pivot = cholesky[row, row] * (1 + damping) + DAMPING_PER_ROW * design.sample_size * largest * largest
        for column in range(row):
            rest = cholesky[row, column]
            for index in range(column):
                rest -= cholesky[row, index] * cholesky[column, index]
            cholesky[row, column] = rest / cholesky[column, column]
            pivot -= cholesky[row, column] * cholesky[row, column]
        if not pivot > 0:
            return False
        cholesky[row, row] = math.sqrt(pivot)
    return True


@inlined
def _change_bound(design: Design, columns: Ints, step: Floats, levels: int) -> float:
    """Return an upper bound on a step's change, from the ranges of the columns."""
    top, bottom = 0.0, 0.0
    for level in range(levels):
        most, least = 0.0, 0.0
        for position, column in enumerate(columns):
            slope = step[position * levels + level]
            most += max(slope * design.lowest[column], slope * design.highest[column])
            least += min(slope * design.lowest[column], slope * design.highest[column])
        top, bottom = max(top, most), min(bottom, least)
    return max(top, -bottom) if levels == 1 else top - bottom


@helper
def _largest_range(changes: Floats, levels: int, scratch: Floats) -> float:
    """Return a step's change. The log odds of the baseline stay 0."""
    top, bottom, largest = scratch[0], scratch[1], 0
    fill(top, 0.0)
    fill(bottom, 0.0)
    for level in range(levels):
        own = changes[level]
        for row in range(len(own)):
            top[row] = own[row] if own[row] > top[row] else top[row]
            bottom[row] = own[row] if own[row] < bottom[row] else bottom[row]
    for row in range(len(top)):  # positive floats have the order of their bits, and a maximum of integers is vectorised
        largest = max(largest, int(np.float64(top[row] - bottom[row]).view(np.int64)))
    return float(np.int64(largest).view(np.float64))
