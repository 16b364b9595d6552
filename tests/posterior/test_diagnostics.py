import numpy as np
import pytest
from scipy.signal import lfilter

from polybn._posterior.mcmc.diagnostics import convergence_diagnostics


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregressive_series(memory):
    traces = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 200_000, 1)), axis=1)
    r_hat, effective = convergence_diagnostics(traces)
    assert effective[0] == pytest.approx(800_000 * (1 - memory) / (1 + memory), rel=0.1)
    assert r_hat[0] < 1.005
    traces[0] += 3 * traces.std()
    assert convergence_diagnostics(traces).r_hat[0] > 1.5
