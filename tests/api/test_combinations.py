"""The options for real studies, all at once: each pair that can be combined is in some case."""

import functools
import itertools
import json
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._cli import run_command

NAMES = list("abcd")
ROWS = 120
DISCRETE_COLUMNS = {"discrete": "abcd", "mixed": "bd", "continuous": ""}

# Each feature as arguments of a function, as arguments of `Constraints`, and as flags. The priors and the constraints
# go against the network that made the data.
FEATURES = {
    "glm": ({"score": "glm"}, {}, "--score glm"),
    "penalty": ({"score": polybn.BIC(penalty=2)}, {}, "--penalty 2"),
    "impute": ({"missing": "impute"}, {}, "--missing impute"),
    "counts": ({"counts": "n"}, {}, "--counts n"),
    "weights": ({"weights": "w"}, {}, "--weights w"),
    "interventions": ({"interventions": "target"}, {}, "--interventions target"),
    "prior": ({"parent_prior": {("b", "d"): 200.0}}, {}, "--edge-weight b d 200"),
    "layers": ({}, {"layers": [["d"], ["c"]]}, "--layer d --layer c"),
    "paths": ({}, {"ancestors": [("d", "a")], "non_ancestors": [("b", "c")]}, "--ancestor d a --non-ancestor b c"),
    "covariance": ({}, {}, ""),
}
ON_ROWS = "counts weights interventions prior layers"
COMPLETE = [f"mixed glm {ON_ROWS}", f"discrete penalty {ON_ROWS}"]
IMPUTED = [f"mixed glm impute paths {ON_ROWS}", f"continuous penalty impute paths {ON_ROWS}"]
COVARIANCE = ["continuous covariance glm prior layers", "continuous covariance penalty paths prior layers"]
ALL = COMPLETE + IMPUTED + COVARIANCE

pytestmark = pytest.mark.filterwarnings("ignore::polybn.PolybnWarning")


class Case(NamedTuple):
    features: list[str]
    table: pd.DataFrame
    data: Any
    scoring: dict
    options: dict


@functools.cache
def case_of(text):
    kind, *features = text.split()
    table = make_table(kind, features)
    scoring = {key: value for feature in features for key, value in FEATURES[feature][0].items()}
    rules = {key: value for feature in features for key, value in FEATURES[feature][1].items()}
    data = polybn.Covariance(table[NAMES].cov(), rows=ROWS) if "covariance" in features else table
    return Case(features, table, data, scoring, scoring | {"constraints": polybn.Constraints(**rules)})


def make_table(kind, features):
    rng = np.random.default_rng(1)
    target = rng.choice(["none", "b", "b;d"], ROWS, p=[0.6, 0.2, 0.2])
    a = rng.normal(size=ROWS)
    b = np.where(target == "none", a, 0) + rng.normal(size=ROWS)
    c = b + rng.normal(size=ROWS)
    d = np.where(target == "b;d", 0, a - c) + rng.normal(size=ROWS)
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": d}).round(3)
    for name in DISCRETE_COLUMNS[kind]:
        table[name] = np.where(table[name] > 0, "high", "low")
    if "impute" in features:
        table[["c", "d"]] = table[["c", "d"]].mask(rng.random((ROWS, 2)) < 0.1)
    extra = {"counts": rng.integers(0, 4, ROWS), "weights": rng.integers(1, 9, ROWS) / 4, "interventions": target}
    return table.assign(**{FEATURES[name][0][name]: values for name, values in extra.items() if name in features})


@functools.cache
def result_of(text):
    return polybn.solve(case_of(text).data, **case_of(text).options)


@functools.cache
def networks_of(text):
    """Every DAG within the constraints, with its score from the unconstrained and unpruned table."""
    case = case_of(text)
    table = polybn.local_scores(case.data, prune=False, **case.scoring)
    scores = {(child, frozenset(parents)): score for child, parents, score in table}
    networks = []
    for edges in itertools.product(*([(), [pair], [pair[::-1]]] for pair in itertools.combinations(NAMES, 2))):
        dag = nx.empty_graph(NAMES, nx.DiGraph)
        dag.add_edges_from(itertools.chain(*edges))
        has_paths = nx.has_path(dag, "d", "a") and not nx.has_path(dag, "b", "c")
        if nx.is_directed_acyclic_graph(dag) and not dag.has_edge("c", "d") and (has_paths or "paths" not in text):
            networks.append((sum(scores[child, frozenset(dag.pred[child])] for child in NAMES), dag))
    return networks


def class_of(dag, features):
    """The skeleton and the v-structures, after each experiment has been added as a parent of its targets."""
    graph = nx.DiGraph([*dag.edges, *([(1, "b"), (2, "b"), (2, "d")] if "interventions" in features else [])])
    v_structures = {(frozenset((left, right)), middle) for left, middle, right in nx.dag.v_structures(graph)}
    return frozenset(map(frozenset, graph.edges)), frozenset(v_structures)


