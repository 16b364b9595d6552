"""Estimates of a network's parameters.

Without smoothing they maximise the likelihood, so a model's log-likelihood is the one inside BIC.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import DataError, MemoryLimitError, OptionError, emit, listed, warn
from polybn._data.encoding import Data, Types, as_frame, code_data, stated_types
from polybn._graph.network import Network
from polybn._parameters.cpd import CPD, Columns, FittedNetwork, Levels, keep_deviations_positive
from polybn._parameters.glm import fit_regression

MAX_PARAMETERS = 10_000_000  # in one CPD


def fit_network(
    network: Network,
    data: Data,
    smoothing: float,
    missing: str,
    types: Types,
    already_warned: Sequence[str] = (),
    score: str | None = None,
) -> FittedNetwork:
    """Estimate the parameters of a DAG. Warnings about the data that are in `already_warned` are not repeated.

    `score` is the name of the score that the DAG was learned with. Under "glm" each variable gets one regression.
    """
    check_smoothing(smoothing)
    names = network.variables
    dataset = code_data(select_columns(data, names), missing, {**network.types, **stated_types(types, names)})
    levels = {name: labels for name, labels in zip(names, dataset.labels, strict=True) if labels}
    is_glm = score == "glm" and bool(levels)  # without discrete variables, that is the Gaussian model
    for parent, child in network.edges:
        if child in levels and parent not in levels and not is_glm:
            raise DataError(
                f"The continuous variable {parent!r} is a parent of the discrete {child!r}, which only a model "
                "under score='glm' allows. Learn the network with that score, or state their types with types=."
            )
    for warning in dataset.warnings:
        # If the network has types, it was learned from data, and that run has warned about the columns.
        if (not network.types or warning.code == "dropped-rows") and str(warning) not in already_warned:
            emit(warning)
    columns = {name: (dataset.codes if name in levels else dataset.values)[v] for v, name in enumerate(names)}
    fit = fit_regression if is_glm else fit_cpd
    cpds = [fit(child, parents, columns, levels, float(smoothing)) for child, parents in network.parents().items()]
    typed = replace(network.directed(), types=dict(zip(names, dataset.types, strict=True)))
    return FittedNetwork(typed, tuple(cpds), levels)


def check_smoothing(smoothing: object) -> None:
    """Raise an error unless `smoothing` is a finite number that is not negative."""
    if isinstance(smoothing, bool) or not isinstance(smoothing, Real) or not 0 <= float(smoothing) < math.inf:
        raise OptionError(f"smoothing must be a total pseudo-count of 0 or more, not {smoothing!r}.")


def select_columns(data: Data, variables: tuple[Hashable, ...]) -> pd.DataFrame:
    """Return the variables' columns, in their order and under their names. A column "1" matches the variable 1."""
    frame = as_frame(data)
    positions = {name: position for position, name in enumerate(frame.columns)}
    positions = {str(name): position for name, position in positions.items()} | positions
    if absent := [name for name in variables if name not in positions and str(name) not in positions]:
        raise DataError(f"The data has no column {listed(absent)}, which the network has.")
    chosen = [positions[name if name in positions else str(name)] for name in variables]
    return frame.iloc[:, chosen].set_axis(label_index(variables), axis=1)


def label_index(labels: Sequence[Hashable]) -> "pd.Index[Any]":
    """Return an index of the labels unchanged. By default pandas splits tuples, and may turn integers into floats."""
    one_type = len(set(map(type, labels))) == 1
    return pd.Index(list(labels), dtype=None if one_type else object, tupleize_cols=False)


def fit_cpd(child: Hashable, parents: Sequence[Hashable], columns: Columns, levels: Levels, smoothing: float) -> CPD:
    """Estimate one variable's distribution given its parents."""
    discrete = tuple(name for name in parents if name in levels)
    continuous = tuple(name for name in parents if name not in levels)
    shape = tuple(len(levels[name]) for name in discrete)
    height, width = math.prod(shape), len(levels[child]) if child in levels else len(continuous) + 2
    if height * width > MAX_PARAMETERS:
        raise MemoryLimitError(
            f"The table of {child!r} given {listed(discrete)} would have {height * width:,} entries, and the limit is "
            f"{MAX_PARAMETERS:,}. Lower max_parents, or bin or exclude the columns with many levels."
        )
    cpd = CPD(child, discrete, shape, continuous, child not in levels, np.zeros((height, width)))
    configurations = cpd.configurations(columns, len(columns[child]))
    if cpd.continuous:
        _fit_regressions(cpd, columns, configurations)
    else:
        counts = np.bincount(configurations * width + columns[child], minlength=height * width).reshape(height, width)
        weights = counts + smoothing / counts.size
        weights[~weights.any(axis=1)] = 1  # a configuration with no rows and no smoothing gets equal probabilities
        cpd.values[:] = weights / weights.sum(axis=1, keepdims=True)
    return cpd


def _fit_regressions(cpd: CPD, columns: Columns, configurations: Ints) -> None:
    """Fill in `cpd.values`. A configuration with too few rows for its own regression gets the one of all rows."""
    target = columns[cpd.child]
    design = np.array([columns[name] for name in cpd.continuous_parents]).reshape(-1, len(target)).T
    cpd.values[:] = _regress(target, design)
    order, pooled = np.argsort(configurations, kind="stable"), len(cpd.values)
    for rows in np.split(order, np.flatnonzero(np.diff(configurations[order])) + 1):
        if len(rows) > len(cpd.continuous_parents) + 1:
            cpd.values[configurations[rows[0]]] = _regress(target[rows], design[rows])
            pooled -= 1
    if cpd.discrete_parents and pooled:
        warn(
            "too-few-rows",
            f"{pooled} of the {len(cpd.values)} configurations of {listed(cpd.discrete_parents)} have too few rows "
            f"to fit {cpd.child!r}, and get the regression of all rows.",
        )
    keep_deviations_positive(cpd, target)


def _regress(target: Floats, design: Floats) -> Floats:
    """Return the intercept, slopes and residual deviation. Centring and scaling keep them precise in any unit."""
    means, response = design.mean(axis=0), target - target.mean()
    centred = design - means
    scales = np.where(np.ptp(design, axis=0) > 0, centred.std(axis=0), np.inf)  # a constant column gets slope 0
    slopes = np.linalg.lstsq(centred / scales, response)[0] / scales
    return np.array([target.mean() - means @ slopes, *slopes, (response - centred @ slopes).std()])
