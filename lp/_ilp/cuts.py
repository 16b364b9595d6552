"""The inequalities that keep a choice of families acyclic.

In any DAG, the first k members of a set C (in a topological order) have fewer than k parents in C. So

    Σ { η(v|B) : v ∈ C, |B ∩ C| ≥ k }  ≤  |C| - k.

This is the *packing* form of the k-cluster inequality. Given that each variable has one family, it is equivalent to the
*covering* form Σ { η(v|B) : v ∈ C, |B ∩ C| < k } ≥ k, which has far fewer terms when C is large.

k = 1 gives the cluster inequalities of Jaakkola and others (2010), which the 0/1 points of cyclic graphs violate.
k = |C| - 1 gives c(C) ≤ 1, the upper bound of the characteristic imset.

A *local cut* has a table of whole numbers a(v, S), for each member v and subset S of a small set C:

    Σ { a(v, B ∩ C) η(v|B) : v ∈ C }  ≤  the most that any DAG on C reaches.
"""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Floats, Ints, has, overlap, popcount, sizes, unpack
from polybn._core.jit import inlined, int64, kernel
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING

MAX_LOCAL_MEMBERS = 9
TABLE_SHAPE = (MAX_LOCAL_MEMBERS, 2**MAX_LOCAL_MEMBERS)
_ROWS_PER_VARIABLE = 20

Coefficients = NDArray[np.int16]


class Cuts(NamedTuple):
    """Some inequalities.

    Attributes:
        sets: The bit mask of each set C.
        k: The k of each k-cluster inequality, and 0 for each local cut.
        tables: For each local cut in turn, a(v, S). Both v and the bits of S are ranks among the members.
        local_limits: For each local cut in turn, its right-hand side.
    """

    sets: Ints
    k: Ints
    tables: Coefficients
    local_limits: Ints

    @property
    def size(self) -> int:
        """The number of cuts."""
        return len(self.k)

    def limits(self) -> Ints:
        """Return the right-hand sides of the packing form."""
        limits = sizes(self.sets) - self.k
        limits[self.k == 0] = self.local_limits
        return limits

    def pick(self, which: Ints) -> "Cuts":
        """Return the cuts at these positions."""
        local = np.cumsum(self.k == 0)[which[self.k[which] == 0]] - 1
        return Cuts(self.sets[which], self.k[which], self.tables[local], self.local_limits[local])

    def joined(self, *others: "Cuts") -> "Cuts":
        """Return these cuts followed by the others."""
        return Cuts._make(np.concatenate([getattr(cuts, name) for cuts in (self, *others)]) for name in self._fields)

    def without(self, other: "Cuts") -> "Cuts":
        """Return the cuts that are not among the others."""
        known = set(other.keys())
        return self.pick(np.flatnonzero([key not in known for key in self.keys()]))

    def keys(self) -> list[tuple[bytes, int]]:
        """Return for each cut a value that an equal cut has too, and almost no other."""
        tables = iter(self.tables)
        return [
            (members.tobytes(), k or zlib.crc32(next(tables).data))
            for members, k in zip(self.sets, self.k.tolist(), strict=True)
        ]


class LagrangianBound(NamedTuple):
    """Dual values for some cuts. A DAG scores at most `bound` minus the reduced costs of its families."""

    cuts: Cuts
    duals: Floats
    bound: float
    reduced_costs: Floats

    def family_bounds(self) -> Floats:
        """Return for each family an upper bound on the DAGs that use it, allowing for rounding."""
        return self.bound - self.reduced_costs * (1 - ROUNDING)

    def first_rows(self, variables: int) -> Cuts:
        """Return the cuts that an LP should start with. If they are many, keep those with the largest duals."""
        return self.cuts.pick(np.sort(np.argsort(-self.duals, kind="stable")[: _ROWS_PER_VARIABLE * variables]))

    def clusters(self) -> tuple[Cuts, Floats]:
        """Return the k-cluster inequalities and their duals, without the local cuts."""
        which = np.flatnonzero(self.cuts.k)
        return self.cuts.pick(which), self.duals[which]


def cluster_cuts(sets: Ints, k: Ints) -> Cuts:
    """Return the k-cluster inequalities of these sets."""
    return Cuts(sets, k, np.zeros((0, *TABLE_SHAPE), np.int16), np.zeros(0, np.int64))


def no_cuts(table: ScoreTable) -> Cuts:
    """Return an empty set of cuts, with masks as wide as the table's."""
    return cluster_cuts(table.masks[:0].copy(), np.zeros(0, dtype=np.int64))


