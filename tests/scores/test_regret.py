"""The regret for many rows, where it is an integral, and for fractions of rows."""

import math

import numpy as np
import pytest

from polybn._scores import regret as module
from polybn._scores.regret import regret
from score_twins import nml_sum


@pytest.mark.parametrize("levels", [2, 3, 7, 60])
def test_the_integral_is_the_sum_over_all_samples(levels):
    assert regret(20_000, levels) == pytest.approx(math.log(nml_sum(20_000, levels)), rel=1e-10)


@pytest.mark.parametrize("levels", [1e4, 1e13, 1e200])
def test_the_integral_is_the_series_for_very_many_levels(levels, monkeypatch):
    integral = regret(20_000, levels)
    monkeypatch.setattr(module, "_MAX_SUMMED_ROWS", math.inf)
    assert integral == pytest.approx(regret.__wrapped__(20_000, levels), rel=1e-12)


def test_a_trillion_rows_of_two_levels():
    assert regret(1e12, 2) == pytest.approx(math.log(math.sqrt(math.pi * 1e12 / 2) + 2 / 3), abs=1e-9)


@pytest.mark.parametrize("levels", [2, 3, 40])
def test_splitting_fractional_rows_never_lowers_the_regret(levels):
    for first, second in np.random.default_rng(levels).lognormal(sigma=2, size=(200, 2)).tolist():
        assert regret(first + second, levels) <= regret(first, levels) + regret(second, levels) + 1e-12
