"""The posterior over orders: every family's probability from one forward and one backward pass.

    L(U) = Σ_{v∈U} L(U - v) q_v α_v(U - v)        the orders of U, placed first
    R(U) = Σ_{v∉U} q_v α_v(U) R(U + v)            the orders of the other variables, placed after U
    P(v has the parents S) = β_v(S) Σ_{S⊆U⊆V-v} L(U) q_v(U) R(U + v) / L(V)

`blocks.py` defines α, β and q. In the code, L is `before` and R is `after`. The backward pass needs a block of L only
while it computes the same block of R, so R overwrites L.

With many rows, few orders have any weight. The backward pass knows the probability that the order passes through a
block, as soon as it has the terms of R that leave the block. It leaves out a block for which that is negligible, and so
never looks at the blocks that lead only there. This changes no probability by more than `_NEGLIGIBLE`.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, lowest
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    ORDER_SUM_SECONDS_PER_FAMILY,
    ORDER_SUM_SECONDS_PER_TERM,
    SUM_BYTES_PER_FAMILY,
    SUM_SETUP_SECONDS_PER_FAMILY,
    WIDE_BYTES,
)
from polybn.dp._dense.blocks import (
    Bounded,
    LogWeights,
    Weights,
    add_bounded_weights,
    as_weights,
    block_alpha,
    unsqueeze,
)
from polybn.dp._dense.normalization import Sums, least_plain_log, sum_without_underflow
from polybn.dp._dense.pairwise import Cost, Split
from polybn.dp._dense.recurrence import BLOCKS_PER_STEP, Blocks, compute_level
from polybn.dp._dense.semiring import (
    PLAIN,
    Ring,
    Values,
    add_product_into,
    clear,
    empty,
    plus,
    quotient,
    ratios_to,
    times,
    to_logs,
)

_FORWARD_FRACTION = 0.35  # of the progress bar
_NEGLIGIBLE = 1e-25  # the probability of all blocks that are left out, together


class Forward(NamedTuple):
    """The result of the forward pass: L in `blocks`, and the semiring and weights that were used."""

    ring: Ring
    weights: Weights
    blocks: Blocks

    @property
    def total(self) -> Values:
        """L(V), as an array of one value."""
        return self.blocks.current[-1, -1:].copy()


class _Kept(NamedTuple):
    """Which rows of the blocks the backward pass keeps: those through which the order passes with `least` or more."""

    rows: Flags
    total: Values  # L(V), as an array of one value
    log_total: float  # the logarithm of L(V) to the base 2, rounded up
    least: float


def order_cost(families: int, order_prior_entries: int, threads: int, split: Split) -> Cost:
    """Predict the cost of both passes over one piece, in the WIDE semiring."""
    blocks = split.blocks + threads * (split.low + 2)
    values = (blocks << split.low) + (threads + 2) * families + 4 * order_prior_entries
    per_block = ORDER_SUM_SECONDS_PER_TERM * split.variables * 2**split.low + ORDER_SUM_SECONDS_PER_FAMILY * families
    work = min(split.blocks, 2**200) * per_block + SUM_SETUP_SECONDS_PER_FAMILY * families
    return Cost(WIDE_BYTES * values + SUM_BYTES_PER_FAMILY * families + split.index_bytes(), work)


def forward_pass(
    log_weights: LogWeights, split: Split, piece: int, context: RunContext, fraction: float = 1.0
) -> tuple[Forward, float]:
    """Compute L on the subsets of a piece, and ln L(V). `fraction` is this pass's part of the progress bar."""
    levels = split.levels(piece)
    rows = np.full(2**split.high, -1, dtype=np.int32)
    rows[np.concatenate(levels)] = np.arange(split.blocks)
    least_plain = math.exp(least_plain_log(log_weights.variables))

    def attempt(ring: Ring) -> tuple[Forward, float]:
        totals = empty(ring, split.blocks, 2**split.low)
        forward = Forward(ring, as_weights(ring, log_weights, split.low), Blocks(rows, totals, totals))
        for highs in levels:
            context.advance(fraction * rows[highs[0]] / split.blocks)
            compute_level(*forward, highs, context)
            if ring is PLAIN and totals[rows[highs[0]] : rows[highs[-1]] + 1].max() < least_plain:
                return forward, -math.inf  # the total is likely to be as small, so go to WIDE at once
        return forward, float(to_logs(ring, forward.total)[0])

    return sum_without_underflow(attempt, log_weights.variables)


