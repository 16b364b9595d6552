"""Scoring many parent sets with one partition of the rows, which is updated from each set to the next."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._parent_sets.columns import Columns
from polybn._parent_sets.discrete.partition import SIZE, Cells, CountLayout, make_cells, max_cells, merge, split
from polybn._parent_sets.discrete.terms import (
    CellList,
    Terms,
    count_occupied,
    find_slot,
    list_cells,
    make_terms,
    sum_count_columns,
    sum_wide_child,
)
from polybn._scores.base import BDS_FORM, FACTORED_NML, K2_FORM, LIKELIHOOD, Formula

_MAX_SKIPPED = 8  # summing this many unwanted count columns is cheaper than starting another pass


class Scratch(NamedTuple):
    """The working arrays of one thread."""

    cells: Cells
    terms: Terms
    path: Ints  # the columns that `cells` is split by; -1 before the first set
    cell_list: CellList
    sums: Floats  # by count column


class CountedScores(NamedTuple):
    """The scores of some parent sets, without the prior on parent sets."""

    scores: Floats  # [set, child]: -inf where not wanted
    parent_fit: Floats  # [set]: Σ_j t(n_j), for a score-equivalent score
    upper_bound: (
        Floats  # [set, child]: no superset scores higher. For Dirichlet scores and fNML; empty unless asked for.
    )


class Counter:
    """Scores the families of `size` parents. Each thread has a partition of its own."""

    def __init__(self, formula: Formula, columns: Columns, layout: CountLayout, size: int) -> None:
        self.formula, self.columns, self.layout, self.size = formula, columns, layout, size
        self.local = threading.local()

    def count(self, parents: Ints, wanted: Flags, with_bounds: bool) -> CountedScores:
        """Score each row of `parents` for the wanted children. It is fastest if consecutive sets share a prefix."""
        if not hasattr(self.local, "scratch"):
            self.local.scratch = self._make_scratch()
        upper_bound = np.zeros((len(wanted) if with_bounds else 0, wanted.shape[1]))
        counted = CountedScores(np.full(wanted.shape, -np.inf), np.zeros(len(wanted)), upper_bound)
        self._count(self.local.scratch, parents, wanted, counted)
        return counted

    def _make_scratch(self) -> Any:
        capacity = max_cells(self.columns, self.size)
        cells = make_cells(self.layout, capacity, self.size)
        terms = make_terms(int(self.columns.weights.sum()), self.formula.form == BDS_FORM)
        cell_list, sums = np.empty(capacity, dtype=np.uint32), np.empty(cells.counts.shape[1])
        return Scratch(cells, terms, np.full(self.size, -1), cell_list, sums)

    def _count(self, scratch: Any, parents: Ints, wanted: Flags, counted: CountedScores) -> None:
        _count_sets(self.formula, self.columns, self.layout, scratch, parents, wanted, counted)


@kernel
def _count_sets(
    formula: Formula,
    columns: Columns,
    layout: CountLayout,
    scratch: Scratch,
    parents: Ints,
    wanted: Flags,
    counted: CountedScores,
) -> None:
    for row in range(len(parents)):
        if any_true(wanted[row]):
            configurations = move_to(parents[row], columns, layout, scratch.cells, scratch.path)
            score_children(formula, columns, layout, scratch, configurations, wanted[row], counted, row)


@inlined
def move_to(parents: Ints, columns: Columns, layout: CountLayout, cells: Cells, path: Ints) -> float:
    """Update the partition to a set, keeping the prefix that it shares with the previous set. Return its q."""
    common, configurations = 0, 1.0
    while common < len(path) and path[common] == parents[common]:
        common += 1
    for depth in range(len(path) - 1, common - 1, -1):
        if path[depth] >= 0:
            merge(cells, depth, path[depth], columns, layout)
    for depth in range(len(path)):
        path[depth] = parents[depth]
        configurations *= columns.levels[path[depth]]
        if depth >= common:
            split(cells, depth, path[depth], columns, layout)
    return configurations


@helper
def score_children(
    formula: Formula,
    columns: Columns,
    layout: CountLayout,
    scratch: Scratch,
    configurations: float,
    wanted: Flags,
    counted: CountedScores,
    row: int,
) -> None:
    """Score the wanted children from the current cells, and store the results in `row` of `counted`.

    The children are sorted by their number of levels. Neighbours with the same number have the same terms, so one pass
    over the cells scores all of those from `first` to `end` - 1.
    """
    cells, terms, path, cell_list, sums = scratch
    small_count, large_count, singletons = list_cells(cells, len(path), terms, cell_list)
    small, large = cell_list[:small_count], cell_list[len(cell_list) - large_count :]
    if formula.form == BDS_FORM:
        configurations = small_count + large_count + singletons
    outer_prior, without_regret, first = math.inf, 0.0, 0
    if formula.form == FACTORED_NML:
        sum_count_columns(terms, find_slot(terms, 0.0), cells, small, large, int64(SIZE), sums[: SIZE + 1])
        without_regret = sums[SIZE]
    while first < len(wanted):
        end = first + 1
        if wanted[first]:
            levels = columns.levels[layout.children[first]]
            for child in range(first + 1, len(wanted)):
                if (
                    columns.levels[layout.children[child]] != levels
                    or layout.starts[child] - layout.starts[end] > _MAX_SKIPPED
                ):
                    break
                if wanted[child]:
                    end = child + 1
            prior = configuration_prior(formula, configurations, levels)
            if prior != outer_prior:
                slot = find_slot(terms, prior)
                sum_count_columns(terms, slot, cells, small, large, int64(SIZE), sums[: SIZE + 1])
                outer_prior, counted.parent_fit[row] = prior, sums[SIZE] + singletons * terms.values[slot, 1]
            slot, start = find_slot(terms, prior / levels if prior > 0 else 0.0), layout.starts[first]
            sum_count_columns(terms, slot, cells, small, large, start, sums[start : layout.starts[end]])
            # A cell with one row adds 0 to the likelihood, and -ln r under any Dirichlet prior or fNML.
            offset = formula.weight * configurations * (levels - 1) if prior == 0 else singletons * math.log(levels)
            for child in range(first, end):
                if not wanted[child]:
                    continue
                own, own_end = layout.starts[child], layout.starts[child + 1]
                inner = 0.0 if own < own_end else sum_wide_child(terms, slot, cells, columns, layout.children[child])
                for value in sums[own:own_end]:
                    inner += value
                counted.scores[row, child] = inner - sums[SIZE] - offset
                if len(counted.upper_bound) and prior < 0:
                    counted.upper_bound[row, child] = without_regret - sums[SIZE] - offset
                elif len(counted.upper_bound):
                    occupied = max(count_occupied(cells, small, own, own_end), small_count)
                    counted.upper_bound[row, child] = -(singletons + large_count + occupied) * math.log(levels)
        first = end


@inlined
def any_true(flags: Flags) -> bool:
    """Do as `flags.any()`, which takes longer to compile."""
    for flag in flags:
        if flag:
            return True
    return False


@inlined
def configuration_prior(formula: Formula, configurations: float, levels: int) -> float:
    """Return the `prior` of the outer sum (see `terms`): r·a for Dirichlet, 0 for the likelihood, -r for fNML."""
    if formula.form == FACTORED_NML:
        return -1.0 * levels
    if formula.form == LIKELIHOOD:
        return 0.0
    return formula.weight * levels if formula.form == K2_FORM else formula.weight / configurations
