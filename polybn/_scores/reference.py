"""The score of one family, straight from its definition. The checker trusts this, and not the compiled scoring."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import OptionError, listed
from polybn._data.encoding import CONTINUOUS, Dataset
from polybn._scores.base import (
    BDS_FORM,
    FACTORED_NML,
    K2_FORM,
    LIKELIHOOD,
    QUOTIENT_NML,
    BGe,
    Formula,
    Score,
    UserScore,
)
from polybn._scores.gaussian import EXACT, ROUNDING, check_varying, collinear, too_few_residual_df
from polybn._scores.nml import regret


def family_score(data: Dataset, child: int, parents: Sequence[int], score: Score) -> float:
    """The score, or -inf for a family that has none."""
    if isinstance(score, UserScore):
        return score._of(data.frame, data.names[child], tuple(data.names[parent] for parent in parents))
    measured = [parent for parent in parents if data.types[parent] == CONTINUOUS]
    labels, configurations = np.zeros(data.rows, dtype=np.int64), 1.0
    for parent in (parent for parent in parents if parent not in measured):
        labels = _refine(labels, data, parent)
        configurations *= int(data.levels[parent])
    if not math.isfinite(configurations * int(data.levels[child])):
        raise OptionError(f"The parents of {data.names[child]!r} have too many configurations to be scored.")

    if data.types[child] != CONTINUOUS:
        if measured:
            raise OptionError(
                f"The continuous {listed(data.names[parent] for parent in measured)} cannot be a parent of the "
                f"discrete {data.names[child]!r}."
            )
        return _discrete(data, child, labels, configurations, score._formula(data.rows))
    check_varying(data, [child, *measured])
    if isinstance(score, BGe):
        return _log_marginal(data, [*parents, child], score) - _log_marginal(data, [*parents], score)
    columns = data.values[[*measured, child]]
    fit = math.fsum(map(_gaussian_likelihood, [columns] if configurations == 1 else _by_label(columns, labels)))
    if fit == -math.inf and len(measured) == len(parents) and not too_few_residual_df(data.rows, len(parents)):
        raise collinear(data.names[child], (data.names[parent] for parent in parents))
    return fit - score._formula(data.rows).weight * configurations * (len(measured) + 2)


def _discrete(data: Dataset, child: int, labels: Ints, configurations: float, formula: Formula) -> float:
    (form, weight), levels = formula, int(data.levels[child])
    outer, inner = np.bincount(labels), np.bincount(_refine(labels, data, child))
    fit = _total(inner, lambda n: n * math.log(n)) - _total(outer, lambda n: n * math.log(n))
    if form == LIKELIHOOD:
        return fit - weight * configurations * (levels - 1)
    if form == QUOTIENT_NML:
        return fit - regret(data.rows, configurations * levels) + regret(data.rows, configurations)
    if form == FACTORED_NML:
        return fit - _total(outer, lambda n: regret(n, levels))
    if form == BDS_FORM:
        configurations = int(np.count_nonzero(outer))
    prior = weight if form == K2_FORM else weight / (configurations * levels)
    return _total(inner, _log_rising(prior)) - _total(outer, _log_rising(prior * levels))


def _refine(labels: Ints, data: Dataset, column: int) -> Ints:
    """Labels below the number of rows, equal for the rows that agree in `labels` and in the column."""
    refined: Ints = labels * data.levels[column] + data.codes[column]
    return pd.factorize(refined)[0] if refined.max() >= data.rows else refined


def _log_rising(prior: float) -> Callable[[int], float]:
    return lambda n: math.lgamma(prior + n) - math.lgamma(prior)


def _total(counts: Ints, term: Callable[[int], float]) -> float:
    values, repeats = np.unique(counts[counts > 0], return_counts=True)
    return math.fsum(times * term(value) for value, times in zip(values.tolist(), repeats.tolist(), strict=True))


def _by_label(columns: Floats, labels: Ints) -> list[Floats]:
    ends = np.cumsum(np.unique(labels, return_counts=True)[1])
    return np.split(columns[:, np.argsort(labels, kind="stable")], ends[:-1], axis=1)


def _centred(columns: Floats) -> Floats:
    shifted = columns - columns[:, :1]
    centred: Floats = shifted - shifted.mean(axis=1, keepdims=True)
    return centred


def _residual_lengths(columns: Floats) -> Floats:
    """Of each column, after least squares on those before it."""
    lengths: Floats = np.abs(np.diag(np.linalg.qr(columns.T, mode="r")))
    return lengths


def _gaussian_likelihood(columns: Floats) -> float:
    """Of the last column given the others, or -inf if the rows are too few or the fit is exact."""
    count, rows = len(columns), len(columns[0])
    if rows <= count:
        return -math.inf
    exponents = np.frexp(np.abs(columns).max(axis=1))[1]
    columns = np.ldexp(columns, -exponents[:, None])
    centred = _centred(columns)
    floors = EXACT * np.square(centred).sum(axis=1) + rows * (ROUNDING * columns.mean(axis=1)) ** 2
    squares = _residual_lengths(centred) ** 2
    while len(idle := np.flatnonzero(squares[:-1] <= floors[:-1])):  # a parent that earlier ones fit adds nothing
        centred, floors = np.delete(centred, idle[0], axis=0), np.delete(floors, idle[0])
        squares = _residual_lengths(centred) ** 2
    if squares[-1] <= floors[-1]:
        return -math.inf
    return -rows * ((math.log(2 * math.pi * squares[-1] / rows) + 1) / 2 + int(exponents[-1]) * math.log(2))


def _log_marginal(data: Dataset, variables: list[int], score: BGe) -> float:
    """The log density of some columns under the normal-Wishart prior."""
    if not variables:
        return 0.0
    size, rows, (spare, scale) = len(variables), data.rows, score._prior(len(data.names))
    stacked = np.hstack([_centred(data.values[variables]), math.sqrt(scale) * np.eye(size)])
    log_determinant = 2 * float(np.log(_residual_lengths(stacked)).sum())
    freedom = spare + size
    gammas = math.fsum(math.lgamma((rows + freedom - i) / 2) - math.lgamma((freedom - i) / 2) for i in range(size))
    each = math.log(score.ess_mean / (rows + score.ess_mean)) - rows * math.log(math.pi) + freedom * math.log(scale)
    return gammas + (size * each - (rows + freedom) * log_determinant) / 2
