"""The convex hull of all DAGs on a few variables, in each of the three encodings."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.errors import OptionError
from polybn._core.public import public
from polybn.lp._imsets.exact_arithmetic import Whole, in_cone, minimise, primitive
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.vectors import (
    Network,
    Space,
    Variables,
    Vector,
    all_keys,
    as_space,
    as_variables,
    subsets,
)
from polybn.lp._polytopes.coordinates import all_dags
from polybn.lp._polytopes.polyhedron import Polyhedron, polyhedron, small_coordinates

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

_MAX_FOR_MATRICES = 8


@public("polybn.lp")
class Polytope(Polyhedron):
    """A `Polyhedron` whose vertices are the DAGs, or their equivalence classes, sparsest first. Made by `polytope`."""

    def dags(self, vertex: Network | None = None) -> "list[nx.DiGraph[Any]]":
        """The DAGs that a vertex stands for, or all of them."""
        import networkx as nx

        names, dags, graphs = self.variables, all_dags(len(self.variables)), []
        for dag in (dags if vertex is None else dags[self._classes[1] == self._number(vertex)]).tolist():
            graph: nx.DiGraph[Any] = nx.DiGraph()
            graph.add_nodes_from(names)
            for child, parents in zip(names, dag, strict=True):
                graph.add_edges_from((name, child) for bit, name in enumerate(names) if parents >> bit & 1)
            graphs.append(graph)
        return graphs

    def neighbours(self, vertex: Network) -> tuple[Vector, ...]:
        """The geometric neighbours of one vertex. This needs no facets, so it reaches 5 variables.

        Flip the 0/1 coordinates so that the vertex is 0. Another vertex is then a neighbour unless it is in the cone
        of the neighbours whose ones are among its own, and those have fewer ones.
        """
        flipped = np.abs(self._points[:, 1:] - self._points[self._number(vertex), 1:])
        masks = [int.from_bytes(row.tobytes()) for row in np.packbits(flipped, axis=1)]
        every, found = set(masks), list[int]()
        for other in np.argsort(flipped.sum(axis=1), kind="stable")[1:].tolist():
            mask = masks[other]
            if any(masks[known] & mask == masks[known] and mask - masks[known] in every for known in found):
                continue  # the sum of two vertices
            ones = np.flatnonzero(flipped[other])
            inside = flipped[[known for known in found if masks[known] & mask == masks[known]]][:, ones]
            if not (inside.any(axis=0).all() and in_cone(inside, np.ones_like(ones))):
                found.append(other)
        return tuple(self.vertices[number] for number in sorted(found))

    @cached_property
    def inclusion_edges(self) -> tuple[tuple[Vector, Vector], ...]:
        """The pairs (sparser, denser) with DAGs that differ in one arrow: the moves of greedy equivalence search."""
        return tuple((self.vertices[first], self.vertices[second]) for first, second in self._inclusions.tolist())

    def inclusion_neighbours(self, vertex: Network) -> tuple[Vector, ...]:
        """The vertices that one arrow more or less leads to."""
        ends = self._inclusions == self._number(vertex)
        return tuple(self.vertices[number] for number in np.sort(self._inclusions[ends[:, ::-1]]))

    @cached_property
    def _classes(self) -> tuple[Ints, Ints]:
        """The vertices as rows, and the vertex of each DAG."""
        dags = all_dags(len(self.variables))
        rows, arrows = self._coordinates.of_dags(dags), np.bitwise_count(dags).sum(axis=1, dtype=np.int64)
        keys = np.column_stack([arrows, np.packbits(1 - rows, axis=1)]).astype(np.uint8, order="C")
        _, first, vertex = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
        return rows[first], vertex

    @cached_property
    def _points(self) -> Whole:
        return self._classes[0]

    @cached_property
    def _inclusions(self) -> Ints:
        count, vertex = len(self.variables), self._classes[1]
        codes = (all_dags(count) << count * np.arange(count)).sum(axis=1)  # ascending
        pairs = []
        for arrow in range(count * count):
            denser = np.flatnonzero(codes >> arrow & 1)
            pairs.append(vertex[np.searchsorted(codes, codes[denser] ^ 1 << arrow)] * len(codes) + vertex[denser])
        return np.column_stack(np.divmod(np.unique(np.concatenate(pairs)), len(codes)))

    @cached_property
    def _numbers(self) -> dict[Vector, int]:
        return {vertex: number for number, vertex in enumerate(self.vertices)}

    def _number(self, vertex: Network) -> int:
        vector = self._coordinates.exact_vector(vertex)
        if vector not in self._numbers:
            raise OptionError(f"This point is not a vertex of the polytope: {vector}.")
        return self._numbers[vector]

    def _lattice(self) -> Ints:
        """Those of a relaxation, less any that are outside."""
        families = ["non-negativity" if self.space == "family" else "specific", "cluster"]
        candidates = polyhedron(self.variables, families, space=self.space)._lattice()
        known = set(map(tuple, self._points.tolist()))
        return candidates[[tuple(row) in known or self._separate(row) is None for row in candidates.tolist()]]

    def _separate(self, point: list[int]) -> Inequality | None:
        """The facet through which the way from the centre to the point leaves.

        Write point - centre as Σ λ (vertex - centre) with λ ≥ 0. The least Σ λ is at most 1 exactly for a point inside,
        and a basic dual solution is a facet.
        """
        count, *total = self._points.sum(axis=0).tolist()
        columns, (scale, *entries) = count * self._points[:, 1:] - total, point
        target = [count * entry - scale * part for entry, part in zip(entries, total, strict=True)]
        # No price exceeds a coefficient of a facet, and by Hadamard's bound none of those reaches this penalty.
        least, duals = minimise(columns, 1, target, len(point) ** len(point))
        if least <= scale:
            return None
        constant = 1 + sum(price * part for price, part in zip(duals, total, strict=True))
        return self._coordinates.inequality(primitive([constant, *(-count * price for price in duals)]))


def polytope(variables: Variables, *, space: Space = "characteristic") -> Polytope:
    """The convex hull of all DAGs. Nothing is computed until it is asked for.

    Args:
        variables: Two to five names, or their number for a, b, c, … Facets and all edges reach four.
        space: "family", "standard" or "characteristic".
    """
    return Polytope(small_coordinates(variables, space))


def transformation(variables: Variables, *, space: Space = "characteristic") -> "pd.DataFrame":
    """The linear part of the map from η, with a row for each non-empty set and a column for each family.

    For c, the rows of single variables are the convexity rows. For u it is the incidence matrix of a directed graph.
    """
    import pandas as pd

    names = as_variables(variables)
    if len(names) > _MAX_FOR_MATRICES or as_space(space) == "family":
        raise OptionError(f"The matrix is that of u or c, for up to {_MAX_FOR_MATRICES} variables.")
    sets, families = subsets(names, 1), all_keys("family", names)
    if space == "standard":
        entries = [
            [(members == parents) - (members == parents | {child}) for child, parents in families] for members in sets
        ]
    else:
        entries = [[int(child in members <= parents | {child}) for child, parents in families] for members in sets]
    return pd.DataFrame(entries, index=pd.Index(sets), columns=pd.Index(families, tupleize_cols=False))
