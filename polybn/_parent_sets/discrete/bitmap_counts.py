"""Counting for tables of many rows and few levels, where one pass over the rows for each parent set is too dear.

An *item* is a column at one of its levels other than the commonest. For every set of up to k + 1 items, the rows that
have them all are counted once, 64 rows to a word. A family's counts follow from these by inclusion and exclusion, since
"at the commonest level" is "at any level" less the items. That takes no pass over the rows at all.

The sets of one size are stored in colexicographic order, where {x_1 < x_2 < …} has the rank Σ C(x_i, i).
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Ints, popcount
from polybn._core.jit import helper, inlined, kernel
from polybn._parent_sets.discrete.partition import SIZE, Columns, Lanes, moved_rows
from polybn._parent_sets.discrete.partition_counts import Counted, Counter, Scratch, score_children
from polybn._parent_sets.discrete.shared_counts import binomial_table, unrank
from polybn._runtime.context import RunContext
from polybn._scores.base import Formula

_BLOCK_WORDS = 128  # all items' words for one block of rows stay in the cache
_WORDS_PER_STEP = 2**25
# Nanoseconds: to intersect a word, to look up a count, to move a row between cells, and to put a row in a bitmap.
_WORD, _LOOK_UP, _MOVE, _PACK = 0.6, 6.0, 9.0, 2.0
_LEAST_GAIN = 3e7  # a smaller one is not worth loading these kernels


class Bitmaps(NamedTuple):
    """A row stands once for each bit of its weight."""

    words: Ints  # [block, item, word]
    block_weights: Ints


class Tallies(NamedTuple):
    """The count of the set of s items with the rank r is counts[starts[s] + r]."""

    counts: NDArray[np.uint32]
    starts: Ints
    binomials: Ints
    first_item: Ints  # of each column
    lane_of_item: Ints  # -1 if its column is no child


def pays(columns: Columns, lanes: Lanes, size: int, sets: float, spare_memory: int) -> bool:
    """Whether this is quicker than moving rows, for so many sets of `size` parents."""
    options, rows = np.diff(columns.first_group), len(columns.weights)
    items = int((options - 1).sum())
    tallies = sum(math.comb(items, members) for members in range(size + 2))
    if not np.diff(lanes.starts).all() or 8 * tallies + rows * items > spare_memory:
        return False
    if math.prod(sorted(options.tolist())[::-1][:size]) > rows:
        return False
    looked_up = sets * float(options.mean()) ** size * (items + lanes.starts[-1] / 4)
    cost = _WORD * tallies * rows / 64 + _LOOK_UP * looked_up + _PACK * rows * items
    return bool(cost + _LEAST_GAIN < _MOVE * sets * np.quantile(moved_rows(columns), 0.25))


class BitmapCounter(Counter):
    def __init__(
        self, formula: Formula, columns: Columns, lanes: Lanes, size: int, bitmaps: Bitmaps, context: RunContext
    ) -> None:
        super().__init__(formula, columns, lanes, size)
        first_item = columns.first_group - np.arange(len(columns.first_group))
        items = int(first_item[-1])
        lane_of_item = np.full(items, -1)
        for child, first, end in zip(lanes.children, lanes.starts[:-1], lanes.starts[1:], strict=True):
            lane_of_item[first_item[child] : first_item[child + 1]] = np.arange(first + 1, end)
        binomials, starts = (
            binomial_table(items, size + 1),
            np.cumsum([0, *(math.comb(items, s) for s in range(size + 2))]),
        )
        self.tallies = Tallies(np.zeros(starts[-1], dtype=np.uint32), starts, binomials, first_item, lane_of_item)
        self.tallies.counts[0] = columns.weights.sum()
        words, block_weights = bitmaps

        def extend(members: int, ranks: range) -> None:
            sets, common = unrank(binomials, np.array(ranks), members), np.empty(words.shape[2], dtype=np.int64)
            _tally(words, block_weights, binomials, sets, common, self.tallies.counts[starts[members + 1] :])

        step = max(1, _WORDS_PER_STEP * (size + 1) // max(words.size, 1))
        for members in range(size + 1):
            ranks = range(math.comb(items, members))
            context.do_all(partial(extend, members), [ranks[first : first + step] for first in ranks[::step]])

    def _count(self, scratch: Scratch, parents: Ints, wanted: Flags, counted: Counted) -> None:
        _count_sets(self.formula, self.columns, self.lanes, self.tallies, scratch, parents, wanted, counted)


def make_bitmaps(columns: Columns, context: RunContext) -> Bitmaps:
    rows, words = len(columns.weights), min(_BLOCK_WORDS, -(-len(columns.weights) // 1024) * 4)
    planes = [np.flatnonzero(columns.weights >> bit & 1) for bit in range(8)]
    padded = [np.append(plane, np.full(-len(plane) % (64 * words), rows)) for plane in planes]
    places = np.concatenate(padded).astype(np.uint32)
    groups = np.setdiff1d(np.arange(columns.first_group[-1]), columns.first_group)
    bitmaps = np.empty((len(places) // (64 * words), len(groups), words), dtype=np.int64)

    def fill(item: int) -> None:
        flags = np.zeros(rows + 1, dtype=bool)
        flags[columns.rows[columns.group_starts[groups[item]] : columns.group_starts[groups[item] + 1]]] = True
        bitmaps[:, item] = np.packbits(flags.take(places)).view(np.int64).reshape(-1, words)

    context.do_all(fill, range(len(groups)))
    return Bitmaps(bitmaps, np.repeat(2 ** np.arange(8), [len(plane) // (64 * words) for plane in padded]))


@kernel
def _tally(
    bitmaps: Ints, block_weights: Ints, binomials: Ints, sets: Ints, common: Ints, counts: NDArray[np.uint32]
) -> None:
    """Count each set, given highest first, with each lower item added. These have neighbouring ranks."""
    size = sets.shape[1]
    for block in range(len(bitmaps)):
        of_item = bitmaps[block]
        for members in sets:
            first_rank, lowest, occupied = 0, len(of_item), -1
            for word in range(len(common)):
                common[word] = -1
            for place in range(size):
                lowest, occupied = members[place], 0
                first_rank += binomials[size + 1 - place, lowest]
                for word in range(len(common)):
                    common[word] &= of_item[lowest, word]
                    occupied |= common[word]
            for item in range(lowest if occupied else 0):
                own, count = of_item[item], 0
                for word in range(len(common)):
                    count += popcount(common[word] & own[word])
                counts[first_rank + item] += count * block_weights[block]


@kernel
def _count_sets(
    formula: Formula,
    columns: Columns,
    lanes: Lanes,
    tallies: Tallies,
    scratch: Scratch,
    parents: Ints,
    wanted: Flags,
    counted: Counted,
) -> None:
    """A cell's number has a digit for each parent, the first lowest: 0 for the commonest level, or else its item."""
    counts = scratch.cells.counts
    for row in range(len(parents)):
        cells, configurations = 1, 1.0
        for parent in parents[row]:
            cells *= _options(tallies, parent)
            configurations *= columns.levels[parent]
        for cell in range(cells):
            _look_up(tallies, _items_of(tallies, parents[row], cell, scratch.path), scratch.path, counts[cell])
            for child in range(len(lanes.children)):
                rest = counts[cell, SIZE]
                for lane in range(lanes.starts[child] + 1, lanes.starts[child + 1]):
                    rest -= counts[cell, lane]
                counts[cell, lanes.starts[child]] = rest
        _exclude(tallies, parents[row], cells, counts)
        scratch.cells.in_use[-1] = cells
        score_children(formula, columns, lanes, scratch, configurations, wanted[row], counted, row)


