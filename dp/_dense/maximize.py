"""The best network by the recurrence over all subsets (Koivisto and Sood 2004, section 5).

Only two levels of blocks are alive at a time, and the last few, which hold the end of a best order. The start of that
order is a problem on several variables fewer, and costs little to solve again.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from polybn._core.bitset import Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._runtime.task_pool import task_pool
from polybn.dp._dense.blocks import LogWeights, as_weights
from polybn.dp._dense.pairwise import Budget, Cost, Split, choose_split
from polybn.dp._dense.recurrence import Blocks, compute_level
from polybn.dp._dense.semiring import MAX

_KEPT_LEVELS = 4


def full_budget(variables: int, families: int, context: RunContext) -> Budget:
    return choose_split(variables, partial(_cost, families, context.workers.threads), context)


def _cost(families: int, threads: int, split: Split) -> Cost:
    """The work has a part for each subset, and one for each family in each block."""
    counts = split.level_sizes() if split.high < 100 else [split.blocks]
    alive = max([sum(counts[-_KEPT_LEVELS - 1 :]), *map(sum, pairwise(counts))]) + threads * (split.low + 1)
    work = min(split.blocks, 2**200) * (2.5e-9 * split.variables * 2**split.low + 1.5e-9 * families)
    return Cost((8 * alive << split.low) + split.index_bytes() + 100 * families, work)


def maximize_dense(state: SearchState, context: RunContext) -> None:
    optimum, choice = _best_choice(state.table, context, announce=True)
    state.update_incumbent(choice)
    state.report_bound(optimum, "dp")


def _best_choice(table: ScoreTable, context: RunContext, announce: bool = False) -> tuple[float, Ints]:
    budget = full_budget(table.variables, table.families, context)
    if announce and budget.split.pairs:
        context.warn("split-into-pieces", budget.statement(f"The DP over {table.variables} variables"))
    with task_pool((table, budget.split), context, here=budget.is_small) as pool:
        pieces = pool.pieces(_best_ending, range(budget.split.pieces), f"DP over {table.variables} variables")
        optimum, choice = max(pieces, key=lambda outcome: outcome[0])
    if (inside := choice < 0).any():
        # No order of the other variables is better than the best piece's, or it would be the start of a better whole.
        families = np.flatnonzero(~(table.masks & ~pack(inside)).any(axis=1) & inside[table.children()])
        starts = np.append(np.searchsorted(families, table.starts[:-1][inside]), len(families))
        narrowed = pack(unpack(table.masks[families], table.variables)[:, inside])
        choice[inside] = families[_best_choice(ScoreTable(starts, narrowed, table.scores[families]), context)[1]]
    return optimum, choice


def _best_ending(shared: tuple[ScoreTable, Split], piece: int, context: RunContext) -> tuple[float, Ints]:
    """A piece's optimum, and the families of the last variables of its best order. The others have -1."""
    table, split = shared
    low, levels, masks = split.low, split.levels(piece), table.masks[:, 0]
    order = np.lexsort((masks, table.children()))
    weights = as_weights(MAX, LogWeights(table.starts, masks[order], table.scores[order]), low)
    rows = np.full(2**split.high, -1, dtype=np.int32)
    kept: dict[int, Floats] = {}
    for size, highs in enumerate(levels):
        if size - 2 < len(levels) - _KEPT_LEVELS:
            kept.pop(size - 2, None)
        rows[highs], kept[size] = np.arange(len(highs)), np.empty((len(highs), 2**low))
        context.advance(sum(map(len, levels[:size])) / split.blocks)
        compute_level(MAX, weights, Blocks(rows, kept[max(size - 1, 0)], kept[size]), highs, context)

    def best(members: int) -> float:
        row = rows[members >> low]
        return float(kept[(members >> low).bit_count()][row, members % 2**low]) if row >= 0 else -math.inf

    # Peel off the last variable of a best order, with its family, while the levels that are kept reach.
    choice, members = np.full(table.variables, -1), 2**table.variables - 1
    optimum = best(members)
    while members and optimum > -math.inf and max((members >> low).bit_count() - 1, 0) in kept:
        fitting = np.append(np.flatnonzero((masks & ~members) == 0), table.families)
        firsts = fitting[np.searchsorted(fitting, table.starts[:-1])]
        last = max(
            (v for v in range(table.variables) if members >> v & 1 and firsts[v] < table.starts[v + 1]),
            key=lambda v: best(members ^ 1 << v) + table.scores[firsts[v]],
        )
        choice[last], members = firsts[last], members ^ 1 << last
    return optimum, choice
