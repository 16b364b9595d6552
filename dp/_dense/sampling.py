"""Exact, independent samples of networks, from the tables of the sums. A sample is one family for each variable.

Over orders, the order is drawn from its end: the last variable of U is v with probability
L(U - v) q_v α_v(U - v) / L(U). See `order_sums.py` for L.

Over DAGs, a network is drawn in layers: its sources, then the sources of the rest, and so on. Let U be the variables
drawn so far, and R the last layer. Every source of the rest needs a parent in R, so the completions have the weight

    Σ_{I⊆V-U} B(U + I) Π_{v∈I} c_v,    c_v = -α_v(U - R).

See `dag_sums.py` for B. The signs cancel the DAGs in which some source has no parent in R. The variables are decided
one at a time, and each decision changes c_v:

- v is not in the next layer: c_v = -α_v(U).
- v is in the next layer: c_v is the weight of its families within U that have a parent in R, and v is always in I.
"""

from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, popcount
from polybn._core.errors import CheckError
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights, Weights, order_prior_weight
from polybn.dp._dense.dag_sums import both_passes, list_supersets
from polybn.dp._dense.order_sums import forward_pass
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.recurrence import Blocks
from polybn.dp._dense.semiring import Ring, Values, add_multiple_into, empty, plus, quotient, scaled, times

_WORK_PER_STEP = 2**24
_ANY = -1  # as a `layer`: the family need not have a parent in any particular set


class SampleRequest(NamedTuple):
    """A task for a worker: how many networks to draw from which piece."""

    piece: int
    draws: int
    seed: int


