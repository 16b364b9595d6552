"""The inequalities that keep a choice of families acyclic.

In any DAG, the first k members of a set C (in a topological order) have fewer than k parents in C. So

    Σ { η(v|B) : v ∈ C, |B ∩ C| ≥ k }  ≤  |C| - k.

With the convexity rows this is the same as its *covering* form, Σ { η(v|B) : v ∈ C, |B ∩ C| < k } ≥ k, which has far
fewer terms when C is large.

Rank k = 1 gives the cluster inequalities of Jaakkola and others (2010), which the 0/1 points of cyclic graphs violate.
Rank k = |C| - 1 gives c(C) ≤ 1, the upper bound of the characteristic imset.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, has, overlap, sizes, unpack
from polybn._core.jit import kernel
from polybn._core.score_table import ScoreTable


class ClusterCuts(NamedTuple):
    sets: Ints
    ranks: Ints

    @property
    def size(self) -> int:
        return len(self.ranks)

    def limits(self) -> Ints:
        return sizes(self.sets) - self.ranks

    def pick(self, which: Ints) -> "ClusterCuts":
        return ClusterCuts(self.sets[which], self.ranks[which])

    def joined(self, other: "ClusterCuts") -> "ClusterCuts":
        return ClusterCuts(np.concatenate([self.sets, other.sets]), np.concatenate([self.ranks, other.ranks]))


class LagrangianBound(NamedTuple):
    """Prices on rows, the bound that they give, and for each family how much lower it is for the DAGs that use it."""

    rows: ClusterCuts
    duals: Floats
    bound: float
    reduced_costs: Floats


def no_rows(table: ScoreTable) -> ClusterCuts:
    return ClusterCuts(table.masks[:0].copy(), np.zeros(0, dtype=np.int64))


def incidence(rows: ClusterCuts, children: Ints, masks: Ints) -> Flags:
    """Entry [row, i] says whether the family (children[i] | masks[i]) counts in a row."""
    counts = np.empty((rows.size, len(children)), dtype=bool)
    _incidence(rows, children, masks, counts)
    return counts


def sparser_forms(rows: ClusterCuts, children: Ints, masks: Ints) -> tuple[Flags, Flags]:
    """The terms of each row in whichever form has fewer, and whether that is the covering form."""
    counts = incidence(rows, children, masks)
    covers = members(rows, children) & ~counts
    covering = covers.sum(axis=1) < counts.sum(axis=1)
    return np.where(covering[:, None], covers, counts), covering


def members(rows: ClusterCuts, children: Ints) -> Flags:
    return unpack(rows.sets, 64 * rows.sets.shape[1])[:, children]


@kernel
def _incidence(rows: ClusterCuts, children: Ints, masks: Ints, counts: Flags) -> None:
    for row in range(len(rows.ranks)):
        for family in range(len(children)):
            counts[row, family] = (
                has(rows.sets, row, children[family]) and overlap(masks, family, rows.sets, row) >= rows.ranks[row]
            )


def lagrangian(table: ScoreTable, rows: ClusterCuts, duals: Floats) -> LagrangianBound:
    """The bound that some prices put on the score of every DAG.

    For any prices y ≥ 0, a DAG's score is at most Σ y·limit + Σ (score - the prices of the rows it counts in) over its
    families. This holds however the prices were found, so the bound owes nothing to an LP solver's tolerances.
    """
    priced = table.scores.copy()
    _charge(table, rows, duals, priced)
    best = np.maximum.reduceat(priced, table.starts[:-1])
    used, reduced_costs = np.flatnonzero(duals > 0), np.repeat(best, np.diff(table.starts)) - priced
    return LagrangianBound(rows.pick(used), duals[used], float(best.sum() + duals @ rows.limits()), reduced_costs)


@kernel
def _charge(table: ScoreTable, rows: ClusterCuts, duals: Floats, priced: Floats) -> None:
    for variable in range(len(table.starts) - 1):
        first, end = table.starts[variable], table.starts[variable + 1]
        masks, values = table.masks[first:end], priced[first:end]
        for row in range(len(duals)):
            if duals[row] > 0 and has(rows.sets, row, variable):
                price, rank = duals[row], rows.ranks[row]
                for family in range(len(values)):
                    values[family] -= price * (overlap(masks, family, rows.sets, row) >= rank)
