import math

import numpy as np
import pytest

import naive
from polybn.dp import order_recurrence
from polybn.dp._dense import pairwise
from summing import SEMIRINGS, log_weights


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
