"""The recurrence over orders (Koivisto and Sood 2004, equation 7).

    g(∅) = 1,    g(S) = ⊕ { g(S - v) ⊗ q_v(S - v) ⊗ α_v(S - v) : v ∈ S }

It runs block by block (see `weights`). A block needs only the blocks with one high variable fewer, so those of one
*level*, whose high parts are equally large, run side by side.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polybn._core.bitset import Floats, Ints, lowest
from polybn._core.errors import OptionError
from polybn._core.jit import helper, inlined, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import Weights, block_alpha, squeeze
from polybn.dp._dense.mobius import as_log_weights, converted
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.semiring import (
    Ring,
    Semiring,
    Values,
    absorb_product,
    clear,
    empty,
    plus,
    ring_named,
    times,
    to_logs,
)

BLOCKS_PER_STEP = 16


class Blocks(NamedTuple):
    """Where g is kept: the block with the high part H is row rows[H] of `current`, or of `earlier` if H is smaller.

    rows[H] is -1 if no order of the piece starts with H.
    """

    rows: NDArray[np.int32]
    earlier: Values
    current: Values


def order_recurrence(alphas: ArrayLike, *, semiring: Semiring = "sum", threads: int | None = None) -> Floats:
    """For each set S, the maximum or the sum over its orders of the product of α_v(the predecessors of v).

    `alphas[v, mask]` is ln α_v(mask); entries whose mask holds v are not used. The result holds logarithms too.
    """
    ring, context = ring_named(semiring), RunContext(threads=threads)
    logs = as_log_weights(alphas, dimensions=2)
    values = converted(ring, logs, context)
    if values.shape[1] != 2 ** len(values):
        raise OptionError(f"alphas must have the shape (n, 2^n), not {values.shape}.")
    split = Split(len(values))
    totals = empty(ring, split.blocks, 2**split.low)
    blocks = Blocks(np.arange(len(totals), dtype=np.int32), totals, totals)
    for highs in split.levels():
        _run_level(partial(_blocks_from_alphas, ring, values), blocks, highs, context)
    return to_logs(ring, totals.ravel())


def compute_level(ring: Ring, weights: Weights, blocks: Blocks, highs: Ints, context: RunContext) -> None:
    """Fill the blocks of one level, for the α that are the Möbius transforms of `weights`."""
    _run_level(partial(_blocks_from_weights, ring, weights), blocks, highs, context)


def _run_level(
    compute: Callable[[Blocks, Values, Ints], None], blocks: Blocks, highs: Ints, context: RunContext
) -> None:
    length = blocks.current.shape[1]
    rounds = -(-len(highs) // (BLOCKS_PER_STEP * context.threads))
    steps = np.array_split(highs, min(len(highs), rounds * context.threads))
    context.do_all(
        lambda step: compute(blocks, np.empty((length.bit_length(), length), blocks.current.dtype), step), steps
    )


@kernel
def _blocks_from_weights(ring: Ring, weights: Weights, blocks: Blocks, alphas: Values, highs: Ints) -> None:
    low = weights.low
    for high in highs:
        block = blocks.current[blocks.rows[high]]
        start_block(ring, block, high == 0)
        for variable in range(len(weights.first_run) - 1):
            without = (
                -1 if variable < low or not high >> variable - low & 1 else blocks.rows[high ^ 1 << variable - low]
            )
            if variable < low or without >= 0:
                alpha = alphas[min(variable, low)][: len(block) >> (variable < low)]
                block_alpha(ring, weights, variable, high, alpha)
                if variable >= low:
                    absorb_product(ring, block, blocks.earlier[without], alpha)
        append_lows(ring, block, alphas)


@kernel
def _blocks_from_alphas(ring: Ring, given: Values, blocks: Blocks, alphas: Values, highs: Ints) -> None:
    low = len(alphas) - 1
    for high in highs:
        block = blocks.current[blocks.rows[high]]
        start_block(ring, block, high == 0)
        for variable in range(len(given)):
            if variable < low:
                for subset in range(len(block)):
                    if not subset >> variable & 1:
                        alphas[variable, squeeze(subset, variable)] = given[variable, high << low | subset]
            elif high >> (variable - low) & 1:
                without = high ^ 1 << (variable - low)
                absorb_product(ring, block, blocks.earlier[blocks.rows[without]], given[variable][without << low :])
        append_lows(ring, block, alphas)


@inlined
def start_block(ring: Ring, block: Values, is_first: bool) -> None:
    clear(ring, block)
    if is_first:
        block[0] = ring.one


@helper
def append_lows(ring: Ring, block: Values, alphas: Values) -> None:
    """Add the orders that end in a low variable.

    When all sets before `start` are final and v is the lowest member of `start`, the 2^v sets from `start` on all hold
    v, and without it they are the 2^v sets just before.
    """
    first, second = alphas[0], alphas[1]
    for start in range(0, len(block), 4):
        if start:
            variable = lowest(start)
            before = start - (1 << variable)
            absorb_product(ring, block[start : 2 * start - before], block[before:], alphas[variable][before >> 1 :])
        # The runs of the first two variables are too short for a loop.
        four, at, next_at = block[start:], np.uint64(start >> 1), np.uint64((start >> 1) + 1)
        four[1] = plus(ring, four[1], times(ring, four[0], first[at]))
        if len(block) > 2:
            four[2] = plus(ring, four[2], times(ring, four[0], second[at]))
            ends = plus(ring, times(ring, four[2], first[next_at]), times(ring, four[1], second[next_at]))
            four[3] = plus(ring, four[3], ends)
