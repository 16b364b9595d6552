"""Three encodings of a DAG G over the variables N, and the maps η → u ↔ c between them.

    family vector          η(i|B) = 1 if B is the parent set of i
    standard imset         u = δ_N - δ_∅ + Σ η(i|B) (δ_B - δ_{B ∪ i})
    characteristic imset   c(T) = 1 - Σ_{S ⊇ T} u(S) = Σ { η(i|B) : i ∈ T, T - i ⊆ B },   for |T| ≥ 2

The maps are affine, so they take fractional points too, and whole numbers and fractions stay exact.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Literal, get_args

from polybn._core.errors import OptionError, listed, unknown, whole_number
from polybn._core.public import public
from polybn.lp._imsets.notation import number_text, term_text

Space = Literal["family", "standard", "characteristic"]
Number = int | Fraction | float
Names = tuple[Hashable, ...]
Members = frozenset[Hashable]
Key = Any  # a frozenset of names; in the family space a pair (child, frozenset of parents)
Variables = int | Iterable[Hashable]
Network = Any  # a networkx.DiGraph, a Result, (parent, child) pairs, or a Vector

SPACES = get_args(Space)
EMPTY: Members = frozenset()
_MAX_EXPANDED = 20  # the largest set whose subsets are listed
_ROUNDING = 1e-9


@public("polybn.lp")
class Vector(Mapping[Key, Number]):
    """A point of one of the three spaces, as a mapping that holds its non-zero entries. Any other entry reads as 0.

    Args:
        entries: Values by set of names; in the family space by (child, set of parents).
        space: "family", "standard" or "characteristic".
        variables: The names, or their number for a, b, c, …
    """

    def __init__(self, entries: Mapping[Any, Number], *, space: Space, variables: Variables) -> None:
        self.space, self.variables = as_space(space), as_variables(variables)
        self._entries: dict[Key, Number] = summed(
            (as_key(key, space), as_number(value)) for key, value in entries.items()
        )
        for name in mentioned(self._entries, space).difference(self.variables):
            raise unknown("variable", name, self.variables)

    def __getitem__(self, key: Key) -> Number:
        key = as_key(key, self.space)
        if key not in self._entries:
            for name in mentioned([key], self.space).difference(self.variables):
                raise unknown("variable", name, self.variables)
        return self._entries.get(key, 0)

    def __contains__(self, key: object) -> bool:
        try:
            return as_key(key, self.space) in self._entries
        except OptionError:
            return False

    def get(self, key: Key, default: Any = None) -> Any:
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
            f"{term_text(key, self.space, self.variables, readable=False)} = {number_text(self[key])}" for key in self
        )
        return ", ".join(texts) or "0"

    def __repr__(self) -> str:
        return f"<Vector: {self}>"


def family_vector(network: Network) -> Vector:
    """η of a directed graph, which may have cycles, or of a result's DAG. Keys are (child, frozenset of parents)."""
    if isinstance(network, Vector):
        if network.space != "family":
            raise OptionError("An imset has no family vector, since equivalent networks share it.")
        return network
    graph = _as_graph(network)
    return trusted({(node, frozenset(graph.pred[node])): 1 for node in graph}, "family", tuple(graph))


def standard_imset(network: Network) -> Vector:
    """u of a DAG, a result, or a point of any space. That of a DAG has at most 2n entries."""
    point = as_vector(network)
    if point.space == "standard":
        return point
    terms: list[tuple[Members, Number]] = [(frozenset(point.variables), 1), (EMPTY, -1)]
    if point.space == "family":
        for (child, parents), weight in point._entries.items():
            terms += [(parents, weight), (parents | {child}, -weight)]
    else:  # the empty graph's imset, and the Möbius inverse of c
        terms += [(EMPTY, len(point.variables)), *((frozenset([name]), -1) for name in point.variables)]
        for members, value in point._entries.items():
            terms += [(part, value if len(members - part) % 2 else -value) for part in subsets(members)]
    return trusted(summed(terms), "standard", point.variables)


def characteristic_imset(network: Network) -> Vector:
    """c of a DAG, a result, or a point of any space. A variable with k parents adds up to 2^k - 1 entries."""
    point = as_vector(network)
    if point.space == "characteristic":
        return point
    if point.space == "family":
        families = point._entries.items()
        terms = [(part | {child}, weight) for (child, parents), weight in families for part in subsets(parents, 1)]
    else:
        excess = summed([(frozenset(point.variables), 1), *((key, -value) for key, value in point._entries.items())])
        terms = [(part, value) for members, value in excess.items() for part in subsets(members, 2)]
    return trusted(summed(terms), "characteristic", point.variables)


