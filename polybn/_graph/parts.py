"""The part of a network around one variable."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Literal, get_args

from polybn._core.errors import unknown
from polybn._graph.network import Network

Part = Literal["neighbours", "markov_blanket", "ancestors"]
PARTS = get_args(Part)


def part_around(network: Network, variable: Hashable, part: Part) -> Network:
    """Return the subgraph on a variable and its neighbours, Markov blanket or ancestors.

    An undirected edge can point either way, so the search for ancestors follows it in both directions.
    """
    if part not in PARTS:
        raise unknown("part", part, PARTS)
    parents: dict[Hashable, list[Hashable]] = {name: [] for name in network.variables}
    for parent, child in network.arcs():
        parents[child].append(parent)
    children = {child for parent, child in network.arcs() if parent == variable}
    members = {variable}
    if part == "ancestors":
        pending = [variable]
        while pending:
            new = set(parents[pending.pop()]) - members
            members |= new
            pending += new
    else:
        members |= {*parents[variable], *children}
    if part == "markov_blanket":
        # A child's other parent is a neighbour already, or the two edges form a v-structure and are directed.
        directed = set(network.edges) - network.undirected
        members |= {parent for parent, child in directed if (variable, child) in directed}
    return subgraph(network, members)


def subgraph(network: Network, members: set[Hashable]) -> Network:
    """Return the network on some of its variables, with all the edges among them."""
    edges = tuple(edge for edge in network.edges if members.issuperset(edge))
    return replace(
        network,
        variables=tuple(name for name in network.variables if name in members),
        edges=edges,
        undirected=network.undirected.intersection(edges),
        types={name: kind for name, kind in network.types.items() if name in members},
        probabilities={edge: network.probabilities[edge] for edge in edges if edge in network.probabilities},
    )


def degrees(network: Network) -> list[tuple[Hashable, int]]:
    """Return each variable that has edges with their number, the highest first."""
    return Counter(end for edge in network.edges for end in edge).most_common()