def piece_total(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    """Compute only the total weight of a piece."""
    return Sums(forward_pass(*shared, piece, context)[1], np.zeros(0))


def piece_sums(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    """Compute the total weight of a piece, and each family's probability given that the order is in that piece."""
    log_weights, split = shared
    forward, log_total = forward_pass(log_weights, split, piece, context, _FORWARD_FRACTION)
    probabilities: Floats = np.zeros(len(log_weights.logs))
    if log_total == -np.inf:
        return Sums(log_total, probabilities)
    total, workers = forward.total[0], min(context.threads, max(split.level_sizes()))
    family_weights = np.full((workers, len(probabilities)), forward.ring.zero)
    bits = float(np.ceil(np.log2(total.real)) + total.imag)
    kept = _Kept(np.zeros(split.blocks, dtype=bool), forward.total, bits, _NEGLIGIBLE / split.blocks)
    for highs in reversed(split.levels(piece)):
        context.advance(1 - (1 - _FORWARD_FRACTION) * (forward.blocks.rows[highs[-1]] + 1) / split.blocks)
        context.do_all(
            partial(_backward_worker, forward, kept, highs, family_weights, context), range(min(workers, len(highs)))
        )
    for own in family_weights:
        probabilities += ratios_to(total, own, forward.weights.values)
    return Sums(log_total, probabilities)


def _backward_worker(
    forward: Forward, kept: _Kept, highs: Ints, family_weights: Values, context: RunContext, worker: int
) -> None:
    """Process one worker's blocks of a level.

    Each worker has a fixed set of blocks and its own row of sums, so rounding does not depend on the threads' timing.
    """
    own = highs[worker :: len(family_weights)].copy()
    scratch = empty(forward.ring, forward.weights.low + 2, 2**forward.weights.low)
    for first in range(0, len(own), BLOCKS_PER_STEP):
        context.check()
        _backward_blocks(*forward, kept, scratch, own[first : first + BLOCKS_PER_STEP], family_weights[worker])


@kernel
def _backward_blocks(
    ring: Ring, weights: Weights, blocks: Blocks, kept: _Kept, scratch: Values, highs: Ints, family_weights: Values
) -> None:
    """Replace L by R in these blocks, and add their terms to each family's sum over U."""
    low = weights.low
    after, spare = scratch[low], scratch[low + 1]
    for high in highs:
        before = blocks.current[blocks.rows[high]]
        if not _leave_block(ring, weights, blocks, kept, high, after, spare):
            continue
        kept.rows[blocks.rows[high]] = True
        for variable in range(low, len(weights.first_run) - 1):
            row = _next_row(blocks, kept, high, variable - low)
            if row >= 0:
                later = blocks.current[row]
                for subset in range(len(spare)):
                    spare[subset] = times(ring, before[subset], later[subset])
                bounded = Bounded(spare, kept.log_total, scratch[0])
                add_bounded_weights(ring, weights, variable, high, bounded, family_weights)
        for variable in range(low):
            block_alpha(ring, weights, variable, high, scratch[variable][: len(after) // 2])
        _prepend_low_variables(ring, after, scratch)
        for variable in range(low):
            bounded = Bounded(spare[: len(after) // 2], kept.log_total, scratch[0])
            _outside_weights(ring, before, after, variable, bounded.outside)
            add_bounded_weights(ring, weights, variable, high, bounded, family_weights)
        for subset in range(len(after)):
            before[subset] = after[subset]


@inlined
def _next_row(blocks: Blocks, kept: _Kept, high: int, bit: int) -> int:
    """Return the row of the block that has this high variable too, or -1 if there is none that is kept."""
    row = int64(blocks.rows[high | 1 << bit])
    return row if not high >> bit & 1 and row >= 0 and kept.rows[row] else -1


@inlined
def _leave_block(
    ring: Ring, weights: Weights, blocks: Blocks, kept: _Kept, high: int, after: Values, alpha: Values
) -> bool:
    """Fill `after` with the terms of R that go on with a high variable. Return whether to keep the block."""
    clear(ring, after)
    if high == len(blocks.rows) - 1:
        after[-1] = ring.one
        return True
    exits = 0
    for variable in range(weights.low, len(weights.first_run) - 1):
        row = _next_row(blocks, kept, high, variable - weights.low)
        if row >= 0:
            block_alpha(ring, weights, variable, high, alpha)
            add_product_into(ring, after, blocks.current[row], alpha)
            exits += 1
    before, probability = blocks.current[blocks.rows[high]], 0.0
    for subset in range(len(after) if exits else 0):
        probability += quotient(ring, times(ring, before[subset], after[subset]), kept.total[0])
    return probability >= kept.least


@inlined
def _outside_weights(ring: Ring, before: Values, after: Values, variable: int, outside: Values) -> None:
    """Compute L(U) R(U + v) for the sets U without the low variable v. They come in ranges of 2^v sets."""
    length = 1 << variable
    if length < 16:
        for index in range(len(outside)):
            subset = unsqueeze(index, variable)
            outside[index] = times(ring, before[np.uint64(subset)], after[np.uint64(subset + length)])
        return
    for start in range(0, len(outside), length):
        target, without, with_variable = outside[start:], before[2 * start :], after[2 * start + length :]
        for index in range(length):
            target[index] = times(ring, without[index], with_variable[index])


@helper
def _prepend_low_variables(ring: Ring, block: Values, alphas: Values) -> None:
    """Add the orders that continue with a low variable. There must be at least two low variables.

    This is the mirror image of `append_low_variables`.
    """
    first, second = alphas[0], alphas[1]
    for end in range(len(block), 0, -4):
        if end < len(block):
            variable = lowest(end)
            start = end - (1 << variable)
            add_product_into(ring, block[start:end], block[end:], alphas[variable][start >> 1 :])
        four, at, next_at = block[end - 4 :], np.uint64((end >> 1) - 2), np.uint64((end >> 1) - 1)
        four[2] = plus(ring, four[2], times(ring, four[3], first[next_at]))
        four[1] = plus(ring, four[1], times(ring, four[3], second[next_at]))
        starts = plus(ring, times(ring, four[1], first[at]), times(ring, four[2], second[at]))
        four[0] = plus(ring, four[0], starts)
