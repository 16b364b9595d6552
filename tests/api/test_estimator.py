"""`ExactSearch` in the place of pgmpy's `HillClimbSearch`."""

import inspect
import pickle

import networkx as nx
import pytest
from given import mixed_frame
from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
from pgmpy.structure_score import get_scoring_method
from sklearn.base import clone

import polybn

ASIA, TRUTH = polybn.datasets.asia(1500)
SMALL = ASIA[["smoke", "lung", "bronc", "dysp", "asia"]]


@pytest.mark.parametrize("return_type", ["dag", "pdag"])
def test_it_has_the_interface_of_hill_climbing(return_type):
    theirs = HillClimbSearch("bic-d", return_type=return_type, show_progress=False).fit(SMALL)
    ours = polybn.ExactSearch(**theirs.get_params()).fit(SMALL)
    assert set(inspect.signature(HillClimbSearch).parameters) <= set(ours.get_params())
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))
    assert type(ours.causal_graph_) is type(theirs.causal_graph_) and set(ours.causal_graph_) == set(SMALL)
    graph = ours.result_.dag if return_type == "dag" else ours.result_.cpdag
    assert set(ours.causal_graph_.edges) == set(graph.edges) != set()
    assert ours.adjacency_matrix_.equals(nx.to_pandas_adjacency(graph, dtype=int))
    assert list(ours.feature_names_in_) == list(SMALL) and ours.n_features_in_ == 5


@pytest.mark.parametrize("name", ["bic-d", "aic-d", "bdeu", "bic-g", "object"])
def test_it_scores_no_worse_by_the_score_of_pgmpy(name):
    data = mixed_frame(200)[list("XYZ")] if name == "bic-g" else SMALL
    score = get_scoring_method("k2" if name == "object" else name, data)
    options = {"scoring_method": score if name == "object" else name, "return_type": "dag", "show_progress": False}
    ours, theirs = polybn.ExactSearch(**options).fit(data), HillClimbSearch(**options).fit(data)
    assert score.score(ours.causal_graph_) >= score.score(theirs.causal_graph_) - 1e-6
    assert score.score(ours.causal_graph_) == pytest.approx(ours.result_.score)


def test_expert_knowledge_holds():
    knowledge = ExpertKnowledge(
        required_edges=[("asia", "dysp")],
        forbidden_edges=[("smoke", "bronc"), ("bronc", "smoke")],
        temporal_order=[["asia", "lung"], ["smoke", "bronc", "dysp"]],
    )
    graph = polybn.ExactSearch(expert_knowledge=knowledge, max_indegree=2).fit(SMALL).causal_graph_
    assert {("asia", "dysp"), ("lung", "smoke")} <= graph.directed_edges and "bronc" not in graph.all_neighbors("smoke")
    only = ExpertKnowledge(search_space=[("dysp", "bronc")])
    assert list(polybn.ExactSearch(expert_knowledge=only).fit(SMALL).causal_graph_.edges) == [("dysp", "bronc")]


def test_it_survives_clone_and_pickling():
    known = polybn.Constraints(roots="smoke")
    search = polybn.ExactSearch(polybn.BDeu(3), expert_knowledge=known, return_type="dag").fit(SMALL)
    fresh, copy = clone(search), pickle.loads(pickle.dumps(search))
    assert fresh.get_params() == search.get_params() and not hasattr(fresh, "causal_graph_")
    assert fresh.fit(SMALL).adjacency_matrix_.equals(search.adjacency_matrix_)
    assert copy.adjacency_matrix_.equals(search.adjacency_matrix_) and copy.result_.score == search.result_.score
    assert copy.score(true_graph=search.causal_graph_) == 0
    fresh.set_params(max_indegree=0).fit(SMALL)
    assert fresh.score(true_graph=search.causal_graph_) == len(search.causal_graph_.edges)


def test_the_columns_of_an_array_are_named_as_in_pgmpy():
    assert list(polybn.ExactSearch().fit(SMALL.to_numpy()).adjacency_matrix_) == ["x0", "x1", "x2", "x3", "x4"]


@pytest.mark.parametrize("options", [{"return_type": "graph"}, {"expert_knowledge": [("a", "b")]}])
def test_a_bad_option_fails_at_the_fit(options):
    search = polybn.ExactSearch(**options)
    with pytest.raises(polybn.OptionError, match=next(iter(options))):
        search.fit(SMALL)
