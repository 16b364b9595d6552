"""One set of rows, prepared for on-demand scoring. Under interventions each group of children has its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polybn._core.binding import make_handle, store_fields
from polybn._core.bitset import Floats, Ints
from polybn._core.jit import kernel
from polybn._data.dataset import Dataset
from polybn._heuristics.dag_search.scorer import NOBODY, Record, bind_scan
from polybn._parent_sets.glm.design import make_design
from polybn._parent_sets.on_demand.cached import FunctionSource, bind_compute
from polybn._parent_sets.on_demand.conditional import ConditionalSource, Measurements, make_conditional_source
from polybn._parent_sets.on_demand.counting import column_bytes, make_columns, make_counter
from polybn._parent_sets.on_demand.discrete import MEMO_SLOTS, DiscreteSource, tabulate_n_log_n
from polybn._parent_sets.on_demand.gaussian import correlate, correlation_bytes, scale_columns
from polybn._parent_sets.on_demand.glm import RegressionSource, make_regression_source
from polybn._scores.base import LIKELIHOOD, Formula, NormalWishart


class Source(NamedTuple):
    """A source of `CachedScorer`, and its handle."""

    fields: DiscreteSource | ConditionalSource | RegressionSource | FunctionSource
    handle: Ints


@kernel
def _bind_source(handle: Ints, source: ConditionalSource | FunctionSource, pool: Record) -> None:
    store_fields(handle, source)
    bind_compute(handle, source, pool, 0)


@kernel
def _bind_scanning_source(handle: Ints, source: DiscreteSource, pool: Record, gains: Floats) -> None:
    store_fields(handle, source)
    bind_compute(handle, source, pool, 0)
    bind_scan(handle, source, pool, gains)


def function_source(wrap: Callable[[Ints], int], pool: Record) -> Source:
    """Return a source that calls the C function whose address `wrap` gives for the source's array of parents."""
    parents = _parents_of(pool)
    source = Source(FunctionSource(parents, wrap(parents)), make_handle())
    _bind_source(source.handle, source.fields, pool)  # type: ignore[arg-type]
    return source


def sample_bytes(data: Dataset) -> int:
    """Return the memory that a `Sample` needs."""
    continuous = int(data.continuous.sum())
    return correlation_bytes(continuous, data.rows) + column_bytes(data.levels, data.rows) + 24 * data.rows


class Sample:
    """The arrays that all threads share for data without interventions, under a compiled score.

    Attributes:
        correlations: Those of the continuous columns, or None if there are none.
        is_gaussian: Whether all columns are continuous. Then there is no source, since `GaussianScorer` needs none.
        has_memo: Whether a source remembers log-gamma terms or regrets.
    """

    def __init__(self, data: Dataset, formula: Formula | NormalWishart) -> None:
        self.data, continuous = data, np.flatnonzero(data.continuous)
        self.is_gaussian = len(continuous) == len(data.names)
        self.correlations = correlate(data.values[continuous], data.weights, formula) if len(continuous) else None
        self.has_memo = isinstance(formula, Formula) and formula.form != LIKELIHOOD
        if self.is_gaussian:
            return
        assert isinstance(formula, Formula)
        self._formula = Formula(int(formula.form), float(formula.weight))
        self._columns = make_columns(data.codes, data.levels, data.weights)
        self._n_log_n = tabulate_n_log_n(data.rows + 1 if data.weights is None else 0)
        if self.correlations is not None:
            index = np.where(data.continuous, np.cumsum(data.continuous) - 1, NOBODY)
            weights = np.ones(data.rows) if data.weights is None else np.array(data.weights, dtype=float)
            scaled = scale_columns(data.values[continuous])
            self._measurements = Measurements(index, *scaled, weights, self.correlations, self._formula.weight)

    def make_source(self, continuous: bool, pool: Record) -> Source:
        """Return one thread's source for the continuous children, or for the discrete ones."""
        parents, counter, handle = _parents_of(pool), make_counter(self._columns), make_handle()
        if continuous:
            conditional = make_conditional_source(parents, self._measurements, counter)
            _bind_source(handle, conditional, pool)
            return Source(conditional, handle)
        memo = np.zeros((MEMO_SLOTS if self.has_memo else 1, 3))
        discrete = DiscreteSource(parents, *self._formula, float(self.data.sample_size), self._n_log_n, counter, memo)
        _bind_scanning_source(handle, discrete, pool, np.zeros(0))
        return Source(discrete, handle)


class RegressionSample:
    """Like `Sample`, for the score `glm` on data with a discrete column."""

    correlations, is_gaussian, has_memo = None, False, False

    def __init__(self, data: Dataset) -> None:
        self.design = make_design(data)

    def make_source(self, continuous: bool, pool: Record) -> Source:
        """Return one thread's source for the continuous children, or for the discrete ones."""
        handle = make_handle()
        return Source(make_regression_source(handle, _parents_of(pool), self.design, continuous, pool), handle)


def _parents_of(pool: Record) -> Ints:
    return np.zeros(len(pool["members"]) + 1, np.int64)