def sample_over_orders(shared: tuple[LogWeights, Split], request: SampleRequest, context: RunContext) -> Ints:
    """Draw networks from one piece of the sum over orders. The result is indexed by [draw, variable]."""
    log_weights, split = shared
    forward, _ = forward_pass(log_weights, split, request.piece, context)
    uniforms = np.random.default_rng(request.seed).random((request.draws, log_weights.variables, 2))
    choices = np.empty(uniforms.shape[:2], dtype=np.int64)
    steps = _steps(request.draws, len(log_weights.masks) * log_weights.variables // 8)
    context.do_all(lambda some: _draw_orders(*forward, log_weights.masks, uniforms[some], choices[some]), steps)
    return choices


def sample_over_dags(log_weights: LogWeights, request: SampleRequest, context: RunContext) -> Ints:
    """Draw networks from the sum over DAGs. The result is indexed by [draw, variable]."""
    ring, weights, _, _, after = both_passes(log_weights, context)[0]
    variables = log_weights.variables
    choices = np.empty((request.draws, variables), dtype=np.int64)

    def draw(some: slice) -> None:
        uniforms = np.random.default_rng([request.seed, some.start]).random(
            (len(choices[some]), variables, variables, 2)
        )
        scratch = Scratch(np.empty(variables, dtype=np.int64), empty(ring, 2, variables), empty(ring, 2**variables))
        _draw_dags(ring, weights, after, log_weights.masks, scratch, uniforms, choices[some])

    context.do_all(draw, _steps(request.draws, 2**variables + len(log_weights.masks) * variables + 64 * variables**2))
    if (choices < 0).any():
        raise CheckError(
            "A sampled network could not be completed, because of rounding in the sum over DAGs. Try another seed."
        )
    return choices


def _steps(draws: int, work_per_draw: int) -> list[slice]:
    size = max(1, _WORK_PER_STEP // (work_per_draw + 1))
    return [slice(first, first + size) for first in range(0, draws, size)]


@kernel
def _draw_orders(ring: Ring, weights: Weights, blocks: Blocks, masks: Ints, uniforms: Floats, choices: Ints) -> None:
    variables = choices.shape[1]
    for draw in range(len(choices)):
        members = (1 << variables) - 1
        for step in range(variables):
            total, left = _start_weight(ring, weights, blocks, members), uniforms[draw, step, 0]
            last, last_alpha = int64(0), ring.one
            for variable in range(variables):
                rest = members & ~(1 << variable)
                if rest == members or left < 0:
                    continue
                alpha = _fitting_weight(ring, weights, masks, variable, rest, int64(_ANY))
                weight = times(ring, alpha, _start_weight(ring, weights, blocks, rest))
                if len(weights.order_prior):
                    weight = times(ring, weight, order_prior_weight(weights, variable, rest))
                probability = quotient(ring, weight, total)
                if probability > 0:
                    last, last_alpha, left = variable, alpha, left - probability
            members ^= 1 << last
            threshold = scaled(ring, last_alpha, 1 - uniforms[draw, step, 1])
            choices[draw, last] = _family_at(ring, weights, masks, last, members, int64(_ANY), threshold)


@inlined
def _start_weight(ring: Ring, weights: Weights, blocks: Blocks, members: int) -> Any:
    """Return L(members), which is zero for a set outside the piece."""
    row = blocks.rows[members >> weights.low]
    return blocks.current[row, members & (1 << weights.low) - 1] if row >= 0 else ring.zero


@inlined
def _fits(mask: int, members: int, layer: int) -> bool:
    return (mask & ~members == 0) & ((mask & layer != 0) | (layer == _ANY))


@helper
def _fitting_weight(ring: Ring, weights: Weights, masks: Ints, variable: int, members: int, layer: int) -> Any:
    """Sum the weights of the variable's families that lie within `members` and have a parent in `layer`."""
    total = ring.zero
    for run in range(weights.first_run[variable], weights.first_run[variable + 1]):
        if not weights.run_highs[run] << weights.low & ~members:
            first, end = weights.run_starts[run], weights.run_starts[run + 1]
            own, values = masks[first:end], weights.values[first:end]
            for family in range(len(own)):
                total = plus(ring, total, values[family] if _fits(own[family], members, layer) else ring.zero)
    return total


@helper
def _family_at(
    ring: Ring, weights: Weights, masks: Ints, variable: int, members: int, layer: int, threshold: Any
) -> int:
    """Return the family at which the running sum of `_fitting_weight` reaches `threshold`."""
    total, found = ring.zero, -1
    for family in range(
        weights.run_starts[weights.first_run[variable]], weights.run_starts[weights.first_run[variable + 1]]
    ):
        if _fits(masks[family], members, layer):
            total, found = plus(ring, total, weights.values[family]), family
            if quotient(ring, total, threshold) >= 1:
                break
    return found


class Scratch(NamedTuple):
    """Work arrays for sampling over DAGs."""

    others: Ints  # the variables not drawn yet
    factors: Values  # two rows: c_v for each of the others if it is in the next layer, and if it is not
    terms: Values


@kernel
def _draw_dags(
    ring: Ring, weights: Weights, after: Values, masks: Ints, scratch: Scratch, uniforms: Floats, choices: Ints
) -> None:
    for draw in range(len(choices)):
        for variable in range(choices.shape[1]):
            choices[draw, variable] = -1
        placed, layer = int64(0), int64(_ANY)
        for depth in range(choices.shape[1]):
            if layer and placed < len(after) - 1:
                layer = _draw_layer(
                    ring, weights, after, masks, scratch, placed, layer, uniforms[draw, depth], choices[draw]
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
    uniforms: Floats,
    choice: Ints,
) -> int:
    """Draw the next layer, write its families to `choice`, and return its members.

    The first loop sums out the variables from the last. That leaves, from terms[2^j] on, the terms that contain
    variable j, indexed by the variables before it. The second loop sums those out once they are decided.
    """
    others, terms = scratch.others[: len(choice) - popcount(placed)], scratch.terms
    join_weights, minus_alphas = scratch.factors[0], scratch.factors[1]
    list_supersets(after, placed, others, terms)
    for position in range(len(others) - 1, -1, -1):
        join_weights[position] = _fitting_weight(ring, weights, masks, others[position], placed, last_layer)
        minus_alphas[position] = scaled(
            ring, _fitting_weight(ring, weights, masks, others[position], placed, int64(_ANY)), -1.0
        )
        add_multiple_into(
            ring,
            terms[: 1 << position],
            terms[1 << position :],
            plus(ring, join_weights[position], minus_alphas[position]),
        )

    layer, total = 0, terms[0]
    for position in range(len(others)):
        with_variable = terms[1 << position :]
        for lower in range(position - 1, -1, -1):
            if layer >> others[lower] & 1:
                with_variable = with_variable[1 << lower :]
            else:
                add_multiple_into(ring, with_variable[: 1 << lower], with_variable[1 << lower :], minus_alphas[lower])
        joined = times(ring, join_weights[position], with_variable[0])
        if uniforms[position, 0] < quotient(ring, joined, total):
            threshold = scaled(ring, join_weights[position], 1 - uniforms[position, 1])
            choice[others[position]] = _family_at(ring, weights, masks, others[position], placed, last_layer, threshold)
            layer, total = layer | 1 << others[position], with_variable[0]
        else:
            total = plus(ring, total, scaled(ring, joined, -1.0))
    return layer
