"""Linear inequalities in η, u or c, with exact coefficients."""

from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import Any

from polybn._core.errors import OptionError, unknown
from polybn._core.public import public
from polybn.lp._imsets import notation, translation
from polybn.lp._imsets.spaces import (
    Exact,
    Key,
    Names,
    Number,
    Space,
    Variables,
    as_exact,
    as_key,
    as_space,
    as_variables,
    in_order,
    names_in,
    nonzero_sums,
    renamed,
)
from polybn.lp._imsets.translation import Expression, Terms
from polybn.lp._imsets.vectors import Network, as_vector, entries_of, in_space

_ROUNDING = 1e-7


@public("polybn.lp")
class Inequality:
    """A linear inequality or equality in one of the three spaces. Two are equal if they differ only by a factor.

    Args:
        terms: The whole inequality as text, such as "c(ab) + c(ac) - c(abc) <= 1" or "eta(lung|smoke,asia) = 0". Or a
            mapping of coefficients, with the keys of a `Vector`. A float is read as it prints, so 0.1 is 1/10.
        sense: "<=", ">=" or "=". Only with a mapping.
        bound: The right-hand side. Only with a mapping.
        space: "family", "standard" or "characteristic". Only with a mapping.
        variables: The names of all variables, or their number, which stands for a, b, c, … Only `to` needs them.

    Attributes:
        space: The space of the coefficients.
        sense: "<=", ">=" or "=".
        bound: The right-hand side, as an int or a Fraction.
        variables: The names of all variables, or None if they were not given.

    Raises:
        OptionError: The text cannot be parsed, or a key, number, sense or name is invalid.

    Examples:
        >>> inequality = polybn.lp.Inequality("c(abc) <= c(ab) + c(ac)")
        >>> inequality
        <Inequality: -c(ab) - c(ac) + c(abc) ≤ 0>
        >>> inequality == polybn.lp.Inequality({("a", "b"): 2, ("a", "c"): 2, ("a", "b", "c"): -2}, ">=", 0)
        True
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
        if isinstance(terms, str):
            if sense is not None or bound is not None:
                raise OptionError("When terms is text, write the sense and the bound in it, as in 'c(ab) <= 1'.")
            parsed_space, pairs, sense, bound = notation.parse(terms)
            space = as_space(parsed_space)
        elif not isinstance(terms, Mapping):
            raise OptionError(f"terms must be text or a mapping of coefficients, not this {type(terms).__name__}.")
        elif sense is None or bound is None:
            raise OptionError("When terms is a mapping of coefficients, give both sense and bound.")
        else:
            pairs = terms.items()
        if sense not in notation.SENSES:
            raise OptionError(f"sense must be '<=', '>=' or '=', not {sense!r}.")
        self.space, self.sense, self.bound = as_space(space), notation.SENSES[sense], as_exact(bound)
        self._terms = nonzero_sums((as_key(key, space), as_exact(value)) for key, value in pairs)
        self.variables = None if variables is None else as_variables(variables)
        if self.variables is not None:
            self._terms = self._terms_over(self.variables)

    @property
    def coefficients(self) -> Terms:
        """The non-zero coefficients by coordinate, as a read-only mapping of ints and Fractions."""
        return MappingProxyType(self._terms)

    def value(self, point: Network) -> Number:
        """Evaluate the left-hand side.

        Args:
            point: A DAG, a result, a list of (parent, child) pairs, or a `Vector` in any space.

        Returns:
            The value, which is exact unless the point has floats.

        Raises:
            OptionError: The point lacks a variable of the inequality, or it is an imset and the inequality is in η
                and not score equivalent.

        Examples:
            >>> polybn.lp.Inequality("c(ab) + c(bc) <= 3").value([("a", "b"), ("b", "c")])
            2
        """
        vector = as_vector(point, self.variables)
        own: Inequality = self._over(vector.variables)
        if self.space == "family" and vector.space != "family":
            terms, constant = own._in_characteristic()
            imset = entries_of(in_space(vector, "characteristic"))
            return constant + sum(terms.get(key, 0) * value for key, value in imset.items())
        entries = entries_of(in_space(vector, self.space))
        total: Number = sum(own._coefficient(key) * value for key, value in entries.items())
        return total

    def slack(self, point: Network) -> Number:
        """Compute how far the left-hand side is from violating the bound.

        Args:
            point: As for `value`.

        Returns:
            0 if the inequality is tight at the point, and a negative number if it is violated.

        Raises:
            OptionError: As for `value`.

        Examples:
            >>> polybn.lp.Inequality("c(ab) + c(bc) <= 1").slack([("a", "b"), ("b", "c")])
            -1
        """
        excess = self.value(point) - self.bound
        return {"<=": -excess, ">=": excess, "=": min(excess, -excess)}[self.sense]

    def holds(self, point: Network) -> bool:
        """Test whether a point satisfies the inequality.

        Args:
            point: As for `value`.

        Returns:
            True if the slack is 0 or more. If the point has floats, a violation of up to 1e-7 is allowed.

        Raises:
            OptionError: As for `value`.

        Examples:
            >>> polybn.lp.Inequality("c(abc) = 0").holds([("a", "b"), ("b", "c")])
            True
        """
        slack = self.slack(point)
        return slack >= (-_ROUNDING if isinstance(slack, float) else 0)

    def to(self, space: Space, *, variables: Variables | None = None) -> "Inequality":
        """Translate the inequality to another space.

        Args:
            space: "family", "standard" or "characteristic".
            variables: The names of all variables, or their number. Needed if the inequality does not have them yet.

        Returns:
            An inequality with the same slack at every point.

        Raises:
            OptionError: The variables are not known, or there are more than 12, or the inequality is in η and is not
                score equivalent (it has different values at two equivalent DAGs).

        Examples:
            >>> polybn.lp.Inequality("c(ab) <= 1").to("standard", variables=3)
            <Inequality: u(ab) + u(abc) ≥ 0>
        """
        own: Inequality = self if variables is None else self._over(as_variables(variables))
        return own if as_space(space) == own.space else own._translated(space)

    def _translated(self, space: Space) -> "Inequality":
        terms, constant = self._in_characteristic()
        if space != "characteristic":
            terms, shift = translation.from_characteristic(terms, space, self._all_variables())
            constant += shift
        return simplify_signs(unchecked_inequality(terms, self.sense, self.bound - constant, space, self.variables))

    def _in_characteristic(self) -> Expression:
        """Return the left-hand side as terms in c and a constant."""
        if self.space == "characteristic":
            return self._terms, 0
        if self.space == "standard":
            return translation.standard_to_characteristic(self._terms, self._all_variables())
        expression = translation.family_to_characteristic(self._terms, self._all_variables())
        if expression is None:
            raise OptionError(f"{self} is not score equivalent, so it has no form in u or c. Use the family space.")
        return expression

    def _all_variables(self) -> Names:
        if self.variables is None:
            raise OptionError(f"Rewriting {self} needs the names of all variables. Give variables=.")
        return self.variables

    def _coefficient(self, key: Key) -> Exact:
        return self._terms.get(key, 0)

    def _over(self, names: Names) -> "Inequality":
        """Return this inequality with `names` as its variables."""
        if self.variables == names:
            return self
        if self.space != "characteristic" and self.variables is not None and len(self.variables) != len(names):
            raise OptionError(
                f"The inequality {self} is over {len(self.variables)} variables, not {len(names)}. To use it with "
                "other variables, first convert it with .to('characteristic')."
            )
        return unchecked_inequality(self._terms_over(names), self.sense, self.bound, self.space, names)

    def _terms_over(self, names: Names) -> dict[Key, Exact]:
        new_names = match_names(names_in(self._terms, self.space), names)
        return {renamed(key, self.space, new_names): value for key, value in self._terms.items()}

    def _normal_form(self) -> Hashable:
        """Return what `==` compares: the inequality as ≤ or =, scaled so that its first coefficient is ±1."""
        keys = in_order(self._terms, self.space, tuple(sorted(names_in(self._terms, self.space), key=repr)))
        first = self._terms[keys[0]] if keys else 1
        factor = 1 / Fraction({"=": first, "<=": max(first, -first), ">=": min(first, -first)}[self.sense])
        terms = frozenset((key, value * factor) for key, value in self._terms.items())
        return self.space, self.sense == "=", terms, self.bound * factor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inequality) and self._normal_form() == other._normal_form()

    def __hash__(self) -> int:
        return hash(self._normal_form())

    def __str__(self) -> str:
        names = self.variables or tuple(sorted(names_in(self._terms, self.space), key=str))
        keys = in_order(self._terms, self.space, names)
        left = notation.sum_text((self._terms[key], notation.term_text(key, self.space, names)) for key in keys)
        return f"{left} {notation.SIGNS[self.sense]} {self.bound}"

    def __repr__(self) -> str:
        return f"<Inequality: {self}>"


def unchecked_inequality(
    terms: dict[Key, Any], sense: str, bound: Exact, space: Space, variables: Names | None
) -> Inequality:
    """Build an inequality without validation, from terms that are well formed and non-zero."""
    inequality = Inequality.__new__(Inequality)
    vars(inequality).update(_terms=terms, sense=sense, bound=as_exact(bound), space=space, variables=variables)
    return inequality


def match_names(used: Iterable[Hashable], names: Names) -> dict[Hashable, Hashable]:
    """Map each used name to a variable. A name from text, such as "7", matches the variable that prints that way."""
    by_text, matches = {str(name): name for name in names}, dict[Hashable, Hashable]()
    for name in sorted(used, key=str):
        if name not in names and str(name) not in by_text:
            raise unknown("variable", name, names)
        matches[name] = name if name in names else by_text[str(name)]
    return matches


def as_inequality(given: Inequality | str) -> Inequality:
    """Parse text, and return an inequality unchanged."""
    if not isinstance(given, Inequality | str):
        raise OptionError(f"An inequality must be text or a polybn.lp.Inequality, not {given!r}.")
    return Inequality(given) if isinstance(given, str) else given


def as_list(given: Any) -> list[Inequality | str]:
    """Convert an `inequalities` argument to a list. It may be None, one item, or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def simplify_signs(given: Inequality) -> Inequality:
    """Multiply an inequality by -1 if all its coefficients are negative."""
    return negated(given) if max(given.coefficients.values(), default=0) < 0 else given


def negated(given: Inequality) -> Inequality:
    """Multiply both sides by -1."""
    terms = {key: -value for key, value in given.coefficients.items()}
    sense = {"<=": ">=", ">=": "<=", "=": "="}[given.sense]
    return unchecked_inequality(terms, sense, -given.bound, given.space, given.variables)
