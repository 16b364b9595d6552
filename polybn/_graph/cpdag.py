"""Which edges all equivalent networks share, among those that meet the constraints.

Equivalent DAGs have the same skeleton and v-structures. Fix those, fix each edge whose reverse is ruled out, and apply
the four rules of Meek (1995) until none fires: he shows that this directs exactly the edges that all such DAGs share.
"""

from collections.abc import Callable, Sequence
from itertools import combinations


def reversible_edges(
    parents: Sequence[Sequence[int]], may_reverse: Callable[[int, int], bool], limits: Sequence[int]
) -> list[tuple[int, int]]:
    """The edges (parent, child) of a DAG that stay undirected. A variable that is full takes no further parent."""
    adjacent = [set(family) for family in parents]
    for child, family in enumerate(parents):
        for parent in family:
            adjacent[parent].add(child)
    fixed = [
        {p for p in family if not may_reverse(p, child) or any(q != p and q not in adjacent[p] for q in family)}
        for child, family in enumerate(parents)
    ]

    def is_forced(tail: int, head: int) -> bool:
        beside = [other for other in fixed[head] if other in adjacent[tail]]
        return (
            len(fixed[tail]) >= limits[tail]
            or any(other not in adjacent[head] for other in fixed[tail])
            or any(tail in fixed[other] for other in beside)
            or any(second not in adjacent[first] for first, second in combinations(set(beside) - fixed[tail], 2))
            or any(far in adjacent[tail] and far not in adjacent[head] for other in beside for far in fixed[other])
        )

    # The rules are sound, so they can only direct an edge as the DAG does.
    while True:
        undirected = [(p, child) for child, family in enumerate(parents) for p in family if p not in fixed[child]]
        forced = [edge for edge in undirected if is_forced(*edge)]
        if not forced:
            return undirected
        for parent, child in forced:
            fixed[child].add(parent)