def near(score):
    return pytest.approx(score, abs=1e-6, rel=0)


@pytest.mark.parametrize("text", ALL)
def test_every_method_finds_the_optimum_of_brute_force(text):
    case, result = case_of(text), result_of(text)
    best = max(score for score, _ in networks_of(text))
    assert (result.status, result.score) == ("optimal", near(best))
    assert polybn.score_dag(case.data, result.dag, **case.scoring) == near(best)
    assert polybn.solve(case.data, method="heuristic", **case.options).score == near(best)
    both = polybn.verify(case.data, **case.options)
    assert (both.dp.score, both.ilp.score) == (near(best), near(best))
    assert polybn.estimate(case.data, **case.options).variables == len(NAMES)


@pytest.mark.parametrize("text", ALL)
def test_the_classes_are_those_of_brute_force(text):
    case, result, classes = case_of(text), result_of(text), {}
    for score, dag in sorted(networks_of(text), key=lambda network: -network[0]):
        classes.setdefault(class_of(dag, case.features), (score, set()))[1].update(dag.edges)
    assert set(result.cpdag.edges) == classes[class_of(result.dag, case.features)][1]
    top = polybn.top_classes(case.data, k=3, **case.options)
    assert [each.score for each in top] == near([score for score, _ in classes.values()][:3])


@pytest.mark.parametrize("text", [text for text in ALL if "paths" not in text])
def test_the_posterior_is_that_of_brute_force(text):
    scores, dags = zip(*networks_of(text), strict=True)
    expected = np.average([nx.to_numpy_array(dag) for dag in dags], 0, np.exp(np.array(scores) - max(scores)))
    post = polybn.posterior(case_of(text).data, over="dags", **case_of(text).options)
    np.testing.assert_allclose(post.edges, expected, atol=1e-6)


@pytest.mark.parametrize("text", COMPLETE + IMPUTED)
def test_counts_are_repeated_rows_and_weights_have_no_scale(text):
    table, options = case_of(text).table, case_of(text).options
    repeated = table.loc[table.index.repeat(table["n"])].drop(columns="n").reset_index(drop=True)
    repeated["w"] *= 37.3
    assert polybn.solve(repeated, **options | {"counts": None}).score == near(result_of(text).score)


@pytest.mark.parametrize("text", [*COMPLETE, IMPUTED[1], *COVARIANCE])
def test_a_saved_result_and_one_from_local_scores_keep_the_options(text, tmp_path):
    case, result = case_of(text), result_of(text)
    result.save(tmp_path / "result.json")
    loaded = polybn.load_result(tmp_path / "result.json")
    assert (str(loaded), loaded.settings) == (str(result), result.settings)
    pd.testing.assert_frame_equal(loaded.fit(case.data).parameters("c"), result.fit(case.data).parameters("c"))

    from_scores = polybn.solve(polybn.local_scores(case.data, **case.options))
    assert from_scores.score == near(result.score)
    assert from_scores.settings | {"memory_limit": 0} == result.settings | {"memory_limit": 0}


@pytest.mark.parametrize("text", ALL)
def test_the_command_gives_the_same_result(text, tmp_path, capsys):
    case, file, report = case_of(text), tmp_path / "data.txt", tmp_path / "report.html"
    if "covariance" in case.features:
        file.write_text(f"{ROWS}\n{case.data.matrix.to_csv(index=False)}")
    else:
        case.table.to_csv(file, index=False)
    flags = [flag for feature in case.features for flag in FEATURES[feature][2].split()]
    assert run_command(["solve", str(file), *flags, "--json", "--report", str(report)]) == 0
    assert json.loads(capsys.readouterr().out)["score"] == near(result_of(text).score)
    assert ("completed data" in report.read_text("utf-8")) == ("impute" in case.features)


@pytest.mark.parametrize(
    ("text", "function", "cause"),
    [
        *[(f"continuous covariance {name}", polybn.solve, name) for name in ("counts", "weights", "interventions")],
        ("continuous covariance impute", polybn.solve, "missing"),
        ("mixed glm impute paths", polybn.posterior, "ancestors"),
    ],
)
def test_what_cannot_be_combined_is_refused(text, function, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        function(case_of(text).data, **case_of(text).options)


def test_local_scores_cannot_be_imputed_afterwards():
    case = case_of(COMPLETE[1])
    with pytest.raises(polybn.OptionError, match="missing"):
        polybn.solve(polybn.local_scores(case.data, **case.options), missing="impute")


@pytest.mark.parametrize("features", ["impute", "interventions"])
def test_a_score_file_warns_of_what_it_cannot_record(features, tmp_path):
    case = case_of(f"discrete {features}")
    scores = polybn.local_scores(case.data, **case.options)
    with pytest.warns(polybn.PolybnWarning) as caught:
        scores.write(tmp_path / "scores.jkl")
    assert [warning.message.code for warning in caught] == ["not-in-score-file"]
