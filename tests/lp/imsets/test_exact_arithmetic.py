import numpy as np
import pytest
from scipy.optimize import linprog

from polybn.lp._imsets import exact_arithmetic


@pytest.mark.parametrize("seed", range(10))
def test_the_exact_simplex_and_rank(seed):
    rng = np.random.default_rng(seed)
    columns, target = rng.integers(0, 2, (12, 6)), rng.integers(0, 2, 6) | np.eye(6, dtype=int)[0]
    inside = linprog(np.ones(12), A_eq=columns.T, b_eq=target)
    least, _ = exact_arithmetic.minimise(columns, 1, target.tolist(), 10**6)
    assert least == pytest.approx(inside.fun) if inside.success else least > 1000
    assert (exact_arithmetic.minimise(columns, 0, target.tolist(), 1)[0] == 0) == inside.success
    assert exact_arithmetic.in_cone(columns[columns.any(axis=1)], target) == inside.success
    low = rng.integers(-3, 4, (9, seed)) @ rng.integers(-3, 4, (seed, 7))
    assert exact_arithmetic.rank(low) == np.linalg.matrix_rank(low)
