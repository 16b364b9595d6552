"""The passes over the rows for a multinomial logistic regression: its log-likelihood, gradient and Hessian.

The child has a baseline level and m others. In a row with the weight w, the indicators y_k and the probabilities p_k,
the *terms* are the m residuals w (y_k - p_k), and then the covariances w p_k ([k = l] - p_l) for l <= k. A *moment* is
the sum over the rows of a term times two columns. The gradient and the Hessian consist of moments.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import helper, inlined
from polybn._parent_sets.glm.design import Design
from polybn._parent_sets.glm.vectors import add_multiple, dot, exp, fill, log, weighted_dot

_BLOCK = 512  # rows at a time, so that the terms and the columns stay in the fastest cache


class Point(NamedTuple):
    """The state of each row at some coefficients."""

    log_odds: Floats  # [level, row]
    terms: Floats  # [term, row]


class Moments(NamedTuple):
    """The moments of one parent set, and a cache of those at one point. A new entry replaces the one in its slot."""

    values: Floats  # [term, position, position that is not later]
    is_missing: Flags
    cached_keys: Ints  # 0 in an empty slot
    cached_values: Floats


def count_terms(levels: int) -> int:
    """Return the number of terms for so many levels beside the baseline."""
    return levels * (levels + 3) // 2


def make_point(levels: int, rows: int) -> Point:
    """Return the arrays for so many levels beside the baseline."""
    return Point(np.zeros((levels, rows)), np.zeros((count_terms(levels), rows)))


def make_moments(levels: int, width: int, slots: int) -> Moments:
    """Return the arrays for `width` columns, and an empty cache."""
    shape = (count_terms(levels), width, width)
    return Moments(np.zeros(shape), np.zeros(shape, dtype=bool), np.zeros(slots, dtype=np.int64), np.zeros(slots))


@inlined
def covariance_term(levels: int, level: int, other: int) -> int:
    """Return the number of the term for two levels, where `other` is at most `level`."""
    return levels + level * (level + 1) // 2 + other


@helper
def predict(design: Design, columns: Ints, coefficients: Floats, levels: int, log_odds: Floats) -> None:
    """Compute the log odds by [level, row]. The coefficients are flat, by [position of the column, level]."""
    for level in range(levels):
        fill(log_odds[level], coefficients[level])
        for position in range(1, len(columns)):
            add_multiple(log_odds[level], design.matrix[columns[position]], coefficients[position * levels + level])


@helper
def evaluate(design: Design, child: int, point: Point, scratch: Floats) -> float:
    """Compute the terms from the log odds, and return the log-likelihood. `scratch` has four rows."""
    first, weights = design.first_column[child], design.weights
    levels = design.first_column[child + 1] - first
    highest, totals, baseline, logs = scratch[0], scratch[1], scratch[2], scratch[3]
    fill(highest, 0.0)
    fill(logs, 0.0)
    for level in range(levels):
        log_odds, observed = point.log_odds[level], design.matrix[first + level]
        for row in range(len(weights)):
            highest[row] = log_odds[row] if log_odds[row] > highest[row] else highest[row]
            logs[row] += observed[row] * log_odds[row]
    for row in range(len(weights)):
        totals[row] = baseline[row] = exp(-highest[row])
    for level in range(levels):  # the residuals' places hold the odds at first, and then the probabilities
        log_odds, odds = point.log_odds[level], point.terms[level]
        for row in range(len(weights)):
            odds[row] = exp(log_odds[row] - highest[row])
        add_multiple(totals, odds, 1.0)
    for row in range(len(weights)):
        logs[row] = logs[row] - highest[row] - log(totals[row])

    # A variance is minus the sum of the level's covariances. With 1 - p, rounding could make the Hessian indefinite.
    for level in range(levels):
        own, variances = point.terms[level], point.terms[covariance_term(levels, level, level)]
        for row in range(len(weights)):
            scale = 1.0 / totals[row]
            own[row] *= scale
            variances[row] = weights[row] * own[row] * baseline[row] * scale
        for other in range(level):
            others, covariances = point.terms[other], point.terms[covariance_term(levels, level, other)]
            for row in range(len(weights)):
                covariances[row] = -weights[row] * own[row] * others[row]
            add_multiple(variances, covariances, -1.0)
            add_multiple(point.terms[covariance_term(levels, other, other)], covariances, -1.0)
    for level in range(levels):
        own, observed = point.terms[level], design.matrix[first + level]
        for row in range(len(weights)):
            own[row] = weights[row] * (observed[row] - own[row])
    return float(dot(weights, logs))


@helper
def sum_moments(design: Design, point: Point, columns: Ints, levels: int, moments: Moments, use_cache: bool) -> None:
    """Fill in `moments.values`. A residual needs only the intercept as its second column."""
    terms, missing = levels * (levels + 3) // 2, 0
    for term in range(terms):
        for position, column in enumerate(columns):
            for earlier in range(1 if term < levels else position + 1):
                other = columns[earlier]
                key, slot = _key_and_slot(design, moments, term, column, other)
                is_cached = use_cache and moments.cached_keys[slot] == key
                are_disjoint = column != other and design.owners[column] == design.owners[other]
                moments.values[term, position, earlier] = moments.cached_values[slot] if is_cached else 0.0
                moments.is_missing[term, position, earlier] = not (is_cached or are_disjoint)
                if not (is_cached or are_disjoint):
                    missing += 1
    if not missing:
        return
    for start in range(0, len(design.weights), _BLOCK):
        rows = slice(start, start + _BLOCK)
        for term in range(terms):
            own = point.terms[term][rows]
            for position, column in enumerate(columns):
                for earlier in range(1 if term < levels else position + 1):
                    if moments.is_missing[term, position, earlier]:
                        first, second = design.matrix[column][rows], design.matrix[columns[earlier]][rows]
                        moments.values[term, position, earlier] += weighted_dot(own, first, second)
    for term in range(terms if use_cache else 0):
        for position, column in enumerate(columns):
            for earlier in range(1 if term < levels else position + 1):
                key, slot = _key_and_slot(design, moments, term, column, columns[earlier])
                moments.cached_keys[slot] = key
                moments.cached_values[slot] = moments.values[term, position, earlier]


@inlined
def _key_and_slot(design: Design, moments: Moments, term: int, column: int, other: int) -> tuple[int, int]:
    """The number of slots is a power of 2. While the keys are fewer, no two share a slot."""
    width = len(design.matrix) | 1
    key = (term * width + column) * width + other + 1
    return key, key & (len(moments.cached_keys) - 1)
