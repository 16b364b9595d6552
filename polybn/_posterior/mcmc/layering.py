"""A Markov chain over layerings, with the exact DP inside each layer (Koivisto and Sood 2004, section 6.2).

A layering cuts an order into layers of consecutive variables, and ignores the order within each layer. Its weight is
the product over its layers of g, the sum over the layer's orders (Figure 3 of the paper).
One *sweep* starts from an order and

1. cuts it into layers of one size, with a random first boundary;
2. proposes, once for each variable, to swap two variables or to move one to another layer, which pushes a random member
   of each layer in between one layer on, and accepts by Metropolis' rule;
3. draws the order within each layer, and then each variable's parents, from their exact conditional distributions.

Each step leaves the posterior over orders and networks invariant. With layers of one variable, this is Friedman and
Koller's order MCMC.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, flip, has, is_subset, pack, popcount, unpack
from polybn._core.errors import ConstraintError
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.score_table import ScoreTable
from polybn._posterior.engine import NO_NETWORK
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import squeeze
from polybn.dp._dense.mobius import transform_in_place
from polybn.dp._dense.recurrence import append_low_variables, start_block
from polybn.dp._dense.semiring import WIDE, Values, Wide, clear, empty, from_logs, plus, quotient, times

# Families come best first. A scan stops at a weight 2^64 times smaller than that of a family that always fits.
_NEGLIGIBLE = 64
_NEAR_FRACTION = 0.5  # the fraction of proposals that go to a neighbouring layer


class Families(NamedTuple):
    """A score table whose scores are weights in the WIDE semiring."""

    starts: Ints
    masks: Ints
    values: Values


class Scratch(NamedTuple):
    """The work arrays of one chain."""

    alphas: Values
    block: Values
    sets: Ints  # one mask: the variables of this layer and all before it
    proposal: Ints
    logs: Floats  # ln of each layer's weight: row 0 for the current order, and row 1 for the proposal


class LayeringSampler:
    """The `Sampler` over orders. A chain's state is an order of the variables."""

    def __init__(self, table: ScoreTable, precedes: Flags, layer_size: int) -> None:
        # Sort each variable's families best first, and drop those of weight 0.
        children = table.children()
        ranked = np.lexsort((-table.scores, children))
        self.ranked = ranked[table.scores[ranked] > -np.inf]
        starts = np.searchsorted(children[self.ranked], np.arange(table.variables + 1))
        # A variable that the user's layers put before the child counts as one more parent.
        masks = table.masks | pack(precedes)[children]
        ordered = ScoreTable(starts, masks[self.ranked], table.scores[self.ranked])
        if ((choice := ordered.any_acyclic_choice()) < 0).any():
            raise ConstraintError(NO_NETWORK)
        self.feasible_parents = unpack(ordered.masks[choice], table.variables)
        self.families, self.layer_size = Families(starts, ordered.masks, from_logs(WIDE, ordered.scores)), layer_size

    def initial_state(self, rng: np.random.Generator) -> Ints:
        """Return a random topological order of a network that has a positive weight."""
        order, waiting = [], np.ones(len(self.feasible_parents), dtype=bool)
        while waiting.any():
            order.append(rng.choice(np.flatnonzero(waiting & ~(self.feasible_parents & waiting).any(axis=1))))
            waiting[order[-1]] = False
        return np.array(order)

    def advance(self, state: Ints, seeds: Ints, context: RunContext) -> tuple[Ints, Ints]:
        """Make one sweep for each seed. Return the last order, and the families drawn in each sweep."""
        order, size = state.copy(), self.layer_size
        sets, logs = np.zeros((1, self.families.masks.shape[1]), dtype=np.int64), np.zeros((2, len(order) + 1))
        scratch = Scratch(empty(WIDE, size + 1, 2**size), empty(WIDE, 2**size), sets, order.copy(), logs)
        choices = np.empty((len(seeds), len(order)), dtype=np.int64)
        for seed, choice in zip(seeds.tolist(), choices, strict=True):
            context.check()
            _sweep(WIDE, self.families, scratch, order, seed, choice)
        return order, self.ranked[choices]


@kernel
def _sweep(ring: Wide, families: Families, scratch: Scratch, order: Ints, seed: int, choice: Ints) -> None:
    """Update `order` by one sweep, and draw a network into `choice`. Position p is in layer (p + offset) // size."""
    np.random.seed(seed)
    size = len(scratch.alphas) - 1
    offset = _random_below(size)
    layers = (len(order) - 1 + offset) // size + 1
    for layer in range(layers):
        scratch.logs[0, layer] = _layer_log_weight(ring, families, scratch, order, layer * size - offset)
    for _ in range(len(order)):
        _propose(ring, families, scratch, order, offset)
    for layer in range(layers):
        start = layer * size - offset
        _layer_log_weight(ring, families, scratch, order, start)
        _draw_layer(ring, families, scratch, order[max(start, 0) : start + size], choice)


