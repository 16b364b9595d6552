"""Small cases as arrays: all DAGs, and coordinates in which their polytopes have full dimension.

Both imset polytopes use c, which is a lattice-preserving image of u. The family polytope uses η without the empty
parent sets. A point is a row (d, d·x) with d > 0, and an inequality is a row that has a non-negative product with it.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache, cached_property
from itertools import permutations
from typing import Any

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.errors import OptionError, listed
from polybn.lp._imsets.exact_arithmetic import Whole, primitive, whole_array
from polybn.lp._imsets.inequality import Inequality, tidy
from polybn.lp._imsets.vectors import (
    EMPTY,
    Names,
    Network,
    Space,
    Vector,
    all_keys,
    as_exact,
    as_vector,
    in_space,
    renamed,
    summed,
    trusted,
)


@cache
def all_dags(variables: int) -> Ints:
    """A row for each DAG, with each variable's parents as a mask."""
    masks = np.arange(2**variables)
    found = []
    for order in permutations(range(variables)):
        choices = [masks[masks & ~sum(1 << v for v in order[: order.index(child)]) == 0] for child in sorted(order)]
        found.append(np.stack(np.meshgrid(*choices), axis=-1).reshape(-1, variables))
    every, place = np.concatenate(found), variables * np.arange(variables)
    dags: Ints = np.unique((every << place).sum(axis=1))[:, None] >> place & 2**variables - 1
    return dags


class Coordinates:
    def __init__(self, space: Space, names: Names) -> None:
        self.space, self.names = space, names
        self.free_space: Space = "family" if space == "family" else "characteristic"
        self.keys = [key for key in all_keys(self.free_space, names) if space != "family" or key[1]]
        self.place = {key: 1 + number for number, key in enumerate(self.keys)}
        self.width = 1 + len(self.keys)
        self._maps: dict[Space, dict[Any, Ints]] = {}

    def mask(self, members: Iterable[Any]) -> int:
        return sum(1 << self.names.index(name) for name in members)

    def of_dags(self, dags: Ints) -> Ints:
        """The rows of directed graphs."""
        columns = [np.ones(len(dags), dtype=np.int64)]
        for key in self.keys:
            if self.space == "family":
                columns.append(dags[:, self.names.index(key[0])] == self.mask(key[1]))
            else:
                heads = [self.mask(key - {name}) & ~dags[:, self.names.index(name)] == 0 for name in key]
                columns.append(np.sum(heads, axis=0))
        return np.column_stack(columns)

    def affine_map(self, space: Space) -> dict[Any, Ints]:
        """Each coordinate of a space, as a row whose product with a point gives it."""
        if space not in self._maps:
            units = [self._free_vector({key: 1}) for key in self.keys]
            images = [in_space(point, space)._entries for point in (self._free_vector({}), *units)]
            values = {key: np.array([image.get(key, 0) for image in images]) for key in all_keys(space, self.names)}
            self._maps[space] = {key: np.append(row[0], row[1:] - row[0]) for key, row in values.items()}
        return self._maps[space]

    def _free_vector(self, entries: dict[Any, Any]) -> Vector:
        if self.space == "family":
            rest = [((child, EMPTY), -value) for (child, _), value in entries.items()]
            entries = summed([*entries.items(), *rest, *(((name, EMPTY), 1) for name in self.names)])
        return trusted(entries, self.free_space, self.names)

    def vectors(self, points: Whole) -> tuple[Vector, ...]:
        formulas = self.affine_map(self.space)
        keys, values = list(formulas), (points @ np.array(list(formulas.values())).T).tolist()
        return tuple(
            trusted(
                {k: v // d if v % d == 0 else Fraction(v, d) for k, v in zip(keys, row, strict=True) if v},
                self.space,
                self.names,
            )
            for d, row in zip(points[:, 0].tolist(), values, strict=True)
        )

    def exact_vector(self, point: Network) -> Vector:
        """A point of this space over these variables. Those that a graph leaves out are isolated."""
        vector = as_vector(point, self.names)
        if set(vector.variables) != set(self.names):
            raise OptionError(f"The point is over {listed(vector.variables)}, and not over {listed(self.names)}.")
        exact = {key: as_exact(value) for key, value in vector._entries.items()}
        return in_space(trusted(exact, vector.space, self.names), self.space)

    def point_row(self, vector: Vector) -> list[int]:
        entries = in_space(vector, self.free_space)._entries
        return primitive([1, *(entries.get(key, 0) for key in self.keys)])

    def rows(self, inequalities: Iterable[Inequality]) -> Whole:
        """One for an inequality, and two for an equality."""
        found = []
        for given in inequalities:
            own = given._over(self.names)
            own = own.to("characteristic") if own.space == "family" != self.space else own
            formulas, (bound, *factors) = self.affine_map(own.space), primitive([own.bound, *own._terms.values()])
            terms = np.array([formulas[key] for key in own._terms], dtype=np.int64).reshape(-1, self.width)
            row = (whole_array([bound, *factors], 1)[1:, 0] @ terms).tolist()
            row = primitive([row[0] - bound, *row[1:]])
            found += [row] * (own.sense != "<=") + [[-value for value in row]] * (own.sense != ">=")
        return whole_array(found, self.width)

    def inequality(self, row: list[int], equality: bool = False) -> Inequality:
        """Written with ≤, or with ≥ if that needs no minus sign."""
        terms, bound = {key: -value for key, value in zip(self.keys, row[1:], strict=True) if value}, row[0]
        if self.space == "family" and terms and bound == 1:
            child = next(iter(terms))[0]
            if terms == {key: 1 for key in self.keys if key[0] == child}:
                terms, bound = {(child, EMPTY): -1}, 0
        return tidy(terms, "=" if equality else "<=", bound, self.free_space, self.names).to(self.space)

    @cached_property
    def relabellings(self) -> Ints:
        """For each permutation of the variables, the permutation of a row."""
        renamings = (dict(zip(self.names, order, strict=True)) for order in permutations(self.names))
        return np.array([[0, *(self.place[renamed(k, self.free_space, new)] for k in self.keys)] for new in renamings])
