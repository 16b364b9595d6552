"""The CPDAG: which edges have the same direction in all equivalent DAGs that meet the constraints.

Equivalent DAGs have the same skeleton and v-structures. Direct the edges of the v-structures, and each edge whose
reverse is not allowed. Then apply the four rules of Meek (1995) until none applies. He shows that this directs exactly
the edges that all such DAGs share.
"""

from collections.abc import Callable, Sequence
from itertools import combinations


def reversible_edges(
    parents: Sequence[Sequence[int]], may_reverse: Callable[[int, int], bool], limits: Sequence[int]
) -> list[tuple[int, int]]:
    """Return the edges (parent, child) of a DAG that are undirected in its CPDAG.

    Args:
        parents: The indexes of each variable's parents.
        may_reverse: Given (parent, child), whether the constraints allow that edge to be turned round.
        limits: Each variable's parent limit. No edge can be turned towards a variable that has reached it.
    """
    adjacent = _adjacent(parents)
    directed = [
        {p for p in family if not may_reverse(p, child) or any(q != p and q not in adjacent[p] for q in family)}
        for child, family in enumerate(parents)
    ]
    return undirected_arcs(parents, directed, limits)


def undirected_arcs(
    arcs: Sequence[Sequence[int]], fixed: list[set[int]], limits: Sequence[int]
) -> list[tuple[int, int]]:
    """Apply Meek's rules to a partly directed graph, and return the arcs (parent, child) that stay undirected.

    Args:
        arcs: Each variable's possible parents. An undirected edge may be listed in one direction or in both.
        fixed: Each variable's parents whose edge is directed. The rules add to these sets.
        limits: Each variable's parent limit.
    """
    adjacent = _adjacent(arcs)

    def is_open(tail: int, head: int) -> bool:
        return tail not in fixed[head] and head not in fixed[tail]

    def is_forced(tail: int, head: int) -> bool:
        beside = [other for other in fixed[head] if other in adjacent[tail]]
        return (
            len(fixed[tail]) >= limits[tail]
            or any(other not in adjacent[head] for other in fixed[tail])  # rule 1
            or any(tail in fixed[other] for other in beside)  # rule 2
            # rules 3 and 4
            or any(second not in adjacent[first] for first, second in combinations(set(beside) - fixed[tail], 2))
            or any(far in adjacent[tail] and far not in adjacent[head] for other in beside for far in fixed[other])
        )

    pending = set(range(len(arcs)))  # the variables whose incoming arcs have to be looked at
    while pending:
        child = pending.pop()
        for parent in arcs[child]:
            if is_open(parent, child) and is_forced(parent, child):
                fixed[child].add(parent)
                pending.update([child], adjacent[child])
    return [(parent, child) for child, family in enumerate(arcs) for parent in family if is_open(parent, child)]


def _adjacent(parents: Sequence[Sequence[int]]) -> list[set[int]]:
    adjacent = [set(family) for family in parents]
    for child, family in enumerate(parents):
        for parent in family:
            adjacent[parent].add(child)
    return adjacent
