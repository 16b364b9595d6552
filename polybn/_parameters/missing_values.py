"""Drawing the missing values of all rows from a network, given the observed ones: the E step of Monte Carlo EM.

Each row is a Markov chain of its own, and NumPy advances them together. There are two moves.

- A Gibbs move redraws one variable given its Markov blanket. For a continuous variable the normal factors give a
  parabola as log density, which three points determine. Logistic children then accept or reject the draw.
- A Metropolis move redraws a variable and its missing children, each given its parents. It crosses the nearly
  deterministic edges at which single Gibbs moves get stuck.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats, Ints
from polybn._data.dataset import Dataset
from polybn._data.incomplete import stack_draws
from polybn._parameters.cpd import CPD, Columns
from polybn._parameters.imputing_fit import fit_for_imputing
from polybn._runtime.context import RunContext

Parents = Sequence[Sequence[int]]

# A fit makes as many draws as give this many cells, within these limits.
_FITTED_CELLS, _MIN_DRAWS, _MAX_DRAWS = 10**6, 4, 30
_EM_STEPS = 25


def complete_by_em(data: Dataset, parents: Parents, is_glm: bool) -> Dataset:
    """Return the data with weighted draws from a given network, whose parameters Monte Carlo EM has fitted."""
    context, cells = RunContext(), math.ceil(data.sample_size) * len(data.names)
    stacked = stack_draws(data, min(max(_FITTED_CELLS // cells, _MIN_DRAWS), _MAX_DRAWS), context)
    sampler = MissingValueSampler(stacked, is_glm, np.random.default_rng(0), context)
    sampler.draw_independently()
    for _ in range(_EM_STEPS):
        sampler.fit(parents)
        sampler.draw(1)
    return sampler.data


class _Rows(dict[Hashable, NDArray[Any]]):
    """The values of some rows. A column is gathered when it is first read, and may be replaced."""

    def __init__(self, columns: Columns, rows: Ints) -> None:
        self.columns, self.rows = columns, rows

    def __missing__(self, name: Hashable) -> NDArray[Any]:
        return self.setdefault(name, self.columns[name].take(self.rows))


class MissingValueSampler:
    """A copy of stacked data whose missing cells hold the current draws, and the network that draws them.

    A missing value that an experiment set does not depend on its parents. It follows the other values that were set.

    Args:
        data: Data from `stack_draws`.
        is_glm: Whether the distributions are those of the score `glm`.
    """

    def __init__(self, data: Dataset, is_glm: bool, rng: np.random.Generator, context: RunContext) -> None:
        self.data = data = replace(data, codes=data.codes.copy(), values=data.values.copy())
        assert data.missing is not None
        self.is_glm, self.rng, self.context = is_glm, rng, context
        self.missing, self.weights = data.missing, np.ones(data.rows) if data.weights is None else data.weights
        self.columns: Columns = {v: (data.codes if own else data.values)[v] for v, own in enumerate(data.labels)}
        self.parents: Parents = [() for _ in data.names]
        self.cpds: list[CPD] = []
        self._missing_rows = [np.flatnonzero(flags) for flags in data.missing]
        self._when_set: dict[int, CPD] = {}
        for variable, is_set in enumerate(() if data.intervened is None else data.intervened):
            if is_set.any():
                known = is_set & ~self.missing[variable]
                weights = np.where(known if known.any() else ~self.missing[variable], self.weights, 0)
                self._when_set[variable] = fit_for_imputing(data, self.columns, variable, (), weights, is_glm)

    def completed(self) -> Dataset:
        """Return the data with the current draws."""
        return replace(self.data, codes=self.data.codes.copy(), values=self.data.values.copy())

    def draw_independently(self) -> None:
        """Give each missing cell a random observed value of its column."""
        for variable, rows in enumerate(self._missing_rows):
            chances, column = np.where(self.missing[variable], 0, self.weights), self.columns[variable]
            column[rows] = self.rng.choice(column, len(rows), p=chances / chances.sum())

    def fit(self, parents: Parents, weights: Floats | None = None) -> None:
        """Estimate the parameters of a network from the current draws: the M step. `weights` replace the data's."""
        self.cpds = list(self.context.map(lambda v: self.fit_family(v, parents[v], weights), range(len(parents))))
        self.parents = [tuple(own) for own in parents]

    def fit_family(self, child: int, parents: Sequence[int], weights: Floats | None = None) -> CPD:
        """Estimate one distribution from the rows in which the child was not set."""
        weights = self.weights if weights is None else weights
        if self.data.intervened is not None and not self.data.intervened[child].all():
            weights = np.where(self.data.intervened[child], 0, weights)
        return fit_for_imputing(self.data, self.columns, child, parents, weights, self.is_glm)

    def draw(self, sweeps: int) -> None:
        """Make the Metropolis move once for each variable, and then the Gibbs move `sweeps` times."""
        children: list[list[int]] = [[] for _ in self.parents]
        for child in TopologicalSorter(dict(enumerate(self.parents))).static_order():
            for parent in self.parents[child]:
                children[parent].append(child)
        incomplete = [variable for variable, rows in enumerate(self._missing_rows) if len(rows)]
        for variable in incomplete:
            self.context.check()
            self._redraw_with_children(variable, children)
        for variable in incomplete * sweeps:
            self.context.check()
            redraw = self._redraw_level if self.data.labels[variable] else self._redraw_number
            redraw(variable, [variable, *children[variable]])

    def _redraw_level(self, variable: int, factors: list[int]) -> None:
        local, levels = _Rows(self.columns, self._missing_rows[variable]), int(self.data.levels[variable])
        logs = np.zeros((levels, len(local.rows)))
        for factor in factors:
            if self.cpds[factor].by_configuration and not self.cpds[factor].continuous:  # a table broadcasts
                local[variable] = np.arange(levels)[:, None]
                logs += self._log_density(factor, local)
                continue
            for level in range(levels):
                local[variable] = np.full(len(local.rows), level)
                logs[level] += self._log_density(factor, local)
        cumulative = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
        uniform = self.rng.random(len(local.rows)) * cumulative[-1]
        self.columns[variable][local.rows] = (uniform >= cumulative[:-1]).sum(axis=0)

    def _redraw_number(self, variable: int, factors: list[int]) -> None:
        local = _Rows(self.columns, self._missing_rows[variable])

        def log_density(values: Floats, among: Iterable[int]) -> Floats:
            local[variable] = values
            return sum((self._log_density(factor, local) for factor in among), np.zeros(len(values)))

        old, step = local[variable], float(self.columns[variable].std()) or 1.0
        normal = [factor for factor in factors if self.cpds[factor].continuous]
        below, at, above = (log_density(old + shift, normal) for shift in (-step, 0, step))
        precision = 2 * at - below - above  # in units of the step
        new = old + step * ((above - below) / 2 / precision + self.rng.normal(size=len(old)) / np.sqrt(precision))
        logistic = [factor for factor in factors if factor not in normal]
        accepted = self._accept(log_density(new, logistic) - log_density(old, logistic))
        self.columns[variable][local.rows[accepted]] = new[accepted]

    def _redraw_with_children(self, variable: int, children: list[list[int]]) -> None:
        """The proposal's density cancels the factors of the redrawn cells, so the other factors decide."""
        rows = self._missing_rows[variable]
        rows = rows[self.missing[children[variable]][:, rows].any(axis=0)]
        if not len(rows):
            return
        old, new = _Rows(self.columns, rows), _Rows(self.columns, rows)
        redrawn = [variable, *children[variable]]
        for each in redrawn:
            drawn = self.cpds[each].draw(new, len(rows), self.rng)
            if each in self._when_set and self.data.intervened is not None:
                drawn = np.where(
                    self.data.intervened[each, rows], self._when_set[each].draw(new, len(rows), self.rng), drawn
                )
            new[each] = np.where(self.missing[each, rows], drawn, old[each])
        log_ratio = np.zeros(len(rows))
        for factor in sorted({child for each in redrawn for child in children[each]}):
            change = self._log_density(factor, new) - self._log_density(factor, old)
            log_ratio += np.where(self.missing[factor, rows], 0, change) if factor in redrawn else change
        accepted = self._accept(log_ratio)
        for each in redrawn:
            self.columns[each][rows[accepted]] = new[each][accepted]

    def _accept(self, log_ratios: Floats) -> NDArray[np.bool_]:
        return log_ratios > -self.rng.standard_exponential(len(log_ratios))

    def _log_density(self, variable: int, local: _Rows) -> Floats:
        logs = self.cpds[variable].log_densities(local, len(local.rows))
        if variable not in self._when_set or self.data.intervened is None:
            return logs
        when_set = self._when_set[variable].log_densities(local, len(local.rows))
        return np.where(self.data.intervened[variable, local.rows], when_set, logs)
