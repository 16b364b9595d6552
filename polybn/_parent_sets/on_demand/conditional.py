"""On-demand scores of a continuous child in mixed data: one regression for each configuration of its discrete parents.

With k continuous parents, q configurations, and n_j rows with the sum of squared residuals s_j in each, the score is

    -Σ_j n_j (ln(2π s_j / n_j) + 1) / 2 - weight · q (k + 2)
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.scorer import Record
from polybn._parent_sets.on_demand.counting import Counter, Int32s, refine_labels
from polybn._parent_sets.on_demand.gaussian import (
    EXACT_MARGIN,
    Correlations,
    gather,
    relative_error,
    row_width,
    sweep,
)
from polybn._parent_sets.on_demand.vectors import BLOCK, padded, subtract_multiple
from polybn._scores.gaussian import EXACT, ROUNDING


class Measurements(NamedTuple):
    """The continuous columns, which all threads share. `index[v]` is the row of variable v in the others, or NOBODY."""

    index: Ints
    values: Floats  # scaled by `scale_columns`
    log_units: Floats
    correlations: Correlations
    weight: float


class ConditionalScorer(NamedTuple):
    """The scratch arrays of one thread. `exact_fit` is as in `GaussianScorer`."""

    data: Measurements
    swept: Floats
    means: Floats
    deviations: Floats
    scales: Floats
    floors: Floats
    columns: Ints
    rows: Int32s
    exact_fit: Ints


def make_conditional_scorer(data: Measurements, pool: Record) -> ConditionalScorer:
    """Return a scorer for one thread, for pools as large as this one."""
    size = padded(min(len(pool["members"]), len(data.values)) + 2)
    vectors, rows = (np.zeros(size) for _ in range(4)), np.zeros(data.values.shape[1], np.int32)
    return ConditionalScorer(
        data, np.zeros(size**2), *vectors, np.zeros(size, np.int64), rows, np.zeros(size, np.int64)
    )


@helper
def score_conditional(scorer: ConditionalScorer, counter: Counter, pool: Record, parents: Ints, size: int) -> float:
    """Return the score of the pool's child with the first `size` parents."""
    data, count, bound, configurations = scorer.data, 0, 1, 1.0
    for index in range(size):
        if data.index[parents[index]] >= 0:
            scorer.columns[count] = data.index[parents[index]]
            count += 1
        elif counter.columns.levels[parents[index]] > 1:
            bound = refine_labels(counter, pool, parents[index], int64(bound))
            configurations *= counter.columns.levels[parents[index]]
    child = scorer.columns[count] = data.index[pool.child]
    penalty, rows = data.weight * configurations * (count + 2), len(scorer.rows)
    if rows < count + 2:
        return -math.inf
    if bound == 1:
        gather(scorer.swept, data.correlations.matrix, scorer.columns, count + 1)
        for index in range(count + 1):
            scorer.floors[index] = data.correlations.floors[scorer.columns[index]]
        fit = _fit(scorer, pool, int64(count), rows)
        if fit == -math.inf and count == size and scorer.exact_fit[0] == 0:
            scorer.exact_fit[0], scorer.exact_fit[1] = size + 1, pool.child
            for index in range(size):
                scorer.exact_fit[2 + index] = parents[index]
        return float(fit + data.correlations.offsets[child] - penalty)

    ends, fit, start = counter.outer, 0.0, 0
    _sort_rows(scorer, counter.labels, bound, ends)
    pool.work += 3 * (rows + bound)
    for label in range(bound):
        length = ends[label] - start
        if length > 0:
            if length < count + 2:
                return -math.inf
            _correlate_rows(scorer, scorer.rows[start : start + length], count + 1)
            pool.work += 40 + length * (count + 1) * (4 + 0.1 * count)
            fit += _fit(scorer, pool, int64(count), length)
            if fit == -math.inf:
                return fit
            fit -= length * ((math.log(2 * math.pi / length) + 1) / 2 - math.log(scorer.scales[count]))
        start += length
    return float(fit - rows * data.log_units[child] - penalty)


@inlined
def _sort_rows(scorer: ConditionalScorer, labels: Int32s, bound: int, places: Int32s) -> None:
    """Sort the rows by label, and set `places` to where each label's rows end."""
    start = 0
    for label in range(bound):
        places[label] = 0
    for label in labels:
        places[label] += 1
    for label in range(bound):
        places[label], start = start, start + places[label]
    for row in range(len(labels)):
        scorer.rows[places[labels[row]]] = row
        places[labels[row]] += 1


@inlined
def _correlate_rows(scorer: ConditionalScorer, rows: Int32s, size: int) -> None:
    """Fill `swept` with the correlations on some rows, and `scales` with the inverse lengths of the centred columns."""
    values, columns, swept, width = scorer.data.values, scorer.columns, scorer.swept, row_width(size)
    means, deviations, scales = scorer.means, scorer.deviations, scorer.scales
    for index in range(size):
        column, total = values[columns[index]], 0.0
        for row in rows:
            total += column[row] - column[rows[0]]
        means[index] = total / len(rows)
    for index in range(size * width):
        swept[index] = 0.0
    for row in rows:
        for index in range(size):
            deviations[index] = (values[columns[index], row] - values[columns[index], rows[0]]) - means[index]
        for index in range(size):
            subtract_multiple(swept, index * width, deviations, 0, -deviations[index], width // BLOCK)
    for index in range(size):
        squares, mean = swept[index * width + index], values[columns[index], rows[0]] + means[index]
        scales[index] = 1 / math.sqrt(squares) if squares > 1e-280 else 0.0
        scorer.floors[index] = EXACT + len(rows) * (ROUNDING * mean * scales[index]) ** 2
    for index in range(size):
        for other in range(size):
            swept[index * width + other] *= scales[index] * scales[other]


@helper
def _fit(scorer: ConditionalScorer, pool: Record, parents: int, rows: int) -> float:
    """Return -rows · ln(s) / 2, where s is the fraction of the last variable that the others leave, or -inf."""
    swept, width = scorer.swept, row_width(parents + 1)
    for parent in range(parents):
        pivot = swept[parent * width + parent]
        if pivot > scorer.floors[parent]:
            sweep(swept, parents + 1, parent)
        if pivot < 1e-7:
            pool.error = math.inf
    pool.work += 50 + 8 * (parents + 1) ** 2
    residual, error = swept[parents * width + parents], relative_error(swept, parents, parents)
    if not (residual > EXACT_MARGIN * scorer.floors[parents] and error < 0.01):
        return -math.inf
    pool.error += rows * error
    return -rows * math.log(residual) / 2
