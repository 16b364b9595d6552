"""Exact, independent draws of networks from the tables of the sums. A draw is one family for each variable.

Over orders, the last variable of U is v with probability L(U - v) q_v α_v(U - v) / L(U).

Over DAGs, a network is drawn in layers: its sources, then the sources of the rest, and so on. After the set U with the
last layer R, a source of the rest needs a parent in R. So the ways to go on weigh

    Σ_{I⊆V-U} B(U + I) Π_{v∈I} c_v,    c_v = -α_v(U - R),

where the signs cancel the DAGs with a source that has none. With c_v = -α_v(U) instead, v is not in the next layer;
with the weight of its families in U that meet R, and v always in I, it is. The variables are decided in turn.
"""

from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, popcount
from polybn._core.errors import CheckError
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights, Weights, place_weight
from polybn.dp._dense.dag_sums import both_passes, list_supersets
from polybn.dp._dense.order_sums import forward_pass
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.recurrence import Blocks
from polybn.dp._dense.semiring import Ring, Values, absorb_multiple, empty, plus, quotient, scaled, times

_WORK_PER_STEP = 2**24
_ANY = -1  # in place of a layer that the parents must meet: also the empty set will do


class SampleRequest(NamedTuple):
    piece: int
    draws: int
    seed: int


