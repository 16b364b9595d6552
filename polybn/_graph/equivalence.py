"""The CPDAG of a network by name, with or without constraints."""

from collections.abc import Hashable, Sequence

from polybn._core.errors import DataError
from polybn._graph.ancestral import Paths, edge_matrix
from polybn._graph.constraints import Constraints, parent_rules, paths_of
from polybn._graph.cpdag import reversible_edges, undirected_arcs
from polybn._graph.network import Edge, Network, VariableIndex, find_cycle
from polybn._graph.path_cpdag import reversible_under


class EdgeRules:
    """Which edges the constraints allow, and whose direction the interventions tell."""

    def __init__(
        self, constraints: Constraints | None, variables: Sequence[Hashable], targets: Sequence[Sequence[Hashable]] = ()
    ) -> None:
        """Check the constraints against the variables. None allows every edge. `targets` is as in `Network`."""
        self._groups = {name: group for group, names in enumerate(targets) for name in names}
        self._index = VariableIndex(variables)
        self._rules = None if constraints is None else parent_rules(constraints, variables)
        self._constraints = constraints or Constraints()

    def paths(self, variables: Sequence[Hashable]) -> Paths:
        """Return the ancestral constraints, by the indexes in a network's own list of the variables."""
        return paths_of(self._constraints, variables)

    def allows(self, parent: Hashable, child: Hashable) -> bool:
        """Whether a network may have this edge: it is not banned, and its reverse is not required."""
        if self._rules is None:
            return True
        tail, head = self._index[parent], self._index[child]
        return bool(self._rules.allowed[head, tail] and not self._rules.required[tail, head])

    def may_reverse(self, parent: Hashable, child: Hashable) -> bool:
        """Whether both directions are allowed, and no experiment set exactly one of the two."""
        is_set_alike = self._groups.get(parent) == self._groups.get(child)
        return is_set_alike and self.allows(parent, child) and self.allows(child, parent)


def cpdag_arcs(network: Network, rules: EdgeRules, role: str) -> set[Edge]:
    """Return the arcs of a network's CPDAG, with an undirected edge in both directions.

    A directed edge that the rules do not allow stays as it is. `role` names the network in the error for a cycle.
    """
    if cycle := find_cycle(edge for edge in network.edges if edge not in network.undirected):
        raise DataError(f"The {role} graph has a cycle: {cycle}.")
    names, index = network.variables, VariableIndex(network.variables)
    no_limits = [len(names)] * len(names)
    if not network.undirected:
        parents = [[index[parent] for parent in family] for family in network.parents().values()]
        reversible = reversible_edges(
            parents, lambda tail, head: rules.may_reverse(names[tail], names[head]), no_limits
        )
        if (paths := rules.paths(names)) and paths.hold(edge_matrix(parents)):
            reversible = reversible_under(paths, parents, reversible, no_limits)
        return {*network.edges, *((names[head], names[tail]) for tail, head in reversible)}

    # The network is a CPDAG already. Only the rules can direct more of its edges, and Meek's rules follow from those.
    arcs = set(network.arcs())
    banned = {(a, b) for a, b in arcs if (b, a) in arcs and rules.allows(b, a) and not rules.allows(a, b)}
    if not banned:
        return arcs
    arcs -= banned
    possible: list[list[int]] = [[] for _ in names]
    fixed: list[set[int]] = [set() for _ in names]
    for parent, child in network.arcs():
        if (parent, child) in arcs:
            possible[index[child]].append(index[parent])
        if (child, parent) not in arcs:
            fixed[index[child]].add(index[parent])
    undirected = undirected_arcs(possible, fixed, no_limits)
    directed = [(tail, head) for head, tails in enumerate(fixed) for tail in tails]
    return {(names[tail], names[head]) for tail, head in (*directed, *undirected)}