def in_space(network: Network, space: Space) -> Vector:
    maps = {"family": family_vector, "standard": standard_imset, "characteristic": characteristic_imset}
    return maps[space](network)


def as_vector(network: Network, names: Names | None = None) -> Vector:
    """A vector as it is, or the family vector of a graph that has no cycle.

    If the graph has only some of `names`, the others are isolated.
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
    return trusted(vector._entries | {(name, EMPTY): 1 for name in names if name not in graph}, "family", names)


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
    for node in nx.nodes_with_selfloops(graph):
        raise OptionError(f"The variable {node!r} is its own parent.")
    return graph


def trusted(entries: dict[Key, Any], space: Space, variables: Names) -> Vector:
    """A vector from entries that are known to be well formed and non-zero."""
    vector = Vector.__new__(Vector)
    vector._entries, vector.space, vector.variables = entries, space, variables
    return vector


def summed(terms: Iterable[tuple[Key, Any]]) -> dict[Key, Any]:
    """The non-zero totals by key. Floats that cancel but for rounding count as zero."""
    totals: dict[Key, Any] = defaultdict(int)
    largest: dict[Key, float] = defaultdict(float)
    for key, value in terms:
        totals[key] += value
        if isinstance(value, float):
            largest[key] = max(largest[key], abs(value))
    return {key: whole_if_so(total) for key, total in totals.items() if abs(total) > _ROUNDING * largest.get(key, 0)}


def whole_if_so(value: Any) -> Any:
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else value


def subsets(members: Iterable[Hashable], least: int = 0) -> list[Members]:
    """Smallest first."""
    names = tuple(members)
    if len(names) > _MAX_EXPANDED:
        raise OptionError(f"This needs all subsets of {len(names)} variables, and {_MAX_EXPANDED} is the most.")
    return [frozenset(part) for size in range(least, len(names) + 1) for part in combinations(names, size)]


def all_keys(space: Space, names: Names) -> list[Key]:
    if space == "family":
        return [(child, parents) for child in names for parents in subsets(n for n in names if n != child)]
    return subsets(names, 2 if space == "characteristic" else 0)


def in_order(keys: Iterable[Key], space: Space, names: Names) -> list[Key]:
    """In the order of `all_keys`."""
    position = {name: number for number, name in enumerate(names)}

    def rank(members: Members) -> tuple[int, list[int]]:
        return len(members), sorted(position[name] for name in members)

    return sorted(keys, key=(lambda key: (position[key[0]], rank(key[1]))) if space == "family" else rank)


def mentioned(keys: Iterable[Key], space: Space) -> set[Hashable]:
    return {name for key in keys for name in ({key[0], *key[1]} if space == "family" else key)}


def renamed(key: Key, space: Space, new: Mapping[Hashable, Hashable]) -> Key:
    if space == "family":
        return new[key[0]], frozenset(new[name] for name in key[1])
    return frozenset(new[name] for name in key)


def as_space(space: Any) -> Space:
    if space not in SPACES:
        raise unknown("space", space, SPACES)
    known: Space = space
    return known


def as_variables(variables: Variables) -> Names:
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        count = whole_number("The number of variables", variables, least=1)
        return tuple("abcdefghijklmnopqrstuvwxyz"[:count] if count <= 26 else range(count))
    names = tuple(sorted(variables, key=repr) if isinstance(variables, set | frozenset) else variables)
    if not names or len(set(names)) < len(names):
        raise OptionError(f"The variables must be distinct, and at least one: got {listed(names) or 'none'}.")
    return names


def as_key(key: Any, space: Space) -> Key:
    if space != "family":
        members = as_members(key)
        if space == "characteristic" and len(members) < 2:
            raise OptionError(f"c is defined on sets of two or more variables, and {key!r} is not one.")
        return members
    if not isinstance(key, tuple) or len(key) != 2 or key[0] in (parents := as_members(key[1])):
        raise OptionError(f"A family is a pair of a child and a set of other variables, and {key!r} is not one.")
    return key[0], parents


def as_members(group: Any) -> Members:
    """A text, or any other single name, is a set of one."""
    return frozenset([group] if isinstance(group, str | bytes) or not isinstance(group, Iterable) else group)


def as_number(value: Any) -> Number:
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Fraction):
        return value
    if not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"{value!r} is not a finite number.")
    return float(value)


def as_exact(value: Any) -> int | Fraction:
    """A float counts as the decimal that it prints as."""
    number = as_number(value)
    exact: int | Fraction = whole_if_so(Fraction(repr(number)) if isinstance(number, float) else number)
    return exact
