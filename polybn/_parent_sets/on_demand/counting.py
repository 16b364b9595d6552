"""The counts n_jk and n_j of one discrete family, in two ways.

With few cells, each cell is a bitmap of its rows, and a further parent splits it by AND and a count of bits. A scan
builds the cells once for all candidates. With many cells, each row gets the number of its cell, and these are tallied.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints, pack, word_count
from polybn._core.jit import helper, inlined, int64
from polybn._heuristics.dag_search.scorer import NOBODY, Record, make_record, mix
from polybn._parent_sets.on_demand.vectors import BLOCK, count_common, padded, store_common

Int32s = NDArray[np.int32]

_MAX_BITMAP_LEVELS = 32
_MAX_CELLS = 256
_MAX_CELL_BYTES = 2**23
# Beyond this number of cells of a whole family, a pass over the rows is faster than the bitmaps.
_BREAK_EVEN = 900


class Columns(NamedTuple):
    """The data, which all threads share. Level l of variable v has the bitmap `first_bitmap[v] + l`, unless NOBODY.

    Bitmap 0 holds all rows. `weights` is empty if each row counts once. Otherwise no variable has bitmaps.
    """

    codes: Int32s
    levels: Ints
    bitmaps: Ints
    first_bitmap: Ints
    weights: Floats


class Counter(NamedTuple):
    """The scratch arrays of one thread. The results are the first `state.inners` and `state.outers` counts."""

    columns: Columns
    state: Record
    inner: Floats  # n_jk, possibly with zeros
    outer: Floats  # n_j
    cells: Ints  # two buffers of bitmaps
    cell_sizes: Ints
    labels: Int32s
    tally: Int32s  # all 0 between calls
    weighted_tally: Floats  # the same
    slots: Ints  # a hash table of labels
    numbers: Int32s  # the new label in each of its slots


def _aligned_zeros(rows: int, words: int) -> Ints:
    """Return an array whose blocks do not straddle cache lines."""
    flat = np.zeros(rows * words + BLOCK, np.int64)
    start = -flat.ctypes.data // 8 % BLOCK
    return flat[start : start + rows * words].reshape(rows, words)


def make_columns(codes: Int32s, levels: Ints, weights: Floats | None) -> Columns:
    """Prepare the counting of the codes [variable, row]."""
    counts, words = np.where(levels <= _MAX_BITMAP_LEVELS, levels, 0), word_count(codes.shape[1])
    if weights is not None:
        counts[:] = 0
    first = np.where(counts > 0, 1 + np.cumsum(counts) - counts, NOBODY)
    bitmaps = _aligned_zeros(1 + int(counts.sum()), padded(words))
    bitmaps[0, :words] = pack(np.ones(codes.shape[1], dtype=bool))
    for level in range(counts.max()):
        having = np.flatnonzero(counts > level)
        for some in np.array_split(having, 1 + len(having) * codes.shape[1] // 2**20):
            bitmaps[first[some] + level, :words] = pack(codes[some] == level)
    weights = np.array([] if weights is None else weights, dtype=float)
    return Columns(np.require(codes, np.int32, ["C", "W"]), np.array(levels, np.int64), bitmaps, first, weights)


def column_bytes(levels: Ints, rows: int) -> int:
    """Return the memory that `make_columns` needs."""
    return 8 * padded(word_count(rows)) * (1 + int(levels[levels <= _MAX_BITMAP_LEVELS].sum()))


def make_counter(columns: Columns) -> Counter:
    """Return the scratch arrays for one thread."""
    rows, words = columns.codes.shape[1], columns.bitmaps.shape[1]
    cells, length = min(_MAX_CELLS, max(1, _MAX_CELL_BYTES // (16 * words))), max(2048, 2 << (rows - 1).bit_length())
    state = make_record([(name, np.int64) for name in ("inners", "outers", "first_cell", "configurations")])
    inner, outer, weighted = (
        np.zeros(max(rows + 1, _BREAK_EVEN)),
        np.zeros(max(rows + 1, _BREAK_EVEN)),
        np.zeros(length),
    )
    tally, slots, numbers = np.zeros(length, np.int32), np.zeros(length, np.int64), np.zeros(length, np.int32)
    bitmaps, sizes, labels = _aligned_zeros(2 * cells, words), np.zeros(2 * cells, np.int64), np.zeros(rows, np.int32)
    return Counter(columns, state, inner, outer, bitmaps, sizes, labels, tally, weighted, slots, numbers)


@helper
def build_cells(counter: Counter, pool: Record, parents: Ints, size: int) -> bool:
    """Make the bitmaps of the child's levels in each configuration of `size` parents that occurs, if they fit."""
    columns, cells, sizes = counter.columns, counter.cells, counter.cell_sizes
    bitmaps, words, half = columns.bitmaps, cells.shape[1], len(cells) // 2
    source, start, count = bitmaps, 0, 1
    for index in range(size + 1):
        variable = parents[index] if index < size else pool.child
        first, levels = columns.first_bitmap[variable], columns.levels[variable]
        if first == NOBODY or count * levels > half:
            return False
        target, made = half - start, 0
        for cell in range(start, start + count):
            for level in range(first, first + levels):
                at = target + made
                sizes[at] = store_common(
                    source, cell * words, bitmaps, level * words, cells, at * words, words // BLOCK
                )
                if index == size or sizes[at] > 0:
                    made += 1
        pool.work += count * levels * (5 + 0.12 * words)
        counter.state.configurations = count
        source, start, count = cells, target, made
    counter.state.first_cell = start
    return True


