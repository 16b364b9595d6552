"""The exact log-likelihood of incomplete rows, with the missing values summed or integrated out."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from polybn._core.bitset import Flags, Floats
from polybn._core.errors import DataError
from polybn._parameters.cpd import Columns, FittedNetwork

_MAX_ENTRIES = 2**22  # of one table, for all the rows that are summed together


def marginal_log_likelihood(fitted: FittedNetwork, columns: Columns, missing: Flags) -> float:
    """Return the log probability, or density, of the observed cells. `missing` is indexed by [variable, row]."""
    if fitted.kind == "discrete":
        return _discrete(fitted, columns, missing)
    if fitted.kind == "Gaussian":
        return _gaussian(fitted, columns, missing)
    raise DataError(
        f"Some rows have missing values, and a {fitted.kind} model has no exact likelihood for them. Give only the "
        "complete rows."
    )


def _gaussian(fitted: FittedNetwork, columns: Columns, missing: Flags) -> float:
    """With x = c + B x + S e, the variables are (I - B)⁻¹ c plus the standard normal e times (I - B)⁻¹ S."""
    number = {cpd.child: variable for variable, cpd in enumerate(fitted.cpds)}
    slopes = np.zeros((len(number), len(number)))
    for own, cpd in zip(slopes, fitted.cpds, strict=True):
        own[[number[parent] for parent in cpd.continuous_parents]] = cpd.values[0, 1:-1]
    effects = np.linalg.inv(np.eye(len(number)) - slopes)
    intercepts, deviations = np.array([cpd.values[0, [0, -1]] for cpd in fitted.cpds]).T
    centred = np.array([columns[name] for name in number]) - (effects @ intercepts)[:, None]
    patterns, pattern_of = np.unique(~missing.T, axis=0, return_inverse=True)
    total = 0.0
    for pattern, observed in enumerate(patterns):
        root = np.transpose(np.linalg.qr((effects * deviations)[observed].T, mode="r"))
        errors = np.linalg.solve(root, centred[np.ix_(observed, pattern_of.ravel() == pattern)])
        total -= (np.square(errors).sum() + errors.size * math.log(2 * math.pi)) / 2
        total -= errors.shape[1] * np.log(np.abs(np.diag(root))).sum()
    return float(total)


def _discrete(fitted: FittedNetwork, columns: Columns, missing: Flags) -> float:
    order, largest = _elimination_order(fitted)
    if largest > _MAX_ENTRIES:
        raise DataError(
            "Some rows have missing values, and the network is too dense to sum over them. Give only the complete rows."
        )
    step = _MAX_ENTRIES // largest
    parts = (slice(start, start + step) for start in range(0, missing.shape[1], step))
    return math.fsum(
        _eliminate(fitted, order, {name: own[part] for name, own in columns.items()}, missing[:, part])
        for part in parts
    )


def _elimination_order(fitted: FittedNetwork) -> tuple[list[Hashable], int]:
    """Choose the variable with the smallest table at each step. Also return the size of the largest table."""
    joined: dict[Hashable, set[Hashable]] = {cpd.child: set() for cpd in fitted.cpds}
    for cpd in fitted.cpds:
        for name in (cpd.child, *cpd.discrete_parents):
            joined[name] |= {cpd.child, *cpd.discrete_parents}

    def entries(name: Hashable) -> int:
        return math.prod(len(fitted.levels[other]) for other in joined[name])

    order, largest = [], 1
    while joined:
        order.append(name := min(joined, key=entries))
        largest, others = max(largest, entries(name)), joined.pop(name) - {name}
        for other in others:
            joined[other] = (joined[other] | others) - {name}
    return order, largest


def _eliminate(fitted: FittedNetwork, order: list[Hashable], columns: Columns, missing: Flags) -> float:
    """Run variable elimination. A factor's first axis is the row, and each row's factors are kept near 1."""
    factors: list[tuple[Floats, list[Hashable]]] = []
    for cpd, is_missing in zip(fitted.cpds, missing, strict=True):
        possible = is_missing[:, None] | (columns[cpd.child][:, None] == np.arange(cpd.values.shape[1]))
        factors.append((possible.astype(float), [cpd.child]))
        factors.append((cpd.values.reshape(1, *cpd.shape, -1), [*cpd.discrete_parents, cpd.child]))
    total = 0.0
    for name in order:
        product, scope = np.ones(missing.shape[1]), list[Hashable]()
        for values, own in factors:
            if name in own:
                before, scope = scope, list(dict.fromkeys([*scope, *own]))
                axes = [[..., *map(scope.index, each)] for each in (before, own, scope)]
                operands: list[Any] = [product, axes[0], values, axes[1], axes[2]]
                product = np.einsum(*operands)
                scales = product.reshape(len(product), -1).max(axis=1)
                if not scales.all():
                    return -math.inf
                product, total = (product.T / scales).T, total + np.log(scales).sum()
        summed = product.sum(axis=1 + scope.index(name))
        factors = [factor for factor in factors if name not in factor[1]]
        if len(scope) > 1:
            factors.append((summed, [other for other in scope if other != name]))
        else:
            total += np.log(summed).sum()
    return float(total)
