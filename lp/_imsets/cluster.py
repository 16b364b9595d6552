"""The k-cluster inequalities, which exclude cycles."""

import math
from collections.abc import Hashable, Iterable
from functools import cached_property

from polybn._core.errors import OptionError, whole_number
from polybn._core.public import public
from polybn.lp._imsets.inequality import Inequality, match_names, negated
from polybn.lp._imsets.spaces import Exact, Key, Names, Space, Variables, all_keys, as_members, as_variables, subsets
from polybn.lp._imsets.translation import MAX_DENSE, Expression, require_dense_form

_MAX_WRITTEN_OUT = 4  # with more variables, the inequality is printed as a formula


@public("polybn.lp")
class Cluster(Inequality):
    """The k-cluster inequality of a set C: at least k of its members have fewer than k parents in C.

        Σ { η(i|B) : i ∈ C, |B ∩ C| < k } ≥ k

    k = 1 gives the cluster inequality, and k = |C| - 1 gives c(C) ≤ 1. Its form in u is Σ m(T) u(T) ≥ 0 with
    m(T) = max(0, |C ∩ T| - k). The terms are listed only on demand, so it can be evaluated for any number of variables.

    Args:
        members: The names in C.
        k: A whole number from 1 to |C| - 1.
        variables: The names of all variables, or their number, which stands for a, b, c, … Only `to` and
            `coefficients` need them.

    Attributes:
        members: C, as a frozenset.
        k: As given.

    Raises:
        OptionError: `k` is out of range, or a member is not among `variables`.

    Examples:
        >>> cluster = polybn.lp.Cluster(["a", "b", "c"])
        >>> cluster.to("characteristic")
        <Inequality: c(ab) + c(ac) + c(bc) - c(abc) ≤ 2>
        >>> cluster.holds(polybn.lp.family_vector([("a", "b"), ("b", "c"), ("c", "a")]))
        False
    """

    def __init__(self, members: Iterable[Hashable], *, k: int = 1, variables: Variables | None = None) -> None:
        self.members, self.k = as_members(members), whole_number("k", k, least=1)
        self.space, self.sense, self.bound = "family", ">=", self.k
        self.variables = None if variables is None else as_variables(variables)
        if self.variables is not None:
            self.members = frozenset(match_names(self.members, self.variables).values())
        if len(self.members) <= self.k:
            raise OptionError(f"A cluster with k = {k} needs at least {k + 1} members, not {len(self.members)}.")

    @cached_property
    def _terms(self) -> dict[Key, Exact]:  # type: ignore[override]
        require_dense_form(names := self._all_variables())
        return {key: 1 for key in all_keys("family", names) if self._coefficient(key)}

    def _translated(self, space: Space) -> Inequality:
        """Write the form in c with ≤, as the literature does."""
        other = super()._translated(space)
        return negated(other) if space == "characteristic" and other.sense == ">=" else other

    def _in_characteristic(self) -> Expression:
        sets = subsets(self.members, self.k + 1)
        return {members: -cluster_weight(len(members), self.k) for members in sets}, len(self.members)

    def _coefficient(self, key: Key) -> Exact:
        child, parents = key
        return int(child in self.members and len(parents & self.members) < self.k)

    def _over(self, names: Names) -> Inequality:
        return self if self.variables == names else Cluster(self.members, k=self.k, variables=names)

    def _normal_form(self) -> Hashable:
        if self.variables is not None and len(self.variables) <= MAX_DENSE:
            return super()._normal_form()
        return self.members, self.k

    def __str__(self) -> str:
        if self.variables is not None and len(self.variables) <= _MAX_WRITTEN_OUT:
            return super().__str__()
        names = self.variables or sorted(self.members, key=str)
        members = ", ".join(str(name) for name in names if name in self.members)
        condition = "B ∩ C = ∅" if self.k == 1 else f"|B ∩ C| < {self.k}"
        return f"Σ {{η(i|B) : i ∈ C, {condition}}} ≥ {self.k} for C = {{{members}}}"


def cluster_weight(size: int, k: int) -> int:
    """Return the coefficient of c(T), for T ⊆ C of this size, in the k-cluster inequality Σ weight · c(T) ≤ |C| - k."""
    return int((-1) ** (size - k - 1) * math.comb(size - 2, k - 1)) if size > k else 0
