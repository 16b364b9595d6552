"""A network by name, as exports, comparisons and pictures take it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from polybn._core.errors import listed
from polybn._graph.constraints import Edge

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Network:
    """Edges (parent, child) among variables.

    Attributes:
        undirected: Those of the edges whose direction is open.
        types: "discrete" or "continuous" for each variable, or empty if that is not known.
        probabilities: The posterior probability of each edge, or empty.
    """

    variables: tuple[Hashable, ...]
    edges: tuple[Edge, ...]
    undirected: frozenset[Edge] = frozenset()
    types: Mapping[Hashable, str] = field(default_factory=dict)
    probabilities: Mapping[Edge, float] = field(default_factory=dict)

    def parents(self) -> dict[Hashable, list[Hashable]]:
        """Each variable's parents, in the order of the variables."""
        place = {name: number for number, name in enumerate(self.variables)}
        parents: dict[Hashable, list[Hashable]] = {name: [] for name in self.variables}
        for parent, child in sorted(self.edges, key=lambda edge: place[edge[0]]):
            parents[child].append(parent)
        return parents

    def size(self) -> str:
        counts = {"variable": len(self.variables), "edge": len(self.edges)}
        return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())

    def type_counts(self) -> str:
        """The types in words, naming the variables of the rarer one."""
        groups = {kind: [name for name in self.types if self.types[name] == kind] for kind in self.types.values()}
        if len(groups) == 1:
            return f"all {next(iter(groups))}"
        rarer, commoner = sorted(groups, key=lambda kind: len(groups[kind]))
        return f"{len(groups[rarer])} {rarer} ({listed(groups[rarer])}), {len(groups[commoner])} {commoner}"

    def directed(self) -> "Network":
        """With each edge in the direction that is listed."""
        return replace(self, undirected=frozenset())

    def arcs(self) -> list[Edge]:
        """The edges, with each undirected one both ways."""
        return [*self.edges, *((child, parent) for parent, child in self.edges if (parent, child) in self.undirected)]

    def graph(self) -> "nx.DiGraph[Any]":
        import networkx as nx  # slow to load, and the command has no use for it

        graph: nx.DiGraph[Any] = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.arcs())
        return graph

    def parent_lists(self) -> dict[Hashable, str]:
        """Each variable's parents in words, with a star where the direction is open."""
        return {
            child: ", ".join(f"{parent}{'*' * ((parent, child) in self.undirected)}" for parent in parents)
            for child, parents in self.parents().items()
        }


def from_arcs(variables: Iterable[Hashable], arcs: Iterable[Edge]) -> Network:
    """The network in which a pair that is joined both ways has one undirected edge."""
    both_ways: dict[Edge, bool] = {}
    for parent, child in dict.fromkeys(arcs):
        second = (child, parent) in both_ways
        both_ways[(child, parent) if second else (parent, child)] = second
    names = dict.fromkeys([*variables, *(name for edge in both_ways for name in edge)])
    return Network(tuple(names), tuple(both_ways), frozenset(edge for edge, both in both_ways.items() if both))
