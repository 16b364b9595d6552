import dataclasses
import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import naive
import polybn
from polybn._check.network import check
from polybn._graph.cpdag import reversible_edges
from polybn._problem.local_scores import problem_of
from polybn._solver import portfolio, race
from polybn._solver.engines import ENGINES
from polybn.dp import _engine as dp_engine
from support import as_local_scores, optimum, random_constraints, random_frame, random_scores

METHODS = ["dp", "ilp", "auto"]
TWINS = pd.DataFrame({"A": list("0011") * 10, "B": list("0011") * 10, "C": list("0101") * 10})


def as_tuple(dag):
    return tuple(frozenset(dag.pred[v]) for v in dag)


@pytest.fixture
def no_shortcut(monkeypatch):
    """Small tables take the paths of large ones."""
    for module in (dp_engine, portfolio):
        monkeypatch.setattr(module, "QUICK_WORK", 0.0)
        monkeypatch.setattr(module, "BRANCH_AND_BOUND_FRACTION", math.inf)
    monkeypatch.setattr(portfolio, "_MAX_ALONE_WORK", 0.0)
    monkeypatch.setattr(race, "HEAD_START", 0.0)


@pytest.mark.parametrize("seed", range(24))
def test_data_to_optimum_equals_brute_force(seed):
    n, score, prior = 2 + seed % 4, ["bic", "aic", "bdeu", "k2"][seed // 4 % 4], ["uniform", "size"][seed % 3 == 0]
    frame, known, most = random_frame(seed, n, 60), random_constraints(seed, n), 2 + seed % 2
    rows = frame.to_numpy().tolist()
    scores = [
        {
            parents: naive.local_score(rows, v, parents, score)
            - (prior == "size") * math.log(math.comb(n - 1, len(parents)))
            for parents in naive.subsets(set(range(n)) - {v}, most)
        }
        for v in range(n)
    ]
    best = naive.best_score(scores, **known)
    for method in METHODS:
        result = polybn.solve(
            frame,
            method=method,
            score=score,
            parent_prior=prior,
            max_parents=most,
            constraints=polybn.Constraints(**known),
        )
        assert (result.status, result.gap) == ("optimal", 0)
        assert result.score == pytest.approx(best, abs=1e-8)
        assert naive.obeys(as_tuple(result.dag), **known)
        assert result.score - result.log_prior == pytest.approx(polybn.score_dag(frame, result.dag, score=score))


@pytest.mark.parametrize("seed", range(40))
def test_score_tables_equal_brute_force_or_are_refused(seed):
    scores, known = random_scores(seed, 4, families=6, empty=False), random_constraints(seed, 4)
    scores[0][frozenset()] = -30.0
    best = naive.best_score(scores, **known)
    for method in METHODS:
        if best == -math.inf:
            with pytest.raises(polybn.ConstraintError, match="No acyclic network"):
                polybn.solve(as_local_scores(scores), method=method, constraints=polybn.Constraints(**known))
        else:
            result = polybn.solve(as_local_scores(scores), method=method, constraints=polybn.Constraints(**known))
            assert result.score == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.usefixtures("no_shortcut")
def test_every_method_equals_the_unsplit_full_dp_with_one_dag_at_any_thread_count(seed):
    scores = as_local_scores(random_scores(seed, 10 + seed % 8, families=1 + seed, most=1 + seed % 3))
    best = optimum(problem_of(scores).table)
    for method in METHODS:
        results = [polybn.solve(scores, method=method, threads=threads) for threads in (1, 2, 3)]
        assert [result.score for result in results] == pytest.approx([best] * 3, abs=1e-6)
        assert len({as_tuple(result.dag) for result in results}) == 1


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("no_shortcut")
def test_scores_of_very_different_sizes(seed):
    """Files mark sets as bad with huge penalties, and large tables have scores in the millions."""
    scores = random_scores(seed, 12, families=15, ties=False)
    scores = [{parents: value * [1, 1e6, 1e-4][seed % 3] for parents, value in own.items()} for own in scores]
    for own in scores[2:]:
        own[frozenset()] = -[1e9, 1e30][seed % 2]
    for child, own in enumerate(scores[2:]):
        own.setdefault(frozenset({child}), min(value for parents, value in own.items() if parents))
    table = as_local_scores(scores)
    for method in METHODS:
        result = polybn.solve(table, method=method)
        assert result.status == "optimal"
        assert result.score == pytest.approx(optimum(problem_of(table).table), abs=1e-6, rel=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_cpdag_is_the_union_of_the_equivalent_dags_within_the_constraints(seed):
    n = 5 if seed < 4 else 4
    known, classes = random_constraints(seed, n) if seed else {}, {}
    for dag in naive.all_dags(n):
        if naive.obeys(dag, **known):
            classes.setdefault(naive.equivalence_key(dag), []).append(dag)
    possible = set().union(*(naive.edges(dag) for dags in classes.values() for dag in dags))

    def may_reverse(tail, head):
        return (head, tail) in possible and (tail, head) not in known.get("required", ())

    for dags in classes.values():
        undirected = reversible_edges([sorted(parents) for parents in dags[0]], may_reverse, [n] * n)
        assert naive.edges(dags[0]) | {edge[::-1] for edge in undirected} == set().union(*map(naive.edges, dags))


def test_ties_isolated_variables_and_knowledge_in_the_cpdag():
    result = polybn.solve(TWINS)
    assert list(result.dag) == list(result.cpdag) == ["A", "B", "C"]
    assert set(result.cpdag.edges) == {("A", "B"), ("B", "A")}
    for options in (
        {"constraints": polybn.Constraints(required=[("A", "B")])},
        {"constraints": polybn.Constraints(layers=[["A", "C"], "B"])},
        {"max_parents": {"A": 0}},
    ):
        assert set(polybn.solve(TWINS, **options).cpdag.edges) == {("A", "B")}


def test_a_result_says_when_the_network_reaches_the_limit():
    frame, _ = polybn.datasets.asia(2000)
    limited = polybn.solve(frame, max_parents=1)
    assert limited.settings["max_parents"] == 1
    assert set(limited.at_limit) == {v for v in limited.dag if limited.dag.in_degree(v) == 1}
    assert "higher limit" in str(limited)
    assert polybn.solve(frame).at_limit == ()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        (
            {"required": [("A", "B")], "forbidden": [("A", "B")]},
            polybn.ConstraintError,
            "required, but it is also forbidden",
        ),
        ({"required": [("A", "B"), ("B", "C"), ("C", "A")]}, polybn.ConstraintError, "cycle: 'A' -> 'B' -> 'C' -> 'A'"),
        ({"required": [("A", "B")], "layers": ["B", "A"]}, polybn.ConstraintError, "layers"),
        ({"required": [("A", "B")], "roots": "B"}, polybn.ConstraintError, "roots"),
        ({"required": [("A", "B")], "leaves": "A"}, polybn.ConstraintError, "leaves"),
        ({"required": [("A", "B")], "allowed": []}, polybn.ConstraintError, "allowed"),
        ({"required": [("A", "C"), ("B", "C")]}, polybn.ConstraintError, "max_parents is 1"),
        ({"layers": [["A"], ["B", "A"]]}, polybn.ConstraintError, "'A' is in two"),
        ({"required": [("Aa", "B")]}, polybn.OptionError, "nearest is 'A'"),
        ({"required": ("AB", "BC")}, polybn.OptionError, "pairs"),
    ],
)
def test_contradictory_knowledge_names_the_rules(options, error, cause):
    with pytest.raises(error, match=cause):
        polybn.solve(TWINS, max_parents=1, constraints=polybn.Constraints(**options))


