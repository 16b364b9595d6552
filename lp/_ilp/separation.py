"""Separation: finding the cuts that a fractional point violates.

The *cover* of a set C is the total weight of its members' families that have no parent in C. The cluster inequality
says that it is at least 1. Minimising it is NP-hard, and on dense tables the violated clusters are large. So a tabu
search starts from each variable, and adds or removes one variable in each step. It may miss a violated cluster. That
only weakens a bound, because integer points are checked exactly.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, flip, sizes, unpack
from polybn._core.jit import helper, inlined, kernel
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.cuts import Cuts, cluster_cuts, coefficients
from polybn.lp._ilp.cycles import short_cycles

_ZERO = 1e-6
VIOLATION = 1e-3
_STEPS = 100
_TENURE = 5
_CLUSTERS_PER_ROOT = 2


class Support(NamedTuple):
    """The families with positive weight, in compressed sparse rows.

    `starts` delimits each child's families, `parent_starts` delimits each family's entries in `parents`, and
    `family_starts` delimits each parent's entries in `families`.
    """

    starts: Ints
    children: Ints
    weights: Floats
    parent_starts: Ints
    parents: Ints
    family_starts: Ints
    families: Ints


class _TabuState(NamedTuple):
    inside: Ints  # 1 for each variable in the current set, and 0 for the others
    parents_inside: Ints  # for each family, how many of its parents are in the set
    own_cover: Floats  # for each variable, the weight of its families with no parent in the set
    blocked: Floats  # for each variable, the weight of the members' families with it as parent and no other in the set
    tabu_until: Ints  # for each variable, the last step at which it may not be flipped


class Point:
    """A fractional point in η, given by the weights of some families."""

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

    def violations(self, cuts: Cuts) -> Floats:
        """Return by how much the point violates each cut. A negative value is slack."""
        return coefficients(cuts, self.children, self.masks) @ self.support.weights - cuts.limits()

    def arrows(self) -> Floats:
        """Return the weight [child, parent] of each arrow."""
        support, variables = self.support, len(self.support.starts) - 1
        counts = np.diff(support.parent_starts)
        pairs = variables * self.children.repeat(counts) + support.parents
        return np.bincount(pairs, support.weights.repeat(counts), variables**2).astype(float).reshape(variables, -1)

    def violated_clusters(self) -> Cuts:
        """Find violated cluster inequalities by tabu search."""
        variables = len(self.support.starts) - 1
        inside, tabu_until = np.zeros((2, variables), dtype=np.int64)
        own_cover = np.bincount(self.children, self.support.weights, variables).astype(float)
        tabu = _TabuState(inside, np.zeros_like(self.families), own_cover, np.zeros(variables), tabu_until)
        found = np.zeros((variables, _CLUSTERS_PER_ROOT, self.masks.shape[1]), dtype=np.int64)
        _find_clusters(self.support, tabu, _STEPS, found)
        return _clusters(found[found.any(axis=2)])

    def violated_imset_bounds(self) -> Cuts:
        """Find all violated inequalities c(T) ≤ 1 with |T| of 3 or 4. Those with |T| = 2 are clusters."""
        counts = np.diff(self.support.parent_starts)
        count = int((counts * (counts * counts - 1) // 6).sum())
        sets, weights = np.zeros((count, self.masks.shape[1]), dtype=np.int64), np.empty(count)
        _list_subsets(self.support, sets, weights)
        first, which = _distinct(sets)
        violated = sets[first[np.bincount(which, weights) > 1 + VIOLATION]]
        return cluster_cuts(violated, sizes(violated) - 1)

    def cuts(self, max_cuts: int) -> Cuts:
        """Return the most violated clusters and inequalities c(T) ≤ 1, relative to the root of their size."""
        sets = np.concatenate([self.violated_clusters().sets, short_cycles(self.arrows(), 1 - VIOLATION)])
        cuts = _clusters(sets).joined(self.violated_imset_bounds())
        return cuts.pick(np.argsort(-self.violations(cuts) / np.sqrt(sizes(cuts.sets)), kind="stable")[:max_cuts])


def _clusters(sets: Ints) -> Cuts:
    sets = sets[_distinct(sets)[0]]
    return cluster_cuts(sets, np.ones(len(sets), dtype=np.int64))


def _distinct(sets: Ints) -> tuple[Ints, Ints]:
    """Return the first row of each distinct set, and for each row the number of its set."""
    keys = sets.view(f"V{8 * sets.shape[1]}") if sets.shape[1] > 1 else sets
    return np.unique(keys.ravel(), return_index=True, return_inverse=True)[1:]


@kernel
def _list_subsets(support: Support, sets: Ints, weights: Floats) -> None:
    """List each set of a child and two or three of its parents, with the weight of that family."""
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
def _find_clusters(support: Support, tabu: _TabuState, steps: int, found: Ints) -> None:
    """Search from each variable, and keep the few most violated clusters that the search passes."""
    for root in range(len(tabu.inside)):
        cover, target, recorded = _flip(support, tabu, root), 1 - VIOLATION, 0
        for step in range(1, steps):
            variable = _best_flip(tabu, root, step, target - cover)
            if variable < 0:
                break
            cover += _flip(support, tabu, variable)
            tabu.tabu_until[variable] = step + 2 + step % _TENURE
            if cover < target:
                target = cover - VIOLATION
                _record(tabu, found[root], recorded % found.shape[1])
                recorded += 1
        for variable in range(len(tabu.inside)):
            tabu.tabu_until[variable] = 0
            if tabu.inside[variable]:
                _flip(support, tabu, variable)


@inlined
def _best_flip(tabu: _TabuState, root: int, step: int, needed: float) -> int:
    """Return the flip that lowers the cover most, or -1. A tabu variable must change it by less than `needed`."""
    chosen, least = -1, np.inf
    for variable in range(len(tabu.inside)):
        if not (tabu.inside[variable] or tabu.blocked[variable] > _ZERO):
            continue
        change = tabu.own_cover[variable] - tabu.blocked[variable] + _ZERO
        change = -change if tabu.inside[variable] else change
        if change < least and variable != root and (tabu.tabu_until[variable] < step or change < needed):
            chosen, least = variable, change
    return chosen


@helper
def _flip(support: Support, tabu: _TabuState, variable: int) -> float:
    """Add a variable to the set or remove it, and return the change of the cover."""
    sign = -1 if tabu.inside[variable] else 1
    change = sign * (tabu.own_cover[variable] - tabu.blocked[variable])
    for family in support.families[support.family_starts[variable] : support.family_starts[variable + 1]]:
        child, others = support.children[family], tabu.parents_inside[family] - tabu.inside[variable]
        if others == 0:
            tabu.own_cover[child] -= sign * support.weights[family]
        if others <= 1 and tabu.inside[child]:
            for parent in support.parents[support.parent_starts[family] : support.parent_starts[family + 1]]:
                if parent != variable and others == tabu.inside[parent]:
                    tabu.blocked[parent] -= sign * support.weights[family]
        tabu.parents_inside[family] += sign
    for family in range(support.starts[variable], support.starts[variable + 1]):
        if tabu.parents_inside[family] <= 1:
            for parent in support.parents[support.parent_starts[family] : support.parent_starts[family + 1]]:
                if tabu.parents_inside[family] == tabu.inside[parent]:
                    tabu.blocked[parent] += sign * support.weights[family]
    tabu.inside[variable] += sign
    return float(change)


@inlined
def _record(tabu: _TabuState, sets: Ints, row: int) -> None:
    for word in range(sets.shape[1]):
        sets[row, word] = 0
    for variable in range(len(tabu.inside)):
        if tabu.inside[variable]:
            flip(sets, row, variable)
