"""The inequalities that keep a choice of families acyclic.

In any DAG, the first k members of a set C (in a topological order) have fewer than k parents in C. So

    Σ { η(v|B) : v ∈ C, |B ∩ C| ≥ k }  ≤  |C| - k.

This is the *packing* form of the k-cluster inequality. Given that each variable has one family, it is equivalent to the
*covering* form Σ { η(v|B) : v ∈ C, |B ∩ C| < k } ≥ k, which has far fewer terms when C is large.

k = 1 gives the cluster inequalities of Jaakkola and others (2010), which the 0/1 points of cyclic graphs violate.
k = |C| - 1 gives c(C) ≤ 1, the upper bound of the characteristic imset.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, has, overlap, sizes, unpack
from polybn._core.jit import kernel
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING


class ClusterCuts(NamedTuple):
    """Some k-cluster inequalities: the bit mask of each set C, and its k."""

    sets: Ints
    k: Ints

    @property
    def size(self) -> int:
        """The number of cuts."""
        return len(self.k)

    def limits(self) -> Ints:
        """Return the right-hand sides of the packing form."""
        return sizes(self.sets) - self.k

    def pick(self, which: Ints) -> "ClusterCuts":
        """Return the cuts at these positions."""
        return ClusterCuts(self.sets[which], self.k[which])

    def joined(self, other: "ClusterCuts") -> "ClusterCuts":
        """Return these cuts followed by the others."""
        return ClusterCuts(np.concatenate([self.sets, other.sets]), np.concatenate([self.k, other.k]))


class LagrangianBound(NamedTuple):
    """Dual values for some cuts. A DAG scores at most `bound` minus the reduced costs of its families."""

    cuts: ClusterCuts
    duals: Floats
    bound: float
    reduced_costs: Floats

    def family_bounds(self) -> Floats:
        """Return for each family an upper bound on the DAGs that use it, allowing for rounding."""
        return self.bound - self.reduced_costs * (1 - ROUNDING)


def no_cuts(table: ScoreTable) -> ClusterCuts:
    """Return an empty set of cuts, with masks as wide as the table's."""
    return ClusterCuts(table.masks[:0].copy(), np.zeros(0, dtype=np.int64))


def incidence(cuts: ClusterCuts, children: Ints, masks: Ints) -> Flags:
    """Return the packing form: entry [cut, i] says whether the family (children[i] | masks[i]) is a term."""
    counts = np.empty((cuts.size, len(children)), dtype=bool)
    _incidence(cuts, children, masks, counts)
    return counts


def sparser_forms(cuts: ClusterCuts, children: Ints, masks: Ints) -> tuple[Flags, Flags]:
    """Return the terms of each cut in the form that has fewer, and whether that is the covering form."""
    counts = incidence(cuts, children, masks)
    covers = child_in_cluster(cuts, children) & ~counts
    covering = covers.sum(axis=1) < counts.sum(axis=1)
    return np.where(covering[:, None], covers, counts), covering


def child_in_cluster(cuts: ClusterCuts, children: Ints) -> Flags:
    """Return a matrix whose entry [cut, i] says whether children[i] is in the cut's set."""
    return unpack(cuts.sets, 64 * cuts.sets.shape[1])[:, children]


@kernel
def _incidence(cuts: ClusterCuts, children: Ints, masks: Ints, counts: Flags) -> None:
    for cut in range(len(cuts.k)):
        for family in range(len(children)):
            counts[cut, family] = (
                has(cuts.sets, cut, children[family]) and overlap(masks, family, cuts.sets, cut) >= cuts.k[cut]
            )


def lagrangian(table: ScoreTable, cuts: ClusterCuts, duals: Floats) -> LagrangianBound:
    """Compute the upper bound that some dual values give on the score of every DAG.

    Subtract from each family's score the duals y of the cuts in which it is a term. For any y ≥ 0, a DAG's score is at
    most Σ y·limit plus the adjusted scores of its families. So the bound does not depend on an LP solver's tolerances.
    """
    adjusted = table.scores.copy()
    _subtract_duals(table, cuts, duals, adjusted)
    best = np.maximum.reduceat(adjusted, table.starts[:-1])
    used, reduced_costs = np.flatnonzero(duals > 0), np.repeat(best, np.diff(table.starts)) - adjusted
    constant = duals @ cuts.limits()
    # Large duals cancel in the sum, so add the most that rounding can have lost.
    rounding = (len(used) + table.variables) * np.finfo(float).eps * (np.abs(best).sum() + constant)
    return LagrangianBound(cuts.pick(used), duals[used], float(best.sum() + constant + rounding), reduced_costs)


@kernel
def _subtract_duals(table: ScoreTable, cuts: ClusterCuts, duals: Floats, adjusted: Floats) -> None:
    for variable in range(len(table.starts) - 1):
        first, end = table.starts[variable], table.starts[variable + 1]
        masks, values = table.masks[first:end], adjusted[first:end]
        for cut in range(len(duals)):
            if duals[cut] > 0 and has(cuts.sets, cut, variable):
                dual, k = duals[cut], cuts.k[cut]
                for family in range(len(values)):
                    values[family] -= dual if overlap(masks, family, cuts.sets, cut) >= k else 0.0
