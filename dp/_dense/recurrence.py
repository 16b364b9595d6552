"""The recurrence over orders (Koivisto and Sood 2004, equation 7).

    g(∅) = 1,    g(S) = ⊕ { g(S - v) ⊗ q_v(S - v) ⊗ α_v(S - v) : v ∈ S }

It runs block by block (see `blocks.py`). A *level* is the blocks with the same number of high variables. A block
depends only on the previous level, so the blocks of one level are computed in parallel.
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
from polybn.dp._dense.mobius import as_log_weights, from_logs_in_chunks
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.semiring import (
    Ring,
    Semiring,
    Values,
    add_product_into,
    clear,
    empty,
    plus,
    ring_named,
    times,
    to_logs,
)

BLOCKS_PER_STEP = 16


class Blocks(NamedTuple):
    """The storage of g.

    Attributes:
        rows: The row of the block with each mask of high variables, or -1 if the piece does not visit that block.
        earlier: The rows of the previous level.
        current: The rows of the level being computed. If all levels are kept, this is the same array as `earlier`.
    """

    rows: NDArray[np.int32]
    earlier: Values
    current: Values


def order_recurrence(alphas: ArrayLike, *, semiring: Semiring = "sum", threads: int | None = None) -> Floats:
    """Compute, for each set of variables, the maximum or the sum of the weights of its orders.

    The weight of an order is the product over its variables v of α_v(the predecessors of v). This is equation 7 of
    Koivisto and Sood (2004). All values are natural logarithms, so -inf stands for the weight 0.

    Args:
        alphas: An array of shape (n, 2^n), where `alphas[v, mask]` is ln α_v(mask). Entries whose mask contains v are
            not used.
        semiring: "sum" adds the weights, and "max" takes the largest.
        threads: The number of threads. None uses all available cores.

    Returns:
        An array of 2^n logarithms, indexed by bit mask. The last entry is for the set of all variables.

    Raises:
        OptionError: `alphas` has the wrong shape or contains NaN or +inf, or another argument is invalid.

    Examples:
        If every α is 1, the sum counts the orders of each subset.

        >>> import numpy as np
        >>> np.exp(polybn.dp.order_recurrence(np.zeros((3, 8)))).round().tolist()
        [1.0, 1.0, 1.0, 2.0, 1.0, 2.0, 2.0, 6.0]
    """
    ring, context = ring_named(semiring), RunContext(threads=threads)
    logs = as_log_weights("alphas", alphas, dimensions=2)
    values = from_logs_in_chunks(ring, logs, context)
    if values.shape[1] != 2 ** len(values):
        raise OptionError(f"alphas must have the shape (n, 2^n), not {values.shape}.")
    split = Split(len(values))
    totals = empty(ring, split.blocks, 2**split.low)
    blocks = Blocks(np.arange(len(totals), dtype=np.int32), totals, totals)
    for highs in split.levels():
        _run_level(partial(_blocks_from_alphas, ring, values), blocks, highs, context)
    return to_logs(ring, totals.ravel())


def compute_level(ring: Ring, weights: Weights, blocks: Blocks, highs: Ints, context: RunContext) -> None:
    """Fill the blocks of one level, computing their α from the family weights."""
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
            without = -1  # for a high variable of this block: the row of the block without it
            if variable >= low and (high >> (variable - low)) & 1:
                without = blocks.rows[high ^ (1 << (variable - low))]
            if variable < low or without >= 0:
                length = len(block) // 2 if variable < low else len(block)
                alpha = alphas[min(variable, low)][:length]
                block_alpha(ring, weights, variable, high, alpha)
                if variable >= low:
                    add_product_into(ring, block, blocks.earlier[without], alpha)
        append_low_variables(ring, block, alphas)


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
                add_product_into(ring, block, blocks.earlier[blocks.rows[without]], given[variable][without << low :])
        append_low_variables(ring, block, alphas)


@inlined
def start_block(ring: Ring, block: Values, is_first: bool) -> None:
    """Clear a block. The first block contains the empty set, where g is 1."""
    clear(ring, block)
    if is_first:
        block[0] = ring.one


@helper
def append_low_variables(ring: Ring, block: Values, alphas: Values) -> None:
    """Complete a block by adding the orders that end in a low variable.

    The sets are finished in ascending order. Let v be the lowest member of the set `start`. The 2^v sets from `start`
    on all contain v, and removing v from them gives the 2^v sets just before `start`, which are finished.
    """
    first, second = alphas[0], alphas[1]
    for start in range(0, len(block), 4):
        if start:
            variable = lowest(start)
            before = start - (1 << variable)
            add_product_into(ring, block[start : 2 * start - before], block[before:], alphas[variable][before >> 1 :])
        # For variables 0 and 1 those ranges are too short for a loop, so four sets are written out.
        four, at, next_at = block[start:], np.uint64(start >> 1), np.uint64((start >> 1) + 1)
        four[1] = plus(ring, four[1], times(ring, four[0], first[at]))
        if len(block) > 2:
            four[2] = plus(ring, four[2], times(ring, four[0], second[at]))
            ends = plus(ring, times(ring, four[2], first[next_at]), times(ring, four[1], second[next_at]))
            four[3] = plus(ring, four[3], ends)
