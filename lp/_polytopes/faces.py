"""What an inequality is to a polytope, and which named families it belongs to."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from polybn._core.errors import OptionError
from polybn._core.public import public
from polybn.lp._imsets.catalogue import inequalities
from polybn.lp._imsets.exact_arithmetic import Whole, rank
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.vectors import Names, Space, Vector, as_variables
from polybn.lp._polytopes.coordinates import Coordinates, all_dags


@public("polybn.lp")
@dataclass(frozen=True, repr=False)
class Face:
    """What `examine` finds.

    Attributes:
        inequality: As it was given.
        tight: The vertices at which it holds with equality.
        violated: The vertices at which it fails.
        dimension: That of the tight vertices' affine hull; -1 if there are none.
        is_facet: Whether it is valid, and that dimension is one less than the polytope's.
        classes: The families of `inequalities` that hold it, up to a factor and the equalities.
        through_empty: Whether it is tight at the graph without edges.
        through_complete: Whether it is tight at some complete graph.
    """

    inequality: Inequality
    tight: tuple[Vector, ...]
    violated: tuple[Vector, ...]
    dimension: int
    is_facet: bool
    classes: tuple[str, ...]
    through_empty: bool
    through_complete: bool

    @property
    def valid(self) -> bool:
        """Whether every vertex meets the inequality."""
        return not self.violated

    def _verdict(self) -> str:
        if not self.valid:
            return f"not valid, violated by {len(self.violated):,} of the vertices"
        kind = "a facet" if self.is_facet else "valid, not a facet"
        classes = " and ".join(self.classes) or "in no named class"
        return f"{kind}, {classes}; tight at {len(self.tight):,} of the vertices, of dimension {self.dimension}"

    def __str__(self) -> str:
        return f"{self.inequality}\n  {self._verdict()}"

    def __repr__(self) -> str:
        return f"<Face: {self._verdict()}>"


def classes_of(inequality: Inequality, names: Names) -> tuple[str, ...]:
    if inequality.sense == "=":
        return ()
    found, count = [], len(names)
    if inequality.space == "family":
        row = coordinates_for("family", names).rows([inequality])[0]
        found += ["non-negativity"] * (tuple(row) in _rows_of("non-negativity", "family", count))
    with suppress(OptionError):  # it has no form in c
        row = coordinates_for("characteristic", names).rows([inequality])[0]
        found += ["non-specific"] * _is_non_specific(row, count)
        listed = ("cluster", "k-cluster", "specific")
        found += [name for name in listed if tuple(row) in _rows_of(name, "characteristic", count)]
    return tuple(found)


def _is_non_specific(row: Whole, variables: int) -> bool:
    """Whether it is a facet through the complete graph, whose c is 1 everywhere."""
    if row.sum() != 0:
        return False
    points = _imsets(variables)
    slacks = points @ row
    return bool((slacks >= 0).all()) and rank(points[slacks == 0]) == len(row) - 1


@cache
def _imsets(variables: int) -> Whole:
    return np.unique(coordinates_for("characteristic", as_variables(variables)).of_dags(all_dags(variables)), axis=0)


@cache
def _rows_of(family: str, space: Space, variables: int) -> frozenset[tuple[int, ...]]:
    names = as_variables(variables)
    return frozenset(map(tuple, coordinates_for(space, names).rows(inequalities(family, names)).tolist()))


@cache
def coordinates_for(space: Space, names: Names) -> Coordinates:
    return Coordinates(space, names)
