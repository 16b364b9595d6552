import math

import numpy as np
import pytest

import naive
import polybn
from polybn.dp import mobius_transform, order_recurrence
from polybn.dp._dense import mobius
from summing import SEMIRINGS, log_weights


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