def test_a_table_keeps_its_constraints_and_refuses_what_pruning_spoils():
    frame, required = random_frame(4, 5, 100), polybn.Constraints(required=[(4, 0)], layers=[[4], [0, 1]])
    table, more = polybn.local_scores(frame, constraints=required), polybn.Constraints(layers=[[3], [2]], leaves=[1])
    together = polybn.Constraints(required=[(4, 0)], forbidden=[(0, 4), (1, 4), (2, 3)], leaves=[1])
    assert polybn.solve(table, constraints=more).score == pytest.approx(polybn.solve(frame, constraints=together).score)
    assert not polybn.solve(table).cpdag.has_edge(0, 4)
    for options in ({"constraints": required}, {"parent_prior": "size"}):
        with pytest.raises(polybn.OptionError, match="pruned"):
            polybn.solve(polybn.local_scores(frame), **options)
        unpruned = polybn.solve(polybn.local_scores(frame, prune=False), **options)
        assert unpruned.score == pytest.approx(polybn.solve(frame, **options).score)
    with pytest.raises(polybn.OptionError, match="local scores already"):
        polybn.solve(table, score="k2")


@pytest.mark.parametrize(
    ("parents", "claimed", "known", "fault"),
    [
        ({"a": ("b",), "b": ("a",)}, 2, {}, "cycle"),
        ({"a": ()}, 1, {}, "variables"),
        ({"a": (), "b": ("a",)}, 2.00001, {}, "score"),
        ({"a": ("b",), "b": ()}, 2, {}, "too many"),
        ({"a": (), "b": ()}, 2, {"required": [("a", "b")]}, "required"),
        ({"a": (), "b": ("a",)}, 2, {"forbidden": [("a", "b")]}, "forbidden"),
        ({"a": (), "b": ("a",)}, 2, {"allowed": []}, "not allowed"),
        ({"a": (), "b": ("a",)}, 2, {"roots": "b"}, "root"),
        ({"a": (), "b": ("a",)}, 2, {"leaves": "a"}, "leaf"),
        ({"a": (), "b": ("a",)}, 2, {"layers": ["b", "a"]}, "layers"),
    ],
)
def test_the_checker_catches(parents, claimed, known, fault):
    with pytest.raises(polybn.CheckError, match=fault):
        check(parents, claimed, polybn.Constraints(**known), {"a": 0, "b": 1}, lambda child, family: 1.0)


