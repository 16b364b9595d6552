"""The translation of a linear expression between the spaces, by way of c.

An expression in u or c has a form in every space. One in η has a form in u and c only if it is score equivalent, which
means that it has the same value at equivalent DAGs. That holds when, for some function m on sets (the potential),

    coefficient of η(i|B) - coefficient of η(i|∅) = m(B ∪ i) - m(B).
"""

from collections.abc import Hashable, Mapping

from polybn._core.errors import OptionError
from polybn.lp._imsets.spaces import EMPTY, Exact, Key, Members, Names, Space, all_keys, nonzero_sums, subsets

Terms = Mapping[Key, Exact]
Expression = tuple[dict[Key, Exact], Exact]  # the terms and a constant

MAX_DENSE = 12  # the most variables for a form that has a term for nearly every set


def standard_to_characteristic(terms: Terms, names: Names) -> Expression:
    """Substitute u(T) = Σ_{S ⊇ T} (-1)^|S - T| (1 - c(S)), where c is 1 on the sets of fewer than two variables."""
    inverse = _subset_sums(terms, names, sign=-1)
    translated = {members: -value for members, value in inverse.items() if len(members) > 1}
    return translated, -sum(translated.values())


def family_to_characteristic(terms: Terms, names: Names) -> Expression | None:
    """Return the Möbius inverse of the potential, or None if the expression is not score equivalent."""
    require_dense_form(names)

    def gain(child: Hashable, parents: Members) -> Exact:
        return terms.get((child, parents), 0) - terms.get((child, EMPTY), 0)

    potential: dict[Members, Exact] = {EMPTY: 0}
    for members in subsets(names, 1):
        values = {potential[members - {child}] + gain(child, members - {child}) for child in members}
        if len(values) > 1:
            return None
        potential[members] = values.pop()
    return _subset_sums(potential, names, sign=-1), sum(terms.get((name, EMPTY), 0) for name in names)


def from_characteristic(terms: Terms, space: Space, names: Names) -> Expression:
    """Translate terms in c to u or to η."""
    potential = _subset_sums(terms, names, sign=1)
    if space == "standard":
        return {members: -value for members, value in potential.items()}, sum(terms.values())
    gains = (
        ((child, parents), potential.get(parents | {child}, 0) - potential.get(parents, 0))
        for child, parents in all_keys("family", names)
    )
    return nonzero_sums(gains), 0


def require_dense_form(names: Names) -> None:
    """Raise if there are too many variables to list a term for every set."""
    if len(names) > MAX_DENSE:
        raise OptionError(
            f"This form of the inequality has a term for nearly every set of variables, so it supports at most "
            f"{MAX_DENSE} variables, not {len(names)}."
        )


def _subset_sums(values: Terms, names: Names, sign: int) -> dict[Key, Exact]:
    """Sum the values over the subsets of each set. With sign -1, compute the Möbius inverse of that."""
    require_dense_form(names)
    sets = subsets(names)
    totals = {members: values.get(members, 0) for members in sets}
    for name in names:
        for members in sets:
            if name in members:
                totals[members] += sign * totals[members - {name}]
    return nonzero_sums(totals.items())
