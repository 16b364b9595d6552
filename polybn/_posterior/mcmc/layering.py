"""A Markov chain over layerings, with the exact DP inside each layer (Koivisto and Sood 2004, section 6.2).

A layering cuts an order into groups of neighbours and forgets the order within each. It weighs Π_h g(V_h), by Figure 3.
One *sweep* starts from an order and

1. cuts it into layers of one size, with a random first boundary;
2. proposes, once for each variable, to swap two variables or to move one to another layer, which pushes a random member
   of each layer in between one layer on, and accepts by Metropolis' rule;
3. draws the order within each layer, and then each variable's parents, from their exact conditional distributions.

Each step keeps the posterior over orders and networks. With layers of one this is Friedman and Koller's order MCMC.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, flip, has, is_subset, popcount
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import squeeze
from polybn.dp._dense.mobius import transform_in_place
from polybn.dp._dense.recurrence import append_low_variables, start_block
from polybn.dp._dense.semiring import WIDE, Values, Wide, clear, empty, from_logs, plus, quotient, times

# Families come best first, so a scan may end this many binary places below one that is sure to fit.
_NEGLIGIBLE = 64
_NEAR_SHARE = 0.5  # of the proposals go to a neighbouring layer


class Families(NamedTuple):
    starts: Ints
    masks: Ints
    values: Values


class Scratch(NamedTuple):
    alphas: Values
    block: Values
    sets: Ints  # one mask: the variables of this layer and all before it
    proposal: Ints
    logs: Floats  # of each layer's weight: as it stands, and as proposed


class ChainSegment(NamedTuple):
    """A unsqueeze of one chain: where it starts, and a seed for each sweep."""

    order: Ints
    seeds: Ints


def as_families(table: ScoreTable) -> Families:
    return Families(table.starts, table.masks, from_logs(WIDE, table.scores))


def run_segment(shared: tuple[Families, int], leg: ChainSegment, context: RunContext) -> tuple[Ints, Ints]:
    """The order that a leg ends in, and the choice of families after each sweep."""
    (families, size), order = shared, leg.order.copy()
    sets, logs = np.zeros((1, families.masks.shape[1]), dtype=np.int64), np.zeros((2, len(order) + 1))
    scratch = Scratch(empty(WIDE, size + 1, 2**size), empty(WIDE, 2**size), sets, order.copy(), logs)
    choices = np.empty((len(leg.seeds), len(order)), dtype=np.int64)
    for seed, choice in zip(leg.seeds.tolist(), choices, strict=True):
        context.check()
        _sweep(WIDE, families, scratch, order, seed, choice)
    return order, choices


@kernel
def _sweep(ring: Wide, families: Families, scratch: Scratch, order: Ints, seed: int, choice: Ints) -> None:
    """Position p is in layer (p + offset) // size."""
    np.random.seed(seed)
    size = len(scratch.alphas) - 1
    offset = _below(size)
    layers = (len(order) - 1 + offset) // size + 1
    for layer in range(layers):
        scratch.logs[0, layer] = _weigh_layer(ring, families, scratch, order, layer * size - offset)
    for _ in range(len(order)):
        _propose(ring, families, scratch, order, offset)
    for layer in range(layers):
        start = layer * size - offset
        _weigh_layer(ring, families, scratch, order, start)
        _draw_layer(ring, families, scratch, order[max(start, 0) : start + size], choice)


@inlined
def _below(count: int) -> int:
    return int(np.random.random() * count)


