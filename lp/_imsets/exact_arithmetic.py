"""Linear algebra and linear programming in whole numbers, and the calls of Normaliz."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import OptionError, PolybnError

Whole = NDArray[Any]  # int64 while products cannot overflow, else Python's integers

_SMALL = 2**24
_MAX_POINTS = 500_000


def whole_array(rows: Any, width: int) -> Whole:
    array = np.array(rows, dtype=object).reshape(-1, width)
    return array.astype(np.int64) if np.abs(array).max(initial=0) < _SMALL else array


def primitive(values: Iterable[Any]) -> list[int]:
    """The positive multiple of some fractions that is whole and has no common divisor."""
    whole = list(values)
    if Fraction in map(type, whole):
        scale = math.lcm(*(value.denominator for value in whole))
        whole = [int(value * scale) for value in whole]
    divisor = math.gcd(*whole)
    return [value // divisor for value in whole] if divisor > 1 else whole


def rank(rows: Whole) -> int:
    """By fraction-free elimination (Bareiss), on the Gram matrix where that is smaller."""
    if len(rows) > rows.shape[1]:
        safe = rows if len(rows) * int(np.abs(rows).max()) ** 2 < 2**62 else rows.astype(object)
        rows = safe.T @ safe
    rest, previous, found = rows.astype(object), 1, 0
    while len(candidates := np.argwhere(rest != 0)):
        row, column = candidates[0]
        pivot = rest[row, column]
        rest, previous, found = (rest * pivot - np.outer(rest[:, column], rest[row])) // previous, pivot, found + 1
    return found


def minimise(columns: Ints, cost: int, target: list[int], penalty: int) -> tuple[Fraction, list[Fraction]]:
    """The least cost of a target as a non-negative combination of columns, and the dual solution that proves it.

    Every column (a row of the array) has the same cost, and each unit of the target that is left over costs `penalty`.
    This is the revised simplex method with integer pivoting; the lexicographic rule keeps it from cycling.
    """
    signs = np.array([-1 if value < 0 else 1 for value in target], dtype=object)
    # [B⁻¹ target | B⁻¹] times the determinant of the basis B, which starts as the leftovers.
    tableau = np.column_stack([np.array(target, dtype=object) * signs, np.diag(signs)])
    costs, determinant, rough = np.full(len(target), penalty, dtype=object), 1, columns.astype(float)
    while True:
        duals = costs @ tableau[:, 1:]
        entering = _improving(columns, rough, duals, cost * determinant)
        if entering is None:
            duals = [Fraction(price, determinant) for price in duals]
            return Fraction(costs @ tableau[:, 0], determinant), duals
        step = tableau[:, 1:] @ columns[entering].astype(object)
        rows = np.flatnonzero(step > 0).tolist()
        for place in range(tableau.shape[1]):
            ratios = [Fraction(tableau[row, place], step[row]) for row in rows]
            least = min(ratios)
            if len(rows := [row for row, ratio in zip(rows, ratios, strict=True) if ratio == least]) == 1:
                break
        leaving, kept = rows[0], tableau[rows[0]].copy()
        tableau = (tableau * step[leaving] - np.outer(step, kept)) // determinant
        tableau[leaving], costs[leaving], determinant = kept, cost, step[leaving]


def _improving(columns: Ints, rough: Floats, duals: Whole, cost: int) -> int | None:
    """A column that is worth more than its cost. Floats only rank the columns and rule out those far from it."""
    scale = max(int(np.abs(duals).max()), cost, 1)
    gains = rough @ np.array([price / scale for price in duals]) - cost / scale
    close = np.flatnonzero(gains > -1e-6)
    for some in ([close[gains[close].argmax()]], close) if len(close) else ():
        exact = columns[some].astype(object) @ duals
        if exact.max() > cost:
            return int(some[exact.argmax()])
    return None


def in_cone(generators: Ints, target: Ints) -> bool:
    """Whether a 0/1 vector is a non-negative combination of other non-zero ones.

    Least squares suggests the weights or a separating plane, and whole numbers confirm it. Else the simplex decides.
    """
    from scipy.optimize import nnls

    weights, distance = nnls(generators.T, target, maxiter=100 * len(generators))
    if distance > 1e-6:
        residual = target - weights @ generators
        plane = np.rint(2**30 * (residual - distance**2 / (2 * target.sum()))).astype(np.int64)
        if (generators @ plane <= 0).all() and target @ plane > 0:
            return False
    else:
        multiple = math.lcm(*range(1, 17))
        if (np.rint(weights * multiple).astype(np.int64) @ generators == multiple * target).all():
            return True
    return minimise(generators, 0, target.tolist(), 1)[0] == 0


def dual_cone(generators: Whole, *, reorder: bool = True) -> tuple[Whole, Whole]:
    """The extreme rays and the lineality space of {y : generators · y ≥ 0}, by Normaliz.

    So the rows (1, vertex) give a polytope's facets and equalities, and the rows (bound, -coefficients) its vertices.
    With `reorder` they go in lexicographically from the last coordinate, which keeps the cones on the way small.
    """
    try:
        import PyNormaliz
    except ImportError:
        raise PolybnError(
            'This needs Normaliz. Install it with `pip install PyNormaliz`, or `pip install ".[polytope]"` in a clone.'
        ) from None
    # Threads only cost time on small cones.
    threads = PyNormaliz.NmzSetNumberOfNormalizThreads(1)
    try:
        rows = generators.tolist()
        cone = PyNormaliz.Cone(cone=sorted(rows, key=lambda row: row[::-1]) if reorder else rows)
        cone.Compute("SupportHyperplanes", *["KeepOrder"] * reorder)
        rays, lineality = cone.SupportHyperplanes(), cone.Equations()
    finally:
        PyNormaliz.NmzSetNumberOfNormalizThreads(threads)
    return whole_array(rays, generators.shape[1]), whole_array(lineality, generators.shape[1])


def propagated_bounds(rows: Whole) -> tuple[Floats, Floats]:
    """Bounds on the whole x that have rows · (1, x) ≥ 0, from one row at a time. Some may stay infinite."""
    small = rows[(np.abs(rows) < 2**16).all(axis=1)].astype(float)
    weights, (lower, upper) = small[:, 1:], np.outer([-np.inf, np.inf], np.ones(rows.shape[1] - 1))
    for _ in lower:
        best = weights * np.where(weights > 0, upper, np.where(weights < 0, lower, 0))
        unbounded = best > 2**40
        finite = np.where(unbounded, 0, best)
        room = small[:, :1] + finite.sum(axis=1, keepdims=True) - finite
        reach = np.where(unbounded.sum(axis=1, keepdims=True) > unbounded, np.inf, room // np.maximum(abs(weights), 1))
        lower = np.maximum(lower, np.where(weights > 0, -reach, -np.inf).max(axis=0, initial=-np.inf))
        upper = np.minimum(upper, np.where(weights < 0, reach, np.inf).min(axis=0, initial=np.inf))
        if np.isfinite([lower, upper]).all() or (lower > upper).any():
            break
    return lower, upper


def lattice_points(rows: Whole, lower: Ints, upper: Ints) -> Ints:
    """The whole x within bounds that have rows · (1, x) ≥ 0, found by fixing one coordinate after another.

    A row is tested when its last coordinate is fixed, and a few also before, with the others at their best.
    """
    weights, points = rows[:, 1:], np.zeros((int((rows[~rows[:, 1:].any(axis=1), 0] >= 0).all()), 0), dtype=np.int64)
    best = np.maximum(weights * lower, weights * upper)
    # Sums of small whole numbers are exact in floats, whose products are much faster.
    kind = float if rows.dtype != object and np.abs([lower, upper]).max() < 2**16 else object
    for place in range(len(lower)):
        if len(points) * int(upper[place] - lower[place] + 1) > _MAX_POINTS:
            raise OptionError(f"The lattice points are out of reach: there are over {_MAX_POINTS:,} candidates.")
        values = np.arange(lower[place], upper[place] + 1)
        points = np.column_stack([np.repeat(points, len(values), axis=0), np.tile(values, len(points))])
        touched, ending = weights[:, place] != 0, ~(weights[:, place + 1 :] != 0).any(axis=1)
        tested = np.concatenate([np.flatnonzero(touched & ~ending)[:100], np.flatnonzero(touched & ending)])
        for some in np.array_split(tested, len(tested) // 128 + 1):
            room = (rows[some, 0] + best[some, place + 1 :].sum(axis=1)).astype(kind)
            points = points[(points.astype(kind) @ weights[some, : place + 1].T.astype(kind) >= -room).all(axis=1)]
    return points
