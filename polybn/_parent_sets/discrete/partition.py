"""Counting by partition refinement.

A parent set splits the rows into *cells*, one for each configuration that occurs. Each cell holds one vector of counts
with a *lane* for every level of every child, so one pass serves all children. Adding a parent moves only the rows that
are not at its commonest level into new cells, and subtracts their counts from the old ones. Removing it merges them
back. So neither time nor memory follows the number of configurations that could occur.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._core.jit import helper
from polybn._data.encoding import Dataset

SIZE = 0  # the lane that counts all rows of a cell
_MAX_LANES = 24  # a child with more levels gets none, and is counted on its own
_VECTOR = 32  # lanes are padded to whole vectors
_TILE = 2000  # rows that are transposed at once
_HEAVIEST = 255  # a row's weight fits a byte


class Columns(NamedTuple):
    """The distinct rows, listed by column and level.

    Column v has the groups first_group[v] to first_group[v + 1] - 1, one for each level that occurs, commonest first.
    Group g holds rows[group_starts[g]:group_starts[g + 1]].
    """

    levels: Ints
    first_group: Ints
    group_starts: Ints
    rows: NDArray[np.uint32]
    weights: NDArray[np.uint8]


class Lanes(NamedTuple):
    """children[c] has the lanes starts[c] to starts[c + 1] - 1. A row adds `of_row[row]` to the counts of its cell."""

    children: Ints
    starts: Ints
    of_row: NDArray[np.uint8]
    totals: NDArray[np.uint32]  # over all rows
    widths: Ints  # the lanes that are kept right after a split by each column


class Cells(NamedTuple):
    """The partition by the first d parents has in_use[d] cells, of which some may have been emptied."""

    in_use: Ints
    of_row: NDArray[np.uint32]
    counts: NDArray[np.uint32]
    source: NDArray[np.uint32]  # the cell that this one was split from
    offshoot: NDArray[np.uint32]  # scratch, all 0 between uses


def list_columns(data: Dataset) -> Columns:
    distinct, weights = _merge_rows(data)
    rows, group_sizes = [], []
    for column, levels in zip(data.codes, data.levels.tolist(), strict=True):
        codes = column.astype(np.min_scalar_type(levels)).take(distinct)  # a narrow column stays in the cache
        frequency = np.bincount(codes)
        by_frequency = np.argsort(-frequency, kind="stable")
        rank = np.argsort(by_frequency).astype(np.min_scalar_type(len(frequency)))
        rows.append(np.argsort(rank.take(codes), kind="stable").astype(np.uint32))
        group_sizes.append(frequency[by_frequency])
    first_group = np.cumsum([0, *map(len, group_sizes)])
    return Columns(data.levels, first_group, np.cumsum(np.concatenate([[0], *group_sizes])), np.hstack(rows), weights)


def _merge_rows(data: Dataset) -> tuple[Ints, NDArray[np.uint8]]:
    """One row for each set of equal rows, with their number as its weight. Heavy rows are repeated instead."""
    labels, span = np.zeros(data.rows, dtype=np.int64), 1
    for column, levels in zip(data.codes, data.levels.tolist(), strict=True):
        if span * levels >= 2**62:
            labels, span = pd.factorize(labels)[0], data.rows
        labels, span = labels * levels + column, span * levels
    _, first, copies = np.unique(labels, return_index=True, return_counts=True)
    full, rest = np.divmod(copies - 1, _HEAVIEST)
    weights = np.concatenate([rest + 1, np.full(full.sum(), _HEAVIEST)])
    return np.concatenate([first, np.repeat(first, full)]), weights.astype(np.uint8)


def moved_rows(columns: Columns) -> Ints:
    """For each column, the rows that a split by it moves."""
    starts = columns.group_starts
    moved: Ints = starts[columns.first_group[1:]] - starts[columns.first_group[:-1] + 1]
    return moved


def lane_starts(columns: Columns, children: Ints) -> Ints:
    groups = np.diff(columns.first_group)[children]
    return np.cumsum(np.concatenate([[SIZE + 1], np.where(groups <= _MAX_LANES, groups, 0)]))


def whole_vectors(lanes: Ints) -> Ints:
    return -(-lanes // _VECTOR) * _VECTOR


def lane_width(starts: Ints) -> int:
    return int(whole_vectors(starts)[-1])


def make_lanes(columns: Columns, children: Ints) -> Lanes:
    starts = lane_starts(columns, children)
    by_lane = np.zeros((lane_width(starts), len(columns.weights)), dtype=np.uint8)
    by_lane[SIZE] = columns.weights
    for child, first, end in zip(children, starts[:-1], starts[1:], strict=True):
        for lane, group in enumerate(range(columns.first_group[child], columns.first_group[child] + end - first)):
            by_lane[first + lane, columns.rows[columns.group_starts[group] : columns.group_starts[group + 1]]] = 1
    by_lane[SIZE + 1 :] *= columns.weights
    of_row = np.empty(by_lane.shape[::-1], dtype=np.uint8)
    for first in range(0, len(of_row), _TILE):
        of_row[first : first + _TILE] = by_lane[:, first : first + _TILE].T
    totals = by_lane.sum(axis=1, dtype=np.uint32)
    return Lanes(children, starts, of_row, totals, np.full(len(columns.levels), len(by_lane)))


def most_cells(columns: Columns, depth: int) -> int:
    """A bound on the cells in use with `depth` parents: a split adds at most one for each row that it moves."""
    cells = 1
    for groups in sorted(np.diff(columns.first_group).tolist(), reverse=True)[:depth]:
        cells += min(cells * (groups - 1), len(columns.weights))
    return cells


def make_cells(lanes: Lanes, capacity: int, depth: int) -> Cells:
    """The partition of the empty parent set, with room for `capacity` cells and `depth` parents."""
    counts = np.empty((capacity, lanes.of_row.shape[1]), dtype=np.uint32)
    counts[0] = lanes.totals
    of_row, source, offshoot = (np.zeros(size, dtype=np.uint32) for size in (len(lanes.of_row), capacity, capacity))
    return Cells(np.ones(depth + 1, dtype=np.int64), of_row, counts, source, offshoot)


@helper
def split(cells: Cells, depth: int, column: int, columns: Columns, lanes: Lanes) -> None:
    """Refine the partition of `depth` parents by one more."""
    counts, width = cells.counts, lanes.widths[column]
    in_use = cells.in_use[depth]
    for group in range(columns.first_group[column] + 1, columns.first_group[column + 1]):
        first_new = in_use
        for row in columns.rows[columns.group_starts[group] : columns.group_starts[group + 1]]:
            old = cells.of_row[row]
            if cells.offshoot[old] == 0:
                cells.offshoot[old], cells.source[in_use] = in_use, old
                for lane in range(width):
                    counts[in_use, lane] = 0
                in_use += 1
            new = cells.offshoot[old]
            cells.of_row[row] = new
            for lane in range(width):
                counts[new, lane] += lanes.of_row[row, lane]
        for cell in range(first_new, in_use):
            old = cells.source[cell]
            cells.offshoot[old] = 0
            for lane in range(width):
                counts[old, lane] -= counts[cell, lane]
    cells.in_use[depth + 1] = in_use


@helper
def merge(cells: Cells, depth: int, column: int, columns: Columns, lanes: Lanes) -> None:
    """Undo `split(cells, depth, column)`."""
    first, end = columns.first_group[column] + 1, columns.first_group[column + 1]
    for row in columns.rows[columns.group_starts[first] : columns.group_starts[end]]:
        cells.of_row[row] = cells.source[cells.of_row[row]]
    for cell in range(cells.in_use[depth], cells.in_use[depth + 1]):
        old = cells.source[cell]
        for lane in range(lanes.widths[column]):
            cells.counts[old, lane] += cells.counts[cell, lane]
