"""The distributions from which missing values are drawn.

They are estimated from weighted rows. They are smoothed a little, so that no row is impossible and no variance shrinks
to the spread of its own draws. They issue no warnings, because the user never sees them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import MemoryLimitError, listed
from polybn._data.dataset import Dataset
from polybn._parameters.cpd import CPD, MAX_PARAMETERS, Columns
from polybn._parameters.glm import RegressionCPD
from polybn._scores.regression import fit_linear, fit_logistic

_PSEUDO_COUNT = 1.0  # in all, for one variable's table or logistic regression, and for each variance
_MIN_RELATIVE_DEVIATION = 1e-8


def fit_for_imputing(
    data: Dataset, columns: Columns, child: int, parents: Sequence[int], weights: Floats, is_glm: bool
) -> CPD:
    """Estimate the distribution of a variable. Variables are named by their numbers. A weight may be 0."""
    discrete = tuple(parent for parent in parents if data.labels[parent])
    continuous = tuple(parent for parent in parents if not data.labels[parent])
    shape, levels = tuple(data.levels[list(discrete)].tolist()), len(data.labels[child])
    if not weights.all():
        columns, weights = {name: columns[name][weights > 0] for name in (child, *parents)}, weights[weights > 0]
    cpd = (RegressionCPD if is_glm else CPD)(child, discrete, shape, continuous, not levels, np.zeros(0))
    if isinstance(cpd, RegressionCPD):
        values = _regression(cpd, columns, weights, levels)
    elif math.prod(shape) * (levels or len(continuous) + 2) > MAX_PARAMETERS:
        raise MemoryLimitError(
            f"The table of {data.names[child]!r} given {listed(data.names[parent] for parent in discrete)} has more "
            f"than {MAX_PARAMETERS:,} entries, too many to impute from. Bin or exclude the columns with many levels."
        )
    else:
        configurations = cpd.configurations(columns, len(weights))
        if levels:
            counts = np.bincount(configurations * levels + columns[child], weights, math.prod(shape) * levels)
            smoothed = counts.reshape(-1, levels) + _PSEUDO_COUNT / counts.size
            values = smoothed / smoothed.sum(axis=1, keepdims=True)
        else:
            values = _regressions_by_configuration(cpd, columns, configurations, weights)
    if not levels:
        values[:, -1] = np.maximum(values[:, -1], _MIN_RELATIVE_DEVIATION * (float(data.values[child].std()) or 1.0))
    return replace(cpd, values=values)


def _regression(cpd: RegressionCPD, columns: Columns, weights: Floats, levels: int) -> Floats:
    design, target = cpd.design(columns, len(weights)), columns[cpd.child]
    if cpd.continuous:
        return _linear(design, target, weights)[None]
    shares = (target[:, None] == np.arange(levels)) + _PSEUDO_COUNT / (levels * weights.sum())
    return fit_logistic(design, weights[:, None] * shares).coefficients


def _regressions_by_configuration(cpd: CPD, columns: Columns, configurations: Ints, weights: Floats) -> Floats:
    """A configuration with few rows gets the regression of all rows. The variances move towards their mean."""
    target = columns[cpd.child]
    design = np.array([columns[name] for name in cpd.continuous_parents]).reshape(-1, len(target)).T
    values = np.tile(_linear(design, target, weights), (math.prod(cpd.shape), 1))
    if cpd.discrete_parents:
        sizes = np.bincount(configurations, weights, len(values))
        for configuration in np.flatnonzero(sizes > design.shape[1] + 2):
            rows = configurations == configuration
            values[configuration] = _linear(design[rows], target[rows], weights[rows])
        squares = sizes * values[:, -1] ** 2
        values[:, -1] = np.sqrt((squares + _PSEUDO_COUNT * squares.sum() / sizes.sum()) / (sizes + _PSEUDO_COUNT))
    return values


def _linear(design: Floats, target: Floats, weights: Floats) -> Floats:
    fit = fit_linear(design, target, weights)
    return np.append(fit.coefficients, fit.deviation)
