"""The imset formulation, a user's inequalities and the relaxation, each against brute force or a full LP."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import naive
import polybn
from polybn import lp
from polybn._solver import constrained
from polybn.lp._ilp import cutting_planes as cutting
from polybn.lp._ilp import engine, separation
from polybn.lp._ilp.cluster_cuts import no_cuts
from polybn.lp._ilp.imset_model import ImsetModel
from support import as_local_scores, as_table, random_constraints, random_frame, random_scores


def random_inequality(rng, n, dag):
    """An inequality that one DAG meets or nearly so, and its left-hand side by the definitions."""
    space, sense = rng.choice(["family", "standard", "characteristic"]), rng.choice(["<=", ">=", "="])
    keys = [t for t in naive.subsets(range(n), 3) if len(t) > 1 or space != "characteristic"]
    if space == "family":
        keys = [(child, t) for child in range(n) for t in keys if child not in t and len(t) < 3]
    terms = {keys[number]: int(rng.integers(-3, 4)) for number in rng.integers(len(keys), size=6)}

    def coordinate(key, dag):
        if space == "family":
            return dag[key[0]] == key[1]
        if space == "characteristic":
            return any(key - {i} <= dag[i] for i in key)
        return (len(key) == n) - (not key) + sum((key == own) - (key == own | {i}) for i, own in enumerate(dag))

    def left(dag):
        return sum(value * coordinate(key, dag) for key, value in terms.items())

    bound = left(dag) + int(rng.integers(-1, 2))
    signs = {"<=": (-1, 0), ">=": (0, 1), "=": (0,)}[sense]
    return lp.Inequality(terms, str(sense), bound, space=str(space)), lambda dag: np.sign(left(dag) - bound) in signs


def all_scores(frame, score):
    rows, n = frame.values.tolist(), frame.shape[1]
    return [
        {t: naive.local_score(rows, v, sorted(t), score) for t in naive.subsets(set(range(n)) - {v})} for v in range(n)
    ]


def parents_of(result):
    return tuple(frozenset(result.dag.pred[v]) for v in result.dag)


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


@pytest.mark.parametrize("formulation", ["family", "imset"])
@pytest.mark.parametrize("seed", range(30))
def test_inequalities_equal_brute_force(seed, formulation):
    rng, frame, dags = np.random.default_rng(seed), random_frame(seed, 4, 100), naive.all_dags(4)
    score, anchor = ("bic", "bdeu", "k2")[seed % 3], dags[rng.integers(len(dags))]
    given, tests = zip(*(random_inequality(rng, 4, anchor) for _ in range(1 + seed % 4)), strict=True)
    scores = all_scores(frame, score)
    totals = {dag: sum(map(dict.get, scores, dag)) for dag in dags if all(test(dag) for test in tests)}
    if not totals:
        with pytest.raises(polybn.ConstraintError, match="meets the inequalities"):
            polybn.solve(frame, score=score, inequalities=given, formulation=formulation)
        return
    result = polybn.solve(frame, score=score, inequalities=given, formulation=formulation)
    assert result.status == "optimal"
    assert result.score == pytest.approx(max(totals.values()), abs=1e-6)
    assert parents_of(result) in totals


def test_inequalities_equal_the_constraints_that_they_state(tmp_path):
    frame, _ = polybn.datasets.asia(1000)
    result = polybn.solve(frame, inequalities=["c(asia,dysp) >= 1", "c(smoke,lung) <= 0", lp.Cluster(frame.columns)])
    banned = [("smoke", "lung"), ("lung", "smoke")]
    edges = [("asia", "dysp"), ("dysp", "asia")]
    best = max(polybn.solve(frame, constraints=polybn.Constraints(required=[e], forbidden=banned)).score for e in edges)
    assert result.score == pytest.approx(best, abs=1e-6)
    result.save(tmp_path / "result.json")
    assert polybn.load_result(tmp_path / "result.json").settings["inequalities"][0] == "c(asia,dysp) ≥ 1"


@pytest.mark.parametrize("formulation", ["family", "imset"])
def test_an_inequality_is_met_exactly(formulation):
    frame = random_frame(2, 3, 200)
    assert polybn.solve(frame).dag.number_of_edges() > 1
    nearly_two = "c(0,1) + c(0,2) + c(1,2) <= 1.999999999999"
    assert polybn.solve(frame, inequalities=nearly_two, formulation=formulation).dag.number_of_edges() == 1


def test_upper_bounds_on_c_take_a_pruned_table():
    frame, sets = random_frame(2, 4, 200), [t for t in naive.subsets(range(4)) if len(t) == 2]
    result = polybn.solve(polybn.local_scores(frame), inequalities=lp.Inequality(dict.fromkeys(sets, 1), "<=", 2))
    scores = all_scores(frame, "bic")
    best = max(sum(map(dict.get, scores, dag)) for dag in naive.all_dags(4) if len(naive.edges(dag)) <= 2)
    assert result.score == pytest.approx(best, abs=1e-6)
    assert result.score < polybn.solve(frame).score


def test_the_answer_is_checked_against_the_inequalities(monkeypatch):
    monkeypatch.setattr(constrained, "linear_constraints", lambda inequalities, names: [])
    with pytest.raises(polybn.CheckError, match="violates"):
        polybn.solve(random_frame(0, 3, 50), inequalities="c(0,1) >= 2")


def test_a_stop_before_any_network_meets_the_inequalities(monkeypatch):
    monkeypatch.setattr(
        constrained, "solve_constrained", lambda state, side, run, imset: run.interrupt() or run.check()
    )
    frame = random_frame(0, 3, 50)
    with pytest.raises(polybn.StoppedError, match="meets the inequalities"):
        polybn.solve(frame, inequalities="c(0,1,2) + c(0,1) >= 3")
    cut_short = polybn.solve(frame, inequalities="c(0,1) <= 1")
    assert cut_short.status == "interrupted"
    assert cut_short.bound >= polybn.solve(frame).score - 1e-9


def test_pruned_tables_and_the_dp_are_refused(tmp_path):
    frame = random_frame(0, 5, 50)
    pruned = polybn.local_scores(frame)
    with pytest.raises(polybn.OptionError, match="prune=False"):
        polybn.solve(pruned, inequalities="c(0,1) >= 0")
    pruned.write(tmp_path / "pruned.jkl")
    with pytest.warns(polybn.PolybnWarning, match="seems pruned"):
        polybn.solve(tmp_path / "pruned.jkl", inequalities="c(0,1) >= 0")
    for options in ({"formulation": "imset"}, {"inequalities": "c(0,1) >= 0"}):
        with pytest.raises(polybn.OptionError, match="Use method 'ilp'"):
            polybn.solve(frame, method="dp", **options)
    with pytest.raises(polybn.OptionError, match="Unknown variable '7'"):
        polybn.solve(frame, inequalities="c(0,7) >= 1")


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
