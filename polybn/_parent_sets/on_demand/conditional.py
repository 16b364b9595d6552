"""On-demand scores of a continuous child in mixed data: one regression for each configuration of its discrete parents.

With k continuous parents, q configurations, and n_j rows with the sum of squared residuals s_j in each, the score is

    -Σ_j n_j (ln(2π s_j / n_j) + 1) / 2 - weight · q (k + 2)
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.scorer import NOBODY, Record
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
    """The continuous columns, which all threads share. `row_of[v]` is variable v's row in `values`, or NOBODY."""

    row_of: Ints
    values: Floats  # scaled by `scale_columns`
    log_units: Floats
    weights: Floats  # of the rows
    correlations: Correlations
    weight: float


class ConditionalSource(NamedTuple):
    """A source for `CachedScorer`, with the scratch arrays of one thread. `exact_fit` is as in `GaussianScorer`."""

    parents: Ints
    data: Measurements
    counter: Counter
    swept: Floats
    means: Floats
    deviations: Floats
    scales: Floats
    floors: Floats
    columns: Ints
    rows: Int32s
    exact_fit: Ints

    def compute(self, pool: Record, size: int) -> float:
        """Label the rows by the discrete parents, and regress on the continuous ones."""
        data, parents, levels = self.data, self.parents, self.counter.columns.levels
        count, bound, configurations = int64(0), int64(1), 1.0
        for index in range(size):
            if data.row_of[parents[index]] != NOBODY:
                self.columns[count] = data.row_of[parents[index]]
                count += 1
            elif levels[parents[index]] > 1:
                bound = refine_labels(self.counter, pool, parents[index], bound)
                configurations *= levels[parents[index]]
        self.columns[count] = data.row_of[pool.child]
        fit = _fit_all_rows(self, pool, count) if bound == 1 else _fit_each_label(self, pool, count, bound)
        if fit == -math.inf and count == size and self.exact_fit[0] == 0:
            self.exact_fit[0], self.exact_fit[1] = size + 1, pool.child
            for index in range(size):
                self.exact_fit[2 + index] = parents[index]
        return fit - data.weight * configurations * (count + 2)


def make_conditional_source(parents: Ints, data: Measurements, counter: Counter) -> ConditionalSource:
    """Return a source for one thread."""
    size = padded(min(len(parents), len(data.values)) + 2)
    means, deviations, scales, floors = (np.zeros(size) for _ in range(4))
    swept, rows = np.zeros(size**2), np.zeros(data.values.shape[1], np.int32)
    columns, exact_fit = np.zeros(size, np.int64), np.zeros(size, np.int64)
    return ConditionalSource(parents, data, counter, swept, means, deviations, scales, floors, columns, rows, exact_fit)


@inlined
def _fit_all_rows(source: ConditionalSource, pool: Record, count: int) -> float:
    correlations = source.data.correlations
    gather(source.swept, correlations.matrix, source.columns, count + 1)
    for index in range(count + 1):
        source.floors[index] = correlations.floors[source.columns[index]]
    return float(_fit(source, pool, count, 2 * correlations.slopes[0]) + correlations.offsets[source.columns[count]])


@inlined
def _fit_each_label(source: ConditionalSource, pool: Record, count: int, bound: int) -> float:
    ends, weights, fit, start = source.counter.numbers, source.data.weights, 0.0, 0
    _sort_rows(source.rows, source.counter.labels, bound, ends)
    pool.work += 4 * (len(source.rows) + bound)
    for label in range(bound):
        rows, start = source.rows[start : ends[label]], ends[label]
        total = support = 0.0
        for row in rows:
            total, support = total + weights[row], support + max(np.rint(weights[row]), 1.0)
        if len(rows):
            if support < count + 2:
                return -math.inf
            _correlate_rows(source, rows, total, count + 1)
            pool.work += 40 + len(rows) * (count + 1) * (4 + 0.1 * count)
            fit += _fit(source, pool, count, total)
            if fit == -math.inf:
                return fit
            log_length = source.data.log_units[source.columns[count]] - math.log(source.scales[count])
            fit -= total * ((math.log(2 * math.pi / total) + 1) / 2 + log_length)
    return fit


@inlined
def _sort_rows(rows: Int32s, labels: Int32s, bound: int, places: Int32s) -> None:
    """Sort the rows by label, and set `places` to where each label's rows end."""
    start = 0
    for label in range(bound):
        places[label] = 0
    for label in labels:
        places[label] += 1
    for label in range(bound):
        places[label], start = start, start + places[label]
    for row in range(len(labels)):
        rows[places[labels[row]]] = row
        places[labels[row]] += 1


@helper
def _correlate_rows(source: ConditionalSource, rows: Int32s, total: float, size: int) -> None:
    """Fill `swept` with the correlations on some rows, and `scales` with the inverse lengths of the centred columns."""
    values, weights, columns, swept = source.data.values, source.data.weights, source.columns, source.swept
    means, deviations, scales, width = source.means, source.deviations, source.scales, row_width(size)
    for index in range(size):
        column, shifted = values[columns[index]], 0.0
        for row in rows:
            shifted += weights[row] * (column[row] - column[rows[0]])
        means[index] = shifted / total
    for index in range(size * width):
        swept[index] = 0.0
    for row in rows:
        for index in range(size):
            deviations[index] = (values[columns[index], row] - values[columns[index], rows[0]]) - means[index]
        for index in range(size):
            subtract_multiple(swept, index * width, deviations, 0, -weights[row] * deviations[index], width // BLOCK)
    for index in range(size):
        squares, mean = swept[index * width + index], values[columns[index], rows[0]] + means[index]
        scales[index] = 1 / math.sqrt(squares) if squares > 1e-280 else 0.0
        source.floors[index] = EXACT + total * (ROUNDING * mean * scales[index]) ** 2
    for index in range(size):
        for other in range(size):
            swept[index * width + other] *= scales[index] * scales[other]


@helper
def _fit(source: ConditionalSource, pool: Record, parents: int, rows: float) -> float:
    """Return -rows · ln(s) / 2, where s is the fraction of the last variable that the others leave, or -inf."""
    swept, width = source.swept, row_width(parents + 1)
    for parent in range(parents):
        pivot = swept[parent * width + parent]
        if pivot > source.floors[parent]:
            sweep(swept, parents + 1, parent)
        if pivot < 1e-7:
            pool.error = math.inf
    pool.work += 50 + 8 * (parents + 1) ** 2
    residual, error = swept[parents * width + parents], relative_error(swept, parents, parents)
    if not (residual > EXACT_MARGIN * source.floors[parents] and error < 0.01):
        return -math.inf
    pool.error += rows * error
    return -rows * math.log(residual) / 2
