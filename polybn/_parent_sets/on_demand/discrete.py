"""On-demand scores of a discrete child, from its counts. The formulas are those of `polybn._scores`."""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.scorer import NOBODY, Record, mix
from polybn._parent_sets.on_demand.counting import Counter, Int32s, build_cells, count_cells, count_rows
from polybn._scores.base import BDS_FORM, FACTORED_NML, K2_FORM, LIKELIHOOD, QUOTIENT_NML

MEMO_SLOTS = 2**14
_MAX_CONFIGURATIONS = 1e200


class DiscreteScorer(NamedTuple):
    """A formula, and the scratch arrays of one thread. A row of `memo` is a count, a parameter and their `_term`."""

    form: int
    weight: float
    n_log_n: Floats
    counter: Counter
    memo: Floats


def tabulate_n_log_n(rows: int) -> Floats:
    """Return n ln n for each count n."""
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1.0))


@helper
def _term(count: int, parameter: float) -> float:
    """Return ln Γ(a + n) - ln Γ(a) for a parameter a > 0, and the regret of n rows and r levels for a parameter -r."""
    if parameter > 0:
        return math.lgamma(parameter + count) - math.lgamma(parameter)
    term, total, log_scale, step = 1.0, 1.0, 0.0, 1
    while term > 1e-18 * total:
        term *= (count - step + 1) / (count * step) * (step - 2 - parameter)
        total, step = total + term, step + 1
        if total > 1e50:
            term, total, log_scale = term / total, 1.0, log_scale + math.log(total)
    return log_scale + math.log(total)


@helper
def _sum_terms(memo: Floats, counts: Int32s, length: int, parameter: float) -> float:
    total, start = 0.0, mix(np.float64(parameter).view(np.int64))
    for index in range(length):
        count = int64(counts[index])
        if count > 0:
            slot = (start + count) & (MEMO_SLOTS - 1)
            if memo[slot, 0] != count or memo[slot, 1] != parameter:
                memo[slot, 0], memo[slot, 1], memo[slot, 2] = count, parameter, _term(count, parameter)
            total += memo[slot, 2]
    return total


@helper
def _score_counts(scorer: DiscreteScorer, pool: Record, configurations: float) -> float:
    counter, form, memo, n_log_n = scorer.counter, scorer.form, scorer.memo, scorer.n_log_n
    inner, inners, outer, outers = counter.inner, counter.state.inners, counter.outer, counter.state.outers
    levels = counter.columns.levels[pool.child]
    pool.work += (inners + outers) * (1 if form == LIKELIHOOD else 5)
    if configurations > _MAX_CONFIGURATIONS:
        return -math.inf
    if form == LIKELIHOOD or form == QUOTIENT_NML or form == FACTORED_NML:  # noqa: SIM109
        fit = 0.0
        for index in range(inners):
            fit += n_log_n[np.uint32(inner[index])]
        for index in range(outers):
            fit -= n_log_n[np.uint32(outer[index])]
        if form == LIKELIHOOD:
            return float(fit - scorer.weight * configurations * (levels - 1))
        if form == FACTORED_NML:
            return fit - _sum_terms(memo, outer, outers, -float(levels))
        outer[0], one = len(counter.labels), int64(1)
        return (
            fit - _sum_terms(memo, outer, one, -configurations * levels) + _sum_terms(memo, outer, one, -configurations)
        )
    if form == BDS_FORM:
        configurations = 0.0
        for index in range(outers):
            configurations += 1 if outer[index] else 0
    prior = scorer.weight if form == K2_FORM else scorer.weight / (configurations * levels)
    return _sum_terms(memo, inner, inners, prior) - _sum_terms(memo, outer, outers, prior * levels)


@inlined
def count_configurations(levels: Ints, parents: Ints, size: int) -> float:
    """Return the number of configurations of the first `size` parents."""
    configurations = 1.0
    for index in range(size):
        configurations *= levels[parents[index]]
    return configurations


@helper
def score_discrete(scorer: DiscreteScorer, pool: Record, parents: Ints, size: int) -> float:
    """Return the score of the pool's child with the first `size` parents, which may be reordered."""
    counter, levels = scorer.counter, scorer.counter.columns.levels
    for index in range(size - 1):  # the last parent needs no bitmaps of its own, so it should have the most levels
        if levels[parents[index]] > levels[parents[size - 1]]:
            parents[index], parents[size - 1] = parents[size - 1], parents[index]
    last = parents[size - 1] if size else NOBODY
    if not (build_cells(counter, pool, parents, max(size - 1, 0)) and count_cells(counter, pool, last)):
        count_rows(counter, pool, parents, size)
    return _score_counts(scorer, pool, count_configurations(levels, parents, size))


@inlined
def scan_discrete(scorer: DiscreteScorer, pool: Record, parents: Ints, gains: Floats) -> None:
    """Do `FamilyScorer.scan` for the first `pool.size` parents. There must be room for one more.

    Under a penalised likelihood a parent gains at most what the family's likelihood lacks to 0, less its penalty. Where
    that is negative, it gets -inf and is not counted.
    """
    counter, levels, size = scorer.counter, scorer.counter.columns.levels, pool.size
    score, configurations = score_discrete(scorer, pool, parents, size), count_configurations(levels, parents, size)
    penalty = scorer.weight * configurations * (levels[pool.child] - 1)
    has_cells = build_cells(counter, pool, parents, size)
    for variable in range(len(gains)):
        if scorer.form == LIKELIHOOD and score + penalty * levels[variable] > 0:
            gains[variable] = -math.inf
        if gains[variable] > -math.inf:
            if not (has_cells and count_cells(counter, pool, variable)):
                parents[size] = variable
                count_rows(counter, pool, parents, size + 1)
            gains[variable] = _score_counts(scorer, pool, configurations * levels[variable]) - score
