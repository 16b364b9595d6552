"""Finding good networks by simulated annealing over orders of the variables.

An order gives each variable its best family among those whose parents come earlier. A move takes one variable out,
computes in one sweep the gain in score at every other position, and draws a position with probability proportional to
e^(gain / temperature). A *choice* is a network, given as the row in the score table of each variable's family.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints, flip, has, is_subset, unpack
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext

_WORK_PER_CALL = 10**7


class ByParent(NamedTuple):
    """An index of the families by child and parent.

    With n variables, the families of v that have the parent p are families[starts[i]:starts[i + 1]] for i = v n + p.
    The best comes first.
    """

    starts: Ints
    families: NDArray[np.int32]


class Ordering(NamedTuple):
    """The current order with its network, and the results of the sweep for the variable that is being moved."""

    order: Ints
    before: Ints  # [variable]: its predecessors, as a bit mask. One more row is scratch.
    choice: Ints
    gain: Floats  # [position]: the change in score if the variable moves there
    own: Ints  # [position]: its family if it moves there
    passed: Ints  # [position]: the new family of the variable that is there now, once the moved one has passed it


class OrderSearch:
    """Runs the annealing kernel on one score table."""

    def __init__(self, table: ScoreTable) -> None:
        self.table = table
        counts, families = [np.zeros(1, dtype=np.int64)], []
        for first, end in zip(table.starts[:-1], table.starts[1:], strict=True):
            parents, members = np.nonzero(unpack(table.masks[first:end], table.variables).T)
            counts.append(np.bincount(parents, minlength=table.variables))
            families.append((members + first).astype(np.int32))
        self.by_parent = ByParent(np.cumsum(np.concatenate(counts)), np.concatenate(families))
        self.move_work = table.variables + table.families // table.variables

    def anneal(self, priority: Floats, temperatures: Floats, rng: np.random.Generator, context: RunContext) -> Ints:
        """Make one move at each temperature, and return the best choice seen. Low `priority` starts first."""
        variables, words = self.table.variables, self.table.masks.shape[1]
        state = Ordering(
            np.argsort(priority, kind="stable"),
            np.zeros((variables + 1, words), dtype=np.int64),
            np.empty(variables, dtype=np.int64),
            np.empty(variables),
            np.empty(variables, dtype=np.int64),
            np.empty(variables, dtype=np.int64),
        )
        _start(self.table, state)
        best = state.choice.copy()
        step = max(1, _WORK_PER_CALL // self.move_work)
        for first in range(0, len(temperatures), step):
            if context.stop_reason:
                break
            some = temperatures[first : first + step]
            _anneal(self.table, self.by_parent, state, some, rng.random((len(some), 2)), best)
        return best


def positions(table: ScoreTable, choice: Ints) -> Floats:
    """Return the length of the longest path to each variable. Sorting by it gives a topological order of `choice`."""
    children, parents = np.nonzero(unpack(table.masks[choice], table.variables))
    depth = np.zeros(table.variables)
    while (depth[parents] >= depth[children]).any():
        np.maximum.at(depth, children, depth[parents] + 1)
    return depth


@inlined
def _first_inside(table: ScoreTable, variable: int, family: int, sets: Ints, row: int) -> int:
    """Return the variable's first family, from `family` on, whose parents are all in sets[row], or -1."""
    for candidate in range(family, table.starts[variable + 1]):
        if is_subset(table.masks, candidate, sets, row):
            return candidate
    return -1


@inlined
def _with_parent(
    table: ScoreTable, by_parent: ByParent, variable: int, parent: int, family: int, sets: Ints, row: int
) -> int:
    """Return the best family inside sets[row], given that `family` was the best before `parent` joined that set."""
    index = variable * (len(table.starts) - 1) + parent
    for candidate in by_parent.families[by_parent.starts[index] : by_parent.starts[index + 1]]:
        if candidate >= family:
            break
        if is_subset(table.masks, candidate, sets, row):
            return int(candidate)
    return family


