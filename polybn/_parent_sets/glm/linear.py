"""Least squares on the factor of a design, by modified Gram-Schmidt. It also finds the columns that add nothing."""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.jit import helper, inlined, kernel
from polybn._parent_sets.glm.design import Design
from polybn._parent_sets.glm.vectors import add_multiple, dot, fill


class Basis(NamedTuple):
    """Working arrays for the columns of one parent set."""

    columns: Ints  # the intercept, and then the others in ascending order
    vectors: Floats  # [position, entry]: orthonormal, with the same span as the centred columns up to that position


def make_basis(design: Design, width: int) -> Basis:
    """Return the arrays for up to `width` columns, counting the intercept."""
    return Basis(np.zeros(width, dtype=np.int64), np.zeros((width + 1, design.factor.shape[1])))


@helper
def list_columns(design: Design, parents: Ints, columns: Ints) -> int:
    """List the intercept and the columns of some parents, which are in ascending order. Return their number."""
    columns[0], count = 0, 1
    for parent in parents:
        for column in range(design.first_column[parent], design.first_column[parent + 1]):
            columns[count] = column
            count += 1
    return count


@helper
def orthogonalise(design: Design, basis: Basis, count: int) -> int:
    """Leave out each of the first `count` columns that the earlier ones fit exactly. Return the number that is left."""
    kept = 1
    for position in range(1, count):
        column = basis.columns[position]
        squares = _residual(design, basis, kept, column)
        if squares > design.tolerances[column]:
            vector, scale = basis.vectors[kept], 1 / math.sqrt(squares)
            for entry in range(len(vector)):
                vector[entry] *= scale
            basis.columns[kept] = column
            kept += 1
    return kept


@helper
def _residual(design: Design, basis: Basis, count: int, column: int) -> float:
    """Put a column's residual on the first `count` columns of the basis after them. Return its sum of squares."""
    residual = basis.vectors[count]
    fill(residual, 0.0)
    add_multiple(residual, design.factor[column], 1.0)
    for position in range(1, count):
        along = basis.vectors[position][: basis.columns[position]]
        add_multiple(residual[: len(along)], along, -dot(along, residual))
    return float(dot(residual, residual))


@inlined
def linear_fit(design: Design, basis: Basis, child: int, parents: Ints) -> float:
    """Return the log-likelihood of a continuous child: -inf if the rows are too few, and inf if the fit is exact."""
    regressors, column = 0, design.first_column[child]
    for parent in parents:
        regressors += design.regressors[parent]
    if design.supporting_rows < regressors + 2:
        return -math.inf
    count = orthogonalise(design, basis, list_columns(design, parents, basis.columns))
    squares, rows = _residual(design, basis, count, column), design.sample_size
    if squares <= design.tolerances[column]:
        return math.inf
    return float(-rows * ((math.log(2 * math.pi * squares / rows) + 1) / 2 + design.log_units[child]))


@kernel
def fit_linear_sets(design: Design, basis: Basis, child: int, parents: Ints, log_likelihoods: Floats) -> None:
    """Apply `linear_fit` to each row of `parents`."""
    for index in range(len(parents)):
        log_likelihoods[index] = linear_fit(design, basis, child, parents[index])
