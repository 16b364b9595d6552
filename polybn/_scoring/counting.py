"""The scores of many parent sets, from one partition that moves from set to set."""

import math
from typing import NamedTuple

from polybn._base.bits import Flags, Floats, Ints
from polybn._base.jit import helper, inlined, int64, kernel
from polybn._scoring.cells import SIZE, Cells, Columns, Lanes, merge, split
from polybn._scoring.scores import FIXED_PRIOR, LIKELIHOOD, Formula
from polybn._scoring.terms import Listed, Terms, count_occupied, find_slot, list_shared, sum_column, sum_lanes

_GAP = 8  # a pass runs across this many lanes that are not wanted sooner than start again


class Scratch(NamedTuple):
    cells: Cells
    terms: Terms
    path: Ints  # the columns that `cells` is split by; -1 before the first set
    shared: Listed
    sums: Floats  # by lane


class Counted(NamedTuple):
    """By set, or by set and child."""

    scores: Floats  # without the prior on sizes; -inf where not wanted
    parent_fit: Floats  # Σ_j n_j ln n_j, for the likelihood
    occupied: Floats  # at most the family's non-empty cells, for Dirichlet scores; only if it has room


@kernel
def count_sets(
    formula: Formula, columns: Columns, lanes: Lanes, scratch: Scratch, parents: Ints, wanted: Flags, counted: Counted
) -> None:
    """Score each row of `parents` for the wanted children. Sets that follow each other should start alike."""
    for row in range(len(parents)):
        if _any(wanted[row]):
            configurations = _move_to(parents[row], columns, lanes, scratch)
            _score_children(formula, columns, lanes, scratch, configurations, wanted[row], counted, row)


@inlined
def _move_to(parents: Ints, columns: Columns, lanes: Lanes, scratch: Scratch) -> float:
    """Make the cells those of a set, keeping the splits that it shares with the last. Return its configurations."""
    path, common, configurations = scratch.path, 0, 1.0
    while common < len(path) and path[common] == parents[common]:
        common += 1
    for depth in range(len(path) - 1, common - 1, -1):
        if path[depth] >= 0:
            merge(scratch.cells, depth, path[depth], columns)
    for depth in range(len(path)):
        path[depth] = parents[depth]
        configurations *= columns.levels[path[depth]]
        if depth >= common:
            split(scratch.cells, depth, path[depth], columns, lanes)
    return configurations


@helper
def _score_children(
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
    outer_prior, first = -1.0, 0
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
                sum_lanes(terms, find_slot(terms, prior), cells, small, large, int64(SIZE), sums[: SIZE + 1])
                outer_prior, counted.parent_fit[row] = prior, sums[SIZE]
            slot, lane = find_slot(terms, prior / levels), lanes.starts[first]
            sum_lanes(terms, slot, cells, small, large, lane, sums[lane : lanes.starts[end]])
            # A row that is alone in its cell adds 0 to the likelihood, and -ln r under any Dirichlet prior.
            offset = formula.weight * configurations * (levels - 1) if prior == 0 else alone * math.log(levels)
            for child in range(first, end):
                if not wanted[child]:
                    continue
                own, own_end = lanes.starts[child], lanes.starts[child + 1]
                inner = 0.0 if own < own_end else sum_column(terms, slot, cells, columns, lanes.children[child])
                for value in sums[own:own_end]:
                    inner += value
                counted.scores[row, child] = inner - sums[SIZE] - offset
                if len(counted.occupied):
                    occupied = max(count_occupied(cells, small, own, own_end), small_count)
                    counted.occupied[row, child] = alone + large_count + occupied
        first = end


@inlined
def _any(flags: Flags) -> bool:
    for flag in flags:
        if flag:
            return True
    return False


@inlined
def _cell_prior(formula: Formula, configurations: float, levels: int) -> float:
    """r·a, the Dirichlet weight of one parent configuration; 0 for the likelihood."""
    if formula.form == LIKELIHOOD:
        return 0.0
    return formula.weight * levels if formula.form == FIXED_PRIOR else formula.weight / configurations
