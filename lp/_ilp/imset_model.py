"""The imset formulation, after Studený and Haws (2014): the integer variables are the c(T).

There is one for each set that some family can raise to 1. The η are continuous and are there only to carry the scores
and to say which c are possible: by c(T) = Σ { η(i|B) : i ∈ T ⊆ B ∪ i } they impose all the specific inequalities.
Acyclicity is written in c, where the k-cluster inequality of C is

    Σ_{T ⊆ C, |T| > k} (-1)^(|T| - k - 1) C(|T| - 2, k - 1) c(T) ≤ |C| - k.

Equivalent networks are one point here, so the search never branches between them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints, from_pairs, pack, sizes
from polybn._core.errors import CheckError
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.class_members import as_integers, best_member, bits_of, imset_terms
from polybn.lp._ilp.cluster_cuts import ClusterCuts
from polybn.lp._ilp.family_model import BYTES_PER_FAMILY, FamilyModel, Row
from polybn.lp._imsets.essential_graph import essential_arrows
from polybn.lp._imsets.inequality import cluster_weight
from polybn.lp._imsets.vectors import Members, standard_imset, trusted

_BYTES_PER_TERM = 400


def imset_bytes(table: ScoreTable) -> float:
    return table.families * BYTES_PER_FAMILY + _BYTES_PER_TERM * float(np.exp2(sizes(table.masks)).sum())


class ImsetModel(FamilyModel):
    """With `binary`, the η are integer too and give the answer, as a restriction in η needs."""

    def __init__(self, table: ScoreTable, rows: ClusterCuts, *, scip_heuristics: bool, binary: bool = False) -> None:
        super().__init__(table, rows, scip_heuristics=scip_heuristics, binary=binary)

    def _add_variables(self) -> NDArray[Any]:
        terms = imset_terms(self.table)
        self._sets: list[Members] = [frozenset(bits_of(members)) for members in terms]
        pairs = np.array([(row, v) for row, members in enumerate(terms) for v in bits_of(members)], dtype=np.int64)
        self._masks = from_pairs(pairs.ravel()[::2], pairs.ravel()[1::2], len(terms), self.table.variables)
        self._sizes = sizes(self._masks)
        # Adjacencies and immoralities decide the class, so they are branched on first.
        totals = (self._add_total(np.array(own), max(4 - members.bit_count(), 0)) for members, own in terms.items())
        return np.fromiter(totals, dtype=object)

    def _linear(self, rows: ClusterCuts) -> Iterator[Row]:
        for cluster, rank, limit in zip(rows.sets, rows.ranks.tolist(), rows.limits().tolist(), strict=True):
            which = np.flatnonzero(~(self._masks & ~cluster).any(axis=1) & (self._sizes > rank))
            if len(which):
                yield which, [float(cluster_weight(size, rank)) for size in self._sizes[which].tolist()], None, limit

    def chosen(self, solution: Any) -> Ints:
        """Read c, build its essential graph, and direct the undirected edges in the best way that the table allows."""
        if self.binary:
            return super().chosen(solution)
        names = tuple(range(self.table.variables))
        values = (self.scip.getSolVal(solution, variable) for variable in self.row_variables)
        imset: dict[Members, Any] = {
            members: 1 for members, value in zip(self._sets, values, strict=True) if value > 0.5
        }
        into = np.zeros((len(names), len(names)), dtype=bool)
        for parent, child in essential_arrows(imset, names):
            into[child, parent] = True  # type: ignore[index]
        possible, certain, masks = pack(into)[self.children], pack(into & ~into.T)[self.children], self.table.masks
        gains = Counter({0: 1, 2 ** len(names) - 1: -1})
        for members, value in standard_imset(trusted(imset, "characteristic", names))._entries.items():
            gains[sum(1 << name for name in members)] += int(value)
        choice = best_member(self.table, np.flatnonzero(~(masks & ~possible | certain & ~masks).any(axis=1)), gains)
        if choice is None:
            raise CheckError("SCIP's imset has no network in the table. This is a bug in polybn.")
        return choice

    def broken_cluster(self, solution: Any) -> ClusterCuts:
        """Where c is whole, η is an average of graphs that all have that c, and so all break the same clusters."""
        weights = np.array([self.scip.getSolVal(solution, eta) for eta in self.etas])
        support = np.flatnonzero(weights > 1e-9)
        if len(whole := np.flatnonzero(weights > 1 - 1e-4)) == self.table.variables:
            return self._stuck(whole)
        gains: dict[int, float] = defaultdict(float)
        for family, members in zip(support.tolist(), as_integers(self.table.masks[support]), strict=True):
            gains[members] += weights[family]
            gains[members | 1 << int(self.children[family])] -= weights[family]
        graph = best_member(self.table, support, {members: round(gain) for members, gain in gains.items()})
        return self._stuck(support[:0] if graph is None else graph)