@helper
def _propose(ring: Wide, families: Families, scratch: Scratch, order: Ints, offset: int) -> None:
    """With the members of a layer in random order, both kinds of move are as likely as their reverse."""
    size, proposal, source = len(scratch.alphas) - 1, scratch.proposal, _below(len(order))
    near = np.random.random() < _NEAR_SHARE
    target = source + (1 + _below(size)) * (1 if np.random.random() < 0.5 else -1) if near else _below(len(order))
    first, last = (min(source, target) + offset) // size, (max(source, target) + offset) // size
    if not 0 <= target < len(order) or first == last:
        return
    for position in range(len(order)):
        start = max(position - (position + offset) % size, 0)
        other = start + _below(position - start + 1)
        proposal[position] = proposal[other]
        proposal[other] = order[position]
    step = target - source if np.random.random() < 0.5 else 1 if target > source else -1
    for position in range(source, target, step):
        proposal[position], proposal[position + step] = proposal[position + step], proposal[position]

    gain = 0.0
    for layer in range(first, last + 1):
        scratch.logs[1, layer] = _weigh_layer(ring, families, scratch, proposal, layer * size - offset)
        gain += scratch.logs[1, layer] - scratch.logs[0, layer]
    if np.random.random() < math.exp(min(gain, 0.0)):
        for position in range(len(order)):
            order[position] = proposal[position]
        for layer in range(first, last + 1):
            scratch.logs[0, layer] = scratch.logs[1, layer]


@helper
def _weigh_layer(ring: Wide, families: Families, scratch: Scratch, order: Ints, start: int) -> float:
    """ln g of the layer from `start` on. Its α and g stay in the scratch."""
    size, sets = len(scratch.alphas) - 1, scratch.sets
    members = order[max(start, 0) : start + size]
    for word in range(sets.shape[1]):
        sets[0, word] = 0
    for variable in order[: start + size]:
        flip(sets, 0, variable)
    block = scratch.block[: 1 << len(members)]
    for place in range(len(members)):
        _layer_alpha(ring, families, sets, members, place, scratch.alphas[place][: len(block) // 2])
    start_block(ring, block, True)
    append_low_variables(ring, block, scratch.alphas)
    return math.log(block[-1].real) + float(block[-1].imag) * math.log(2)


@inlined
def _layer_alpha(ring: Wide, families: Families, sets: Ints, members: Ints, place: int, alpha: Values) -> None:
    """Equation 10, and its Möbius transform."""
    clear(ring, alpha)
    largest = int64(0)
    for family in range(families.starts[members[place]], families.starts[members[place] + 1]):
        if families.values[family].imag < alpha[0].imag - _NEGLIGIBLE:
            break
        if is_subset(families.masks, family, sets, 0):
            inside = int64(0)
            for other in range(len(members)):
                inside |= has(families.masks, family, members[other]) << other
            slot = squeeze(inside, place)
            alpha[slot], largest = plus(ring, alpha[slot], families.values[family]), max(largest, popcount(inside))
    transform_in_place(ring, alpha, largest)


@helper
def _draw_layer(ring: Wide, families: Families, scratch: Scratch, members: Ints, choice: Ints) -> None:
    """Put the members of the layer that was just weighed in a random order, from the last, and draw their parents."""
    left = (1 << len(members)) - 1
    for position in range(len(members) - 1, -1, -1):
        chance, last = np.random.random(), int64(0)
        for place in range(len(members)):
            rest = left & ~(1 << place)
            if rest != left and chance >= 0:
                weight = times(ring, scratch.block[rest], scratch.alphas[place, squeeze(rest, place)])
                share = quotient(ring, weight, scratch.block[left])
                if share > 0:
                    last, chance = place, chance - share
        left, variable = left ^ 1 << last, members[last]
        flip(scratch.sets, 0, variable)
        alpha = scratch.alphas[last, squeeze(left, last)]
        scratch.proposal[position], choice[variable] = (
            variable,
            _draw_family(ring, families, scratch.sets, variable, alpha),
        )
    for position in range(len(members)):
        members[position] = scratch.proposal[position]


@inlined
def _draw_family(ring: Wide, families: Families, sets: Ints, variable: int, alpha: Any) -> int:
    chance, found = np.random.random(), -1
    for family in range(families.starts[variable], families.starts[variable + 1]):
        if is_subset(families.masks, family, sets, 0):
            found, chance = family, chance - quotient(ring, families.values[family], alpha)
            if chance < 0:
                break
    return found
