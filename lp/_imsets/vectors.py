"""Three encodings of a DAG G over the variables N, and the maps η → u ↔ c between them.

    family vector          η(i|B) = 1 if B is the parent set of i
    standard imset         u = δ_N - δ_∅ + Σ η(i|B) (δ_B - δ_{B ∪ i})
    characteristic imset   c(T) = 1 - Σ_{S ⊇ T} u(S) = Σ { η(i|B) : i ∈ T, T - i ⊆ B },   for |T| ≥ 2

The maps are affine, so they also apply to fractional points. Integers and fractions stay exact.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from polybn._core.errors import OptionError, listed, unknown
from polybn._core.public import public
from polybn.lp._imsets.notation import number_text, term_text
from polybn.lp._imsets.spaces import (
    EMPTY,
    Key,
    Members,
    Names,
    Number,
    Space,
    Variables,
    as_key,
    as_number,
    as_space,
    as_variables,
    in_order,
    names_in,
    nonzero_sums,
    subsets,
)

Network = Any  # a networkx.DiGraph, a Result, (parent, child) pairs, or a Vector


@public("polybn.lp")
class Vector(Mapping[Key, Number]):
    """A point in one of the three spaces: a hashable mapping of its non-zero entries. Any other entry reads as 0.

    Args:
        entries: The value of each coordinate. A key is a set of names, or a pair (child, set of parents) in the
            family space.
        space: "family", "standard" or "characteristic".
        variables: The names of all variables, or their number, which stands for a, b, c, …

    Attributes:
        space: The space of the point.
        variables: The names of all variables, as a tuple.

    Raises:
        OptionError: A key is not a coordinate of the space, or a value is not a finite number.

    Examples:
        >>> point = polybn.lp.Vector({("a", "b"): 0.5}, space="characteristic", variables=3)
        >>> point["b", "a"], point["a", "c"]
        (0.5, 0)
    """

    _entries: dict[Key, Number]

    def __init__(self, entries: Mapping[Any, Number], *, space: Space, variables: Variables) -> None:
        self.space, self.variables = as_space(space), as_variables(variables)
        self._entries = nonzero_sums((as_key(key, space), as_number(value)) for key, value in entries.items())
        self._check_names(self._entries)

    def _check_names(self, keys: Iterable[Key]) -> None:
        if unknown_names := names_in(keys, self.space).difference(self.variables):
            raise unknown("variable", min(unknown_names, key=str), self.variables)

    def __getitem__(self, key: Key) -> Number:
        key = as_key(key, self.space)
        if key not in self._entries:
            self._check_names([key])
        return self._entries.get(key, 0)

    def __contains__(self, key: object) -> bool:
        try:
            return as_key(key, self.space) in self._entries
        except OptionError:
            return False

    def get(self, key: Key, default: Any = None) -> Any:
        """Return an entry if it is non-zero.

        Args:
            key: A coordinate.
            default: What to return if the entry is zero, or if `key` is not a coordinate.

        Returns:
            The entry, or `default`.

        Examples:
            >>> imset = polybn.lp.characteristic_imset([("a", "b"), ("b", "c")])
            >>> imset.get(("a", "b")), imset.get(("a", "c"))
            (1, None)
        """
        return self._entries[as_key(key, self.space)] if key in self else default

    def __iter__(self) -> Iterator[Key]:
        return iter(in_order(self._entries, self.space, self.variables))

    def __len__(self) -> int:
        return len(self._entries)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Vector):
            same_space = (self.space, set(self.variables)) == (other.space, set(other.variables))
            return same_space and self._entries == other._entries
        return self._entries == other

    def __hash__(self) -> int:
        return hash(frozenset(self._entries.items()))

    def __str__(self) -> str:
        texts = (
            f"{term_text(key, self.space, self.variables, parsable=False)} = {number_text(self[key])}" for key in self
        )
        return ", ".join(texts) or "0"

    def __repr__(self) -> str:
        return f"<Vector: {self}>"


def unchecked_vector(entries: dict[Key, Any], space: Space, variables: Names) -> Vector:
    """Build a vector without validation, from entries that are well formed and non-zero."""
    vector = Vector.__new__(Vector)
    vars(vector).update(_entries=entries, space=space, variables=variables)
    return vector


def entries_of(vector: Vector) -> dict[Key, Number]:
    """Return a vector's own dictionary, which is faster to read: it neither sorts nor validates keys."""
    return vector._entries  # noqa: SLF001 (a function, so that it is not a public member of the class)


