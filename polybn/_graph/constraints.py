"""Prior knowledge about the network, and its translation into each variable's possible parents."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, product
from typing import Any

import numpy as np

from polybn._core.bitset import Flags
from polybn._core.errors import ConstraintError, OptionError, unknown
from polybn._core.public import public

Edge = tuple[Hashable, Hashable]


@public("polybn")
@dataclass(frozen=True, init=False)
class Constraints:
    """What is known about the network before the data is seen. An edge is a pair (parent, child).

    Args:
        required: Edges that must be present.
        forbidden: Edges that must be absent. The reverse edge stays possible.
        allowed: If given, the only edges that may be present.
        layers: Groups of variables, earliest first: no edge goes from a later group to an earlier one. A variable in
            no group is free. A group of one may be given bare.
        roots: Variables without parents.
        leaves: Variables without children.
    """

    required: tuple[Edge, ...]
    forbidden: tuple[Edge, ...]
    allowed: tuple[Edge, ...] | None
    layers: tuple[tuple[Hashable, ...], ...]
    roots: tuple[Hashable, ...]
    leaves: tuple[Hashable, ...]

    def __init__(
        self,
        *,
        required: Iterable[Sequence[Hashable]] = (),
        forbidden: Iterable[Sequence[Hashable]] = (),
        allowed: Iterable[Sequence[Hashable]] | None = None,
        layers: Iterable[Iterable[Hashable] | Hashable] = (),
        roots: Iterable[Hashable] | Hashable = (),
        leaves: Iterable[Hashable] | Hashable = (),
    ) -> None:
        if isinstance(layers, set | frozenset | Mapping):
            raise OptionError("layers must be a list of groups, earliest first.")
        vars(self).update(
            required=as_edges("required", required),
            forbidden=as_edges("forbidden", forbidden),
            allowed=None if allowed is None else as_edges("allowed", allowed),
            layers=tuple(as_names(layer) for layer in as_names(layers)),
            roots=as_names(roots),
            leaves=as_names(leaves),
        )


def combined(first: Constraints, second: Constraints | None) -> Constraints:
    """The constraints that hold when both do."""
    if second is None or second == first:
        return first
    if not isinstance(second, Constraints):
        raise OptionError(f"constraints must be a polybn.Constraints, not a {type(second).__name__}.")
    allowed = second.allowed if first.allowed is None else first.allowed
    if first.allowed is not None and second.allowed is not None:
        allowed = as_names(set(first.allowed) & set(second.allowed))  # type: ignore[assignment]
    # Two layerings need not fit in one, so the second becomes the edges that it forbids.
    pairs = combinations(second.layers if first.layers else (), 2)
    backward = [edge for earlier, later in pairs for edge in product(later, earlier)]
    return Constraints(
        required=first.required + second.required,
        forbidden=(*first.forbidden, *second.forbidden, *backward),
        allowed=allowed,
        layers=first.layers or second.layers,
        roots=first.roots + second.roots,
        leaves=first.leaves + second.leaves,
    )


@dataclass(frozen=True)
class ParentRules:
    """Constraints by number. Entry [v, p] says whether p may be, or must be, a parent of v."""

    allowed: Flags
    required: Flags


def parent_rules(constraints: Constraints, names: Sequence[Hashable], types: Sequence[str] = ()) -> ParentRules:
    """Translate constraints, or name the rules that contradict each other. `types` adds the rule of mixed data."""
    numbers = VariableIndex(names)
    required = numbers.edge_flags(constraints.required)
    allowed = np.ones_like(required)
    for rule, banned in _bans(constraints, numbers, types):
        for child, parent in np.argwhere(required & banned)[:1]:
            raise ConstraintError(f"The edge {names[parent]!r} -> {names[child]!r} is required, but {rule}.")
        allowed &= ~banned
    if cycle := find_cycle(constraints.required):
        raise ConstraintError(f"The required edges form a cycle: {cycle}.")
    return ParentRules(allowed, required)


def find_cycle(edges: Iterable[Edge]) -> str:
    """A cycle in words, or "" if there is none."""
    sorter: TopologicalSorter[Hashable] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(parent)
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        return " -> ".join(map(repr, error.args[1]))
    return ""


class VariableIndex:
    """Variables' numbers by name, with an error that gives the nearest name for an unknown one."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self._numbers = {name: number for number, name in enumerate(names)}

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, name: Hashable) -> int:
        if not isinstance(name, Hashable) or name not in self._numbers:
            raise unknown("variable", name, self._numbers)
        return self._numbers[name]

    def flags(self, names: Iterable[Hashable]) -> Flags:
        flags = np.zeros(len(self), dtype=bool)
        flags[[self[name] for name in names]] = True
        return flags

    def edge_flags(self, edges: Iterable[Edge]) -> Flags:
        flags = np.zeros((len(self), len(self)), dtype=bool)
        for parent, child in edges:
            flags[self[child], self[parent]] = True
        return flags


def as_names(group: Any) -> tuple[Hashable, ...]:
    """The members of a group. A text or any other single name is a group of one."""
    if group is None:
        return ()
    if isinstance(group, set | frozenset):
        return tuple(sorted(group, key=repr))
    return (group,) if isinstance(group, str | bytes) or not isinstance(group, Iterable) else tuple(group)


def as_edges(option: str, edges: Iterable[Sequence[Hashable]]) -> tuple[Edge, ...]:
    pairs = []
    for edge in as_names(edges):
        if isinstance(edge, set | frozenset) or len(ends := as_names(edge)) != 2:
            raise OptionError(f"{option} must be a list of (parent, child) pairs, and {edge!r} is not such a pair.")
        pairs.append((ends[0], ends[1]))
    return tuple(pairs)


def _bans(constraints: Constraints, numbers: VariableIndex, types: Sequence[str]) -> Iterator[tuple[str, Flags]]:
    """Each rule that bans edges, in words and as flags [child, parent]."""
    yield "no variable can be its own parent", np.eye(len(numbers), dtype=bool)
    if "continuous" in types:
        continuous = np.array(types) == "continuous"
        yield "a continuous variable cannot be a parent of a discrete one", ~continuous[:, None] & continuous
    yield "it is also forbidden", numbers.edge_flags(constraints.forbidden)
    if constraints.allowed is not None:
        yield "it is not among the allowed edges", ~numbers.edge_flags(constraints.allowed)
    yield "its child is one of the roots", numbers.flags(constraints.roots)[:, None]
    yield "its parent is one of the leaves", numbers.flags(constraints.leaves)[None, :]
    depth = np.full(len(numbers), np.nan)
    for position, layer in enumerate(constraints.layers):
        for name in layer:
            if depth[numbers[name]] < position:
                raise ConstraintError(f"The variable {name!r} is in two of the layers.")
            depth[numbers[name]] = position
    yield "it goes against the order of the layers", depth[:, None] < depth[None, :]
