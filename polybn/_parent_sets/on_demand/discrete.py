"""On-demand scores of a discrete child, from its counts. The formulas are those of `polybn._scores`."""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.scorer import NOBODY, Record, mix
from polybn._parent_sets.on_demand.counting import Counter, build_cells, count_cells, count_rows
from polybn._scores.base import BDS_FORM, FACTORED_NML, K2_FORM, LIKELIHOOD, QUOTIENT_NML

MEMO_SLOTS = 2**14
_MAX_CONFIGURATIONS = 1e200


class DiscreteSource(NamedTuple):
    """A source for `CachedScorer`: a formula, and the scratch arrays of one thread.

    `n_log_n` is empty if rows have weights. A row of `memo` is a count, a parameter and their `_term`.
    """

    parents: Ints
    form: int
    weight: float
    sample_size: float
    n_log_n: Floats
    counter: Counter
    memo: Floats

    def compute(self, pool: Record, size: int) -> float:
        """Count the family and score it. The parent with most levels comes last, since it needs no bitmaps."""
        parents, levels = self.parents, self.counter.columns.levels
        for index in range(size - 1):
            if levels[parents[index]] > levels[parents[size - 1]]:
                parents[index], parents[size - 1] = parents[size - 1], parents[index]
        has_cells = build_cells(self.counter, pool, parents, max(size - 1, 0))
        return _score_family(self, pool, size, parents[size - 1] if size else NOBODY, has_cells)

    def scan(self, pool: Record, gains: Floats) -> None:
        """Score each extension, from cells that are built once.

        Under a penalised likelihood a parent gains at most what the family's likelihood lacks to 0, less its penalty.
        Where that is negative, it gets -inf and is not counted.
        """
        parents, levels, size = self.parents, self.counter.columns.levels, pool.size
        penalty = self.weight * (levels[pool.child] - 1)
        for member in range(size):
            parents[member] = pool.members[member]
            penalty *= levels[parents[member]]
        has_cells = build_cells(self.counter, pool, parents, size)
        score = _score_family(self, pool, size, int64(NOBODY), has_cells)
        for variable in range(len(gains)):
            if self.form == LIKELIHOOD and score + penalty * levels[variable] > 0:
                gains[variable] = -math.inf
            if gains[variable] > -math.inf:
                parents[size] = variable
                gains[variable] = _score_family(self, pool, size + 1, variable, has_cells) - score


def tabulate_n_log_n(length: int) -> Floats:
    """Return n ln n for each count n below `length`."""
    counts = np.arange(float(length))
    terms: Floats = counts * np.log(np.maximum(counts, 1.0))
    return terms


@helper
def _regret(rows: float, levels: float) -> float:
    """Sum the series of `polybn._scores.regret` for a whole number of rows, until its terms no longer count."""
    term, total, log_scale, step = 1.0, 1.0, 0.0, 1
    while term > 1e-18 * total and step <= rows:
        term *= (rows - step + 1) / (rows * step) * (step - 2 + levels)
        total, step = total + term, step + 1
        if total > 1e50:
            term, total, log_scale = term / total, 1.0, log_scale + math.log(total)
    return log_scale + math.log(total)


@inlined
def _term(count: float, parameter: float) -> float:
    """Return ln Γ(a + n) - ln Γ(a) for a parameter a > 0, and the regret of n rows and r levels for a parameter -r."""
    if parameter > 0:
        return math.lgamma(parameter + count) - math.lgamma(parameter)
    whole = float(int(count))
    regret = _regret(whole, -parameter)
    return regret if count == whole else regret + (count - whole) * (_regret(whole + 1, -parameter) - regret)


@helper
def _sum_terms(source: DiscreteSource, counts: Floats, length: int, parameter: float) -> float:
    """Sum `_term` over some counts or, for the parameter 0, n ln n."""
    total, memo, n_log_n = 0.0, source.memo, source.n_log_n
    if parameter == 0 and len(n_log_n):
        for index in range(length):
            total += n_log_n[np.uint32(counts[index])]
        return total
    start = mix(int64(np.float64(parameter).view(np.int64)))
    for index in range(length):
        count = counts[index]
        if count > 0 and parameter == 0:
            total += count * math.log(count)
        elif count > 0:
            slot = (start + int(count)) & (MEMO_SLOTS - 1)
            if memo[slot, 0] != count or memo[slot, 1] != parameter:
                memo[slot, 0], memo[slot, 1], memo[slot, 2] = count, parameter, _term(count, parameter)
            total += memo[slot, 2]
    return total


@helper
def _score_family(source: DiscreteSource, pool: Record, size: int, last: int, has_cells: bool) -> float:
    """Score the first `size` parents. With `has_cells`, the cells of all but `last` are built."""
    counter, form, configurations = source.counter, source.form, 1.0
    if not (has_cells and count_cells(counter, pool, last)):
        count_rows(counter, pool, source.parents, size)
    inner, inners, outer, outers = counter.inner, counter.state.inners, counter.outer, counter.state.outers
    levels = counter.columns.levels[pool.child]
    pool.work += 20 + (inners + outers) * (1 if form == LIKELIHOOD and len(source.n_log_n) else 5)
    for index in range(size):
        configurations *= counter.columns.levels[source.parents[index]]
    if configurations > _MAX_CONFIGURATIONS:
        return -math.inf
    if form == BDS_FORM:
        configurations = 0.0
        for index in range(outers):
            configurations += 1 if outer[index] else 0

    prior = source.weight if form == K2_FORM else source.weight / (configurations * levels)
    if form == LIKELIHOOD or form == QUOTIENT_NML or form == FACTORED_NML:  # noqa: SIM109
        prior = 0.0
    fit = _sum_terms(source, inner, inners, prior) - _sum_terms(source, outer, outers, prior * levels)
    if form == LIKELIHOOD:
        return float(fit - source.weight * configurations * (levels - 1))
    if form == FACTORED_NML:
        return fit - _sum_terms(source, outer, outers, -float(levels))
    if form == QUOTIENT_NML:
        outer[0], one = source.sample_size, int64(1)
        fit += _sum_terms(source, outer, one, -configurations) - _sum_terms(
            source, outer, one, -configurations * levels
        )
    return fit
