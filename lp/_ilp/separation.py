"""Finding rows that a fractional point violates.

A cluster C is violated when its *escape*, the weight of its members' families with no parent in C, is below 1. The
least escape is NP-hard to find, and the clusters that matter on dense tables are large. So a tabu search walks from
each variable over the support of the point, putting one variable in or out at a step. It may miss a violated cluster,
which weakens a bound and nothing else: integer points are checked exactly.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, flip, sizes, unpack
from polybn._core.jit import helper, inlined, kernel
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.cluster_cuts import ClusterCuts, incidence

_ZERO = 1e-6
_VIOLATION = 1e-3
_STEPS = 100
_TENURE = 5
_CLUSTERS_PER_ROOT = 2


class Support(NamedTuple):
    """The families of positive weight, with lists by variable, of parents by family, and of families by parent."""

    starts: Ints
    children: Ints
    weights: Floats
    parent_starts: Ints
    parents: Ints
    user_starts: Ints
    users: Ints


class _Walk(NamedTuple):
    inside: Ints
    hits: Ints  # each family's parents inside
    own: Floats  # the weight of a variable's families with no parent inside
    pull: Floats  # the weight of the members' families that have this parent, and no other inside
    frozen_until: Ints


class Point:
    """A point of the relaxation, from the weights of some families."""

    def __init__(self, table: ScoreTable, families: Ints, weights: Floats) -> None:
        positive = np.flatnonzero(weights > _ZERO)
        positive = positive[np.argsort(families[positive])]
        self.families, self.masks = families[positive], table.masks[families[positive]]
        self.children = np.searchsorted(table.starts, self.families, side="right") - 1
        owners, parents = np.nonzero(unpack(self.masks, table.variables))
        by_parent = np.argsort(parents, kind="stable")
        self.support = Support(
            np.searchsorted(self.families, table.starts),
            self.children,
            weights[positive],
            np.searchsorted(owners, np.arange(len(positive) + 1)),
            parents.copy(),
            np.searchsorted(parents[by_parent], np.arange(table.variables + 1)),
            owners[by_parent],
        )

    def violations(self, rows: ClusterCuts) -> Floats:
        return incidence(rows, self.children, self.masks) @ self.support.weights - rows.limits()

    def violated_clusters(self) -> ClusterCuts:
        variables = len(self.support.starts) - 1
        inside, frozen_until = np.zeros((2, variables), dtype=np.int64)
        own = np.bincount(self.children, self.support.weights, variables).astype(float)
        walk = _Walk(inside, np.zeros_like(self.families), own, np.zeros(variables), frozen_until)
        found = np.zeros((variables, _CLUSTERS_PER_ROOT, self.masks.shape[1]), dtype=np.int64)
        _find_clusters(self.support, walk, _STEPS, found)
        sets = found[found.any(axis=2)]
        sets = sets[_distinct(sets)[0]]
        return ClusterCuts(sets, np.ones(len(sets), dtype=np.int64))

    def violated_imset_bounds(self) -> ClusterCuts:
        """The violated rows c(T) ≤ 1 with |T| of 3 or 4. Those with |T| = 2 are clusters."""
        counts = np.diff(self.support.parent_starts)
        room = int((counts * (counts * counts - 1) // 6).sum())
        sets, weights = np.zeros((room, self.masks.shape[1]), dtype=np.int64), np.empty(room)
        _list_subsets(self.support, sets, weights)
        first, which = _distinct(sets)
        violated = sets[first[np.bincount(which, weights) > 1 + _VIOLATION]]
        return ClusterCuts(violated, sizes(violated) - 1)

    def cuts(self, most: int) -> ClusterCuts:
        """The most violated rows of both kinds."""
        rows = self.violated_clusters().joined(self.violated_imset_bounds())
        return rows.pick(np.argsort(-self.violations(rows) / np.sqrt(sizes(rows.sets)), kind="stable")[:most])


def _distinct(sets: Ints) -> tuple[Ints, Ints]:
    """The first row of each distinct set, and for each row the number of its set."""
    keys = sets.view(f"V{8 * sets.shape[1]}") if sets.shape[1] > 1 else sets
    return np.unique(keys.ravel(), return_index=True, return_inverse=True)[1:]


@kernel
def _list_subsets(support: Support, sets: Ints, weights: Floats) -> None:
    """Each family's weight at every set of its child and two or three of its parents."""
    count = 0
    for child in range(len(support.starts) - 1):
        for family in range(support.starts[child], support.starts[child + 1]):
            parents = support.parents[support.parent_starts[family] : support.parent_starts[family + 1]]
            for first in range(len(parents)):
                for second in range(first + 1, len(parents)):
                    for third in range(second, len(parents)):
                        flip(sets, count, child)
                        flip(sets, count, parents[first])
                        flip(sets, count, parents[second])
                        if third != second:
                            flip(sets, count, parents[third])
                        weights[count] = support.weights[family]
                        count += 1