def family_vector(network: Network) -> Vector:
    """Encode a directed graph as its family vector η.

    Args:
        network: A `networkx.DiGraph`, a result, a list of (parent, child) pairs, or a vector in the family space.
            The graph may have cycles.

    Returns:
        A vector with the entry 1 at (child, frozenset of parents) for each variable.

    Raises:
        OptionError: `network` is an imset or is not a graph, or a variable is its own parent.

    Examples:
        >>> polybn.lp.family_vector([("a", "b"), ("c", "b")])
        <Vector: η(a|∅) = 1, η(b|ac) = 1, η(c|∅) = 1>
    """
    if isinstance(network, Vector):
        if network.space != "family":
            raise OptionError("An imset has no family vector, because equivalent DAGs share one imset. Pass a DAG.")
        return network
    graph = _as_graph(network)
    return unchecked_vector({(node, frozenset(graph.pred[node])): 1 for node in graph}, "family", tuple(graph))


def standard_imset(network: Network) -> Vector:
    """Encode a DAG as its standard imset u, or map a point of another space to u.

    Args:
        network: A `networkx.DiGraph`, a result, a list of (parent, child) pairs, or a `Vector` in any space.

    Returns:
        A vector whose keys are frozensets of names. For a DAG with n variables it has at most 2n entries.

    Raises:
        OptionError: `network` is not a graph or a vector, or the graph has a cycle.

    Examples:
        >>> polybn.lp.standard_imset([("a", "b"), ("c", "b")])
        <Vector: u(∅) = 1, u(a) = -1, u(c) = -1, u(ac) = 1>
    """
    point = as_vector(network)
    if point.space == "standard":
        return point
    terms: list[tuple[Members, Number]] = [(frozenset(point.variables), 1), (EMPTY, -1)]
    if point.space == "family":
        for (child, parents), weight in entries_of(point).items():
            terms += [(parents, weight), (parents | {child}, -weight)]
    else:  # the imset of the empty graph, minus the Möbius inverse of c
        terms += [(EMPTY, len(point.variables)), *((frozenset([name]), -1) for name in point.variables)]
        for members, value in entries_of(point).items():
            terms += [(part, value if len(members - part) % 2 else -value) for part in subsets(members)]
    return unchecked_vector(nonzero_sums(terms), "standard", point.variables)


def characteristic_imset(network: Network) -> Vector:
    """Encode a DAG as its characteristic imset c, or map a point of another space to c.

    Args:
        network: A `networkx.DiGraph`, a result, a list of (parent, child) pairs, or a `Vector` in any space.

    Returns:
        A vector whose keys are frozensets of two or more names. A variable with k parents adds 2^k - 1 entries.

    Raises:
        OptionError: `network` is not a graph or a vector, the graph has a cycle, or a variable has over 20 parents.

    Examples:
        >>> polybn.lp.characteristic_imset([("a", "b"), ("c", "b")])
        <Vector: c(ab) = 1, c(bc) = 1, c(abc) = 1>
    """
    point = as_vector(network)
    if point.space == "characteristic":
        return point
    entries = entries_of(point).items()
    if point.space == "family":
        terms = [(part | {child}, weight) for (child, parents), weight in entries for part in subsets(parents, 1)]
    else:  # c is the sum of δ_N - u over supersets
        difference = nonzero_sums([(frozenset(point.variables), 1), *((key, -value) for key, value in entries)])
        terms = [(part, value) for members, value in difference.items() for part in subsets(members, 2)]
    return unchecked_vector(nonzero_sums(terms), "characteristic", point.variables)


def in_space(network: Network, space: Space) -> Vector:
    """Encode a network in the named space."""
    maps = {"family": family_vector, "standard": standard_imset, "characteristic": characteristic_imset}
    return maps[space](network)


def as_vector(network: Network, names: Names | None = None) -> Vector:
    """Return a vector unchanged, or the family vector of an acyclic graph.

    If the graph has only some of the variables in `names`, the others are added without edges.
    """
    if isinstance(network, Vector):
        return network
    import networkx as nx

    graph = _as_graph(network)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [parent for parent, _ in nx.find_cycle(graph)]
        raise OptionError(f"The graph has a cycle through {listed(cycle)}. To encode it anyway, use family_vector.")
    vector = family_vector(graph)
    if names is None or not set(graph) < set(names):
        return vector
    isolated = {(name, EMPTY): 1 for name in names if name not in graph}
    return unchecked_vector(entries_of(vector) | isolated, "family", names)


def _as_graph(network: Network) -> Any:
    import networkx as nx

    graph = getattr(network, "dag", network)
    if isinstance(graph, list | tuple | set) and all(isinstance(e, list | tuple) and len(e) == 2 for e in graph):
        graph = nx.DiGraph([tuple(edge) for edge in graph])
    if not isinstance(graph, nx.DiGraph):
        raise OptionError(
            f"A network must be a networkx.DiGraph, a result, a list of (parent, child) pairs or a polybn.lp.Vector, "
            f"not this {type(network).__name__}."
        )
    if loops := list(nx.nodes_with_selfloops(graph)):
        raise OptionError(f"The variable {loops[0]!r} is its own parent. Remove that edge.")
    return graph
