"""The imset formulation, after Studený and Haws (2014): the integer variables are the c(T).

There is one for each set that some family can raise to 1. The η are continuous. They carry the scores, and they
determine which c are possible: by c(T) = Σ { η(i|B) : i ∈ T ⊆ B ∪ i } they impose all the specific inequalities.
Acyclicity is written in c, where the k-cluster inequality of C is

    Σ_{T ⊆ C, |T| > k} (-1)^(|T| - k - 1) C(|T| - 2, k - 1) c(T) ≤ |C| - k.

Equivalent networks are one point here, so the search never branches between them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints, from_pairs, pack, sizes
from polybn._core.errors import CheckError
from polybn._core.score_table import ScoreTable
from polybn._runtime.cost_model import ILP_BYTES_PER_IMSET_TERM
from polybn.lp._ilp.class_members import as_integers, best_member, bits_of, imset_terms
from polybn.lp._ilp.cuts import Cuts
from polybn.lp._ilp.family_model import FamilyModel, Row
from polybn.lp._imsets.cluster import cluster_weight
from polybn.lp._imsets.essential_graph import essential_arrows
from polybn.lp._imsets.spaces import Members
from polybn.lp._imsets.vectors import entries_of, standard_imset, unchecked_vector


class ImsetModel(FamilyModel):
    """The model with integer c(T). With `binary`, the η are integer too, as a side constraint in η requires."""

    @staticmethod
    def memory(table: ScoreTable) -> float:
        """Estimate the bytes of the model, before any cuts."""
        return FamilyModel.memory(table) + ILP_BYTES_PER_IMSET_TERM * float(np.exp2(sizes(table.masks)).sum())

    def __init__(self, table: ScoreTable, cuts: Cuts, *, scip_heuristics: bool, binary: bool = False) -> None:
        super().__init__(table, cuts, scip_heuristics=scip_heuristics, binary=binary)

    def _add_variables(self) -> NDArray[Any]:
        terms = imset_terms(self.table)
        self._sets: list[Members] = [frozenset(bits_of(members)) for members in terms]
        pairs = np.array([(row, v) for row, members in enumerate(terms) for v in bits_of(members)], dtype=np.int64)
        self._masks = from_pairs(pairs.ravel()[::2], pairs.ravel()[1::2], len(terms), self.table.variables)
        self._sizes = sizes(self._masks)
        # Adjacencies and immoralities decide the class, so they are branched on first.
        totals = (self._add_total(np.array(own), max(4 - members.bit_count(), 0)) for members, own in terms.items())
        return np.fromiter(totals, dtype=object)

    def _as_rows(self, cuts: Cuts) -> Iterator[Row]:
        for cluster, k, limit in zip(cuts.sets, cuts.k.tolist(), cuts.limits().tolist(), strict=True):
            which = np.flatnonzero(~(self._masks & ~cluster).any(axis=1) & (self._sizes > k))
            if len(which):
                yield which, [float(cluster_weight(size, k)) for size in self._sizes[which].tolist()], None, limit

    def chosen(self, solution: Any) -> Ints:
        """Read c, build its essential graph, and direct the undirected edges in the best way that the table allows."""
        if self.binary:
            return super().chosen(solution)
        names = tuple(range(self.table.variables))
        is_one = [self.scip.getSolVal(solution, variable) > 0.5 for variable in self.cut_variables]
        imset: dict[Members, Any] = dict.fromkeys(compress(self._sets, is_one), 1)
        into = np.zeros((len(names), len(names)), dtype=bool)
        for parent, child in essential_arrows(imset, names):
            into[child, parent] = True  # type: ignore[index]
        possible, certain, masks = pack(into)[self.children], pack(into & ~into.T)[self.children], self.table.masks
        flows = Counter({0: 1, 2 ** len(names) - 1: -1})
        for members, value in entries_of(standard_imset(unchecked_vector(imset, "characteristic", names))).items():
            flows[sum(1 << name for name in members)] += int(value)
        fits_graph = ~((masks & ~possible) | (certain & ~masks)).any(axis=1)
        choice = best_member(self.table, np.flatnonzero(fits_graph), flows)
        if choice is None:
            raise CheckError("SCIP's imset has no network in the table. This is a bug in polybn.")
        return choice

    def violated_cluster(self, solution: Any) -> Cuts:
        """Return one cut that a solution with integer c violates, or no cut if it is acyclic.

        Its η is an average of graphs that all have that c. They all violate the same clusters, so one is tested.
        """
        weights = self.weights_in(solution)
        support = np.flatnonzero(weights > 1e-9)
        if len(integral := np.flatnonzero(weights > 1 - 1e-4)) == self.table.variables:
            return self._cyclic_part(integral)
        flows: dict[int, float] = defaultdict(float)
        for family, members in zip(support.tolist(), as_integers(self.table.masks[support]), strict=True):
            flows[members] += weights[family]
            flows[members | 1 << int(self.children[family])] -= weights[family]
        graph = best_member(self.table, support, {members: round(flow) for members, flow in flows.items()})
        return self._cyclic_part(support[:0] if graph is None else graph)
