"""The score of one family, straight from its definition. The checker trusts this, and not the compiled counting."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from polybn._base.bits import Ints
from polybn._data.coding import CodedData
from polybn._scoring.scores import FIXED_PRIOR, LIKELIHOOD, Score


def family_score(data: CodedData, child: int, parents: Iterable[int], score: Score) -> float:
    form, weight = score._formula(data.rows)
    levels, configurations = int(data.levels[child]), 1.0
    labels = np.zeros(data.rows, dtype=np.int64)
    for parent in parents:
        labels = _refine(labels, data, parent)
        configurations *= int(data.levels[parent])
    outer, inner = np.bincount(labels), np.bincount(_refine(labels, data, child))

    if form == LIKELIHOOD:
        fit = _total(inner, lambda n: n * math.log(n)) - _total(outer, lambda n: n * math.log(n))
        return fit - weight * configurations * (levels - 1)
    prior = weight if form == FIXED_PRIOR else weight / (configurations * levels)
    return _total(inner, _log_rising(prior)) - _total(outer, _log_rising(prior * levels))


def _refine(labels: Ints, data: CodedData, column: int) -> Ints:
    """Labels below the number of rows, equal for the rows that agree in `labels` and in the column."""
    refined: Ints = labels * data.levels[column] + data.codes[column]
    return pd.factorize(refined)[0] if refined.max() >= data.rows else refined


def _log_rising(prior: float) -> Callable[[int], float]:
    return lambda n: math.lgamma(prior + n) - math.lgamma(prior)


def _total(counts: Ints, term: Callable[[int], float]) -> float:
    values, repeats = np.unique(counts[counts > 0], return_counts=True)
    return math.fsum(times * term(value) for value, times in zip(values.tolist(), repeats.tolist(), strict=True))
