import numpy as np
import pytest
from scipy.optimize import linprog

import polybn
from laboratory import all_scores
from polybn import lp
from polybn.lp._ilp import cutting_planes as cutting
from polybn.lp._ilp import separation
from polybn.lp._ilp.cuts import no_cuts
from support import as_local_scores, as_table, random_frame, random_scores


def full_lp(scores, inequalities):
    """The bound with every family and every inequality written out."""
    n, keys = len(scores), [(child, parents) for child, own in enumerate(scores) for parents in own]
    forms = [(each.to("family", variables=range(n)), 1 if each.sense == "<=" else -1) for each in inequalities]
    outcome = linprog(
        [-scores[child][parents] for child, parents in keys],
        A_ub=[[sign * float(form.coefficients.get(key, 0)) for key in keys] for form, sign in forms] or None,
        b_ub=[sign * float(form.bound) for form, sign in forms] or None,
        A_eq=[[key[0] == v for key in keys] for v in range(n)],
        b_eq=np.ones(n),
    )
    return -outcome.fun


@pytest.mark.parametrize("tabu", [True, False])
@pytest.mark.parametrize("families", [[], ["cluster"], ["cluster", "imset-bound"], ["k-cluster"]])
@pytest.mark.parametrize("seed", range(3))
def test_the_relaxation_equals_the_full_lp(seed, families, tabu, monkeypatch):
    scores = random_scores(seed, 6, families=14, most=4)
    if not tabu:
        monkeypatch.setattr(separation.Point, "violated_clusters", lambda point: no_cuts(as_table(scores)))
    relaxed = lp.relax(as_local_scores(scores), inequalities=families)
    listed = [each for family in families for each in lp.inequalities(family, range(6))]
    assert relaxed.bound == pytest.approx(full_lp(scores, listed), abs=1e-4)
    assert (relaxed.status, relaxed.best.engine) == ("optimal", "dp")
    assert relaxed.gap >= -1e-6
    for earlier, later in zip(relaxed.rounds, relaxed.rounds[1:], strict=False):
        assert later.bound <= earlier.bound + 1e-7
        assert all(cut.slack(earlier.point) < 0 and cut.slack(later.point) > -1e-5 for cut in earlier.cuts)


@pytest.mark.parametrize("seed", range(4))
def test_the_relaxation_of_data_with_listed_and_own_inequalities(seed):
    frame = random_frame(seed, 4, 150)
    exact = lp.relax(frame, inequalities=["specific", "non-specific"])
    assert exact.gap == pytest.approx(0, abs=1e-6)
    own = [lp.Inequality("c(0,1,2) + c(1,3) >= 1.5"), lp.Inequality("eta(0|) <= 0.25")]
    relaxed = lp.relax(frame, inequalities=["cluster", *own])
    expected = full_lp(all_scores(frame, "bic"), [*own, *lp.inequalities("cluster", range(4))])
    assert relaxed.bound == pytest.approx(expected, abs=1e-5)
    vector = lp.data_vector(frame)
    for point in (relaxed.family, relaxed.standard, relaxed.characteristic):
        assert vector.score(point) == pytest.approx(relaxed.bound, abs=1e-5)
    with pytest.raises(polybn.ConstraintError, match="No point"):
        lp.relax(frame, inequalities=["cluster", "c(0,1) >= 1.5"])


def test_a_stopped_relaxation_keeps_a_true_bound(monkeypatch):
    table, steps = as_local_scores(random_scores(0, 9)), iter(range(4))
    optimum = polybn.solve(table).score
    solve = cutting._optimum
    monkeypatch.setattr(cutting, "_optimum", lambda lp, run: (next(steps) == 2 and run.interrupt()) or solve(lp, run))
    relaxed = lp.relax(table)
    assert (relaxed.status, len(relaxed.rounds)) == ("interrupted", 2)
    assert relaxed.bound > optimum
    assert "stopped early" in str(relaxed)


def test_the_memory_limit_refuses_the_lp_or_ends_its_rounds():
    scores = polybn.local_scores(polybn.datasets.asia(1000)[0], prune=True)
    with pytest.raises(polybn.MemoryLimitError, match="The LP"):
        lp.relax(scores, memory_limit="1MiB")
    whole = lp.relax(scores)
    short = lp.relax(scores, memory_limit=2**24 + 900 * len(scores))
    assert (short.status, short.best.status) == ("memory_limit", "optimal")
    assert len(short.rounds) < len(whole.rounds) and short.bound > whole.bound
