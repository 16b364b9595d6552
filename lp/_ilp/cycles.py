"""Violated clusters from cycles of heavy arrows, by shortest paths.

Give an arrow of weight x the length 1 - x. On a cycle, each member has no parent in the cycle with a weight of at most
the length of its incoming arrow. So a cycle shorter than 1 is a violated cluster. This finds every cycle of an integer
point, however long it is, where a local search over sets may not.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, flip, word_count
from polybn._core.jit import inlined, kernel

_STEP = 1e-7  # added to each length, so that of two equal cycles the one with fewer arrows wins


class _Graph(NamedTuple):
    """The arrows into variable v are the entries starts[v] to starts[v + 1] - 1."""

    starts: Ints
    parents: Ints
    lengths: Floats


class _Paths(NamedTuple):
    """Dijkstra's search from one root, against the arrows."""

    distances: Floats
    previous: Ints
    frontier: Ints


def short_cycles(arrows: Floats, max_length: float) -> Ints:
    """Return for each variable the mask of its shortest cycle, if that is shorter than `max_length`."""
    variables, (children, parents) = len(arrows), np.nonzero(arrows > 1 - max_length)
    lengths = np.maximum(1 - arrows[children, parents], 0) + _STEP
    graph = _Graph(np.searchsorted(children, np.arange(variables + 1)), parents.copy(), lengths)
    previous, frontier = np.zeros((2, variables), np.int64)
    cycles = np.zeros((variables, word_count(variables)), np.int64)
    _find_cycles(graph, _Paths(np.zeros(variables), previous, frontier), max_length, cycles)
    return cycles[cycles.any(axis=1)]


@kernel
def _find_cycles(graph: _Graph, paths: _Paths, max_length: float, cycles: Ints) -> None:
    for root in range(len(cycles)):
        if _reaches_root(graph, paths, root, max_length):
            member = paths.previous[root]
            while member != root:
                flip(cycles, root, member)
                member = paths.previous[member]
            flip(cycles, root, root)


@inlined
def _reaches_root(graph: _Graph, paths: _Paths, root: int, max_length: float) -> bool:
    distances, previous, frontier = paths
    for variable in range(len(distances)):
        distances[variable] = max_length
    nearest, distance, count = root, 0.0, 0
    while True:
        for arrow in range(graph.starts[nearest], graph.starts[nearest + 1]):
            parent, farther = graph.parents[arrow], distance + graph.lengths[arrow]
            if farther < distances[parent]:
                if distances[parent] == max_length:
                    frontier[count], count = parent, count + 1
                distances[parent], previous[parent] = farther, nearest
        if count == 0:
            return False
        count, place = count - 1, count - 1
        for other in range(count):
            if distances[frontier[other]] < distances[frontier[place]]:
                place = other
        nearest, distance, frontier[place] = frontier[place], distances[frontier[place]], frontier[count]
        if nearest == root:
            return True
