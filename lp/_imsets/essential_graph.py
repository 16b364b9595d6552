"""From a characteristic imset back to graphs (Studený, Hemmecke and Lindner, 2010).

c(T) = 1 exactly when some member of T has all the others as parents. So the pairs give the skeleton, and a triple with
c = 1 and one pair missing is an immorality. Those two decide the equivalence class.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any

from polybn._core.errors import OptionError
from polybn._graph.cpdag import reversible_edges
from polybn.lp._imsets.vectors import Members, Names, Network, as_vector, characteristic_imset, standard_imset, trusted

if TYPE_CHECKING:
    import networkx as nx

Arrow = tuple[Hashable, Hashable]


def essential_graph(network: Network) -> "nx.DiGraph[Any]":
    """The essential graph of an imset, or of a DAG through its imset. An undirected edge goes both ways."""
    import networkx as nx

    imset = characteristic_imset(network)
    graph: nx.DiGraph[Any] = nx.DiGraph()
    graph.add_nodes_from(imset.variables)
    graph.add_edges_from(essential_arrows(imset._entries, imset.variables))
    return graph


def markov_equivalent(first: Network, second: Network) -> bool:
    """Whether two DAGs state the same independences: whether their imsets are equal.

    A variable that only one of them has counts as isolated in the other.
    """
    one, other = as_vector(first), as_vector(second)
    if set(one.variables) == set(other.variables):
        return standard_imset(one) == standard_imset(other)  # the shorter imset where parents are many
    return characteristic_imset(one)._entries == characteristic_imset(other)._entries


def essential_arrows(imset: dict[Members, Any], names: Names) -> list[Arrow]:
    """Both arrows for an undirected edge. Raises unless the entries are those of some DAG's characteristic imset."""
    parents = _some_member([members for members in imset if len(members) <= 3], names)
    if parents is None or characteristic_imset(trusted(dict.fromkeys(parents.items(), 1), "family", names)) != imset:
        raise OptionError("This is not the imset of any DAG, so it has no essential graph.")
    number = {name: position for position, name in enumerate(names)}
    numbered = [sorted(number[parent] for parent in parents[name]) for name in names]
    lines = reversible_edges(numbered, lambda tail, head: True, [len(names)] * len(names))
    arrows = [(parent, child) for child, family in enumerate(numbered) for parent in family]
    return [(names[tail], names[head]) for tail, head in (*arrows, *(line[::-1] for line in lines))]


def _some_member(small_sets: Iterable[Members], names: Names) -> dict[Hashable, Members] | None:
    """The parents in one DAG of the class, by peeling off sinks (Dor and Tarsi, 1992).

    A variable can be last exactly when the triples that hold it are those that it forms with two of its neighbours.
    """
    holding: dict[Hashable, set[Members]] = defaultdict(set)
    for members in small_sets:
        for name in members:
            holding[name].add(members - {name})
    parents: dict[Hashable, Members] = {}
    while len(parents) < len(names):
        placed = len(parents)
        for name in (name for name in reversed(names) if name not in parents):
            others = {rest for rest in holding[name] if not any(other in parents for other in rest)}
            neighbours = frozenset(other for rest in others if len(rest) == 1 for other in rest)
            if {rest for rest in others if len(rest) == 2} == set(map(frozenset, combinations(neighbours, 2))):
                parents[name] = neighbours
        if len(parents) == placed:
            return None
    return parents
