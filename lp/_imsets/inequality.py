"""Linear inequalities in η, u or c, with exact coefficients, and their translation between the spaces.

An inequality in u or c has a form in every space. One in η has a form in u and c only if it cannot tell equivalent
networks apart: if, after the convexity rows have cleared the empty parent sets, its coefficient of η(i|B) is
m(B ∪ i) - m(B) for one function m on sets.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any

from polybn._core.errors import OptionError, unknown, whole_number
from polybn._core.public import public
from polybn.lp._imsets import notation
from polybn.lp._imsets.vectors import (
    EMPTY,
    Key,
    Members,
    Names,
    Network,
    Number,
    Space,
    Variables,
    all_keys,
    as_exact,
    as_key,
    as_members,
    as_space,
    as_variables,
    as_vector,
    in_order,
    in_space,
    mentioned,
    renamed,
    subsets,
    summed,
)

Exact = int | Fraction
Terms = Mapping[Key, Exact]

_MAX_DENSE = 12  # the most variables for a form that has a term for nearly every set
_MAX_WRITTEN_OUT = 4
_ROUNDING = 1e-7


@public("polybn.lp")
class Inequality:
    """Σ coefficient · coordinate ≤, ≥ or = bound. Two are equal when they are the same up to a factor.

    Args:
        terms: The whole inequality as text, such as "c(ab) + c(ac) - c(abc) <= 1" or "eta(lung|smoke,asia) = 0". Or
            the coefficients by set of names; in the family space by (child, set of parents).
        sense: "<=", ">=" or "=", after coefficients.
        bound: The right-hand side, after coefficients.
        space: "family", "standard" or "characteristic", with coefficients.
        variables: All the names, or their number for a, b, c, … Only `to` needs more than those mentioned.
    """

    space: Space
    sense: str
    bound: Exact
    variables: Names | None
    _terms: dict[Key, Exact]

    def __init__(
        self,
        terms: str | Mapping[Any, Number],
        sense: str | None = None,
        bound: Number | None = None,
        *,
        space: Space = "characteristic",
        variables: Variables | None = None,
    ) -> None:
        pairs: Iterable[tuple[Any, Any]]
        if isinstance(terms, str) and sense is None and bound is None:
            written, pairs, sense, bound = notation.parse(terms)
            space = as_space(written)
        elif isinstance(terms, Mapping) and sense is not None and bound is not None:
            pairs = terms.items()
        else:
            raise OptionError("An inequality is one text, or a mapping of coefficients with a sense and a bound.")
        if sense not in notation.SENSES:
            raise OptionError(f"The sense of an inequality is '<=', '>=' or '=', not {sense!r}.")
        self.space, self.sense, self.bound = as_space(space), notation.SENSES[sense], as_exact(bound)
        self._terms, self.variables = summed((as_key(key, space), as_exact(value)) for key, value in pairs), None
        if variables is not None:
            vars(self).update(vars(self._over(as_variables(variables))))

    @property
    def coefficients(self) -> Terms:
        return MappingProxyType(self._terms)

    def value(self, point: Network) -> Number:
        """The left-hand side at a DAG, a result or a vector. A point in another space is mapped to this one."""
        vector = as_vector(point, self.variables)
        own = self._over(vector.variables)
        if self.space == "family" and vector.space != "family":
            (terms, constant), imset = own._characteristic(), in_space(vector, "characteristic")._entries
            return constant + sum(terms.get(key, 0) * value for key, value in imset.items())
        entries = in_space(vector, self.space)._entries
        total: Number = sum(own._coefficient(key) * value for key, value in entries.items())
        return total

    def slack(self, point: Network) -> Number:
        """How far a point is inside: 0 if it is tight, and negative if it violates the inequality."""
        excess = self.value(point) - self.bound
        return {"<=": -excess, ">=": excess, "=": min(excess, -excess)}[self.sense]

    def holds(self, point: Network) -> bool:
        """Exact, unless the point has floats: then it may be off by 1e-7."""
        slack = self.slack(point)
        return slack >= (-_ROUNDING if isinstance(slack, float) else 0)

    def to(self, space: Space, *, variables: Variables | None = None) -> "Inequality":
        """The same inequality in another space, over `variables` if it does not know them yet.

        Raises an OptionError for one in η that tells equivalent networks apart.
        """
        own = self if variables is None else self._over(as_variables(variables))
        if as_space(space) == own.space:
            return own
        if own.variables is None and not (isinstance(own, Cluster) and space == "characteristic"):
            raise OptionError(f"The form of {own} in another space depends on all the variables. Give variables=.")
        terms, constant = own._characteristic()
        if space != "characteristic" and own.variables is not None:
            terms, shift = _from_characteristic(terms, space, own.variables)
            constant += shift
        return tidy(terms, own.sense, own.bound - constant, space, own.variables)

    def _characteristic(self) -> tuple[dict[Key, Exact], Exact]:
        """The left-hand side as terms in c and a constant."""
        if self.space == "characteristic":
            return self._terms, 0
        assert self.variables is not None
        sets, terms = _dense_sets(self.variables), self._terms
        if self.space == "standard":
            # u(T) = Σ_{S ⊇ T} (-1)^|S - T| (1 - c(S)), where c is 1 on the sets of fewer than two.
            inverse = _transformed(terms, sets, self.variables, -1)
            kept = {members: -value for members, value in inverse.items() if len(members) > 1}
            return kept, -sum(kept.values())

        def gain(child: Hashable, parents: Members) -> Exact:
            return terms.get((child, parents), 0) - terms.get((child, EMPTY), 0)

        potential: dict[Members, Exact] = {EMPTY: 0}
        for members in sets[1:]:
            values = {potential[members - {child}] + gain(child, members - {child}) for child in members}
            if len(values) > 1:
                raise OptionError(f"{self} tells equivalent networks apart, so it has no form in u or c.")
            potential[members] = values.pop()
        return _transformed(potential, sets, self.variables, -1), sum(terms.get((v, EMPTY), 0) for v in self.variables)

    def _coefficient(self, key: Key) -> Exact:
        return self._terms.get(key, 0)

    def _mentioned(self) -> set[Hashable]:
        return mentioned(self._terms, self.space)

    def _over(self, names: Names) -> "Inequality":
        """Over these variables. A name from a text stands for the variable that prints so."""
        if self.variables == names:
            return self
        if self.space != "characteristic" and self.variables is not None and len(self.variables) != len(names):
            raise OptionError(
                f"The inequality {self} is over {len(self.variables)} variables, and there are {len(names)} here. "
                "Only its form in c means the same over more."
            )
        by_text = {str(name): name for name in names}
        new = {name: name if name in names else by_text.get(str(name)) for name in self._mentioned()}
        for name in sorted((name for name in new if new[name] is None), key=str):
            raise unknown("variable", name, names)
        return self._renamed(new, names)

    def _renamed(self, new: Mapping[Hashable, Hashable], names: Names) -> "Inequality":
        terms = {renamed(key, self.space, new): value for key, value in self._terms.items()}
        return made(terms, self.sense, self.bound, self.space, names)

    def _names(self) -> Names:
        return self.variables or tuple(sorted(self._mentioned(), key=str))

    def _identity(self) -> Hashable:
        first = in_order(self._terms, self.space, tuple(sorted(mentioned(self._terms, self.space), key=repr)))[:1]
        lead = self._terms[first[0]] if first else 1
        factor = 1 / Fraction({"=": lead, "<=": max(lead, -lead), ">=": min(lead, -lead)}[self.sense])
        terms = frozenset((key, value * factor) for key, value in self._terms.items())
        return self.space, self.sense == "=", terms, self.bound * factor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inequality) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        names = self._names()
        keys = in_order(self._terms, self.space, names)
        left = notation.sum_text((self._terms[key], notation.term_text(key, self.space, names)) for key in keys)
        return f"{left} {notation.SIGNS[self.sense]} {self.bound}"

    def __repr__(self) -> str:
        return f"<Inequality: {self}>"


@public("polybn.lp")
class Cluster(Inequality):
    """The k-cluster inequality of a set C, in η: at least k of its members have fewer than k parents in C.

        Σ { η(i|B) : i ∈ C, |B ∩ C| < k } ≥ k

    k = 1 is the cluster inequality, and k = |C| - 1 is c(C) ≤ 1. Its form in u is Σ m(T) u(T) ≥ 0 with
    m(T) = max(0, |C ∩ T| - k). Its terms are listed only on demand, so it can be evaluated at any size.
    """

    def __init__(self, members: Iterable[Hashable], *, k: int = 1, variables: Variables | None = None) -> None:
        self.members, self.k = as_members(members), whole_number("k", k, least=1)
        if len(self.members) <= self.k:
            raise OptionError(f"A cluster with k = {k} needs at least {k + 1} variables, not {len(self.members)}.")
        self.space, self.sense, self.bound, self.variables = "family", ">=", self.k, None
        if variables is not None:
            vars(self).update(vars(self._over(as_variables(variables))))

    @cached_property
    def _terms(self) -> dict[Key, Exact]:  # type: ignore[override]
        if self.variables is None:
            raise OptionError(f"The terms of {self} depend on all the variables. Give variables=.")
        _dense_sets(self.variables)
        return {key: 1 for key in all_keys("family", self.variables) if self._coefficient(key)}

    def to(self, space: Space, *, variables: Variables | None = None) -> Inequality:
        other = super().to(space, variables=variables)
        return _turned(other) if space == "characteristic" and other.sense == ">=" else other

    def _characteristic(self) -> tuple[dict[Key, Exact], Exact]:
        sets = subsets(self.members, self.k + 1)
        return {members: -cluster_weight(len(members), self.k) for members in sets}, len(self.members)

    def _coefficient(self, key: Key) -> Exact:
        return int(key[0] in self.members and len(key[1] & self.members) < self.k)

    def _mentioned(self) -> set[Hashable]:
        return set(self.members)

    def _over(self, names: Names) -> Inequality:
        return self if self.variables == names else Inequality._over(Cluster(self.members, k=self.k), names)

    def _renamed(self, new: Mapping[Hashable, Hashable], names: Names) -> Inequality:
        cluster = Cluster([new[name] for name in self.members], k=self.k)
        cluster.variables = names
        return cluster

    def _identity(self) -> Hashable:
        listable = self.variables is not None and len(self.variables) <= _MAX_DENSE
        return super()._identity() if listable else (self.members, self.k)

    def __str__(self) -> str:
        if self.variables is not None and len(self.variables) <= _MAX_WRITTEN_OUT:
            return super().__str__()
        members = ", ".join(str(name) for name in self._names() if name in self.members)
        condition = "B ∩ C = ∅" if self.k == 1 else f"|B ∩ C| < {self.k}"
        return f"Σ {{η(i|B) : i ∈ C, {condition}}} ≥ {self.k} for C = {{{members}}}"


def cluster_weight(size: int, k: int) -> int:
    """The coefficient of c(T), for T ⊆ C of this size, in the k-cluster inequality Σ weight · c(T) ≤ |C| - k."""
    return int((-1) ** (size - k - 1) * math.comb(size - 2, k - 1)) if size > k else 0


def made(terms: dict[Key, Any], sense: str, bound: Exact, space: Space, variables: Names | None) -> Inequality:
    """An inequality from terms that are known to be well formed and non-zero."""
    inequality = Inequality.__new__(Inequality)
    vars(inequality).update(_terms=terms, sense=sense, bound=as_exact(bound), space=space, variables=variables)
    return inequality


def as_inequality(given: Inequality | str) -> Inequality:
    if not isinstance(given, Inequality | str):
        raise OptionError(f"An inequality must be a text or a polybn.lp.Inequality, not {given!r}.")
    return Inequality(given) if isinstance(given, str) else given


def as_list(given: Any) -> list[Inequality | str]:
    """A single inequality, or name of a family of them, is a list of one."""
    return (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )


def tidy(terms: dict[Key, Any], sense: str, bound: Exact, space: Space, variables: Names | None) -> Inequality:
    """As `made`, but with the signs changed if all the terms are negative."""
    inequality = made(terms, sense, bound, space, variables)
    return _turned(inequality) if terms and all(value < 0 for value in terms.values()) else inequality


def _turned(given: Inequality) -> Inequality:
    terms, sense = {key: -value for key, value in given._terms.items()}, {"<=": ">=", ">=": "<=", "=": "="}[given.sense]
    return made(terms, sense, -given.bound, given.space, given.variables)


def _from_characteristic(terms: Terms, space: Space, names: Names) -> tuple[dict[Key, Exact], Exact]:
    sets = _dense_sets(names)
    potential = _transformed(terms, sets, names, 1)
    if space == "standard":
        return {members: -value for members, value in potential.items()}, sum(terms.values())
    gains = ((key, potential.get(key[1] | {key[0]}, 0) - potential.get(key[1], 0)) for key in all_keys(space, names))
    return summed(gains), 0


def _transformed(values: Terms, sets: list[Members], names: Names, sign: int) -> dict[Key, Exact]:
    """The sums over subsets or, with sign -1, their Möbius inverse."""
    totals = {members: values.get(members, 0) for members in sets}
    for name in names:
        for members in sets:
            if name in members:
                totals[members] += sign * totals[members - {name}]
    return summed(totals.items())


def _dense_sets(names: Names) -> list[Members]:
    if len(names) > _MAX_DENSE:
        raise OptionError(
            f"This form has a term for nearly every set of the {len(names)} variables, and {_MAX_DENSE} is the most."
        )
    return subsets(names)
