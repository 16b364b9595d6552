"""The distribution of one variable given its parents, and its estimate from data.

Discrete parents select a configuration, numbered with the last parent changing fastest. A discrete variable has a row
of probabilities for each. A continuous one has a linear regression on its continuous parents for each, with normal
errors. The estimates maximise the likelihood, so that a model's log-likelihood is the one inside BIC.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import MemoryLimitError, PolybnWarning, listed

Columns = Mapping[Hashable, NDArray[Any]]  # codes for discrete variables, numbers for continuous ones
Levels = Mapping[Hashable, Sequence[Hashable]]

MAX_PARAMETERS = 10_000_000
_LEAST_SPREAD = 1e-8  # a residual deviation below this share of the variable's own is rounding


@dataclass(frozen=True, eq=False)
class CPD:
    """A variable given its parents.

    Attributes:
        given: The discrete parents, with `shape` their numbers of levels.
        regressors: The continuous parents.
        values: A row for each configuration: the probabilities, or the intercept, slopes and standard deviation.
    """

    child: Hashable
    given: tuple[Hashable, ...]
    shape: tuple[int, ...]
    regressors: tuple[Hashable, ...]
    continuous: bool
    values: Floats

    def log_densities(self, columns: Columns, rows: int) -> Floats:
        configurations, own = self._configurations(columns, rows), columns[self.child]
        if not self.continuous:
            with np.errstate(divide="ignore"):
                return np.log(self.values[configurations, own])
        means, deviations = self._normals(columns, configurations)
        densities: Floats = -0.5 * (((own - means) / deviations) ** 2 + math.log(2 * math.pi)) - np.log(deviations)
        return densities

    def draw(self, columns: Columns, rows: int, rng: np.random.Generator) -> NDArray[Any]:
        configurations = self._configurations(columns, rows)
        if self.continuous:
            return np.asarray(rng.normal(*self._normals(columns, configurations)))
        totals = self.values.cumsum(axis=1)
        targets, codes = rng.random(rows) * totals[configurations, -1], np.zeros(rows, dtype=np.int64)
        for level in range(totals.shape[1] - 1):
            codes += targets >= totals[configurations, level]
        return codes

    def _normals(self, columns: Columns, configurations: Ints) -> tuple[Floats, Floats]:
        intercepts, *slopes, deviations = self.values[configurations].T
        terms = (slope * columns[name] for slope, name in zip(slopes, self.regressors, strict=True))
        return intercepts + sum(terms), deviations

    def _configurations(self, columns: Columns, rows: int) -> Ints:
        numbers = np.zeros(rows, dtype=np.int64)
        for name, size in zip(self.given, self.shape, strict=True):
            numbers = numbers * size + columns[name]
        return numbers


def fit_family(
    child: Hashable,
    parents: Sequence[Hashable],
    columns: Columns,
    levels: Levels,
    smoothing: float,
    doubts: list[PolybnWarning],
) -> CPD:
    """`levels` has the discrete variables only."""
    given = tuple(name for name in parents if name in levels)
    regressors = tuple(name for name in parents if name not in levels)
    shape = tuple(len(levels[name]) for name in given)
    size = math.prod(shape), len(levels[child]) if child in levels else len(regressors) + 2
    if math.prod(size) > MAX_PARAMETERS:
        raise MemoryLimitError(
            f"The table of {child!r} given {listed(given)} would have {math.prod(size):,} entries, and the limit is "
            f"{MAX_PARAMETERS:,}. Lower max_parents, or bin or exclude the columns with many levels."
        )
    family = CPD(child, given, shape, regressors, child not in levels, np.zeros(size))
    configurations = family._configurations(columns, len(columns[child]))
    if family.continuous:
        _fit_regressions(family, columns, configurations, doubts)
    else:
        counts = np.bincount(configurations * size[1] + columns[child], minlength=math.prod(size)).reshape(size)
        weights = counts + smoothing / counts.size
        weights[~weights.any(axis=1)] = 1  # no row and no prior favours any level
        family.values[:] = weights / weights.sum(axis=1, keepdims=True)
    return family


def _fit_regressions(family: CPD, columns: Columns, configurations: Ints, doubts: list[PolybnWarning]) -> None:
    """A configuration with too few rows for a regression of its own gets that of all rows."""
    target = columns[family.child]
    design = np.array([columns[name] for name in family.regressors]).reshape(-1, len(target)).T
    least = _LEAST_SPREAD * (float(target.std()) or 1.0)
    family.values[:] = _regress(target, design)
    order, fitted = np.argsort(configurations, kind="stable"), 0
    for rows in np.split(order, np.flatnonzero(np.diff(configurations[order])) + 1):
        if len(rows) > len(family.regressors) + 1:
            family.values[configurations[rows[0]]] = _regress(target[rows], design[rows])
            fitted += 1
    if family.given and fitted < len(family.values):
        doubts.append(
            PolybnWarning(
                f"{len(family.values) - fitted} of the {len(family.values)} configurations of "
                f"{listed(family.given)} have "
                f"too few rows to fit {family.child!r}, and get the regression of all rows.",
                code="too-few-rows",
            )
        )
    if (exact := family.values[:, -1] < least).any():
        family.values[exact, -1] = least
        doubts.append(
            PolybnWarning(
                f"Column {family.child!r} is an exact function of its parents in some or all rows. "
                "Its standard deviation "
                f"there is set to {least:.3g}, so that it has a density.",
                code="exact-fit",
            )
        )


def _regress(target: Floats, design: Floats) -> Floats:
    """The intercept, slopes and deviation. Centring and scaling keep the precision under any offset or unit."""
    centres, own = design.mean(axis=0), target - target.mean()
    centred = design - centres
    scales = np.where(np.ptp(design, axis=0) > 0, centred.std(axis=0), np.inf)
    slopes = np.linalg.lstsq(centred / scales, own)[0] / scales
    return np.array([target.mean() - centres @ slopes, *slopes, (own - centred @ slopes).std()])
