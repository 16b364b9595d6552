"""Seeded studies with counts, weights and interventions, and weighted scores that follow their definitions."""

import collections
import math

import numpy as np
import pytest

from score_twins import is_discrete, nml_sum

# A score, and how many of the columns are discrete.
KINDS = [(score, 5) for score in ("bic", "aic", "bdeu", "bds", "k2", "qnml", "fnml")]
KINDS += [("bic", 0), ("aic", 0), ("bge", 0), ("bic", 2), ("aic", 3)]

QUIET = pytest.mark.filterwarnings(
    "ignore:There are only",
    "ignore:.* a level with one row",
    "ignore:BGe's prior expects",
    "ignore:counts is not a whole",
    "ignore:.* is constant, or fitted exactly",
)


def repeated(frame, counts):
    return frame.iloc[np.repeat(np.arange(len(frame)), counts)].reset_index(drop=True)


def kish(weights):
    return weights * weights.sum() / (weights**2).sum()


def random_targets(seed, frame):
    """A flag for each cell. There are observed rows, single targets, and two variables that are always set together."""
    rng = np.random.default_rng(seed)
    first, second, third, fourth = rng.permutation(frame.shape[1])[:4]
    settings = [[], [], [first], [second, third], [first, fourth]][: 3 + seed % 3]
    chosen = rng.integers(len(settings), size=len(frame))
    return np.array([[v in settings[setting] for v in range(frame.shape[1])] for setting in chosen])


def interpolated_regret(rows, levels):
    below, above = (math.log(nml_sum(n, levels)) if n else 0.0 for n in (int(rows), int(rows) + 1))
    return below + rows % 1 * (above - below)


def weighted_score(frame, weights, child, parents, score):
    """Rows of weight 0 count for the numbers of levels only."""
    values, total = frame.to_numpy(), weights.sum()
    factors = [parent for parent in parents if is_discrete(values[:, parent])]
    measured = [parent for parent in parents if parent not in factors]
    q, penalty = math.prod(frame[parent].nunique() for parent in factors), 1 if score == "aic" else math.log(total) / 2
    cells = collections.defaultdict(list)
    for row in np.flatnonzero(weights):
        cells[tuple(values[row, factors])].append(row)
    if not is_discrete(values[:, child]):
        fits = [_regression(values[rows], weights[rows], child, measured) for rows in cells.values()]
        return sum(fits) - penalty * q * (len(measured) + 2)
    levels = np.unique(values[:, child])
    table = np.array([[weights[rows][values[rows, child] == k].sum() for k in levels] for rows in cells.values()])
    r, sizes = len(levels), table.sum(axis=1)
    if score in ("bdeu", "bds", "k2"):
        a = {"bdeu": 1 / (q * r), "bds": 1 / (len(cells) * r), "k2": 1}[score]
        inner = sum(math.lgamma(a + n) - math.lgamma(a) for n in table.ravel())
        return inner - sum(math.lgamma(r * a + n) - math.lgamma(r * a) for n in sizes)
    likelihood = sum(n * math.log(n / size) for row, size in zip(table, sizes, strict=True) for n in row if n)
    if score == "qnml":
        return likelihood - interpolated_regret(total, q * r) + interpolated_regret(total, q)
    if score == "fnml":
        return likelihood - sum(interpolated_regret(size, r) for size in sizes)
    return likelihood - penalty * q * (r - 1)


def _regression(values, weights, child, parents):
    design = np.column_stack([np.ones(len(values)), values[:, parents]])
    if len(values) <= design.shape[1]:
        return -math.inf
    slopes = np.linalg.solve(design.T @ (design * weights[:, None]), design.T @ (weights * values[:, child]))
    variance = np.average((values[:, child] - design @ slopes) ** 2, weights=weights)
    return -weights.sum() * (math.log(2 * math.pi * variance) + 1) / 2
