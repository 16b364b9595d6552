"""Polyhedra given by inequalities: the relaxations of the polytopes of DAGs. Everything here is exact."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from polybn._core.bitset import Flags, Ints
from polybn._core.errors import OptionError
from polybn._core.public import public
from polybn.lp._imsets import catalogue
from polybn.lp._imsets.exact_arithmetic import Whole, dual_cone, lattice_points, propagated_bounds, rank, whole_array
from polybn.lp._imsets.inequality import Inequality, as_inequality, as_list
from polybn.lp._imsets.vectors import Network, Space, Variables, Vector, as_space, as_variables
from polybn.lp._polytopes.coordinates import Coordinates, all_dags
from polybn.lp._polytopes.faces import Face, classes_of

Item = TypeVar("Item")

MAX_VARIABLES = 5
MAX_FOR_HULLS = 4
_MAX_FOR_EDGES = 2000  # vertices


@public("polybn.lp")
class Polyhedron:
    """The points of a space that meet some inequalities. Made by `polyhedron`; each part is computed on first use.

    Attributes:
        space: "family", "standard" or "characteristic".
        variables: The names.
    """

    def __init__(self, coordinates: Coordinates, given: Iterable[Inequality] = ()) -> None:
        self._coordinates, self._given = coordinates, tuple(given)
        self.space, self.variables = coordinates.space, coordinates.names

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.variables)} variables, {self.space} space>"

    @cached_property
    def vertices(self) -> tuple[Vector, ...]:
        return self._coordinates.vectors(self._points)

    @cached_property
    def dimension(self) -> int:
        return rank(self._points) - 1

    @cached_property
    def facets(self) -> tuple[Inequality, ...]:
        """One inequality for each facet, with whole coefficients, shortest first."""
        return tuple(map(self._coordinates.inequality, self._hull[0].tolist()))

    @cached_property
    def equalities(self) -> tuple[Inequality, ...]:
        """With the facets, they describe the polyhedron."""
        flat = self._hull[1].tolist() if self.dimension < self._coordinates.width - 1 else []
        return (*self._ambient, *(self._coordinates.inequality(row, equality=True) for row in flat))

    @cached_property
    def edges(self) -> tuple[tuple[Vector, Vector], ...]:
        """The pairs of geometric neighbours: those for which no third vertex is on all the facets that they share."""
        self._require_hulls("edges")
        if len(self._points) > _MAX_FOR_EDGES:
            raise OptionError(f"The edges among {len(self._points):,} vertices are out of reach.")
        on: Flags = self._points @ self._hull[0].T == 0
        pairs = []
        for first in range(len(on)):
            shared = on[:, on[first]].astype(np.float32)
            counts = shared.sum(axis=1)
            later = first + 1 + np.flatnonzero(counts[first + 1 :] >= self.dimension - 1)
            holders = (shared[later] @ shared.T == counts[later, None]).sum(axis=1)
            pairs += [(self.vertices[first], self.vertices[second]) for second in later[holders == 2]]
        return tuple(pairs)

    @cached_property
    def lattice_points(self) -> tuple[Vector, ...]:
        """All the points with whole coordinates."""
        return self._coordinates.vectors(self._lattice())

    def separate(self, point: Network) -> Inequality | None:
        """An inequality of the polyhedron that a point violates, or None if the point is inside.

        The test is exact, and a float counts as the decimal that it prints as: use `fractions.Fraction` for 1/3.
        """
        vector = self._coordinates.exact_vector(point)
        for equality in self._ambient:
            if not equality.holds(vector):
                return equality
        return self._separate(self._coordinates.point_row(vector))

    def __contains__(self, point: Network) -> bool:
        return self.separate(point) is None

    def examine(self, inequality: Inequality | str) -> Face:
        """Whether an inequality is valid, where it is tight, whether it is a facet, and of which class."""
        given = as_inequality(inequality)
        rows = self._coordinates.rows([given])
        slacks = (self._points @ rows.T).min(axis=1)
        tight, violated = np.flatnonzero(slacks == 0), np.flatnonzero(slacks < 0)
        dimension, at_extremes = rank(self._points[tight]) - 1, self._extremes @ rows[0] == 0
        return Face(
            inequality=given,
            tight=tuple(self.vertices[number] for number in tight),
            violated=tuple(self.vertices[number] for number in violated),
            dimension=dimension,
            is_facet=not len(violated) and 0 <= dimension == self.dimension - 1,
            classes=classes_of(given, self.variables),
            through_empty=bool(at_extremes[0]),
            through_complete=bool(at_extremes[1:].any()),
        )

    def orbits(self, items: Iterable[Item]) -> list[list[Item]]:
        """Group points, inequalities or edges: two share a group when relabelling the variables turns one into the
        other."""
        groups: dict[Hashable, list[Item]] = {}
        for item in items:
            groups.setdefault(self._canonical(item), []).append(item)
        return list(groups.values())

    def image(self, space: Space) -> "Polyhedron":
        """The image under η → u ↔ c."""
        if as_space(space) == "family" != self.space:
            raise OptionError("An imset has no family vector, so there is no image in the family space.")
        self._require_hulls("facets of the image")
        target = Coordinates(space, self.variables)
        formulas = self._coordinates.affine_map(target.free_space)
        linear = np.array([np.eye(self._coordinates.width, dtype=np.int64)[0], *(formulas[key] for key in target.keys)])
        facets, flat = _hull_of(whole_array(sorted(set(map(tuple, (self._points @ linear.T).tolist()))), target.width))
        equalities = [target.inequality(row, equality=True) for row in flat.tolist()]
        return Polyhedron(target, [*map(target.inequality, facets.tolist()), *equalities])

    @cached_property
    def _ambient(self) -> tuple[Inequality, ...]:
        """The equalities that every polyhedron of this space has."""
        family = {"family": "convexity", "standard": "equalities"}.get(self.space)
        return catalogue.inequalities(family, self.variables) if family else ()

    @cached_property
    def _rows(self) -> Whole:
        return self._coordinates.rows(self._given)

    @cached_property
    def _points(self) -> Whole:
        self._require_hulls("vertices")
        one = np.eye(1, self._coordinates.width, dtype=np.int64)
        rays, lines = dual_cone(np.vstack([one, self._rows]))
        if not (rays[:, 0] > 0).any():
            return rays[:0]
        if len(lines) or not (rays[:, 0] > 0).all():
            raise OptionError("The polyhedron is not bounded. Add inequalities, such as the specific ones.")
        return rays

    @cached_property
    def _hull(self) -> tuple[Whole, Whole]:
        self._require_hulls("facets")
        return _hull_of(self._points)

    @cached_property
    def _extremes(self) -> Ints:
        """The empty graph, and then the complete ones."""
        dags = all_dags(len(self.variables))
        arrows = np.bitwise_count(dags).sum(axis=1)
        return self._coordinates.of_dags(np.vstack([dags[arrows == 0], dags[arrows == arrows.max()]]))

    def _require_hulls(self, what: str) -> None:
        if len(self.variables) > MAX_FOR_HULLS:
            raise OptionError(
                f"The {what} are out of reach for {len(self.variables)} variables; {MAX_FOR_HULLS} is the most."
            )

    def _lattice(self) -> Ints:
        lower, upper = propagated_bounds(self._rows)
        if (lower > upper).any() or (not (bounded := np.isfinite([lower, upper]).all()) and not len(self._points)):
            return np.zeros((0, self._coordinates.width), dtype=np.int64)
        if not bounded:
            floors = self._points[:, 1:] // self._points[:, :1]
            lower, upper = floors.min(axis=0), floors.max(axis=0)
        points = lattice_points(self._rows, lower.astype(np.int64), upper.astype(np.int64))
        return np.insert(points, 0, 1, axis=1)

    def _separate(self, point: list[int]) -> Inequality | None:
        slacks = self._rows @ whole_array(point, len(point))[0]
        if slacks.min(initial=0) >= 0:
            return None
        owners = [given for given in self._given for _ in range(1 + (given.sense == "="))]
        return owners[int(slacks.argmin())]

    def _canonical(self, item: Any) -> Hashable:
        coordinates = self._coordinates
        if isinstance(item, Inequality | str):
            rows = coordinates.rows([as_inequality(item)]).tolist()
        else:
            is_edge = isinstance(item, tuple) and all(isinstance(end, Vector) for end in item)
            rows = [coordinates.point_row(coordinates.exact_vector(end)) for end in (item if is_edge else [item])]
        images = [np.array(row, dtype=object)[coordinates.relabellings].tolist() for row in rows]
        return isinstance(item, Inequality | str), tuple(map(tuple, min(map(sorted, zip(*images, strict=True)))))


def polyhedron(
    variables: Variables, inequalities: Iterable[Inequality | str] | str, *, space: Space = "characteristic"
) -> Polyhedron:
    """The points that meet some inequalities, and the equalities of their space.

    Args:
        variables: Two to five names, or their number for a, b, c, …
        inequalities: Names of families, as in `inequalities`, and inequalities of your own. Jaakkola's relaxation is
            ["non-negativity", "cluster"] in the family space.
        space: "family", "standard" or "characteristic".
    """
    coordinates = small_coordinates(variables, space)
    given = [each for entry in as_list(inequalities) for each in expanded(entry, coordinates.names)]
    relaxed = Polyhedron(coordinates, given)
    relaxed._rows = coordinates.rows(given)  # so that one with no form in this space is refused now
    return relaxed


def expanded(entry: Inequality | str, names: tuple[Hashable, ...]) -> tuple[Inequality, ...]:
    """The members of a named family, or one inequality."""
    return catalogue.inequalities(entry, names) if catalogue.is_name(entry) else (as_inequality(entry),)


def small_coordinates(variables: Variables, space: Space) -> Coordinates:
    count = variables if isinstance(variables, int) else len(variables := as_variables(variables))
    if not 2 <= count <= MAX_VARIABLES:
        raise OptionError(f"Polytopes are within reach for 2 to {MAX_VARIABLES} variables, not {count}.")
    return Coordinates(as_space(space), as_variables(variables))


def _hull_of(points: Whole) -> tuple[Whole, Whole]:
    """The rows of the facets, shortest first, and of the equalities."""
    if not len(points):
        return points, np.eye(1, points.shape[1], dtype=np.int64)
    facets, flat = dual_cone(points)
    proper = facets.tolist() if len(points) > 1 else []
    order = sorted(proper, key=lambda row: (np.count_nonzero(row[1:]), row[0], [-abs(value) for value in row], row))
    return whole_array(order, points.shape[1]), flat
