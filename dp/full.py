"""The best network by the recurrence over all subsets (Koivisto and Sood 2004, section 5).

Only two levels of blocks are alive at a time, and the last few, which hold the end of a best order. The start of that
order is a problem on several variables fewer, and costs little to solve again.
"""

import math

import numpy as np

from polybn._base.bits import Floats, Ints, pack, unpack
from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._base.table import Table
from polybn.dp.recurrence import Blocks, as_weights, compute_level, levels, low_count

_KEPT_LEVELS = 5


def memory_need(variables: int) -> int:
    high = variables - low_count(variables)
    counts = [math.comb(high, size) for size in range(high + 1)]
    alive = max(sum(counts[-_KEPT_LEVELS - 1 :]), math.comb(high + 1, (high + 1) // 2))
    return (8 * alive << low_count(variables)) + (24 << high)


def expected_work(table: Table) -> float:
    """Nominal seconds on one thread: a cost for each subset, and one for each family in each block."""
    blocks = 2.0 ** min(table.variables - low_count(table.variables), 100)
    return blocks * (2.5e-9 * table.variables * 2.0 ** low_count(table.variables) + 1.5e-9 * table.families)


def solve_full(standing: Standing, run: Run) -> None:
    optimum, choice = _best_choice(standing.table, run)
    standing.offer(choice)
    standing.tighten(optimum, "dp")


def _best_choice(table: Table, run: Run) -> tuple[float, Ints]:
    low, all_highs = low_count(table.variables), levels(table.variables)
    weights, masks = as_weights(table, "max"), table.masks[:, 0]
    rows = np.empty(2 ** (table.variables - low), dtype=np.int64)
    kept: dict[int, Floats] = {}
    done = 0
    for size, highs in enumerate(all_highs):
        if size - 2 < len(all_highs) - _KEPT_LEVELS:
            kept.pop(size - 2, None)
        rows[highs], kept[size] = np.arange(len(highs)), np.empty((len(highs), 2**low))
        run.report(f"DP over {table.variables} variables", done / len(rows))
        compute_level(weights, Blocks(rows, kept[max(size - 1, 0)], kept[size]), highs, run)
        done += len(highs)

    def best(members: int) -> float:
        return float(kept[(members >> low).bit_count()][rows[members >> low], members % 2**low])

    # Peel off the last variable of a best order, with its family, while the levels that are kept reach.
    choice, members = np.empty(table.variables, dtype=np.int64), 2**table.variables - 1
    optimum = best(members)
    while members and max((members >> low).bit_count() - 1, 0) in kept:
        fitting = np.append(np.flatnonzero((masks & ~members) == 0), table.families)
        firsts = fitting[np.searchsorted(fitting, table.starts[:-1])]
        last = max(
            (v for v in range(table.variables) if members >> v & 1 and firsts[v] < table.starts[v + 1]),
            key=lambda v: best(members ^ 1 << v) + table.scores[firsts[v]],
        )
        choice[last], members = firsts[last], members ^ 1 << last
    if members:
        kept.clear()
        inside = unpack(np.array([members]), table.variables)
        families = np.flatnonzero(((masks & ~members) == 0) & inside[table.children()])
        starts = np.append(np.searchsorted(families, table.starts[:-1][inside]), len(families))
        narrowed = pack(unpack(table.masks[families], table.variables)[:, inside])
        choice[inside] = families[_best_choice(Table(starts, narrowed, table.scores[families]), run)[1]]
    return optimum, choice