def coefficients(cuts: Cuts, children: Ints, masks: Ints) -> Coefficients:
    """Return the packing form: entry [cut, i] is the coefficient of the family (children[i] | masks[i])."""
    matrix = np.zeros((cuts.size, len(children)), dtype=np.int16)
    _fill_coefficients(cuts, children, masks, matrix)
    return matrix


def sparser_forms(cuts: Cuts, children: Ints, masks: Ints) -> tuple[Coefficients, Flags]:
    """Return the coefficients of each cut in the form that has fewer terms, and whether that is the covering form."""
    packing, members = coefficients(cuts, children, masks), _child_in_set(cuts, children)
    covering = (cuts.k > 0) & (members.sum(axis=1) < 2 * packing.sum(axis=1))
    return packing ^ (members & covering[:, None]), covering


def in_forms(cuts: Cuts, covering: Flags, children: Ints, masks: Ints) -> Coefficients:
    """Return the coefficients of each cut in the given form."""
    return coefficients(cuts, children, masks) ^ (_child_in_set(cuts, children) & covering[:, None])


def _child_in_set(cuts: Cuts, children: Ints) -> Flags:
    return unpack(cuts.sets, 64 * cuts.sets.shape[1])[:, children]


@kernel
def _fill_coefficients(cuts: Cuts, children: Ints, masks: Ints, matrix: Coefficients) -> None:
    local = 0
    for cut in range(len(cuts.k)):
        for family in range(len(children)):
            if has(cuts.sets, cut, children[family]):
                matrix[cut, family] = coefficient(cuts, cut, local, children[family], masks, family)
        local += cuts.k[cut] == 0


@inlined
def coefficient(cuts: Cuts, cut: int, local: int, child: int, masks: Ints, family: int) -> int:
    """Return the coefficient of a member's family. `local` is the number of local cuts before this cut."""
    if cuts.k[cut]:
        return int64(overlap(masks, family, cuts.sets, cut) >= cuts.k[cut])
    return int64(cuts.tables[local, rank_in(cuts.sets, cut, child), ranks_in(cuts.sets, cut, masks, family)])


@inlined
def rank_in(sets: Ints, row: int, variable: int) -> int:
    """Return how many members of sets[row] are below the variable."""
    rank: int = popcount(sets[row, variable >> 6] & ~(-1 << (variable & 63)))
    for word in range(variable >> 6):
        rank += popcount(sets[row, word])
    return rank


@inlined
def ranks_in(sets: Ints, row: int, masks: Ints, family: int) -> int:
    """Return a word with a bit at the rank of each of the family's parents that is in sets[row]."""
    ranks = below = 0
    for word in range(masks.shape[1]):
        shared = masks[family, word] & sets[row, word]
        while shared:
            ranks |= 1 << below + popcount(sets[row, word] & ~shared & (shared - 1))
            shared &= shared - 1
        below += popcount(sets[row, word])
    return ranks


def lagrangian(table: ScoreTable, cuts: Cuts, duals: Floats) -> LagrangianBound:
    """Compute the upper bound that some dual values give on the score of every DAG.

    For any duals y ≥ 0, a DAG's score is at most Σ y·limit plus the adjusted scores of its families. So the bound does
    not depend on an LP solver's tolerances.
    """
    adjusted = adjusted_scores(table, cuts, duals)
    best = np.maximum.reduceat(adjusted, table.starts[:-1])
    used, reduced_costs = np.flatnonzero(duals > 0), np.repeat(best, np.diff(table.starts)) - adjusted
    constant = duals @ cuts.limits()
    # Large duals cancel in the sum, so add the most that rounding can have lost.
    rounding = (len(used) + table.variables) * np.finfo(float).eps * (np.abs(best).sum() + constant)
    return LagrangianBound(cuts.pick(used), duals[used], float(best.sum() + constant + rounding), reduced_costs)


def adjusted_scores(table: ScoreTable, cuts: Cuts, duals: Floats) -> Floats:
    """Return each family's score, less the dual of each cut times the family's coefficient in the packing form."""
    adjusted = table.scores.copy()
    _subtract_duals(table, cuts, duals, adjusted)
    return adjusted


@kernel
def _subtract_duals(table: ScoreTable, cuts: Cuts, duals: Floats, adjusted: Floats) -> None:
    for variable in range(len(table.starts) - 1):
        first, end = table.starts[variable], table.starts[variable + 1]
        masks, values, local = table.masks[first:end], adjusted[first:end], 0
        for cut in range(len(duals)):
            if duals[cut] > 0 and has(cuts.sets, cut, variable):
                dual = duals[cut]
                for family in range(len(values)):
                    values[family] -= dual * coefficient(cuts, cut, local, variable, masks, family)
            local += cuts.k[cut] == 0
