import math

import numpy as np
import pytest

import naive
import polybn
from polybn.dp import mobius_transform, order_recurrence
from polybn.dp._dense import mobius, pairwise

SEMIRINGS = ["max", "sum"]


def log_weights(seed, shape, spread):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < 0.2, -np.inf, rng.normal(size=shape) * spread)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("spread", [1, 1e5])
@pytest.mark.parametrize("chunk", [4, 2**16])
def test_mobius_transform_is_the_definition(semiring, spread, chunk, monkeypatch):
    monkeypatch.setattr(mobius, "_CHUNK", chunk)
    for n in range(8):
        values = log_weights(n, 2**n, spread)
        for k in range(n + 1):
            expected = [naive.mobius(values, whole, k, semiring) for whole in range(2**n)]
            found = mobius_transform(values, semiring=semiring, max_size=None if k == n else k)
            np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-12)


def test_mobius_transform_counts_subsets_on_many_variables():
    found = mobius_transform(np.zeros(2**18), max_size=3)
    counts = np.array([sum(math.comb(size, k) for k in range(4)) for size in range(19)])
    np.testing.assert_allclose(np.exp(found), counts[np.bitwise_count(np.arange(2**18))])


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("low", [1, 3, 13])
def test_order_recurrence_is_the_definition(semiring, low, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", low)
    for n in range(1, 7):
        alphas = log_weights(n, (n, 2**n), 10.0 ** (n % 4))
        members = [[v for v in range(n) if whole >> v & 1] for whole in range(2**n)]
        expected = [naive.over_orders(alphas, some, semiring) for some in members]
        np.testing.assert_allclose(order_recurrence(alphas, semiring=semiring), expected, rtol=1e-14, atol=1e-11)


def test_order_recurrence_counts_orders():
    assert order_recurrence(np.zeros((15, 2**15)))[-1] == pytest.approx(math.lgamma(16), abs=1e-12)


def test_the_input_is_left_alone():
    values = np.arange(8.0)[::-1].copy()
    mobius_transform(values, semiring="max", max_size=1)
    assert values.tolist() == [7, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mobius_transform([1, 2, 3]), "2\\^n entries"),
        (lambda: mobius_transform([1, math.nan]), "NaN"),
        (lambda: mobius_transform([1, 2], semiring="min"), "semiring"),
        (lambda: order_recurrence(np.zeros((2, 8))), "shape"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        call()
