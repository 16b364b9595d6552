"""The families of inequalities that have names."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import TypeGuard

from polybn._core.errors import OptionError, unknown
from polybn.lp._imsets.exact_arithmetic import Whole, dual_cone, whole_array
from polybn.lp._imsets.inequality import Cluster, Inequality, made
from polybn.lp._imsets.vectors import Members, Names, Variables, all_keys, as_variables, subsets

FAMILIES = (
    "non-negativity",
    "convexity",
    "cluster",
    "k-cluster",
    "imset-bound",
    "equalities",
    "specific",
    "non-specific",
)
_MAX_VARIABLES = {"specific": 5, "non-specific": 5}
_MAX_OTHERWISE = 12


def inequalities(family: str, variables: Variables, *, long_run: bool = False) -> tuple[Inequality, ...]:
    """All the inequalities of one family, computed on each call.

    Args:
        family: In η: "non-negativity", "convexity", "cluster", or "k-cluster" for every k from 1. In c:
            "imset-bound" (c(T) ≤ 1). In u: "equalities", "specific" (Σ u(T) ≤ 1 over a class closed under supersets)
            or "non-specific" (Σ m(T) u(T) ≥ 0 for an extreme supermodular m).
        variables: The names, or their number for a, b, c, …
        long_run: Allows the non-specific inequalities of 5 variables, which take Normaliz some minutes.
    """
    names = as_variables(variables)
    if family not in FAMILIES:
        raise unknown("family of inequalities", family, FAMILIES)
    if len(names) > (most := _MAX_VARIABLES.get(family, _MAX_OTHERWISE)):
        raise OptionError(f"The {family} inequalities are listed for up to {most} variables, not {len(names)}.")
    if family == "non-specific" and len(names) == 5 and not long_run:
        raise OptionError(
            "The non-specific inequalities of 5 variables take some minutes. "
            "To list them anyway, call polybn.lp.inequalities('non-specific', 5, long_run=True)."
        )
    return tuple(_listed(family, names))


def is_name(entry: object) -> TypeGuard[str]:
    """Whether an entry is meant as the name of a family, and not as an inequality in text."""
    return isinstance(entry, str) and "(" not in entry


def _listed(family: str, names: Names) -> Iterator[Inequality]:
    if family == "non-negativity":
        yield from (made({key: 1}, ">=", 0, "family", names) for key in all_keys("family", names))
    elif family == "convexity":
        keys = all_keys("family", names)
        yield from (made({key: 1 for key in keys if key[0] == name}, "=", 1, "family", names) for name in names)
    elif family == "imset-bound":
        yield from (made({key: 1}, "<=", 1, "characteristic", names) for key in subsets(names, 2))
    elif family == "equalities":
        sets = subsets(names)
        yield made(dict.fromkeys(sets, 1), "=", 0, "standard", names)
        yield from (made({key: 1 for key in sets if name in key}, "=", 0, "standard", names) for name in names)
    elif family == "specific":
        yield from (made(dict.fromkeys(sets, 1), "<=", 1, "standard", names) for sets in _upper_classes(names))
    elif family == "non-specific":
        sets = [frozenset(n for bit, n in enumerate(names) if mask >> bit & 1) for mask in _mask_order(len(names))]
        for values in _extreme_supermodular(len(names)).tolist() if sets else ():
            yield made({key: m for key, m in zip(sets, values, strict=True) if m}, ">=", 0, "standard", names)
    else:
        for members in subsets(names, 2):
            for k in range(1, len(members) if family == "k-cluster" else 2):
                yield Cluster(members, k=k, variables=names)


def _upper_classes(names: Names) -> list[frozenset[Members]]:
    """The non-empty classes of non-empty sets that are closed under supersets. Larger sets are decided first."""
    classes: list[frozenset[Members]] = [frozenset()]
    for members in reversed(subsets(names, 1)):
        above = {members | {name} for name in names if name not in members}
        classes += [sets | {members} for sets in classes if above <= sets]
    return classes[1:]


def _mask_order(variables: int) -> list[int]:
    """The sets of two or more, as masks. The time that Normaliz takes depends on this order."""
    return [mask for mask in range(2**variables) if mask.bit_count() > 1]


@cache
def _extreme_supermodular(variables: int) -> Whole:
    """The extreme m that are 0 on the sets of fewer than two, and have ⟨m, u⟩ ≥ 0 for each elementary imset u."""
    sets, elementary = _mask_order(variables), []
    for top in sets:
        for first, second in combinations([1 << bit for bit in range(variables) if top >> bit & 1], 2):
            signs = {top: 1, top - first: -1, top - second: -1, top - first - second: 1}
            elementary.append([signs.get(members, 0) for members in sets])
    return dual_cone(whole_array(elementary, len(sets)), reorder=False)[0]
