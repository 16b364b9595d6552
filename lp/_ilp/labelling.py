"""The best network of a small subproblem, by a labelling algorithm with completion bounds.

A *label* is a set of variables that are not placed yet, with the best score found for the placed ones. It is extended
by placing one more variable, with its best family among the placed ones. Dual values bound what the set L can still
score: at most |C ∩ L| of its members, and at most the limit, are terms of the cut on C. So L scores at most

    Σ_{v ∈ L} max_B adjusted(v|B)  +  Σ_C y_C · min(|C ∩ L|, limit_C),

where a family's adjusted score is less by the dual y_C of each cut in which it is a term. A label that cannot pass a
cutoff in this way is dropped. Sets are single words, so there are at most `MAX_VARIABLES` variables.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, lowest, popcount
from polybn._core.jit import helper, inlined, int64, kernel

MAX_VARIABLES = 63
BYTES_PER_LABEL = 56
_SCATTER = 0x5851F42D4C957F2D


class Subproblem(NamedTuple):
    """A score table whose masks are single words, and a dual solution."""

    starts: Ints
    masks: Ints
    scores: Floats
    best_adjusted: Floats  # for each variable
    sets: Ints
    limits: Ints
    duals: Floats


class Labels(NamedTuple):
    """A queue of labels, in which larger sets come first, and a hash table of their positions."""

    left: Ints
    scores: Floats
    previous: Ints
    families: Ints  # that of the variable which was placed last
    slots: Ints  # each label's slot. A slot is in use only if its label names it, so the table needs no clearing.
    table: Ints
    losses: Floats  # for each variable, how far the completion bound falls when it is placed


def new_labels(capacity: int) -> Labels:
    """Return room for at most this many labels."""
    capacity = 1 << capacity.bit_length() - 1
    left, previous, families, slots = np.zeros((4, capacity), np.int64)
    table = np.zeros(2 * capacity, np.int64)
    return Labels(left, np.zeros(capacity), previous, families, slots, table, np.zeros(MAX_VARIABLES))


@kernel
def extend_labels(
    problem: Subproblem, labels: Labels, cutoff: float, done: int, count: int, max_work: int
) -> tuple[int, int, int]:
    """Extend the labels from position `done` on, until none is left, the work is done, or there is no room.

    Return the new `done` and `count`, and the work. Both are 0 at the start, and equal at the end. If a network scores
    above the cutoff, the last label is then that of the best one, and its set is empty.
    """
    variables, work = len(problem.starts) - 1, 0
    if count == 0:
        count = _offer(labels, count, ~(-1 << variables), 0.0, int64(-1), int64(-1))
    while done < count and work < max_work and count + variables <= len(labels.left):
        count, steps = _extend(problem, labels, cutoff, done, count)
        done, work = done + 1, work + steps
    return done, count, work


@helper
def _extend(problem: Subproblem, labels: Labels, cutoff: float, label: int, count: int) -> tuple[int, int]:
    """Return the new number of labels, and the work."""
    left, score = labels.left[label], labels.scores[label]
    slack = score + _completion_bound(problem, left, labels.losses) - cutoff
    members, work = _worth_placing(problem, left), 30 + 5 * len(problem.sets)
    while members:
        variable, members = lowest(members), members & (members - 1)
        family, end = problem.starts[variable], problem.starts[variable + 1]
        needed = labels.losses[variable] - slack
        while family < end and problem.masks[family] & left and problem.scores[family] > needed:
            family += 1
        work += 10 + family - problem.starts[variable]
        if family < end and problem.scores[family] > needed:
            count = _offer(labels, count, left ^ 1 << variable, score + problem.scores[family], label, family)
            work += 20
    return count, work


@inlined
def _worth_placing(problem: Subproblem, left: int) -> int:
    """A variable that can have its best family loses nothing by coming next, so then no other is tried."""
    members = left
    while members:
        variable, members = lowest(members), members & (members - 1)
        if not problem.masks[problem.starts[variable]] & left:
            return 1 << variable
    return left


@inlined
def _completion_bound(problem: Subproblem, left: int, losses: Floats) -> float:
    bound, members = 0.0, left
    while members:
        variable, members = lowest(members), members & (members - 1)
        losses[variable] = problem.best_adjusted[variable]
        bound += losses[variable]
    for cut in range(len(problem.sets)):
        members, dual = problem.sets[cut] & left, problem.duals[cut]
        size = popcount(members)
        bound += dual * min(size, problem.limits[cut])
        while members and size <= problem.limits[cut]:
            losses[lowest(members)] += dual
            members &= members - 1
    return bound


@inlined
def _offer(labels: Labels, count: int, left: int, score: float, previous: int, family: int) -> int:
    """Add a label, or improve the one with the same set. Return the new number of labels."""
    last_slot = len(labels.table) - 1
    slot = (left ^ left >> 29) * _SCATTER >> 32 & last_slot
    while labels.table[slot] < count and labels.slots[labels.table[slot]] == slot:
        label = labels.table[slot]
        if labels.left[label] == left:
            if score > labels.scores[label]:
                labels.scores[label], labels.previous[label], labels.families[label] = score, previous, family
            return count
        slot = (slot + 1) & last_slot
    labels.table[slot], labels.slots[count], labels.left[count] = count, slot, left
    labels.scores[count], labels.previous[count], labels.families[count] = score, previous, family
    return count + 1
