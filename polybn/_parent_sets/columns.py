"""The discrete data in the form that the counting kernels take."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._data.dataset import Dataset

_MAX_WEIGHT = 255  # a row's weight must fit in a byte


class Columns(NamedTuple):
    """The distinct rows, listed by column and level.

    Column v has the groups first_group[v] to first_group[v + 1] - 1, one for each level that occurs, commonest first.
    Group g holds rows[group_starts[g]:group_starts[g + 1]]. A row's weight is the number of equal rows that it
    stands for.
    """

    levels: Ints
    first_group: Ints
    group_starts: Ints
    rows: NDArray[np.uint32]
    weights: NDArray[np.uint8]


def list_columns(data: Dataset) -> Columns:
    """Merge equal rows, and group the distinct ones by their level in each column."""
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
    """Return one of each set of equal rows, with their number as its weight. A weight over the maximum is split up."""
    labels, span = np.zeros(data.rows, dtype=np.int64), 1
    for column, levels in zip(data.codes, data.levels.tolist(), strict=True):
        if span * levels >= 2**62:
            labels, span = pd.factorize(labels)[0], data.rows
        labels, span = labels * levels + column, span * levels
    _, first, copies = np.unique(labels, return_index=True, return_counts=True)
    full, rest = np.divmod(copies - 1, _MAX_WEIGHT)
    weights = np.concatenate([rest + 1, np.full(full.sum(), _MAX_WEIGHT)])
    return np.concatenate([first, np.repeat(first, full)]), weights.astype(np.uint8)


def moved_rows(columns: Columns) -> Ints:
    """Count, for each column, the rows that are not at its commonest level. Splitting by the column moves these."""
    starts = columns.group_starts
    moved: Ints = starts[columns.first_group[1:]] - starts[columns.first_group[:-1] + 1]
    return moved