@inlined
def _random_below(count: int) -> int:
    return int(np.random.random() * count)


@helper
def _propose(ring: Wide, families: Families, scratch: Scratch, order: Ints, offset: int) -> None:
    """Propose a swap or a move, and accept or reject it.

    The members of each layer are shuffled first. That makes both kinds of proposal as likely as their reverse.
    """
    size, proposal, source = len(scratch.alphas) - 1, scratch.proposal, _random_below(len(order))
    if np.random.random() < _NEAR_FRACTION:
        distance = 1 + _random_below(size)
        target = source + distance if np.random.random() < 0.5 else source - distance
    else:
        target = _random_below(len(order))
    first, last = (min(source, target) + offset) // size, (max(source, target) + offset) // size
    if not 0 <= target < len(order) or first == last:
        return
    for position in range(len(order)):
        start = max(position - (position + offset) % size, 0)
        other = start + _random_below(position - start + 1)
        proposal[position] = proposal[other]
        proposal[other] = order[position]
    direction = 1 if target > source else -1
    step = target - source if np.random.random() < 0.5 else direction  # one swap, or a move by adjacent swaps
    for position in range(source, target, step):
        proposal[position], proposal[position + step] = proposal[position + step], proposal[position]

    gain = 0.0
    for layer in range(first, last + 1):
        scratch.logs[1, layer] = _layer_log_weight(ring, families, scratch, proposal, layer * size - offset)
        gain += scratch.logs[1, layer] - scratch.logs[0, layer]
    if np.random.random() < math.exp(min(gain, 0.0)):
        for position in range(len(order)):
            order[position] = proposal[position]
        for layer in range(first, last + 1):
            scratch.logs[0, layer] = scratch.logs[1, layer]


@helper
def _layer_log_weight(ring: Wide, families: Families, scratch: Scratch, order: Ints, start: int) -> float:
    """Return ln g of the layer that begins at position `start`. Its α and g remain in `scratch`."""
    size, sets = len(scratch.alphas) - 1, scratch.sets
    members = order[max(start, 0) : start + size]
    for word in range(sets.shape[1]):
        sets[0, word] = 0
    for variable in order[: start + size]:
        flip(sets, 0, variable)
    block = scratch.block[: 1 << len(members)]
    for member in range(len(members)):
        _layer_alpha(ring, families, sets, members, member, scratch.alphas[member][: len(block) // 2])
    start_block(ring, block, True)
    append_low_variables(ring, block, scratch.alphas)
    return math.log(block[-1].real) + float(block[-1].imag) * math.log(2)


@inlined
def _layer_alpha(ring: Wide, families: Families, sets: Ints, members: Ints, member: int, alpha: Values) -> None:
    """Compute α of one member on the subsets of its layer: equation 10, and then the Möbius transform."""
    clear(ring, alpha)
    largest = int64(0)
    for family in range(families.starts[members[member]], families.starts[members[member] + 1]):
        if families.values[family].imag < alpha[0].imag - _NEGLIGIBLE:
            break
        if is_subset(families.masks, family, sets, 0):
            inside = int64(0)
            for other in range(len(members)):
                inside |= has(families.masks, family, members[other]) << other
            slot = squeeze(inside, member)
            alpha[slot], largest = plus(ring, alpha[slot], families.values[family]), max(largest, popcount(inside))
    transform_in_place(ring, alpha, largest)


@helper
def _draw_layer(ring: Wide, families: Families, scratch: Scratch, members: Ints, choice: Ints) -> None:
    """Draw the order, from its end, and the parents of the layer whose α and g are in `scratch`."""
    left = (1 << len(members)) - 1
    for position in range(len(members) - 1, -1, -1):
        remaining, last = np.random.random(), int64(0)
        for member in range(len(members)):
            rest = left & ~(1 << member)
            if rest != left and remaining >= 0:
                weight = times(ring, scratch.block[rest], scratch.alphas[member, squeeze(rest, member)])
                probability = quotient(ring, weight, scratch.block[left])
                if probability > 0:
                    last, remaining = member, remaining - probability
        left, variable = left ^ 1 << last, members[last]
        flip(scratch.sets, 0, variable)
        alpha = scratch.alphas[last, squeeze(left, last)]
        scratch.proposal[position] = variable
        choice[variable] = _draw_family(ring, families, scratch.sets, variable, alpha)
    for position in range(len(members)):
        members[position] = scratch.proposal[position]


@inlined
def _draw_family(ring: Wide, families: Families, sets: Ints, variable: int, alpha: Any) -> int:
    remaining, found = np.random.random(), -1
    for family in range(families.starts[variable], families.starts[variable + 1]):
        if is_subset(families.masks, family, sets, 0):
            found, remaining = family, remaining - quotient(ring, families.values[family], alpha)
            if remaining < 0:
                break
    return found
