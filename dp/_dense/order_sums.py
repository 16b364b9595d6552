"""The posterior over orders: every family's probability from one forward and one backward pass.

    L(U) = Σ_{v∈U} L(U - v) q_v α_v(U - v)        the orders of U, placed first: the recurrence of the maximum
    R(U) = Σ_{v∉U} q_v α_v(U) R(U + v)            the orders of the other variables, placed after U
    P(v has the parents S) = β_v(S) Σ_{S⊆U⊆V-v} L(U) q_v(U) R(U + v) / L(V)

The backward pass needs a block of L only while it makes the same block of R, which then takes its place.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, lowest
from polybn._core.jit import helper, inlined, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights, Weights, as_weights, block_alpha, credit_families, stretch
from polybn.dp._dense.normalization import Sums, in_narrowest_ring
from polybn.dp._dense.pairwise import Cost, Split
from polybn.dp._dense.recurrence import BLOCKS_PER_STEP, Blocks, compute_level
from polybn.dp._dense.semiring import Ring, Values, absorb_product, clear, empty, plus, shares_of, times, to_logs

_FORWARD_SHARE = 0.35


class Forward(NamedTuple):
    ring: Ring
    weights: Weights
    blocks: Blocks

    @property
    def total(self) -> Values:
        """L(V), in an array."""
        return self.blocks.current[-1, -1:].copy()


def order_cost(families: int, place_entries: int, threads: int, split: Split) -> Cost:
    """In the wide semiring. A family is visited by the blocks that hold its high parents: a fifth of them, roughly."""
    values = (split.blocks + threads * (split.low + 2) << split.low) + (threads + 2) * families + 4 * place_entries
    work = min(split.blocks, 2**200) * (3e-8 * split.variables * 2**split.low + 3e-9 * families) + 2e-7 * families
    return Cost(16 * values + 64 * families + split.index_bytes(), work)


def forward_pass(
    problem: LogWeights, split: Split, piece: int, context: RunContext, share: float = 1.0
) -> tuple[Forward, float]:
    """L on the subsets of a piece, and ln L(V)."""
    levels = split.levels(piece)
    rows = np.full(2**split.high, -1, dtype=np.int32)
    rows[np.concatenate(levels)] = np.arange(split.blocks)

    def attempt(ring: Ring) -> tuple[Forward, float]:
        totals = empty(ring, split.blocks, 2**split.low)
        forward = Forward(ring, as_weights(ring, problem, split.low), Blocks(rows, totals, totals))
        for highs in levels:
            context.advance(share * rows[highs[0]] / split.blocks)
            compute_level(*forward, highs, context)
        return forward, float(to_logs(ring, forward.total)[0])

    return in_narrowest_ring(attempt, problem.variables)


def piece_total(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    return Sums(forward_pass(*shared, piece, context)[1], np.zeros(0))


def piece_sums(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    """The weight of a piece, and the families' probabilities given that the order lies in it."""
    problem, split = shared
    forward, log_total = forward_pass(problem, split, piece, context, _FORWARD_SHARE)
    shares: Floats = np.zeros(len(problem.logs))
    if log_total == -np.inf:
        return Sums(log_total, shares)
    total, lanes = forward.total[0], min(context.threads, max(split.level_sizes()))
    credits = np.full((lanes, len(shares)), forward.ring.zero)
    for highs in reversed(split.levels(piece)):
        context.advance(1 - (1 - _FORWARD_SHARE) * (forward.blocks.rows[highs[-1]] + 1) / split.blocks)
        context.do_all(partial(_backward_lane, forward, highs, credits, context), range(min(lanes, len(highs))))
    for own in credits:
        shares += shares_of(total, own, forward.weights.values)
    return Sums(log_total, shares)


def _backward_lane(forward: Forward, highs: Ints, credits: Values, context: RunContext, lane: int) -> None:
    """A lane takes a fixed share of the blocks and has its own sums, so that they do not depend on timing."""
    own = highs[lane :: len(credits)].copy()
    scratch = empty(forward.ring, forward.weights.low + 2, 2**forward.weights.low)
    for first in range(0, len(own), BLOCKS_PER_STEP):
        context.check()
        _backward_blocks(*forward, scratch, own[first : first + BLOCKS_PER_STEP], credits[lane])


@kernel
def _backward_blocks(
    ring: Ring, weights: Weights, blocks: Blocks, scratch: Values, highs: Ints, credits: Values
) -> None:
    low = weights.low
    after, spare = scratch[low], scratch[low + 1]
    for high in highs:
        before = blocks.current[blocks.rows[high]]
        clear(ring, after)
        if high == len(blocks.rows) - 1:
            after[-1] = ring.one
        for variable in range(low, len(weights.first_run) - 1):
            larger = high | 1 << variable - low
            if larger != high and blocks.rows[larger] >= 0:
                later = blocks.current[blocks.rows[larger]]
                block_alpha(ring, weights, variable, high, spare)
                absorb_product(ring, after, later, spare)
                for subset in range(len(spare)):
                    spare[subset] = times(ring, before[subset], later[subset])
                credit_families(ring, weights, variable, high, spare, credits)
        for variable in range(low):
            block_alpha(ring, weights, variable, high, scratch[variable][: len(after) // 2])
        _prepend_lows(ring, after, scratch)
        for variable in range(low):
            _around_low(ring, before, after, variable, spare[: len(after) // 2])
            credit_families(ring, weights, variable, high, spare[: len(after) // 2], credits)
        for subset in range(len(after)):
            before[subset] = after[subset]


@inlined
def _around_low(ring: Ring, before: Values, after: Values, variable: int, around: Values) -> None:
    """L(U) R(U + v) for the sets U that lack the low variable v. They come in runs of 2^v."""
    length = 1 << variable
    if length < 16:
        for index in range(len(around)):
            subset = stretch(index, variable)
            around[index] = times(ring, before[np.uint64(subset)], after[np.uint64(subset + length)])
        return
    for start in range(0, len(around), length):
        target, lacking, holding = around[start:], before[2 * start :], after[2 * start + length :]
        for index in range(length):
            target[index] = times(ring, lacking[index], holding[index])


@helper
def _prepend_lows(ring: Ring, block: Values, alphas: Values) -> None:
    """Add the orders that go on with a low variable: the mirror image of `append_lows`, for two or more of them."""
    first, second = alphas[0], alphas[1]
    for end in range(len(block), 0, -4):
        if end < len(block):
            variable = lowest(end)
            start = end - (1 << variable)
            absorb_product(ring, block[start:end], block[end:], alphas[variable][start >> 1 :])
        four, at, next_at = block[end - 4 :], np.uint64((end >> 1) - 2), np.uint64((end >> 1) - 1)
        four[2] = plus(ring, four[2], times(ring, four[3], first[next_at]))
        four[1] = plus(ring, four[1], times(ring, four[3], second[next_at]))
        starts = plus(ring, times(ring, four[1], first[at]), times(ring, four[2], second[at]))
        four[0] = plus(ring, four[0], starts)