def draw_over_orders(shared: tuple[LogWeights, Split], request: SampleRequest, context: RunContext) -> Ints:
    problem, split = shared
    forward, _ = forward_pass(problem, split, request.piece, context)
    chances = np.random.default_rng(request.seed).random((request.draws, problem.variables, 2))
    choices = np.empty(chances.shape[:2], dtype=np.int64)
    steps = _steps(request.draws, len(problem.masks) * problem.variables // 8)
    context.do_all(lambda some: _draw_orders(*forward, problem.masks, chances[some], choices[some]), steps)
    return choices


def draw_over_dags(problem: LogWeights, request: SampleRequest, context: RunContext) -> Ints:
    ring, weights, _, _, after = both_passes(problem, context)[0]
    variables = problem.variables
    choices = np.empty((request.draws, variables), dtype=np.int64)

    def draw(some: slice) -> None:
        chances = np.random.default_rng([request.seed, some.start]).random(
            (len(choices[some]), variables, variables, 2)
        )
        scratch = Scratch(np.empty(variables, dtype=np.int64), empty(ring, 2, variables), empty(ring, 2**variables))
        _draw_dags(ring, weights, after, problem.masks, scratch, chances, choices[some])

    context.do_all(draw, _steps(request.draws, 2**variables + len(problem.masks) * variables + 64 * variables**2))
    if (choices < 0).any():
        raise CheckError("Rounding in the signed sums led a draw to a dead end. Try another seed.")
    return choices


def _steps(draws: int, work_a_draw: int) -> list[slice]:
    size = max(1, _WORK_PER_STEP // (work_a_draw + 1))
    return [slice(first, first + size) for first in range(0, draws, size)]


@kernel
def _draw_orders(ring: Ring, weights: Weights, blocks: Blocks, masks: Ints, chances: Floats, choices: Ints) -> None:
    variables = choices.shape[1]
    for draw in range(len(choices)):
        members = (1 << variables) - 1
        for step in range(variables):
            total, left = _start_weight(ring, weights, blocks, members), chances[draw, step, 0]
            last, last_alpha = int64(0), ring.one
            for variable in range(variables):
                rest = members & ~(1 << variable)
                if rest == members or left < 0:
                    continue
                alpha = _fitting_weight(ring, weights, masks, variable, rest, int64(_ANY))
                weight = times(ring, alpha, _start_weight(ring, weights, blocks, rest))
                if len(weights.places):
                    weight = times(ring, weight, place_weight(weights, variable, rest))
                chance = quotient(ring, weight, total)
                if chance > 0:
                    last, last_alpha, left = variable, alpha, left - chance
            members ^= 1 << last
            goal = scaled(ring, last_alpha, 1 - chances[draw, step, 1])
            choices[draw, last] = _family_at(ring, weights, masks, last, members, int64(_ANY), goal)


@inlined
def _start_weight(ring: Ring, weights: Weights, blocks: Blocks, members: int) -> Any:
    row = blocks.rows[members >> weights.low]
    return blocks.current[row, members & (1 << weights.low) - 1] if row >= 0 else ring.zero


@inlined
def _fits(mask: int, members: int, layer: int) -> bool:
    return (mask & ~members == 0) & ((mask & layer != 0) | (layer == _ANY))


@helper
def _fitting_weight(ring: Ring, weights: Weights, masks: Ints, variable: int, members: int, layer: int) -> Any:
    """The weight of the families within `members` that meet `layer`."""
    total = ring.zero
    for context in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[context] << weights.low & ~members:
            first, end = weights.run_starts[context], weights.run_starts[context + 1]
            own, values = masks[first:end], weights.values[first:end]
            for family in range(len(own)):
                total = plus(ring, total, values[family] if _fits(own[family], members, layer) else ring.zero)
    return total


@helper
def _family_at(ring: Ring, weights: Weights, masks: Ints, variable: int, members: int, layer: int, goal: Any) -> int:
    """The family at which the running sum of `_fitting_weight` reaches `goal`."""
    total, found = ring.zero, -1
    for family in range(
        weights.run_starts[weights.first_run[variable]], weights.run_starts[weights.first_run[variable + 1]]
    ):
        if _fits(masks[family], members, layer):
            total, found = plus(ring, total, weights.values[family]), family
            if quotient(ring, total, goal) >= 1:
                break
    return found


class Scratch(NamedTuple):
    others: Ints
    factors: Values  # for each of the others: the weight of its families that meet the last layer, and -α(U)
    terms: Values


@kernel
def _draw_dags(
    ring: Ring, weights: Weights, after: Values, masks: Ints, scratch: Scratch, chances: Floats, choices: Ints
) -> None:
    for draw in range(len(choices)):
        for variable in range(choices.shape[1]):
            choices[draw, variable] = -1
        placed, layer = int64(0), int64(_ANY)
        for depth in range(choices.shape[1]):
            if layer and placed < len(after) - 1:
                layer = _draw_layer(
                    ring, weights, after, masks, scratch, placed, layer, chances[draw, depth], choices[draw]
                )
                placed |= layer


@helper
def _draw_layer(
    ring: Ring,
    weights: Weights,
    after: Values,
    masks: Ints,
    scratch: Scratch,
    placed: int,
    last_layer: int,
    chances: Floats,
    choice: Ints,
) -> int:
    """Draw the next layer with its families. Summing out from the last variable leaves, from terms[2^j] on, the terms
    with variable j over the variables before it, which are summed out in turn once they are decided."""
    others, terms = scratch.others[: len(choice) - popcount(placed)], scratch.terms
    joins, bars = scratch.factors[0], scratch.factors[1]
    list_supersets(after, placed, others, terms)
    for place in range(len(others) - 1, -1, -1):
        joins[place] = _fitting_weight(ring, weights, masks, others[place], placed, last_layer)
        bars[place] = scaled(ring, _fitting_weight(ring, weights, masks, others[place], placed, int64(_ANY)), -1.0)
        absorb_multiple(ring, terms[: 1 << place], terms[1 << place :], plus(ring, joins[place], bars[place]))

    layer, total = 0, terms[0]
    for place in range(len(others)):
        holding = terms[1 << place :]
        for lower in range(place - 1, -1, -1):
            if layer >> others[lower] & 1:
                holding = holding[1 << lower :]
            else:
                absorb_multiple(ring, holding[: 1 << lower], holding[1 << lower :], bars[lower])
        joined = times(ring, joins[place], holding[0])
        if chances[place, 0] < quotient(ring, joined, total):
            goal = scaled(ring, joins[place], 1 - chances[place, 1])
            choice[others[place]] = _family_at(ring, weights, masks, others[place], placed, last_layer, goal)
            layer, total = layer | 1 << others[place], holding[0]
        else:
            total = plus(ring, total, scaled(ring, joined, -1.0))
    return layer
