"""On-demand scores under `glm`, by the kernels of the enumeration."""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.binding import store_fields
from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._heuristics.dag_search.scorer import Record, bind_scan
from polybn._parent_sets.glm.design import Design
from polybn._parent_sets.glm.linear import linear_fit
from polybn._parent_sets.glm.logistic import Workspace, logistic_fit, make_workspace, set_start, workspace_bytes
from polybn._parent_sets.glm.vectors import fill
from polybn._parent_sets.on_demand.cached import bind_compute

# The arrays hold the columns of this many of the widest parents. The search passes over a family with more columns.
_WIDEST_PARENTS = 24
# Deterministic nanoseconds for each row, term and product of two columns: in a whole fit, and in one step of a scan.
_FIT_WORK, _SCAN_WORK = 1.5, 0.3


class RegressionSource(NamedTuple):
    """A source for `CachedScorer`, with the arrays of one thread. `exact_fit` is as in `GaussianScorer`."""

    parents: Ints
    design: Design
    space: Workspace
    ascending: Ints
    coefficients: Floats
    exact_fit: Ints

    def compute(self, pool: Record, size: int) -> float:
        """Fit the family from the start."""
        for index in range(size):
            _insert(self.ascending, index, self.parents[index])
        return _fit(self, pool, size, True, -math.inf) - _penalty(self, pool.child, size)

    def scan(self, pool: Record, gains: Floats) -> None:
        """Fit each extension from the family's fit. One that is proved to lose gets minus its added penalty."""
        size, child = pool.size, pool.child
        for index in range(size):
            _insert(self.ascending, index, pool.members[index])
        penalty, fit = _penalty(self, child, size), _fit(self, pool, size, True, -math.inf)
        is_logistic = math.isnan(self.design.log_units[child]) and fit > -math.inf
        if is_logistic:
            set_start(self.design, self.space, child, self.ascending[:size], self.coefficients)
        for variable in range(len(gains)):
            if gains[variable] > -math.inf:
                for index in range(size):
                    _insert(self.ascending, index, pool.members[index])
                _insert(self.ascending, size, variable)
                cost = _penalty(self, child, size + 1) - penalty
                larger = _fit(self, pool, size + 1, not is_logistic, fit + cost)
                gains[variable] = (max(larger, fit) if is_logistic else larger) - max(fit, -1e100) - cost


def source_bytes(design: Design) -> int:
    """Return the memory of one thread's source for the discrete children."""
    return workspace_bytes(*_levels_and_width(design), len(design.weights))


def make_regression_source(
    handle: Ints, parents: Ints, design: Design, continuous: bool, pool: Record
) -> RegressionSource:
    """Return one thread's source for the continuous children or for the discrete ones, and bind the handle to it."""
    levels, width = _levels_and_width(design)
    space = make_workspace(design, 0 if continuous else levels, width)
    exact_fit = np.zeros(len(parents) + 2, dtype=np.int64)
    source = RegressionSource(parents, design, space, parents.copy(), np.zeros(len(space.step)), exact_fit)
    _bind_source(handle, source, pool, np.zeros(0))
    return source


def _levels_and_width(design: Design) -> tuple[int, int]:
    widths = np.diff(design.first_column)
    return int(widths.max()), int(1 + np.sort(widths)[-_WIDEST_PARENTS:].sum())


@kernel
def _bind_source(handle: Ints, source: RegressionSource, pool: Record, gains: Floats) -> None:
    store_fields(handle, source)
    bind_compute(handle, source, pool, 0)
    bind_scan(handle, source, pool, gains)


@inlined
def _insert(ascending: Ints, size: int, parent: int) -> None:
    while size > 0 and ascending[size - 1] > parent:
        ascending[size] = ascending[size - 1]
        size -= 1
    ascending[size] = parent


@inlined
def _penalty(source: RegressionSource, child: int, size: int) -> float:
    design, regressors = source.design, 0
    for parent in source.ascending[:size]:
        regressors += design.regressors[parent]
    is_discrete = math.isnan(design.log_units[child])
    return float(design.penalty * (design.regressors[child] * (regressors + 1) if is_discrete else regressors + 2))


@helper
def _fit(source: RegressionSource, pool: Record, size: int, from_zero: bool, needed: float) -> float:
    """Return the log-likelihood with the first `size` of `ascending`, or -inf if it has none or is below `needed`."""
    design, space, child, parents, width = source.design, source.space, pool.child, source.ascending[:size], 1
    for parent in parents:
        width += design.first_column[parent + 1] - design.first_column[parent]
    if width > len(space.basis.columns):
        fit = math.nan
    elif math.isnan(design.log_units[child]):
        if from_zero:
            fill(source.coefficients, 0.0)
            set_start(design, space, child, parents[: int64(0)], source.coefficients)
        fit = logistic_fit(design, space, child, parents, needed, source.coefficients)
        levels = design.first_column[child + 1] - design.first_column[child]
        products = _SCAN_WORK * (width + 4) if fit == -math.inf else _FIT_WORK * (width * width / 2 + 20)
        pool.work += len(design.weights) * levels * (levels + 3) / 2 * products
    else:
        fit = linear_fit(design, space.basis, child, parents)
        pool.work += 200 + width * width * design.factor.shape[1] / 4
    if fit == math.inf and source.exact_fit[0] == 0:
        source.exact_fit[0], source.exact_fit[1] = size, child
        for index in range(size):
            source.exact_fit[2 + index] = parents[index]
    if math.isnan(fit):
        pool.error = math.inf  # if the family is in the result after all, the definition scores it
    return fit if math.isfinite(fit) else -math.inf
