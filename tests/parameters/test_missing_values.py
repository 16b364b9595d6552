import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import polybn
from polybn._data.incomplete import stack_draws
from polybn._parameters.missing_values import MissingValueSampler
from polybn._problem.inputs import make_dataset
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext

EDGES = [("a", "b"), ("a", "c"), ("b", "c")]


def triangle(discrete, rows=2000):
    rng = np.random.default_rng(0)
    a = rng.normal(size=rows)
    b = a + rng.normal(size=rows)
    data = pd.DataFrame({"a": a, "b": b, "c": 2 * b - a + rng.normal(size=rows)})
    return data.assign(**{name: np.digitize(data[name], [-0.5, 0.7]) for name in discrete})


def model_of(data, **options):
    complete = data.dropna()
    result = polybn.solve(complete, constraints=polybn.Constraints(required=EDGES), **options)
    return result.fit(data, missing="impute")


@pytest.mark.parametrize(("discrete", "is_glm"), [("abc", False), ("", False), ("a", False), ("bc", True), ("c", True)])
@pytest.mark.parametrize("sweeps", [0, 1])
def test_each_move_reaches_the_conditional_distribution(discrete, is_glm, sweeps):
    """Draw a and b given c, and compare with the network's own samples, weighted by the likelihood of c."""
    data, context, rng = triangle(discrete), RunContext(), np.random.default_rng(1)
    data = pd.concat([data, pd.DataFrame({"c": [1] * 3000})], ignore_index=True)
    stacked = stack_draws(make_dataset(data, ProblemOptions(missing="impute")), 1, context)
    sampler = MissingValueSampler(stacked, is_glm, rng, context)
    drawn = stacked.missing[0]
    sampler.fit([(), (0,), (0, 1)], np.where(drawn, 0, stacked.weights))
    if sweeps:
        sampler._redraw_with_children = lambda *_: None
    for _ in range(40):
        sampler.draw(sweeps)
    count, columns = 100_000, {2: np.ones(100_000, dtype=int)}
    for variable in (0, 1):
        columns[variable] = sampler.cpds[variable].draw(columns, count, rng)
    weights = np.exp(sampler.cpds[2].log_densities(columns, count))
    for feature in (lambda x: x[0], lambda x: x[1], lambda x: x[0] * x[1], lambda x: x[1] ** 2):
        found = feature(sampler.columns)[drawn]
        expected = np.average(feature(columns), weights=weights)
        assert found.mean() == pytest.approx(expected, abs=4.5 * found.std() / math.sqrt(3000))


def test_a_fit_is_unbiased_where_dropping_rows_is_not():
    full = triangle("")
    data = full.assign(a=full["a"].mask((full["b"] > 0) & (np.arange(2000) % 4 > 0)))
    assert data.dropna()["a"].mean() < full["a"].mean() - 0.25
    mean, deviation = model_of(data).parameters("a").iloc[0]
    assert (mean, deviation) == pytest.approx((full["a"].mean(), full["a"].std()), abs=0.05)


def with_gaps(data):
    return data.mask(np.random.default_rng(2).random(data.shape) < 0.3)


def test_the_likelihood_of_discrete_rows_sums_over_the_missing_values():
    data = with_gaps(triangle("abc", 600))
    model, expected = model_of(data), 0
    for row in data.head(20).to_numpy():
        completions = itertools.product(*(range(3) if math.isnan(cell) else [int(cell)] for cell in row))
        logs = [model.log_likelihood(pd.DataFrame([each], columns=data.columns)) for each in completions]
        expected += np.logaddexp.reduce(logs)
    assert model.log_likelihood(data.head(20)) == pytest.approx(expected)


def test_the_likelihood_of_gaussian_rows_is_the_marginal_density():
    full = triangle("", 200)
    model, rows = model_of(full), with_gaps(full)
    assert rows.isna().all(axis=1).any()
    mean, covariance = full.mean(), full.cov(ddof=0)
    seen = [row.dropna() for _, row in rows.dropna(how="all").iterrows()]
    logs = [multivariate_normal.logpdf(row, mean[row.index], covariance.loc[row.index, row.index]) for row in seen]
    assert model.log_likelihood(rows) == pytest.approx(sum(logs))


def test_a_mixed_model_refuses_incomplete_rows():
    data = with_gaps(triangle("b", 200))
    model = model_of(data, score="glm")
    assert math.isfinite(model.log_likelihood(data.dropna()))
    with pytest.raises(polybn.DataError, match="no exact likelihood"):
        model.log_likelihood(data)
