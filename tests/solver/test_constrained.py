import numpy as np
import pytest

import naive
import polybn
from laboratory import all_scores
from polybn import lp
from polybn._solver import constrained
from support import random_frame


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


def parents_of(result):
    return tuple(frozenset(result.dag.pred[v]) for v in result.dag)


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
