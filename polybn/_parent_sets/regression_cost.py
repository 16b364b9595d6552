"""The size and the time of the regressions under the score `glm`."""

import math

import numpy as np

from polybn._core.bitset import Ints
from polybn._data.dataset import Dataset
from polybn._runtime.cost_model import GLM_SECONDS_PER_FAMILY, GLM_SECONDS_PER_PRUNED_TERM, GLM_SECONDS_PER_TERM


def seconds_per_family(data: Dataset, prune: bool) -> float:
    """Estimate the mean deterministic time of a family with about four parents.

    A logistic regression sums products of two columns. The coefficients are for variables with two levels.
    """
    regressors = count_regressors(data)
    levels, rows = np.where(data.continuous, 0, regressors), data.rows
    if not data.continuous.any():
        rows = round(math.exp(min(math.log(rows), np.log(data.levels).sum())))  # equal rows are merged
    terms = rows * float(np.mean(levels * (levels + 3.0) / 2) * max(regressors.mean(), 1) ** 2)
    return GLM_SECONDS_PER_FAMILY + terms * (GLM_SECONDS_PER_PRUNED_TERM if prune else GLM_SECONDS_PER_TERM)


def count_regressors(data: Dataset) -> Ints:
    """Return the number of regressors that each variable has as a parent."""
    return np.where(data.continuous, 1, data.levels - 1)
