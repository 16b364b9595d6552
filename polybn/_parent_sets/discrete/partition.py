"""Counting by partition refinement.

A parent set splits the rows into *cells*, one for each configuration that occurs. Each cell has one vector of counts,
with a *count column* for every level of every child, so one pass over the rows serves all children. Adding a parent
moves the rows that are not at its commonest level into new cells, and subtracts their counts from the old cells.
Removing it merges them back. So time and memory do not depend on the number of configurations that could occur.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._core.jit import helper
from polybn._parent_sets.columns import Columns

SIZE = 0  # the count column that counts all rows of a cell
_MAX_LEVELS = 24  # a child with more levels is *wide*: it gets no count columns, and is counted separately
_VECTOR = 32  # the counts of a cell are padded to a multiple of this, for SIMD instructions
_TILE = 2000  # rows that are transposed at once


class CountLayout(NamedTuple):
    """Which count column belongs to which child, and what each row adds to the counts of its cell."""

    children: Ints
    starts: Ints  # children[c] has the count columns starts[c] to starts[c + 1] - 1
    of_row: NDArray[Any]  # [row, count column], of the weights' type
    totals: NDArray[Any]  # the counts of all rows together: uint32, or float64 if the weights are
    widths: Ints  # for each variable, how many count columns a split by it keeps up to date


class Cells(NamedTuple):
    """The partition of the rows by the current parent set."""

    in_use: Ints  # [d]: the number of cells after the first d parents. Some of them may be empty.
    of_row: NDArray[np.uint32]  # the cell of each row
    counts: NDArray[Any]  # [cell, count column], of the type of `CountLayout.totals`
    source: NDArray[np.uint32]  # the cell that this one was split from
    split_into: NDArray[np.uint32]  # during a split, the new cell that takes this one's rows; all 0 between uses


def count_column_starts(columns: Columns, children: Ints) -> Ints:
    """Return the first count column of each child, followed by the total number."""
    groups = np.diff(columns.first_group)[children]
    return np.cumsum(np.concatenate([[SIZE + 1], np.where(groups <= _MAX_LEVELS, groups, 0)]))


def whole_vectors(widths: Ints) -> Ints:
    """Round up to a multiple of the SIMD width."""
    return -(-widths // _VECTOR) * _VECTOR


def padded_width(starts: Ints) -> int:
    return int(whole_vectors(starts)[-1])


def make_layout(columns: Columns, children: Ints) -> CountLayout:
    starts = count_column_starts(columns, children)
    increments = np.zeros((padded_width(starts), len(columns.weights)), dtype=columns.weights.dtype)
    increments[SIZE] = columns.weights
    for child, first, end in zip(children, starts[:-1], starts[1:], strict=True):
        for level, group in enumerate(range(columns.first_group[child], columns.first_group[child] + end - first)):
            increments[first + level, columns.rows[columns.group_starts[group] : columns.group_starts[group + 1]]] = 1
    increments[SIZE + 1 :] *= columns.weights
    of_row = np.empty(increments.shape[::-1], dtype=increments.dtype)
    for first in range(0, len(of_row), _TILE):
        of_row[first : first + _TILE] = increments[:, first : first + _TILE].T
    totals = increments.sum(axis=1, dtype=np.promote_types(increments.dtype, np.uint32))
    return CountLayout(children, starts, of_row, totals, np.full(len(columns.levels), len(increments)))


def max_cells(columns: Columns, depth: int) -> int:
    """Bound the number of cells for `depth` parents. A split adds at most one cell for each row that it moves."""
    cells = 1
    for groups in sorted(np.diff(columns.first_group).tolist(), reverse=True)[:depth]:
        cells += min(cells * (groups - 1), len(columns.weights))
    return cells


def make_cells(layout: CountLayout, capacity: int, depth: int) -> Cells:
    """Make the partition of the empty parent set, with room for `capacity` cells and `depth` parents."""
    counts = np.empty((capacity, layout.of_row.shape[1]), dtype=layout.totals.dtype)
    counts[0] = layout.totals
    of_row, source, split_into = (np.zeros(size, dtype=np.uint32) for size in (len(layout.of_row), capacity, capacity))
    return Cells(np.ones(depth + 1, dtype=np.int64), of_row, counts, source, split_into)


@helper
def split(cells: Cells, depth: int, column: int, columns: Columns, layout: CountLayout) -> None:
    """Refine the partition of `depth` parents by one more."""
    counts, width = cells.counts, layout.widths[column]
    in_use = cells.in_use[depth]
    for group in range(columns.first_group[column] + 1, columns.first_group[column + 1]):
        first_new = in_use
        for row in columns.rows[columns.group_starts[group] : columns.group_starts[group + 1]]:
            old = cells.of_row[row]
            if cells.split_into[old] == 0:
                cells.split_into[old], cells.source[in_use] = in_use, old
                for count_column in range(width):
                    counts[in_use, count_column] = 0
                in_use += 1
            new = cells.split_into[old]
            cells.of_row[row] = new
            for count_column in range(width):
                counts[new, count_column] += layout.of_row[row, count_column]
        for cell in range(first_new, in_use):
            old = cells.source[cell]
            cells.split_into[old] = 0
            for count_column in range(width):
                counts[old, count_column] -= counts[cell, count_column]
    cells.in_use[depth + 1] = in_use


@helper
def merge(cells: Cells, depth: int, column: int, columns: Columns, layout: CountLayout) -> None:
    """Undo `split(cells, depth, column)`."""
    first, end = columns.first_group[column] + 1, columns.first_group[column + 1]
    for row in columns.rows[columns.group_starts[first] : columns.group_starts[end]]:
        cells.of_row[row] = cells.source[cells.of_row[row]]
    for cell in range(cells.in_use[depth], cells.in_use[depth + 1]):
        old = cells.source[cell]
        for count_column in range(layout.widths[column]):
            cells.counts[old, count_column] += cells.counts[cell, count_column]
