"""Finding the best DAG of an equivalence class in a score table. Sets are bit masks in Python's integers.

See each family (i|B) as an arc from B to B ∪ i in the lattice of sets. A DAG is then a flow, and its standard imset
gives the net flow out of each set. The integer flows with the same net flows are exactly the equivalent DAGs. A network
matrix is totally unimodular, so the best of them is a basic solution of a linear program.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np
from pyscipopt import LP

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable
from polybn.lp._ilp.scaling import can_reach, objective_scale

# The net flow out of each set, which is u - δ_N + δ_∅.
Flows = Mapping[int, int]


def as_integers(masks: Ints) -> list[int]:
    """Convert each row of words to one integer."""
    return [int.from_bytes(mask.tobytes(), "little") for mask in masks.astype("<i8")]


def bits_of(members: int) -> Iterator[int]:
    """Yield the positions of the set bits, lowest first."""
    while members:
        yield (members & -members).bit_length() - 1
        members &= members - 1


def net_flows(parents: Iterable[int]) -> dict[int, int]:
    """Return the non-zero net flows of the graph with these parent sets."""
    flows: Counter[int] = Counter()
    for child, members in enumerate(parents):
        flows[members] += 1
        flows[members | 1 << child] -= 1
    return {members: flow for members, flow in flows.items() if flow}


def imset_terms(table: ScoreTable, max_size: int | None = None) -> dict[int, list[int]]:
    """Map each set T, of at most `max_size` variables, to the families that are terms of c(T)."""
    terms = defaultdict(list)
    for family, (child, members) in enumerate(zip(table.children().tolist(), as_integers(table.masks), strict=True)):
        parents = [1 << parent for parent in bits_of(members)]
        for size in range(1, max_size or len(parents) + 1):
            for part in combinations(parents, size):
                terms[sum(part) | 1 << child].append(family)
    return dict(terms)


def best_member(table: ScoreTable, candidates: Ints, flows: Flows) -> Ints | None:
    """Return the best choice with these net flows among the candidates (in ascending order), or None."""
    children = np.searchsorted(table.starts, candidates, side="right") - 1
    rows, columns = {members: row for row, members in enumerate(flows)}, []
    for child, members in zip(children.tolist(), as_integers(table.masks[candidates]), strict=True):
        tail, head = (rows.setdefault(end, len(rows)) for end in (members, members | 1 << child))
        columns.append([(tail, 1.0), (head, -1.0)])
    if not columns:
        return None
    lp, right_sides = LP(sense="maximize"), [float(flows.get(members, 0)) for members in rows]
    scale = objective_scale(table.scores[candidates])
    lp.addRows([[] for _ in right_sides], lhss=right_sides, rhss=right_sides)
    lp.addCols(columns, objs=(table.scores[candidates] / scale).tolist())
    lp.solve()
    if not lp.isOptimal():
        return None
    member: Ints = candidates[np.array(lp.getPrimal()) > 0.5]
    if scale > 1:
        remaining = np.union1d(candidates[can_reach(table, table.scores[member].sum())[candidates]], member)
        if objective_scale(table.scores[remaining]) < scale:
            return best_member(table, remaining, flows)
    return member
