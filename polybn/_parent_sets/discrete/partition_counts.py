"""The scores of many parent sets, from one partition that moves from set to set."""

import math
import threading
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._parent_sets.discrete.partition import SIZE, Cells, Columns, Lanes, make_cells, merge, most_cells, split
from polybn._parent_sets.discrete.terms import (
    Listed,
    Terms,
    count_occupied,
    find_slot,
    list_shared,
    make_terms,
    sum_column,
    sum_lanes,
)
from polybn._scores.base import BDS_FORM, FACTORED_NML, K2_FORM, LIKELIHOOD, Formula

_GAP = 8  # a pass runs across this many lanes that are not wanted sooner than start again


class Scratch(NamedTuple):
    cells: Cells
    terms: Terms
    path: Ints  # the columns that `cells` is split by; -1 before the first set
    shared: Listed
    sums: Floats  # by lane


class Counted(NamedTuple):
    """By set, or by set and child."""

    scores: Floats  # without the prior on parent sets; -inf where not wanted
    parent_fit: Floats  # Σ_j t(n_j), for a score-equivalent score
    ceiling: Floats  # no superset scores higher, for Dirichlet scores and fNML; only if it has room


class Counter:
    """Scores the families of `size` parents. Each thread has a partition of its own."""

    def __init__(self, formula: Formula, columns: Columns, lanes: Lanes, size: int) -> None:
        self.formula, self.columns, self.lanes, self.size = formula, columns, lanes, size
        self.local = threading.local()

    def count(self, parents: Ints, wanted: Flags, with_ceiling: bool) -> Counted:
        """Score each row of `parents` for the wanted children. Sets that follow each other should start alike."""
        if not hasattr(self.local, "scratch"):
            capacity = most_cells(self.columns, self.size)
            cells = make_cells(self.lanes, capacity, self.size)
            terms = make_terms(int(self.columns.weights.sum()), self.formula.form == BDS_FORM)
            shared, sums = np.empty(capacity, dtype=np.uint32), np.empty(cells.counts.shape[1])
            self.local.scratch = Scratch(cells, terms, np.full(self.size, -1), shared, sums)
        ceiling = np.zeros((len(wanted) if with_ceiling else 0, wanted.shape[1]))
        counted = Counted(np.full(wanted.shape, -np.inf), np.zeros(len(wanted)), ceiling)
        self._count(self.local.scratch, parents, wanted, counted)
        return counted

    def _count(self, scratch: Scratch, parents: Ints, wanted: Flags, counted: Counted) -> None:
        _count_sets(self.formula, self.columns, self.lanes, scratch, parents, wanted, counted)


@kernel
def _count_sets(
    formula: Formula, columns: Columns, lanes: Lanes, scratch: Scratch, parents: Ints, wanted: Flags, counted: Counted
) -> None:
    for row in range(len(parents)):
        if _any(wanted[row]):
            configurations = _move_to(parents[row], columns, lanes, scratch)
            score_children(formula, columns, lanes, scratch, configurations, wanted[row], counted, row)


@inlined
def _move_to(parents: Ints, columns: Columns, lanes: Lanes, scratch: Scratch) -> float:
    """Make the cells those of a set, keeping the splits that it shares with the last. Return its configurations."""
    path, common, configurations = scratch.path, 0, 1.0
    while common < len(path) and path[common] == parents[common]:
        common += 1
    for depth in range(len(path) - 1, common - 1, -1):
        if path[depth] >= 0:
            merge(scratch.cells, depth, path[depth], columns, lanes)
    for depth in range(len(path)):
        path[depth] = parents[depth]
        configurations *= columns.levels[path[depth]]
        if depth >= common:
            split(scratch.cells, depth, path[depth], columns, lanes)
    return configurations


@helper
def score_children(
    formula: Formula,
    columns: Columns,
    lanes: Lanes,
    scratch: Scratch,
    configurations: float,
    wanted: Flags,
    counted: Counted,
    row: int,
) -> None:
    """Children come sorted by their levels. A run of wanted ones with equal levels shares a prior, and one pass."""
    cells, terms, path, shared, sums = scratch
    small_count, large_count, alone = list_shared(cells, len(path), terms, shared)
    small, large = shared[:small_count], shared[len(shared) - large_count :]
    if formula.form == BDS_FORM:
        configurations = small_count + large_count + alone
    outer_prior, plain_fit, first = math.inf, 0.0, 0
    if formula.form == FACTORED_NML:
        sum_lanes(terms, find_slot(terms, 0.0), cells, small, large, int64(SIZE), sums[: SIZE + 1])
        plain_fit = sums[SIZE]
    while first < len(wanted):
        end = first + 1
        if wanted[first]:
            levels = columns.levels[lanes.children[first]]
            for child in range(first + 1, len(wanted)):
                if columns.levels[lanes.children[child]] != levels or lanes.starts[child] - lanes.starts[end] > _GAP:
                    break
                end = child + 1 if wanted[child] else end
            prior = _cell_prior(formula, configurations, levels)
            if prior != outer_prior:
                slot = find_slot(terms, prior)
                sum_lanes(terms, slot, cells, small, large, int64(SIZE), sums[: SIZE + 1])
                outer_prior, counted.parent_fit[row] = prior, sums[SIZE] + alone * terms.values[slot, 1]
            slot, lane = find_slot(terms, prior / levels if prior > 0 else 0.0), lanes.starts[first]
            sum_lanes(terms, slot, cells, small, large, lane, sums[lane : lanes.starts[end]])
            # A row that is alone in its cell adds 0 to the likelihood, and -ln r under any Dirichlet prior or fNML.
            offset = formula.weight * configurations * (levels - 1) if prior == 0 else alone * math.log(levels)
            for child in range(first, end):
                if not wanted[child]:
                    continue
                own, own_end = lanes.starts[child], lanes.starts[child + 1]
                inner = 0.0 if own < own_end else sum_column(terms, slot, cells, columns, lanes.children[child])
                for value in sums[own:own_end]:
                    inner += value
                counted.scores[row, child] = inner - sums[SIZE] - offset
                if len(counted.ceiling) and prior < 0:
                    counted.ceiling[row, child] = plain_fit - sums[SIZE] - offset
                elif len(counted.ceiling):
                    occupied = max(count_occupied(cells, small, own, own_end), small_count)
                    counted.ceiling[row, child] = -(alone + large_count + occupied) * math.log(levels)
        first = end


@inlined
def _any(flags: Flags) -> bool:
    for flag in flags:
        if flag:
            return True
    return False


@inlined
def _cell_prior(formula: Formula, configurations: float, levels: int) -> float:
    """r·a, the Dirichlet weight of one parent configuration; 0 for the likelihood, and -r for fNML."""
    if formula.form == FACTORED_NML:
        return -1.0 * levels
    if formula.form == LIKELIHOOD:
        return 0.0
    return formula.weight * levels if formula.form == K2_FORM else formula.weight / configurations
