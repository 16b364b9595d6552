"""The inequalities of ancestral constraints. Each says that at least one of some families is chosen.

A required path from a to b enters every set S that holds b and not a. So some member of S has a parent outside S. The
most violated of these is near a minimum cut, with the weight of each edge as its capacity.

A DAG has no path from a to b exactly when it stays acyclic with the edge b -> a added. So it meets the cluster
inequalities of the table in which every family of a has the extra parent b. The edges from the source to the target of
each required path may be added too, because they change no variable's descendants. Two forbidden paths need two such
tables, since their extra edges together may close a cycle.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from polybn._core.bitset import Flags, Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._graph.ancestral import Paths, between, descendants, with_extra_parents
from polybn.lp._ilp.separation import Point

_FLOW_UNITS = 10**6  # SciPy's maximum flow needs whole capacities
_VIOLATION = 1e-2
_CLUSTERS_PER_PATH = 5


class PathCuts:
    """Finds violated inequalities among some families of a table. Each is returned as flags on those families."""

    def __init__(self, table: ScoreTable, paths: Paths) -> None:
        self.table, self.paths, self.children = table, paths, table.children()
        self._reversed = [with_extra_parents(table, [*paths.required, pair[::-1]]) for pair in paths.forbidden]

    def on(self, families: Ints) -> "PathCuts":
        """Return the cuts for the table of only these families."""
        return PathCuts(self.table.subset(families), self.paths)

    def violated_by(self, choice: Ints) -> list[Flags]:
        """Return inequalities that a choice violates. There is none exactly when it meets the constraints."""
        edges, rows = np.zeros((self.table.variables,) * 2, dtype=bool), []
        edges[self.children[choice]] = unpack(self.table.masks[choice], self.table.variables)
        for source, target in self.paths.required:
            if not (reached := descendants(edges, source))[target]:
                rows += [self._entering(~reached), self._entering(descendants(edges.T, target))]
        for (source, target), table in zip(self.paths.forbidden, self._reversed, strict=True):
            if (cycle := between(edges, source, target)).any():
                rows.append(self._first_in(cycle, table))
        return rows

    def separate(self, weights: Floats) -> list[Flags]:
        """Return inequalities that a fractional point violates. Some may be missed."""
        variables, support = self.table.variables, np.flatnonzero(weights > 1e-6)
        arrows, rows = np.zeros((variables, variables)), []
        np.add.at(arrows, self.children[support], unpack(self.table.masks[support], variables) * weights[support, None])
        capacities = np.rint(_FLOW_UNITS * arrows.T).astype(np.int32)
        for source, target in self.paths.required:
            spare = (capacities - maximum_flow(csr_array(capacities), source, target).flow.toarray()).T > 0
            near_source, near_target = ~descendants(spare, source), descendants(spare.T, target)
            rows.append(self._entering(near_source))
            if (near_source != near_target).any():
                rows.append(self._entering(near_target))
        for (source, target), table in zip(self.paths.forbidden, self._reversed, strict=True):
            clusters = unpack(Point(table, support, weights[support]).violated_clusters().sets, variables)
            own = clusters[clusters[:, source] & clusters[:, target]]
            found = [self._first_in(cluster, table) for cluster in own]
            rows += sorted(found, key=lambda row: weights[row].sum())[:_CLUSTERS_PER_PATH]
        return [row for row in rows if weights[row].sum() < 1 - _VIOLATION]

    def _entering(self, members: Flags) -> Flags:
        """Mark the members' families that have a parent outside the set."""
        row: Flags = members[self.children] & (self.table.masks & ~pack(members)).any(axis=1)
        return row

    def _first_in(self, cluster: Flags, table: ScoreTable) -> Flags:
        """Mark the members' families that have no parent in the cluster."""
        row: Flags = cluster[self.children] & ~(table.masks & pack(cluster)).any(axis=1)
        return row
