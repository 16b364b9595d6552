"""Features of a network as flags on pairs of variables, and of families as flags on the table."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from polybn._core.bitset import Flags, Floats, pack, sizes
from polybn._core.errors import OptionError, unknown
from polybn._core.score_table import ScoreTable
from polybn._graph.constraints import VariableIndex, as_edges, as_names
from polybn._graph.cpdag import reversible_edges
from polybn._problem.problem import Problem

Edges = Iterable[Sequence[Hashable]]


def edge_chances(table: ScoreTable, shares: Floats) -> Floats:
    """[parent, child], from the probabilities of the families. Each byte of the masks is tallied on its own."""
    octets = table.masks.view(np.uint8)[:, : -(-table.variables // 8)]
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    cells = 256 * table.children()
    tallies = [np.bincount(cells + column, shares, 256 * table.variables).reshape(-1, 256) for column in octets.T]
    chances: Floats = np.hstack([tally @ bits for tally in tallies])[:, : table.variables].T.clip(0, 1)
    return chances


def meeting(problem: Problem, present: Edges, absent: Edges, parents: Mapping[Any, Any] | None) -> Flags:
    """The families that a network with this modular feature can have."""
    numbers, table = VariableIndex(problem.names), problem.table
    needed = numbers.edge_flags(as_edges("present", present))
    banned = numbers.edge_flags(as_edges("absent", absent))
    if not isinstance(parents, Mapping | None):
        raise OptionError("parents must be a mapping from a variable to all its parents.")
    for child, own in (parents or {}).items():
        needed[numbers[child]] |= numbers.flags(as_names(own))
        banned[numbers[child]] |= ~numbers.flags(as_names(own))
    children = table.children()
    meets: Flags = sizes(pack(needed)[children] & ~table.masks | pack(banned)[children] & table.masks) == 0
    return meets


def pair_feature(name: str, problem: Problem) -> Callable[[Flags], Flags]:
    """A function from a network's edges [parent, child] to the pairs that have the feature."""
    rules = problem.rules
    features: dict[str, Callable[[Flags], Flags]] = {
        "edge": lambda edges: edges,
        "ancestor": _ancestors,
        "markov_blanket": _markov_blankets,
        "compelled": partial(_compelled, rules.allowed & ~rules.required.T, problem.limits.tolist()),
    }
    if name not in features:
        raise unknown("feature", name, features)
    return features[name]


def _ancestors(edges: Flags) -> Flags:
    reached = edges.copy()
    for middle in range(len(reached)):
        reached[reached[:, middle]] |= reached[middle]
    return reached


def _markov_blankets(edges: Flags) -> Flags:
    blankets: Flags = (edges | edges.T | edges @ edges.T) & ~np.eye(len(edges), dtype=bool)
    return blankets


def _compelled(turnable: Flags, limits: list[int], edges: Flags) -> Flags:
    compelled, parents = edges.copy(), [np.flatnonzero(column).tolist() for column in edges.T]
    for edge in reversible_edges(parents, lambda tail, head: turnable[tail, head], limits):
        compelled[edge] = False
    return compelled
