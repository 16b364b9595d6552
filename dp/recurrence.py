"""The recurrence over orders (Koivisto and Sood 2004, equation 7).

    g(∅) = 1,    g(S) = ⊕ { g(S - v) ⊗ α_v(S - v) : v ∈ S }

A set is split into its *low* variables, the first few, and its *high* ones. The sets with the same high part form a
block that fits the cache. A block needs only the blocks with one high variable fewer, so blocks whose high parts are
equally large run side by side. The n·2^n values of α are never stored: each block transforms the families that fit
its high part, which is equation 10 with the high variables as an earlier layer.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polybn._base.bits import Floats, Ints, lowest, popcount
from polybn._base.errors import OptionError
from polybn._base.jit import helper, inlined, kernel
from polybn._base.run import Run
from polybn._base.table import Table
from polybn.dp.mobius import as_log_weights, transform_in_place
from polybn.dp.semiring import Semiring, Values, absorb_product, clear, constant, from_logs, plus, times, to_logs

LOW_VARIABLES = 13
_BLOCKS_A_STEP = 16


class Weights(NamedTuple):
    """β, the families of up to 63 variables with their values in a semiring."""

    starts: Ints
    masks: Ints
    values: Values


class Blocks(NamedTuple):
    """Where g is kept: the block with the high part H is row rows[H] of `current`, or of `earlier` if H is smaller."""

    rows: Ints
    earlier: Values
    current: Values


def order_recurrence(alphas: ArrayLike, *, semiring: Semiring = "sum", threads: int | None = None) -> Floats:
    """For each set S, the maximum or the sum over its orders of the product of α_v(the predecessors of v).

    `alphas[v, mask]` is ln α_v(mask); entries whose mask holds v are not used. The result holds logarithms too.
    """
    values = from_logs(as_log_weights(alphas, dimensions=2), semiring)
    variables, run = len(values), Run(threads=threads)
    if values.shape[1] != 2**variables:
        raise OptionError(f"alphas must have the shape (n, 2^n), not {values.shape}.")
    totals = np.empty((2 ** (variables - low_count(variables)), 2 ** low_count(variables)), dtype=values.dtype)
    for highs in levels(variables):
        _run_level(partial(_blocks_from_alphas, values), Blocks(np.arange(len(totals)), totals, totals), highs, run)
    return to_logs(totals.ravel())


def as_weights(table: Table, semiring: Semiring) -> Weights:
    """Sorting by mask puts the families with one high part together, so that a block's test of them is predictable."""
    order = np.lexsort((table.masks[:, 0], table.children()))
    return Weights(table.starts, table.masks[order, 0], from_logs(table.scores[order], semiring))


def low_count(variables: int) -> int:
    return min(variables, LOW_VARIABLES)


def levels(variables: int) -> list[Ints]:
    """The high parts, grouped by size."""
    high = variables - low_count(variables)
    sizes = np.bitwise_count(np.arange(2**high))
    return [np.flatnonzero(sizes == size) for size in range(high + 1)]


def compute_level(weights: Weights, blocks: Blocks, highs: Ints, run: Run) -> None:
    """Fill the blocks of one level, for the α that are the Möbius transforms of `weights`."""
    _run_level(partial(_blocks_from_weights, weights), blocks, highs, run)


def _run_level(compute: Callable[[Blocks, Values, Ints], None], blocks: Blocks, highs: Ints, run: Run) -> None:
    length = blocks.current.shape[1]
    steps = np.array_split(highs, max(-(-len(highs) // _BLOCKS_A_STEP), min(len(highs), run.threads)))
    run.do_all(lambda step: compute(blocks, np.empty((length.bit_length(), length), blocks.current.dtype), step), steps)


@kernel
def _blocks_from_weights(weights: Weights, blocks: Blocks, alphas: Values, highs: Ints) -> None:
    low = len(alphas) - 1
    for high in highs:
        block = blocks.current[blocks.rows[high]]
        _start_block(block, high)
        for variable in range(len(weights.starts) - 1):
            if variable < low or high >> (variable - low) & 1:
                alpha = alphas[min(variable, low)][: len(block) >> (variable < low)]
                block_alpha(weights, variable, high, low, alpha)
                if variable >= low:
                    absorb_product(block, blocks.earlier[blocks.rows[high ^ 1 << (variable - low)]], alpha)
        _append_lows(block, alphas)


@kernel
def _blocks_from_alphas(given: Values, blocks: Blocks, alphas: Values, highs: Ints) -> None:
    low = len(alphas) - 1
    for high in highs:
        block = blocks.current[blocks.rows[high]]
        _start_block(block, high)
        for variable in range(len(given)):
            if variable < low:
                for subset in range(len(block)):
                    if not subset >> variable & 1:
                        alphas[variable, squeeze(subset, variable)] = given[variable, high << low | subset]
            elif high >> (variable - low) & 1:
                without = high ^ 1 << (variable - low)
                absorb_product(block, blocks.earlier[blocks.rows[without]], given[variable][without << low :])
        _append_lows(block, alphas)


@inlined
def squeeze(subset: int, variable: int) -> int:
    """The index of a set among those that lack `variable`: the bits above it move down by one."""
    below = (1 << variable) - 1
    return subset & below | subset >> 1 & ~below


@helper
def block_alpha(weights: Weights, variable: int, high: int, low: int, alpha: Values) -> None:
    """α_v on the sets of a block that lack v: fold the families whose high parents are in `high`, and transform."""
    clear(alpha)
    first, end = weights.starts[variable], weights.starts[variable + 1]
    masks, values = weights.masks[first:end], weights.values[first:end]
    low_bits, largest = (1 << low) - 1, 0
    absent = ~(high << low | low_bits)
    for family in range(len(masks)):
        if not masks[family] & absent:
            subset = np.uint64(squeeze(masks[family] & low_bits, variable))
            alpha[subset] = plus(alpha[subset], values[family])
            largest = max(largest, popcount(masks[family] & low_bits))
    transform_in_place(alpha, largest)


@inlined
def _start_block(block: Values, high: int) -> None:
    clear(block)
    block[0] = constant(block[0], high == 0)


@helper
def _append_lows(block: Values, alphas: Values) -> None:
    """Add the orders that end in a low variable.

    When all sets before `start` are final and v is the lowest member of `start`, the 2^v sets from `start` on all hold
    v, and without it they are the 2^v sets just before.
    """
    first, second = alphas[0], alphas[1]
    for start in range(0, len(block), 4):
        if start:
            variable = lowest(start)
            before = start - (1 << variable)
            absorb_product(block[start : 2 * start - before], block[before:], alphas[variable][before >> 1 :])
        # The runs of the first two variables are too short for a loop.
        four, at = block[start:], np.uint64(start >> 1)
        four[1] = plus(four[1], times(four[0], first[at]))
        if len(block) > 2:
            four[2] = plus(four[2], times(four[0], second[at]))
            ends = plus(times(four[2], first[at + np.uint64(1)]), times(four[1], second[at + np.uint64(1)]))
            four[3] = plus(four[3], ends)