@kernel
def _find_clusters(support: Support, walk: _Walk, steps: int, found: Ints) -> None:
    """For each variable, the last few of a run of ever more violated clusters that hold it."""
    for root in range(len(walk.inside)):
        escape, target, hits = _flip(support, walk, root), 1 - _VIOLATION, 0
        for step in range(1, steps):
            variable = _best_flip(walk, root, step, target - escape)
            if variable < 0:
                break
            escape += _flip(support, walk, variable)
            walk.frozen_until[variable] = step + 2 + step % _TENURE
            if escape < target:
                target = escape - _VIOLATION
                _record(walk, found[root], hits % found.shape[1])
                hits += 1
        for variable in range(len(walk.inside)):
            walk.frozen_until[variable] = 0
            if walk.inside[variable]:
                _flip(support, walk, variable)


@inlined
def _best_flip(walk: _Walk, root: int, step: int, needed: float) -> int:
    """The flip that lowers the escape most, or -1. A frozen variable counts only if it changes it by below `needed`."""
    chosen, least = -1, np.inf
    for variable in range(len(walk.inside)):
        if not (walk.inside[variable] or walk.pull[variable] > _ZERO):
            continue
        change = walk.own[variable] - walk.pull[variable] + _ZERO
        change = -change if walk.inside[variable] else change
        if change < least and variable != root and (walk.frozen_until[variable] < step or change < needed):
            chosen, least = variable, change
    return chosen


@helper
def _flip(support: Support, walk: _Walk, variable: int) -> float:
    """Put a variable in or out, and return the change of the escape."""
    sign = -1 if walk.inside[variable] else 1
    change = sign * (walk.own[variable] - walk.pull[variable])
    for family in support.users[support.user_starts[variable] : support.user_starts[variable + 1]]:
        child, others = support.children[family], walk.hits[family] - walk.inside[variable]
        if others == 0:
            walk.own[child] -= sign * support.weights[family]
        if others <= 1 and walk.inside[child]:
            for parent in support.parents[support.parent_starts[family] : support.parent_starts[family + 1]]:
                if parent != variable and others == walk.inside[parent]:
                    walk.pull[parent] -= sign * support.weights[family]
        walk.hits[family] += sign
    for family in range(support.starts[variable], support.starts[variable + 1]):
        if walk.hits[family] <= 1:
            for parent in support.parents[support.parent_starts[family] : support.parent_starts[family + 1]]:
                if walk.hits[family] == walk.inside[parent]:
                    walk.pull[parent] += sign * support.weights[family]
    walk.inside[variable] += sign
    return float(change)


@inlined
def _record(walk: _Walk, sets: Ints, row: int) -> None:
    for word in range(sets.shape[1]):
        sets[row, word] = 0
    for variable in range(len(walk.inside)):
        if walk.inside[variable]:
            flip(sets, row, variable)