@inlined
def _options(tallies: Tallies, column: int) -> int:
    return int(tallies.first_item[column + 1] - tallies.first_item[column] + 1)


@inlined
def _items_of(tallies: Tallies, parents: Ints, cell: int, items: Ints) -> int:
    """List a cell's items in ascending order, and return their number."""
    size = 0
    for parent in parents:
        digit, cell = cell % _options(tallies, parent), cell // _options(tallies, parent)
        if digit:
            item, place = tallies.first_item[parent] + digit - 1, size
            while place and items[place - 1] > item:
                items[place], place = items[place - 1], place - 1
            items[place], size = item, size + 1
    return size


@helper
def _look_up(tallies: Tallies, size: int, items: Ints, by_lane: NDArray[np.uint32]) -> None:
    """The rows with these items, and with each other item too. As that moves up past one of them, it drops a place."""
    binomials, own_rank, rank, below = tallies.binomials, 0, tallies.starts[size + 1], 0
    for place in range(size):
        own_rank += binomials[place + 1, items[place]]
        rank += binomials[place + 2, items[place]]
    by_lane[SIZE] = tallies.counts[tallies.starts[size] + own_rank]
    for item in range(len(tallies.lane_of_item)):
        if below < size and item == items[below]:
            rank += binomials[below + 1, item] - binomials[below + 2, item]
            count, below = by_lane[SIZE], below + 1
        else:
            count = tallies.counts[rank + binomials[below + 1, item]]
        if tallies.lane_of_item[item] >= 0:
            by_lane[tallies.lane_of_item[item]] = count


@inlined
def _exclude(tallies: Tallies, parents: Ints, cells: int, counts: NDArray[np.uint32]) -> None:
    """For one parent after another, turn "at any level" into "at the commonest level"."""
    stride = 1
    for parent in parents:
        span = stride * _options(tallies, parent)
        for first in range(0, cells, span):
            for offset in range(stride, span):
                commonest, other = counts[first + offset % stride], counts[first + offset]
                for lane in range(len(other)):
                    commonest[lane] -= other[lane]
        stride = span
