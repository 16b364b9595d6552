"""Features of networks: edges, ancestors, Markov blankets, and conditions on parent sets."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from polybn._core.bitset import Flags, Floats, pack, sizes
from polybn._core.errors import OptionError, unknown
from polybn._core.score_table import ScoreTable
from polybn._graph.network import VariableIndex, as_edges, as_names
from polybn._problem.equivalence import edge_classifier
from polybn._problem.problem import Problem

Edges = Iterable[Sequence[Hashable]]


def edge_probabilities(table: ScoreTable, family_probabilities: Floats) -> Floats:
    """Add up the families' probabilities for each edge, as [parent, child].

    For speed, each byte of the masks is tallied by its 256 values, which are then expanded into bits.
    """
    octets = table.masks.view(np.uint8)[:, : -(-table.variables // 8)]
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    offsets, length = 256 * table.children(), 256 * table.variables
    tallies = [np.bincount(offsets + column, family_probabilities, length).reshape(-1, 256) for column in octets.T]
    probabilities: Floats = np.hstack([tally @ bits for tally in tallies])[:, : table.variables].T.clip(0, 1)
    return probabilities


def compatible_families(problem: Problem, present: Edges, absent: Edges, parents: Mapping[Any, Any] | None) -> Flags:
    """Flag the families that a network can have if it meets the conditions of `Posterior.probability`."""
    index, table = VariableIndex(problem.names), problem.table
    required = index.edge_flags(as_edges("present", present))
    forbidden = index.edge_flags(as_edges("absent", absent))
    if not isinstance(parents, Mapping | None):
        raise OptionError("parents must be a mapping from a variable to all its parents.")
    for child, own in (parents or {}).items():
        required[index[child]] |= index.flags(as_names(own))
        forbidden[index[child]] |= ~index.flags(as_names(own))
    children = table.children()
    compatible: Flags = sizes(pack(required)[children] & ~table.masks | pack(forbidden)[children] & table.masks) == 0
    return compatible


def probably_at_limit(problem: Problem, family_probabilities: Floats) -> list[Hashable]:
    """List the variables that more likely than not have as many parents as `max_parents` allows."""
    children = problem.table.children()
    is_full = sizes(problem.table.masks) == problem.limits[children]
    probabilities = np.bincount(children, np.where(is_full, family_probabilities, 0.0))
    is_limited = problem.limits < problem.rules.allowed.sum(axis=1)
    return list(compress(problem.names, (probabilities > 0.5) & is_limited))


def pair_feature(name: str, problem: Problem) -> Callable[[Flags], Flags]:
    """Return the function that maps a network's edges, as [parent, child], to the pairs that have the feature."""
    features: dict[str, Callable[[Flags], Flags]] = {
        "edge": lambda edges: edges,
        "ancestor": _ancestors,
        "markov_blanket": _markov_blankets,
        "compelled": partial(_compelled, edge_classifier(problem)),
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


def _compelled(reversible: Callable[[list[list[int]]], list[tuple[int, int]]], edges: Flags) -> Flags:
    compelled, parents = edges.copy(), [np.flatnonzero(column).tolist() for column in edges.T]
    for edge in reversible(parents):
        compelled[edge] = False
    return compelled
