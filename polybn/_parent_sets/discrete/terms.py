"""Sums of a score's term over the counts in the cells.

Both forms of score are Σ_jk t(n_jk, a) - Σ_j t(n_j, r a), where t(n, a) is n ln n for the likelihood (written a = 0
here) and ln Γ(a + n) - ln Γ(a) for a Dirichlet prior. For fNML the outer term also holds the regret of r levels
(written a = -r). The terms of small counts are tabulated once for each a.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined
from polybn._parent_sets.discrete.partition import SIZE, Cells, Columns

Listed = NDArray[np.uint32]

_SLOTS = 512
_PROBES = 8
_TABULATED = 2048
_FREE = math.inf


class Terms(NamedTuple):
    """A hash table: values[slot, n] = t(n, priors[slot])."""

    priors: Floats
    values: Floats


def make_terms(rows: int, many_priors: bool = False) -> Terms:
    slots, length = (16 * _SLOTS, _TABULATED // 8) if many_priors else (_SLOTS, _TABULATED)
    return Terms(np.full(slots + _PROBES, _FREE), np.empty((slots + _PROBES, min(rows + 1, length))))


@helper
def _term(count: int, prior: float) -> float:
    if prior > 0:
        return math.lgamma(prior + count) - math.lgamma(prior)
    if prior == 0:
        return count * math.log(count)
    # The series of `regret`, up to where its terms no longer count.
    term, total, scale, step = 1.0, 1.0, 0.0, 1
    while term > 1e-18 * total:
        term *= (count - step + 1) * (step - 2 - prior) / (count * step)
        total, step = total + term, step + 1
        if total > 1e200:
            term, total, scale = term / total, 1.0, scale + math.log(total)
    return count * math.log(count) + scale + math.log(total)


@helper
def find_slot(terms: Terms, prior: float) -> int:
    """The slot that tabulates t(·, prior), filled if need be. It is good until the next call."""
    home = (int(np.float64(prior).view(np.int64)) >> 20) * 0x5851F42D4C957F2D >> 40 & (len(terms.priors) - _PROBES - 1)
    slot = home
    while slot < home + _PROBES and terms.priors[slot] != _FREE and terms.priors[slot] != prior:
        slot += 1
    if terms.priors[slot] != prior:
        terms.priors[slot], terms.values[slot, 0] = prior, 0.0
        for count in range(1, terms.values.shape[1]):
            terms.values[slot, count] = _term(count, prior)
    return slot


@inlined
def look_up(terms: Terms, slot: int, count: int) -> float:
    return float(terms.values[slot, count]) if count < terms.values.shape[1] else _term(count, terms.priors[slot])


@inlined
def list_shared(cells: Cells, depth: int, terms: Terms, shared: Listed) -> tuple[int, int, int]:
    """List the cells of two or more rows: those whose counts are all tabulated from the front, the rest from the back.

    Return the two numbers, and the number of rows that are alone in a cell.
    """
    small = large = alone = 0
    for cell in range(cells.in_use[depth]):
        size = cells.counts[cell, SIZE]
        if size < terms.values.shape[1]:
            shared[small] = cell
            small += size > 1
            alone += size == 1
        else:
            large += 1
            shared[-large] = cell
    return small, large, alone


@helper
def sum_lanes(terms: Terms, slot: int, cells: Cells, small: Listed, large: Listed, first: int, sums: Floats) -> None:
    """For each lane from `first` on, Σ t(count) over the listed cells. Four cells at a time keep the loop busy."""
    values, counts = terms.values[slot], cells.counts
    for lane in range(len(sums)):
        sums[lane] = 0.0
    for index in range(0, len(small) - 3, 4):
        one, two = counts[small[index]][first:], counts[small[index + 1]][first:]
        three, four = counts[small[index + 2]][first:], counts[small[index + 3]][first:]
        for lane in range(len(sums)):
            sums[lane] += (values[one[lane]] + values[two[lane]]) + (values[three[lane]] + values[four[lane]])
    for cell in small[len(small) & ~3 :]:
        own = counts[cell][first:]
        for lane in range(len(sums)):
            sums[lane] += values[own[lane]]
    for cell in large:
        for lane in range(len(sums)):
            sums[lane] += look_up(terms, slot, counts[cell, first + lane])


@inlined
def count_occupied(cells: Cells, listed: Listed, first: int, end: int) -> int:
    occupied = 0
    for lane in range(first, end):
        for cell in listed:
            occupied += cells.counts[cell, np.uint32(lane)] > 0
    return occupied


@helper
def sum_column(terms: Terms, slot: int, cells: Cells, columns: Columns, child: int) -> float:
    """Σ t(count) for a child without lanes: the rows of each of its levels are tallied by cell."""
    total, tally = 0.0, cells.offshoot
    starts: Ints = columns.group_starts
    for group in range(columns.first_group[child], columns.first_group[child + 1]):
        rows = columns.rows[starts[group] : starts[group + 1]]
        for row in rows:
            tally[cells.of_row[row]] += columns.weights[row]
        for row in rows:
            cell = cells.of_row[row]
            if tally[cell] > 0 and cells.counts[cell, SIZE] > 1:
                total += look_up(terms, slot, tally[cell])
            tally[cell] = 0
    return total
