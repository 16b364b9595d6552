"""Ancestral constraints: directed paths that must be present or absent. Matrices of edges are [child, parent]."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polybn._core.bitset import Flags, from_pairs
from polybn._core.errors import ConstraintError
from polybn._core.score_table import ScoreTable

Pair = tuple[int, int]  # (source, target)


@dataclass(frozen=True)
class Paths:
    """The pairs of variables that a directed path must join, and those that none may join. False if there are none."""

    required: tuple[Pair, ...] = ()
    forbidden: tuple[Pair, ...] = ()

    def __bool__(self) -> bool:
        """Say whether there is any constraint."""
        return bool(self.required or self.forbidden)

    def hold(self, edges: Flags) -> bool:
        """Say whether a network meets the constraints."""
        return self.are_possible(edges, edges)

    def are_possible(self, certain: Flags, possible: Flags) -> bool:
        """Say whether the possible edges have each required path, and the certain edges have no forbidden one."""
        return all(descendants(possible, source)[target] for source, target in self.required) and not any(
            descendants(certain, source)[target] for source, target in self.forbidden
        )


def edge_matrix(parents: Sequence[Collection[int]]) -> Flags:
    """Return the edges of a network that is given as each variable's parents."""
    edges = np.zeros((len(parents), len(parents)), dtype=bool)
    for child, own in enumerate(parents):
        edges[child, list(own)] = True
    return edges


def descendants(edges: Flags, source: int) -> Flags:
    """Mark a variable and all that a directed path leads to from it. With `edges.T`, these are its ancestors."""
    frontier = reached = np.arange(len(edges)) == source
    while frontier.any():
        frontier = edges[:, frontier].any(axis=1) & ~reached
        reached = reached | frontier
    marked: Flags = reached
    return marked


def between(edges: Flags, source: int, target: int) -> Flags:
    """Mark the variables that the source leads to and that lead to the target."""
    return descendants(edges, source) & descendants(edges.T, target)


class Ancestry:
    """The paths that follow from the required paths and from some edges.

    Attributes:
        known: At [v, u], whether u is v or must be an ancestor of v.
    """

    def __init__(self, paths: Paths, edges: Flags) -> None:
        """Take the transitive closure of the required paths and the edges."""
        self.paths, self.known = paths, np.eye(len(edges), dtype=bool)
        for source, target in [*paths.required, *np.argwhere(edges.T).tolist()]:
            self.add(source, target)

    def add(self, source: int, target: int) -> None:
        """Record an edge or a path."""
        self.known[np.ix_(self.known[:, target], self.known[source])] = True

    def allows(self, parent: int, child: int) -> bool:
        """Say whether an edge would close no cycle and no forbidden path."""
        known = self.known
        return not known[parent, child] and not any(
            known[parent, source] and known[target, child] for source, target in self.paths.forbidden
        )

    def cyclic_edges(self) -> Flags:
        """Mark the edges that would close a cycle."""
        return self.known.T

    def completing_edges(self) -> Flags:
        """Mark the edges that would complete a forbidden path."""
        banned = np.zeros_like(self.known)
        for source, target in self.paths.forbidden:
            banned |= np.outer(self.known[target], self.known[:, source])
        return banned


def check_consistent(paths: Paths, required: Flags, names: Sequence[Hashable]) -> None:
    """Raise a `ConstraintError` if the required edges and paths imply a cycle or a forbidden path."""
    for option, pairs in (("ancestors", paths.required), ("non_ancestors", paths.forbidden)):
        if loops := [source for source, target in pairs if source == target]:
            raise ConstraintError(f"A pair in {option} needs two variables, but has {names[loops[0]]!r} twice.")
    links = required.copy()
    for source, target in paths.required:
        links[target, source] = True

    def chain(source: int, target: int) -> str:
        steps = []
        while source != target:
            step = int(np.argmax(links[:, source] & _nearest(links, source, target)))
            kind = "the edge {!r} -> {!r}" if required[step, source] else "a path from {!r} to {!r}"
            steps.append(kind.format(names[source], names[step]))
            source = step
        return " and ".join(steps)

    for source, target in paths.required:
        if descendants(links, target)[source]:
            raise ConstraintError(
                f"ancestors asks for a path from {names[source]!r} to {names[target]!r}. That would close a cycle, "
                f"because the constraints also require {chain(target, source)}."
            )
    for source, target in paths.forbidden:
        if descendants(links, source)[target]:
            raise ConstraintError(
                f"non_ancestors forbids a path from {names[source]!r} to {names[target]!r}, but the constraints "
                f"require {chain(source, target)}."
            )


def _nearest(edges: Flags, source: int, target: int) -> Flags:
    """Mark the variables that are nearer to the target than the source is. A path must lead from the source to it."""
    nearer = np.arange(len(edges)) == target
    while not edges[nearer, source].any():
        nearer |= edges[nearer].any(axis=0)
    marked: Flags = nearer
    return marked


def check_possible(paths: Paths, bans: Mapping[str, Flags], names: Sequence[Hashable]) -> None:
    """Raise a `ConstraintError` if the bans leave no route for a required path. It names only the bans that matter."""

    def blocks(rules: Sequence[str], source: int, target: int) -> bool:
        allowed = np.ones((len(names), len(names)), dtype=bool)
        for rule in rules:
            allowed &= ~bans[rule]
        return not descendants(allowed, source)[target]

    for source, target in paths.required:
        if blocks(rules := list(bans), source, target):
            for rule in reversed(list(bans)):
                if blocks(fewer := [other for other in rules if other != rule], source, target):
                    rules = fewer
            raise ConstraintError(
                f"ancestors asks for a path from {names[source]!r} to {names[target]!r}, but every such path is ruled "
                f"out by {' and '.join(rules)}."
            )


def with_extra_parents(table: ScoreTable, pairs: Sequence[Pair]) -> ScoreTable:
    """Add the source of each pair to every family of its target, at the same score.

    The acyclic choices of the result are the DAGs that fit an order with each source before its target.
    """
    sources, targets = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    extra = from_pairs(targets, sources, table.variables, table.variables)
    return table._replace(masks=table.masks | extra[table.children()])


def implied_order(paths: Paths) -> list[Pair]:
    """Return pairs (earlier, later) that one topological order of any feasible DAG meets all at once.

    Every order has the source of a required path before its target. Some order has all the non-descendants of any one
    variable before it, so the forbidden paths of one source count too, reversed. Those of two sources may not.
    """
    busiest = max(paths.forbidden, key=lambda pair: sum(pair[0] == other[0] for other in paths.forbidden), default=None)
    return [*paths.required, *(pair[::-1] for pair in paths.forbidden if busiest and pair[0] == busiest[0])]