@helper
def count_cells(counter: Counter, pool: Record, parent: int) -> bool:
    """Count the family of `build_cells` with one more parent, or with NOBODY, if bitmaps are the faster way."""
    columns, state, cells, sizes = counter.columns, counter.state, counter.cells, counter.cell_sizes
    bitmaps, words, inner, outer = columns.bitmaps, cells.shape[1], counter.inner, counter.outer
    levels, first, splits = columns.levels[pool.child], 0, 1
    if parent != NOBODY:
        first, splits = columns.first_bitmap[parent], columns.levels[parent]
    if first == NOBODY or state.configurations * levels * splits > _BREAK_EVEN:
        return False
    inners = counted = 0
    for configuration in range(state.configurations):
        row = configuration * splits
        for split in range(splits):
            outer[row + split] = 0
        for level in range(levels):
            cell = state.first_cell + configuration * levels + level
            left, split = sizes[cell], 0
            while left > 0:
                count = left
                if split < splits - 1:
                    count = count_common(cells, cell * words, bitmaps, (first + split) * words, words // BLOCK)
                    counted += 1
                inner[inners] = count
                outer[row + split] += count
                inners, left, split = inners + 1, left - count, split + 1
    state.inners, state.outers = inners, state.configurations * splits
    pool.work += 10 + counted * (4 + 0.07 * words) + 2 * state.configurations * levels
    return True


@helper
def refine_labels(counter: Counter, pool: Record, variable: int, bound: int) -> int:
    """Split the rows' labels, which are below `bound`, by a variable. Return the new bound."""
    labels, codes, levels = counter.labels, counter.columns.codes[variable], counter.columns.levels[variable]
    if bound * levels <= len(counter.tally):
        factor = np.int32(levels if bound > 1 else 0)
        for row in range(len(labels)):
            labels[row] = labels[row] * factor + codes[row]
        pool.work += 0.15 * len(labels)
        return int(bound * levels)
    # Number the pairs that occur. A slot holds its pair plus 1.
    slots, count = counter.slots, 0
    for slot in range(len(slots)):
        slots[slot] = 0
    for row in range(len(labels)):
        key = (labels[row] * levels if bound > 1 else 0) + codes[row]
        slot = mix(key) & (len(slots) - 1)
        while slots[slot] != 0 and slots[slot] != key + 1:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == 0:
            slots[slot], counter.numbers[slot] = key + 1, count
            count += 1
        labels[row] = counter.numbers[slot]
    pool.work += 5 * len(labels)
    return max(count, 2)


@helper
def _tally_labels(counter: Counter, pool: Record, bound: int, counts: Floats) -> int:
    """List how often each label occurs, and return how many do."""
    tally, weighted, labels, weights = counter.tally, counter.weighted_tally, counter.labels, counter.columns.weights
    if len(weights):
        for row in range(len(labels)):
            weighted[np.uint32(labels[row])] += weights[row]
    else:
        for row in range(len(labels)):
            tally[np.uint32(labels[row])] += 1
    listed = 0
    for label in range(bound):
        counts[listed] = tally[label] + weighted[label]
        listed += 1 if counts[listed] else 0
        tally[label], weighted[label] = 0, 0.0
    pool.work += len(counter.labels) + bound
    return listed


@inlined
def count_rows(counter: Counter, pool: Record, parents: Ints, size: int) -> None:
    """Count a family by passes over the rows."""
    bound, state = 1, counter.state
    for index in range(size):
        bound = refine_labels(counter, pool, parents[index], int64(bound))
    if size == 0:
        for row in range(len(counter.labels)):
            counter.labels[row] = 0
    state.outers = _tally_labels(counter, pool, int64(bound), counter.outer)
    bound = refine_labels(counter, pool, pool.child, int64(bound))
    state.inners = _tally_labels(counter, pool, bound, counter.inner)
