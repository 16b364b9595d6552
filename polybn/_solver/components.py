"""Splitting a table into independent parts.

A cycle lies within one strong component of the graph of candidate parents. So the components, in topological order,
are layers in the sense of Koivisto and Sood (2004, section 6.1), and the finest ones: they refine any layers that the
user gave. A parent from another component is always available, so it is dropped from the masks (their equation 10).
That can make a family useless, which removes candidate edges and may split the component again.
"""

from dataclasses import dataclass

import numpy as np

from polybn._core.bitset import Flags, Ints, is_subset, pack, unpack
from polybn._core.jit import kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext

# A family is compared with this many better ones at most. Missing a useless one costs only time.
_RIVALS = 128


@dataclass(frozen=True)
class Component:
    """Some variables of a table as a table of their own, with each variable's best score shifted to 0."""

    table: ScoreTable
    variables: Ints
    families: Ints  # the number of each family in the whole table


def single_component(table: ScoreTable) -> Component:
    shifted = table.scores - table.scores[table.starts[:-1]][table.children()]
    return Component(
        ScoreTable(table.starts, table.masks, shifted), np.arange(table.variables), np.arange(table.families)
    )


def split(table: ScoreTable, context: RunContext) -> list[Component]:
    """The parts of two or more variables, smallest first. Every other variable can take its best family."""
    parts, pending = [], [single_component(table)]
    while pending:
        context.check()
        part = _without_useless(pending.pop())
        for component in _strong_components(part.table.candidate_parents(), context):
            if len(component) == part.table.variables:
                parts.append(part)
            else:
                pending.append(_project(part, component))
    return sorted(parts, key=lambda part: (part.table.variables, part.variables[0]))


def _strong_components(candidates: Flags, context: RunContext) -> list[Ints]:
    """Those of two or more variables. Two variables share one when each reaches the other (Warshall's closure)."""
    reached = pack(candidates)
    for variable in range(len(reached)):
        context.check()
        reached[(reached[:, variable >> 6] >> (variable & 63) & 1) == 1] |= reached[variable]
    flags = unpack(reached, len(reached))
    mutual = flags & flags.T
    return [np.flatnonzero(mutual[first]) for first in np.unique(mutual.argmax(axis=1)[mutual.diagonal()])]


def _project(part: Component, members: Ints) -> Component:
    table = part.table
    ranges = [np.arange(table.starts[member], table.starts[member + 1]) for member in members]
    masks = np.concatenate([pack(unpack(table.masks[families], table.variables)[:, members]) for families in ranges])
    families = np.concatenate(ranges)
    projected = ScoreTable(np.cumsum([0, *map(len, ranges)]), masks, table.scores[families])
    return Component(projected, part.variables[members], part.families[families])


def _without_useless(part: Component) -> Component:
    useful = np.zeros(part.table.families, dtype=bool)
    _mark_useful(part.table, useful, np.empty((_RIVALS, part.table.masks.shape[1]), dtype=np.int64))
    kept = np.flatnonzero(useful)
    return Component(part.table.subset(kept), part.variables, part.families[kept])


@kernel
def _mark_useful(table: ScoreTable, useful: Flags, rivals: Ints) -> None:
    """A family is useless if one that comes before it has a subset of its parents."""
    for variable in range(len(table.starts) - 1):
        count = 0
        for family in range(table.starts[variable], table.starts[variable + 1]):
            rival = 0
            while rival < count and not is_subset(rivals, rival, table.masks, family):
                rival += 1
            if rival < count:
                continue
            useful[family] = True
            if count < len(rivals):
                for word in range(rivals.shape[1]):
                    rivals[count, word] = table.masks[family, word]
                count += 1
