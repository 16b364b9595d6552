"""Which edges are reversible when the equivalent DAGs must also meet ancestral constraints.

Meek's rules know only single edges, so this is a search: direct one edge, apply the rules, and go back if a required
path is no longer possible or a forbidden one is certain. The connected sets of undirected edges can be directed
independently of each other. Only those that may lie on a constrained path are searched.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from polybn._core.bitset import Flags
from polybn._core.errors import warn
from polybn._graph.ancestral import Pair, Paths, between, descendants, edge_matrix
from polybn._graph.cpdag import undirected_arcs
from polybn._graph.network import find_cycle

_MAX_STEPS = 2000  # for one edge; the question is NP-hard


def reversible_under(
    paths: Paths, parents: Sequence[Sequence[int]], candidates: list[Pair], limits: Sequence[int]
) -> list[Pair]:
    """Return the candidates (parent, child) that some equivalent DAG has reversed while it meets the constraints.

    The DAG must meet them itself. The candidates are its undirected edges if the paths are left aside.
    """
    edges = edge_matrix(parents)
    free = np.zeros_like(edges)
    for parent, child in candidates:
        free[child, parent] = free[parent, child] = True
    on_paths, searched = np.zeros_like(free), np.zeros(len(parents), dtype=bool)
    for source, target in (*paths.required, *paths.forbidden):
        inside = between(edges | free, source, target)
        on_paths |= free & np.outer(inside, inside)
    for variable in np.flatnonzero(on_paths.any(axis=1)).tolist():
        searched |= descendants(free, variable)

    search, undecided = _Orientations(paths, edges, free & searched, on_paths, limits), 0
    turned = free & ~searched
    for parent, child in candidates:
        if not turned[parent, child]:
            if (other := search.with_edge(child, parent)) is not None:
                turned |= other
            undecided += other is None and search.steps > _MAX_STEPS
    if undecided:
        warn(
            "cpdag-undecided",
            f"The CPDAG directs {undecided} edges for which it was too hard to decide whether the ancestral "
            "constraints allow the reverse.",
        )
    return [(parent, child) for parent, child in candidates if turned[parent, child]]


class _Orientations:
    """The equivalent DAGs that differ from `edges` only in the `free` ones. Edges `on_paths` are directed first."""

    def __init__(self, paths: Paths, edges: Flags, free: Flags, on_paths: Flags, limits: Sequence[int]) -> None:
        self.paths, self.edges, self.free, self.on_paths, self.limits = paths, edges, free, on_paths, limits
        self.arcs = [np.flatnonzero(flags).tolist() for flags in edges | free]
        self.steps = 0

    def with_edge(self, parent: int, child: int) -> Flags | None:
        """Return a feasible DAG with this edge, or None if there is none or the steps ran out."""
        fixed = [set(np.flatnonzero(flags).tolist()) for flags in self.edges & ~self.free]
        pending, self.steps = [(fixed, parent, child)], 0
        while pending and self.steps <= _MAX_STEPS:
            self.steps += 1
            earlier, tail, head = pending.pop()
            fixed = [set(own) for own in earlier]
            fixed[head].add(tail)
            open_arcs = undirected_arcs(self.arcs, fixed, self.limits)
            certain = edge_matrix(fixed)
            if not self.paths.are_possible(certain, certain | self.free & ~certain.T):
                continue
            if open_arcs:
                tail, head = max(open_arcs, key=lambda arc: (self.on_paths[arc], self.edges[arc[::-1]]))
                pending += [(fixed, head, tail), (fixed, tail, head)]
            elif self._is_equivalent(fixed):
                return certain
        return None

    def _is_equivalent(self, parents: list[set[int]]) -> bool:
        """Test a full orientation. Parent limits can force edges that Meek's rules would not allow."""
        adjacent = self.edges | self.edges.T
        return (
            all(len(own) <= limit for own, limit in zip(parents, self.limits, strict=True))
            and all(
                adjacent[first, second] or (self.edges[child, first] and self.edges[child, second])
                for child, own in enumerate(parents)
                for first, second in combinations(own, 2)
            )
            and not find_cycle((parent, child) for child, own in enumerate(parents) for parent in own)
        )
