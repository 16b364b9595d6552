"""The coordinates of the three spaces, and the validation of the names, keys and numbers that users pass."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from itertools import combinations
from numbers import Integral, Real
from string import ascii_lowercase
from typing import Any, Literal, get_args

from polybn._core.errors import OptionError, listed, unknown, whole_number

Space = Literal["family", "standard", "characteristic"]
Exact = int | Fraction
Number = int | Fraction | float
Names = tuple[Hashable, ...]
Members = frozenset[Hashable]
Key = Any  # a coordinate: a frozenset of names, or a pair (child, frozenset of parents) in the family space
Variables = int | Iterable[Hashable]

SPACES = get_args(Space)
EMPTY: Members = frozenset()
_MAX_EXPANDED = 20  # the largest set whose subsets are listed
_ROUNDING = 1e-9


def nonzero_sums(terms: Iterable[tuple[Key, Any]]) -> dict[Key, Any]:
    """Add up the values of each key, and drop the zeros. Floats that cancel up to rounding count as zero."""
    totals: dict[Key, Any] = defaultdict(int)
    largest: dict[Key, float] = defaultdict(float)
    for key, value in terms:
        totals[key] += value
        if isinstance(value, float):
            largest[key] = max(largest[key], abs(value))
    return {key: _int_if_whole(total) for key, total in totals.items() if abs(total) > _ROUNDING * largest.get(key, 0)}


def _int_if_whole(value: Any) -> Any:
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else value


def subsets(members: Iterable[Hashable], min_size: int = 0) -> list[Members]:
    """List the subsets with at least `min_size` members, smallest first."""
    names = tuple(members)
    if len(names) > _MAX_EXPANDED:
        raise OptionError(f"This needs all subsets of {len(names)} variables. At most {_MAX_EXPANDED} are supported.")
    return [frozenset(part) for size in range(min_size, len(names) + 1) for part in combinations(names, size)]


def all_keys(space: Space, names: Names) -> list[Key]:
    """List the coordinates of a space."""
    if space == "family":
        return [(child, parents) for child in names for parents in subsets(n for n in names if n != child)]
    return subsets(names, 2 if space == "characteristic" else 0)


def in_order(keys: Iterable[Key], space: Space, names: Names) -> list[Key]:
    """Sort coordinates into the order of `all_keys`."""
    position = {name: number for number, name in enumerate(names)}

    def set_order(members: Members) -> tuple[int, list[int]]:
        return len(members), sorted(position[name] for name in members)

    if space == "family":
        return sorted(keys, key=lambda key: (position[key[0]], set_order(key[1])))
    return sorted(keys, key=set_order)


def names_in(keys: Iterable[Key], space: Space) -> set[Hashable]:
    """Return the names that occur in some coordinates."""
    return {name for key in keys for name in ({key[0], *key[1]} if space == "family" else key)}


def renamed(key: Key, space: Space, new_names: Mapping[Hashable, Hashable]) -> Key:
    """Replace each name in a coordinate."""
    if space == "family":
        return new_names[key[0]], frozenset(new_names[name] for name in key[1])
    return frozenset(new_names[name] for name in key)


def as_space(space: Any) -> Space:
    """Validate the name of a space."""
    if space not in SPACES:
        raise unknown("space", space, SPACES)
    known: Space = space
    return known


def as_variables(variables: Variables) -> Names:
    """Return the names as a tuple. A number n stands for the first n letters, or for 0 to n - 1 if n is over 26."""
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        count = whole_number("The number of variables", variables, least=1)
        return tuple(ascii_lowercase[:count] if count <= len(ascii_lowercase) else range(count))
    names = tuple(sorted(variables, key=repr) if isinstance(variables, set | frozenset) else variables)
    if not names:
        raise OptionError("variables is empty. Give at least one name.")
    if len(set(names)) < len(names):
        raise OptionError(f"The names in variables must be distinct, not {listed(names)}.")
    return names


def as_key(key: Any, space: Space) -> Key:
    """Validate a coordinate, and convert its collection of names to a frozenset."""
    if space != "family":
        members = as_members(key)
        if space == "characteristic" and len(members) < 2:
            raise OptionError(f"A key of the characteristic imset must have two or more variables, not {key!r}.")
        return members
    if not isinstance(key, tuple) or len(key) != 2:
        raise OptionError(f"A key of the family space must be a pair (child, parents), not {key!r}.")
    child, parents = key[0], as_members(key[1])
    if child in parents:
        raise OptionError(f"The variable {child!r} is its own parent in the key {key!r}.")
    return child, parents


def as_members(group: Any) -> Members:
    """Convert names to a frozenset. A string, or any other single name, becomes a set of one."""
    return frozenset([group] if isinstance(group, str | bytes) or not isinstance(group, Iterable) else group)


def as_number(value: Any) -> Number:
    """Convert a finite number to an int, a Fraction or a float."""
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Fraction):
        return value
    if not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"{value!r} is not a finite number.")
    return float(value)


def as_exact(value: Any) -> Exact:
    """Convert a number to an int or a Fraction. A float is read as it prints, so 0.1 becomes 1/10."""
    number = as_number(value)
    exact: Exact = _int_if_whole(Fraction(repr(number)) if isinstance(number, float) else number)
    return exact