@inlined
def _copy_mask(masks: Ints, source: int, target: int) -> None:
    for word in range(masks.shape[1]):
        masks[target, word] = masks[source, word]


@kernel
def _start(table: ScoreTable, state: Ordering) -> None:
    """Fill in the state from its order. A variable with no usable family is moved back until it has one."""
    order, placed = state.order, len(state.order)
    for position in range(len(order)):
        for later in range(position, len(order)):
            order[position], order[later] = order[later], order[position]
            variable = order[position]
            state.choice[variable] = _first_inside(table, variable, table.starts[variable], state.before, placed)
            if state.choice[variable] >= 0:
                break
        _copy_mask(state.before, placed, order[position])
        flip(state.before, placed, order[position])


@helper
def _sweep(table: ScoreTable, by_parent: ByParent, state: Ordering, position: int, direction: int) -> int:
    """Compute the gain of each position in one direction. Return the last one at which every variable has a family."""
    before, scratch, variable = state.before, len(state.order), state.order[position]
    own, others_gain = state.choice[variable], 0.0
    _copy_mask(before, variable, scratch)
    while 0 <= position + direction < len(state.order):
        other = state.order[position + direction]
        other_family = state.choice[other]
        flip(before, scratch, other)
        flip(before, other, variable)
        if direction > 0:
            own = _with_parent(table, by_parent, variable, other, own, before, scratch)
            if has(table.masks, other_family, variable):
                other_family = _first_inside(table, other, other_family, before, other)
        else:
            other_family = _with_parent(table, by_parent, other, variable, other_family, before, other)
            if has(table.masks, own, other):
                own = _first_inside(table, variable, own, before, scratch)
        flip(before, other, variable)
        if own < 0 or other_family < 0:
            break
        position += direction
        others_gain += table.scores[other_family] - table.scores[state.choice[other]]
        state.gain[position] = others_gain + (table.scores[own] - table.scores[state.choice[variable]])
        state.own[position], state.passed[position] = own, other_family
    return position


@inlined
def _draw(gain: Floats, temperature: float, uniform: float) -> int:
    """Draw an index in proportion to e^(gain / temperature). The gains are overwritten."""
    top = -math.inf
    for value in gain:
        top = max(top, value)
    total, weight, previous = 0.0, 0.0, math.inf
    for index in range(len(gain)):
        if gain[index] != previous:
            previous = gain[index]
            weight = math.exp((previous - top) / temperature) if top - previous < 20 * temperature else 0.0
        total += weight
        gain[index] = total
    index = 0
    while index + 1 < len(gain) and gain[index] <= uniform * total:
        index += 1
    return index


@inlined
def _move(state: Ordering, position: int, target: int) -> None:
    """Move a variable to `target`, one swap at a time, with the families that the sweep found."""
    variable, direction = state.order[position], 1 if target > position else -1
    while position != target:
        other = state.order[position + direction]
        state.order[position], state.order[position + direction] = other, variable
        position += direction
        state.choice[variable], state.choice[other] = state.own[position], state.passed[position]
        flip(state.before, variable, other)
        flip(state.before, other, variable)


@inlined
def _total(table: ScoreTable, choice: Ints) -> float:
    total = 0.0
    for family in choice:
        total += table.scores[family]
    return total


@kernel
def _anneal(
    table: ScoreTable, by_parent: ByParent, state: Ordering, temperatures: Floats, uniforms: Floats, best: Ints
) -> None:
    """Make one move at each temperature, and keep the best choice in `best`. A move uses two uniform numbers."""
    best_score = _total(table, best)
    for move in range(len(temperatures)):
        position = int(uniforms[move, 0] * len(best))
        state.gain[position] = 0.0
        first = _sweep(table, by_parent, state, position, int64(-1))
        last = _sweep(table, by_parent, state, position, int64(1))
        _move(state, position, first + _draw(state.gain[first : last + 1], temperatures[move], uniforms[move, 1]))
        score = _total(table, state.choice)
        if score > best_score:
            best_score = score
            for variable in range(len(best)):
                best[variable] = state.choice[variable]
