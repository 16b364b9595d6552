"""Extending an inequality on a few options to all the parent sets inside its variables, in whole numbers.

A table a(v, S) is *monotone* if it never falls when S grows. The most that a DAG reaches is then the best sum of
a(v, predecessors of v) over the orders. Let f(U) be the best sum of a set U that comes first, and g(U) that of the rest
after it. The limit f(all) does not change if one variable's a(v, U) rises up to f(all) - f(U) - g(U ∪ v). The variables
are lifted in turn, and only for the parent sets that they have, since any other would use up room for nothing.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Ints, has, lowest
from polybn._core.jit import helper, inlined, kernel
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.cuts import TABLE_SHAPE, Coefficients, ranks_in


class _Space(NamedTuple):
    first: Ints  # f
    rest: Ints  # g
    room: Ints
    occurs: Flags  # [member, subset]: whether a family has just these parents among the members


def lift(table: ScoreTable, members: Ints, weights: Coefficients) -> int:
    """Raise the table `weights` of a local cut on the mask `members`, and return its limit."""
    first, rest, room = np.zeros((3, TABLE_SHAPE[1]), np.int64)
    return _lift(table, members[None], weights, _Space(first, rest, room, np.zeros(TABLE_SHAPE, bool)))


@kernel
def _lift(table: ScoreTable, members: Ints, weights: Coefficients, space: _Space) -> int:
    size = 0
    for variable in range(len(table.starts) - 1):
        if has(members, 0, variable):
            for family in range(table.starts[variable], table.starts[variable + 1]):
                space.occurs[size, ranks_in(members, 0, table.masks, family)] = True
            size += 1
    for member in range(size):
        _make_monotone(weights[member], size)
    for member in range(size):
        _find_room(weights, size, member, space)
        for subset in range(1 << size):
            if space.occurs[member, subset]:
                weights[member, subset] = space.room[subset]
        _make_monotone(weights[member], size)
        for subset in range((1 << size) - 1, -1, -1):  # a constant for a whole variable would only add terms
            weights[member, subset] -= weights[member, 0]
    return _best_sums(weights, size, space.first)


@helper
def _make_monotone(weights: Coefficients, size: int) -> None:
    for member in range(size):
        for subset in range(1 << size):
            weights[subset] = max(weights[subset], weights[subset & ~(1 << member)])


@helper
def _best_sums(weights: Coefficients, size: int, first: Ints) -> int:
    """Compute f, and return f(all)."""
    for subset in range(1, 1 << size):
        best, members = 0, subset
        while members:
            last, members = lowest(members), members & (members - 1)
            best = max(best, first[subset ^ 1 << last] + weights[last, subset ^ 1 << last])
        first[subset] = best
    return int(first[(1 << size) - 1])


@inlined
def _find_room(weights: Coefficients, size: int, member: int, space: _Space) -> None:
    """Compute for each parent set of a member the largest weight that keeps the limit."""
    limit, everyone = _best_sums(weights, size, space.first), (1 << size) - 1
    for subset in range(everyone, -1, -1):
        best, room, others = 0, limit, everyone ^ subset
        while others:
            other, others = lowest(others), others & (others - 1)
            best = max(best, weights[other, subset] + space.rest[subset | 1 << other])
            room = min(room, space.room[subset | 1 << other])
        space.rest[subset] = best
        if not subset >> member & 1:
            room = min(room, limit - space.first[subset] - space.rest[subset | 1 << member])
        space.room[subset] = room
