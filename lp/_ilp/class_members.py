"""Equivalence classes within a table of families, with sets as Python's integers.

A family (i|B) is an arc from B to B ∪ i in the lattice of sets, and the standard imset says how much flow each set
gains or loses. The whole flows with the gains of one DAG are exactly the DAGs equivalent to it. A network matrix is
totally unimodular, so the best of them is a basic solution of a linear program.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np
from pyscipopt import LP

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable

# By set: the families that it is the parents of, less those that it is the whole of. This is u - δ_N + δ_∅.
Gains = Mapping[int, int]


def as_integers(masks: Ints) -> list[int]:
    return [int.from_bytes(mask.tobytes(), "little") for mask in masks.astype("<i8")]


def bits_of(members: int) -> Iterator[int]:
    while members:
        yield (members & -members).bit_length() - 1
        members &= members - 1


def gains_of(parents: Iterable[int]) -> dict[int, int]:
    gains: Counter[int] = Counter()
    for child, members in enumerate(parents):
        gains[members] += 1
        gains[members | 1 << child] -= 1
    return {members: gain for members, gain in gains.items() if gain}


def imset_terms(table: ScoreTable, largest: int | None = None) -> dict[int, list[int]]:
    """For each set T, of at most the largest size, the families that count in c(T)."""
    terms = defaultdict(list)
    for family, (child, members) in enumerate(zip(table.children().tolist(), as_integers(table.masks), strict=True)):
        parents = [1 << parent for parent in bits_of(members)]
        for size in range(1, largest or len(parents) + 1):
            for part in combinations(parents, size):
                terms[sum(part) | 1 << child].append(family)
    return dict(terms)


def best_member(table: ScoreTable, candidates: Ints, gains: Gains) -> Ints | None:
    """The best choice among some families, in ascending order, that has these gains. None if there is none."""
    children = np.searchsorted(table.starts, candidates, side="right") - 1
    rows, columns = {members: row for row, members in enumerate(gains)}, []
    for child, members in zip(children.tolist(), as_integers(table.masks[candidates]), strict=True):
        tail, head = (rows.setdefault(end, len(rows)) for end in (members, members | 1 << child))
        columns.append([(tail, 1.0), (head, -1.0)])
    if not columns:
        return None
    flow, sides = LP(sense="maximize"), [float(gains.get(members, 0)) for members in rows]
    flow.addRows([[] for _ in sides], lhss=sides, rhss=sides)
    flow.addCols(columns, objs=table.scores[candidates].tolist())
    flow.solve()
    if not flow.isOptimal():
        return None
    return candidates[np.array(flow.getPrimal()) > 0.5]
