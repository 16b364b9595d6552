"""Slow versions of the scores that follow their definitions, and data to compare them on."""

import functools
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import naive
import polybn
from support import random_frame


def mixed_frame(seed, discrete_count, n, rows):
    """Columns 0..n-1 in a shuffled order of types. Each continuous one is linear in some earlier ones."""
    rng = np.random.default_rng(seed)
    values = random_frame(seed, n, rows).to_numpy(dtype=float, copy=True)
    for child in range(discrete_count, n):
        values[:, child] = values[:, :child] @ (rng.normal(size=child) * (rng.random(child) < 0.5)) + rng.normal(
            size=rows
        )
    return pd.DataFrame(values[:, rng.permutation(n)])


def is_discrete(column):
    return (column == column.round()).all()


def as_dict(table):
    return {(child, frozenset(parents)): score for child, parents, score in table}


def conditional_gaussian(frame, child, parents, score):
    values, rows = frame.to_numpy(), len(frame)
    factors = [parent for parent in parents if is_discrete(values[:, parent])]
    measured = [parent for parent in parents if parent not in factors]
    if is_discrete(values[:, child]):
        return -math.inf if measured else naive.local_score(values.tolist(), child, parents, score)
    total = 0.0
    for configuration in np.unique(values[:, factors], axis=0):
        cell = values[(values[:, factors] == configuration).all(axis=1)]
        if len(cell) < len(measured) + 2:
            return -math.inf
        design = np.column_stack([np.ones(len(cell)), cell[:, measured]])
        residuals = cell[:, child] - design @ np.linalg.lstsq(design, cell[:, child])[0]
        total += stats.norm.logpdf(residuals, scale=residuals.std()).sum()
    parameters = math.prod(len(set(values[:, factor])) for factor in factors) * (len(measured) + 2)
    return total - parameters * (math.log(rows) / 2 if score == "bic" else 1)


def normal_wishart(values, ess_mean, spare, variances=1.0):
    """The log marginal likelihood as a product of the predictive t densities of one row after another."""
    mean, scatter = values.mean(axis=0), np.eye(values.shape[1]) * variances * ess_mean * (spare - 1) / (ess_mean + 1)
    total = 0.0
    for seen, row in enumerate(values if values.size else []):
        weight, freedom = ess_mean + seen, spare + seen + 1
        total += stats.multivariate_t.logpdf(row, mean, scatter * (weight + 1) / (weight * freedom), freedom)
        scatter = scatter + weight / (weight + 1) * np.outer(row - mean, row - mean)
        mean = mean + (row - mean) / (weight + 1)
    return total


@functools.cache
def nml_sum(rows, levels):
    """The sum of the maximum likelihoods of all samples, by the recurrence of Kontkanen and Myllymäki."""
    sums = [1.0, sum(stats.binom.pmf(range(rows + 1), rows, np.arange(rows + 1) / rows))]
    for count in range(1, levels - 1):
        sums.append(sums[-1] + rows / count * sums[-2])
    return sums[levels - 1]


def from_counts(frame, child, parents, score):
    r, q, rows = frame[child].nunique(), math.prod(frame[parent].nunique() for parent in parents), len(frame)
    labels = np.unique(frame[[*parents]].to_numpy(), axis=0, return_inverse=True)[1].ravel()
    sizes, table = np.bincount(labels).tolist(), frame.to_numpy().tolist()
    if score == "bds":
        return naive.local_score(table, child, parents, "bdeu", ess=q / len(sizes))
    likelihood = naive.local_score(table, child, parents, "aic") + q * (r - 1)
    if score == "qnml":
        return likelihood - math.log(nml_sum(rows, q * r) / nml_sum(rows, q))
    return likelihood - sum(math.log(nml_sum(size, r)) for size in sizes)


def assert_both_paths_give(expected, frame, score):
    found = as_dict(polybn.local_scores(frame, score=score, max_parents=None, prune=False))
    assert found == pytest.approx({key: value for key, value in expected.items() if value > -math.inf}, abs=1e-7)
    for (child, parents), value in expected.items():
        if not is_discrete(frame[child]) or value > -math.inf:
            assert polybn.local_score(frame, child, parents, score=score) == pytest.approx(value, abs=1e-7)


def all_families(n):
    return [(child, parents) for child in range(n) for parents in naive.subsets(set(range(n)) - {child})]


def random_weights(seed, n):
    rng = np.random.default_rng(seed)
    return {edge: math.exp(rng.normal() * 4) for edge in itertools.permutations(range(n), 2) if rng.random() < 0.3}