def test_a_cyclic_answer_never_reaches_the_user(monkeypatch):
    def greedy(state, plan, run):
        state.update_incumbent(state.table.starts[:-1])
        state.report_bound(state.score, "ilp")

    monkeypatch.setattr(ENGINES["ilp"], "solve", greedy)
    with pytest.raises(polybn.CheckError, match="cycle"):
        polybn.solve(TWINS, method="ilp")


def test_verify_notices_a_false_proof(monkeypatch):
    assert polybn.verify(TWINS).agree
    monkeypatch.setattr(ENGINES["ilp"], "solve", lambda state, plan, run: state.report_bound(state.score, "ilp"))
    both = polybn.verify(TWINS)
    assert not both.agree
    assert "DIFFER" in str(both)


def test_a_saved_result_comes_back_whole(tmp_path):
    names = [0, "a b", "größe", ("t", 1), "0"]
    frame = random_frame(2, 5, 200).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    known = polybn.Constraints(required=[(("t", 1), 0)], layers=[[("t", 1)], "größe"])
    result = polybn.solve(frame, constraints=known, max_parents={0: 1}, parent_prior="size", score=polybn.BDeu(2.5))
    result.save(tmp_path / "result.json")
    for copy in (polybn.load_result(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert list(copy.dag) == names
        assert nx.utils.graphs_equal(copy.dag, result.dag) and nx.utils.graphs_equal(copy.cpdag, result.cpdag)
        assert dataclasses.asdict(copy) == dataclasses.asdict(result)
        assert str(copy) == str(result)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 3', '"format_version": 4', "Upgrade"),
        ('"polybn-result"', '"other"', "not a saved"),
        ('"edges"', '"arcs"', "no 'edges'"),
        ('"optimal"', '"fine"', "status"),
        ('"C"]', '"C"', "line 1"),
    ],
)
def test_a_damaged_result_is_refused(old, new, cause, tmp_path):
    (tmp_path / "r.json").write_text(polybn.solve(TWINS).to_json().replace(old, new))
    with pytest.raises(polybn.DataError, match=cause):
        polybn.load_result(tmp_path / "r.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("old")
    result = polybn.solve(TWINS)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(polybn.DataError, match="No space"):
        result.save(tmp_path / "r.json")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.json", "old")]


@pytest.mark.parametrize("sample", [polybn.datasets.asia, polybn.datasets.parity1, polybn.datasets.parity2])
def test_datasets_are_seeded_and_follow_their_dag(sample):
    frame, truth = sample(3000, seed=1)
    assert frame.equals(sample(3000, seed=1)[0]) and not frame.equals(sample(3000, seed=2)[0])
    assert list(truth) == list(frame.columns)
    assert (len(truth), len(truth.edges)) in [(8, 8), (22, 31), (100, 56)]
    learned = polybn.solve(frame, constraints=polybn.Constraints(allowed=list(truth.edges)))
    assert set(truth.edges) - set(learned.dag.edges) <= {("asia", "tub")}  # too rare to be seen


def test_one_variable_and_arrays():
    assert list(polybn.solve(np.array([[0], [1]])).dag) == [0]
    assert polybn.solve(TWINS.to_numpy()).score == polybn.solve(TWINS).score
