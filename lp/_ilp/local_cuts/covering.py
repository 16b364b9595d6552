"""Testing whether a point on a few variables is an average of DAGs, and finding an inequality if it is not.

An *option* is a variable with a non-empty parent set, and the point gives it a weight x. A DAG may always lose a
parent. So the point is in the polytope exactly if DAGs with a total weight of at most 1 cover it:

    minimise Σ λ_G  subject to  Σ { λ_G : G has the option } ≥ x  for each option.

The duals a of this LP satisfy a · G ≤ 1 for every DAG G. If the optimum a · x is above 1, they are a violated
inequality. The LP is solved by the revised simplex method, and the labelling algorithm finds the DAG that enters.
Nothing here needs to be exact, since `lifting.py` computes the right-hand side again.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64, kernel
from polybn.lp._ilp.labelling import Labels, Subproblem, extend_labels, new_labels

MIN_RATIO = 1.002  # of a violated inequality's two sides
_ZERO = 1e-8
_PIVOTS_PER_OPTION = 12


class Options(NamedTuple):
    """A point on a few variables. The options are sorted by child, and their parents are single words."""

    children: Ints
    parents: Ints
    weights: Floats


class Simplex(NamedTuple):
    """Work arrays. After `find_inequality`, `duals` holds the coefficients."""

    inverse: Floats  # of the basis
    values: Floats  # of the basic variables
    duals: Floats
    column: Floats  # of the entering variable, times the inverse
    pricing: Subproblem
    labels: Labels


def new_simplex(variables: int, options: int) -> Simplex:
    """Return work arrays for up to this many variables and options."""
    values, duals, column = np.zeros((3, options))
    starts, masks, none = np.zeros(variables + 1, np.int64), np.zeros(options + variables, np.int64), np.zeros(0)
    pricing = Subproblem(starts, masks, np.zeros(len(masks)), np.zeros(variables), masks[:0], masks[:0], none)
    return Simplex(np.zeros((options, options)), values, duals, column, pricing, new_labels(2 << variables))


@kernel
def find_inequality(options: Options, variables: int, simplex: Simplex) -> tuple[bool, int]:
    """Return whether the duals are a violated inequality, and the work."""
    count, work = len(options.weights), 0
    total = _start(options, simplex)
    for _ in range(_PIVOTS_PER_OPTION * count):
        if total < MIN_RATIO:
            break
        reduced_cost = _enter_slack(simplex, count)
        if reduced_cost == 0:
            reduced_cost, steps = _enter_network(options, variables, simplex)
            work += steps
        if reduced_cost == 0:
            return True, work
        total += reduced_cost * _pivot(simplex, count, reduced_cost)
        work += count * (count // 4 + 40)
    return False, work


@inlined
def _start(options: Options, simplex: Simplex) -> float:
    """Cover each option by a DAG of its own. Slightly uneven weights keep the method from cycling."""
    total = 0.0
    for option in range(len(options.weights)):
        for other in range(len(options.weights)):
            simplex.inverse[option, other] = option == other
        simplex.values[option] = options.weights[option] * (1 - 1e-5 * (0.618034 * option % 1))
        simplex.duals[option] = 1.0
        total += simplex.values[option]
    return total


@inlined
def _enter_slack(simplex: Simplex, count: int) -> float:
    """Choose the slack variable of the most negative dual. Return its reduced cost, or 0 if there is none."""
    chosen = 0
    for option in range(count):
        if simplex.duals[option] < simplex.duals[chosen]:
            chosen = option
    for row in range(count):
        simplex.column[row] = -simplex.inverse[row, chosen]
    return float(simplex.duals[chosen]) if simplex.duals[chosen] < -_ZERO else 0.0


@helper
def _enter_network(options: Options, variables: int, simplex: Simplex) -> tuple[float, int]:
    """Choose the DAG with the largest sum of duals. Return its reduced cost, or 0 if not negative, and the work."""
    starts, masks, scores, best, sets, limits, duals = simplex.pricing
    pricing, labels = Subproblem(starts[: variables + 1], masks, scores, best, sets, limits, duals), simplex.labels
    _write_scores(options, simplex.duals, pricing)
    _, count, work = extend_labels(pricing, labels, 1 + 10 * _ZERO, int64(0), int64(0), int64(1 << 62))
    label = count - 1
    if labels.left[label]:
        return 0.0, work
    for row in range(len(options.weights)):
        simplex.column[row] = 0.0
    while label:
        before = labels.previous[label]
        option = _best_option(options, simplex.duals, labels.left[before], labels.left[label])
        for row in range(len(options.weights) if option >= 0 else 0):
            simplex.column[row] += simplex.inverse[row, option]
        label = before
    return 1 - float(labels.scores[count - 1]), work


@inlined
def _write_scores(options: Options, duals: Floats, pricing: Subproblem) -> None:
    """Give each variable the empty set and its options with a positive dual, sorted by insertion."""
    option = end = 0
    for variable in range(len(pricing.starts) - 1):
        first = end
        pricing.masks[first], pricing.scores[first], end = 0, 0.0, first + 1
        while option < len(options.children) and options.children[option] == variable:
            if duals[option] > _ZERO:
                place, end = end, end + 1
                while place > first and pricing.scores[place - 1] < duals[option]:
                    pricing.masks[place], pricing.scores[place] = pricing.masks[place - 1], pricing.scores[place - 1]
                    place -= 1
                pricing.masks[place], pricing.scores[place] = options.parents[option], duals[option]
            option += 1
        pricing.starts[variable + 1], pricing.best_adjusted[variable] = end, pricing.scores[first]


@inlined
def _best_option(options: Options, duals: Floats, before: int, after: int) -> int:
    """Return the best option of the variable that was placed between two labels, or -1. A dual of 0 will do."""
    chosen = -1
    for option in range(len(options.weights)):
        fits = 1 << options.children[option] == before ^ after and not options.parents[option] & before
        if fits and (chosen < 0 or duals[option] > duals[chosen]):
            chosen = option
    return chosen


@inlined
def _pivot(simplex: Simplex, count: int, reduced_cost: float) -> float:
    """Bring the entering variable into the basis, and return its value."""
    inverse, values, column = simplex.inverse, simplex.values, simplex.column
    leaving, step = -1, np.inf
    for row in range(count):
        if column[row] > _ZERO and values[row] < step * column[row]:
            leaving, step = row, values[row] / column[row]
    if leaving < 0:
        return np.inf  # only rounding can cause this, and the search then ends
    pivot_row = inverse[leaving]
    for option in range(count):
        pivot_row[option] /= column[leaving]
        simplex.duals[option] += reduced_cost * pivot_row[option]
    for row in range(count):
        factor, target = column[row], inverse[row]
        if row != leaving and factor != 0:
            values[row] -= step * factor
            for option in range(count):
                target[option] -= factor * pivot_row[option]
    values[leaving] = step
    return float(step)
