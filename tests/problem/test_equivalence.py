"""Equivalence classes under interventions and under a user's score, against brute force."""

import functools
import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from studies import QUIET, random_targets

import naive
import polybn
from score_twins import as_dict, mixed_frame

pytestmark = QUIET


@functools.cache
def class_of(dag, targets):
    """Equivalent DAGs stay Markov equivalent when the edges into any one target set are cut (Hauser and Bühlmann)."""
    cuts = [[frozenset() if v in target else own for v, own in enumerate(dag)] for target in targets]
    return tuple(map(naive.equivalence_key, cuts))


def experiment(seed):
    frame = mixed_frame(seed, 4 * (seed % 2), 4, 150)
    flags = random_targets(seed, frame)
    return frame, flags, tuple(frozenset(np.flatnonzero(row).tolist()) for row in np.unique(flags, axis=0))


def as_parents(graph):
    return tuple(frozenset(graph.pred[v]) for v in range(len(graph)))


def arcs_of_class(dag, targets):
    members = (other for other in naive.all_dags(4) if class_of(other, targets) == class_of(dag, targets))
    return set().union(*map(naive.edges, members))


@pytest.mark.parametrize("seed", range(6))
def test_the_top_classes_of_an_experiment(seed):
    frame, flags, targets = experiment(seed)
    table = polybn.local_scores(frame, interventions=flags, prune=False)
    scores, best = as_dict(table), {}
    for dag in naive.all_dags(4):
        total = sum(scores[family] for family in enumerate(dag))
        assert best.setdefault(class_of(dag, targets), total) == pytest.approx(total)
    found = polybn.top_classes(table, k=12) if seed > 3 else polybn.top_classes(frame, k=12, interventions=flags)
    assert found.status == "optimal"
    assert [result.score for result in found] == pytest.approx(sorted(best.values(), reverse=True)[:12])
    assert len({class_of(as_parents(result.dag), targets) for result in found}) == 12
    for result in found:
        assert set(result.cpdag.edges) == arcs_of_class(as_parents(result.dag), targets)


@pytest.mark.parametrize("seed", range(3))
def test_compare_uses_the_interventions_of_a_saved_result(seed, tmp_path):
    frame, flags, targets = experiment(seed)
    clique = polybn.Constraints(required=list(itertools.combinations(range(4), 2)))
    polybn.solve(frame, interventions=flags, constraints=clique).save(tmp_path / "r.json")
    result, distances = polybn.load_result(tmp_path / "r.json"), set()
    for order in itertools.permutations(range(4)):
        known = nx.DiGraph(itertools.combinations(order, 2))
        ours, theirs = (arcs_of_class(as_parents(graph), targets) for graph in (result.dag, known))
        distances.add(distance := polybn.compare(result, known).shd)
        assert distance == len({frozenset(arc) for arc in ours ^ theirs})
    assert len(distances) > 1
    assert "under the interventions" in str(polybn.compare(result, known))


def test_an_experiment_compels_an_edge_in_a_posterior():
    rng = np.random.default_rng(0)
    cause, is_set = rng.normal(size=200), np.arange(200) < 100
    frame = pd.DataFrame({"a": cause, "b": np.where(is_set, 0, cause) + rng.normal(size=200)})
    post = polybn.posterior(frame, interventions={"b": is_set})
    assert post.average("compelled", draws=50).mean.loc["a", "b"] > 0.9
    assert polybn.compare(post, [("b", "a")]).shd == 1
    assert polybn.posterior(frame).average("compelled", draws=50).mean.loc["a", "b"] == 0


def chain_score(toll):
    """A score equivalent reward for the chain 0 - 1 - 2 - 3, less a toll for each of some directed edges."""

    def score(data, child, parents):
        reward = sum(1 if abs(child - parent) == 1 else -9 for parent in parents) - 9 * (len(parents) > 1)
        return reward - sum(toll.get((parent, child), 0) for parent in parents)

    return score


@pytest.mark.parametrize("from_table", [False, True])
@pytest.mark.parametrize(
    ("toll", "reversible"), [({}, [0, 1, 2]), ({(2, 1): 0.5}, [0]), ({(1, 0): 0.5}, []), ({(0, 1): 0.5}, [1, 2])]
)
def test_a_users_score_reverses_only_the_edges_that_keep_it(toll, reversible, from_table):
    frame, score = mixed_frame(0, 4, 4, 30), chain_score(toll)
    result = polybn.solve(polybn.local_scores(frame, score=score)) if from_table else polybn.solve(frame, score=score)
    assert [v for v in range(3) if {(v, v + 1), (v + 1, v)} <= set(result.cpdag.edges)] == reversible


def test_a_users_score_compels_edges_in_a_posterior():
    post = polybn.posterior(mixed_frame(0, 2, 2, 30), score=chain_score({(1, 0): 0.5}))
    compelled, edges = (post.average(feature, draws=50, seed=1).mean for feature in ("compelled", "edge"))
    assert compelled.loc[0, 1] == edges.loc[0, 1] > 0


@pytest.mark.parametrize("seed", range(20))
def test_a_users_score_that_is_score_equivalent_gets_the_whole_class(seed):
    rng, cliques = np.random.default_rng(seed), [(0,)]
    for new in range(1, 12):  # a random chordal graph
        base = cliques[rng.integers(len(cliques))]
        cliques.append((*rng.permutation(base)[: rng.integers(1, 5)].tolist(), new))
    edges = {(other, clique[-1]) for clique in cliques for other in clique[:-1]}
    arcs = edges | {edge[::-1] for edge in edges}

    def score(data, child, parents):
        return len(parents) if all(pair in arcs for pair in itertools.combinations(parents, 2)) else -np.inf

    frame, allowed = mixed_frame(0, 0, 12, 5), polybn.Constraints(allowed=sorted(arcs))
    assert set(polybn.solve(frame, score=score, constraints=allowed, max_parents=None).cpdag.edges) == arcs
