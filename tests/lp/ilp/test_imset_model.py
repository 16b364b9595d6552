from dataclasses import replace

import numpy as np
import pytest

import naive
import polybn
from polybn.lp._ilp import engine, separation
from polybn.lp._ilp.cuts import no_cuts
from polybn.lp._ilp.imset_model import ImsetModel
from support import as_local_scores, as_table, random_constraints, random_frame, random_scores


@pytest.mark.parametrize("seed", range(24))
def test_the_imset_formulation_equals_the_dp(seed):
    """Random scores are not equivalent, so the class's best member has to be read."""
    n = 3 + seed % 8
    constraints = polybn.Constraints(**{**random_constraints(seed, n), "required": ()}) if seed % 3 == 0 else None
    table = as_local_scores(random_scores(seed, n, most=min(3, n - 1))) if seed % 4 else random_frame(seed, n, 80)
    both = polybn.verify(table, imset=True, constraints=constraints)
    assert both.agree
    assert (both.imset.engine, both.imset.settings["formulation"]) == ("ilp", "imset")
    assert not replace(both, imset=replace(both.imset, score=both.dp.score + 1)).agree


@pytest.mark.parametrize("seed", range(8))
def test_the_imset_formulation_needs_neither_heuristics_nor_separation(seed, monkeypatch):
    scores = random_scores(seed, 5, families=6)
    monkeypatch.setattr(engine, "rounding_heuristic", lambda annealer: lambda point, work: None)
    monkeypatch.setattr(engine.Annealer, "run_once", lambda annealer: None)
    monkeypatch.setattr(separation.Point, "cuts", lambda point, most: no_cuts(as_table(scores)))
    result = polybn.solve(as_local_scores(scores), method="ilp", formulation="imset")
    assert result.status == "optimal"
    assert result.score == pytest.approx(naive.best_score(scores), abs=1e-6)


@pytest.mark.parametrize("cyclic", [False, True])
def test_a_whole_imset_with_fractional_families(cyclic):
    """The average of a 3-cycle and its reverse, or of a chain and its reverse."""
    table = as_table([dict.fromkeys(naive.subsets({0, 1, 2} - {v}, 1), 0.0) for v in range(3)])
    model = ImsetModel(table, no_cuts(table), scip_heuristics=False)
    solution = model.scip.createOrigSol()
    for masks in [(4, 1, 2), (2, 4, 1)] if cyclic else [(0, 1, 2), (2, 4, 0)]:
        for family in np.flatnonzero(table.masks[:, 0] == np.array(masks)[table.children()]):
            model.scip.setSolVal(solution, model.etas[family], 0.5)
    assert model.violated_cluster(solution).sets.tolist() == [[7]] * cyclic
    assert {variable.vtype() for variable in model.etas} == {"CONTINUOUS"}
    model.free()
