"""Ancestral constraints before any search: contradictions, pickles, the CPDAG and the checker."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pytest

import naive
import polybn
from polybn import Constraints
from polybn._check.network import check
from polybn._core.errors import CheckError
from polybn._graph.ancestral import Paths
from polybn._graph.cpdag import reversible_edges
from polybn._graph.path_cpdag import reversible_under
from polybn._parent_sets import distributed
from support import random_frame

FRAME = random_frame(0, 4, 50).set_axis(list("abcd"), axis=1)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"ancestors": ["ab", "aa"]}, "ancestors needs two variables, but has 'a' twice"),
        ({"non_ancestors": ["cc"]}, "non_ancestors needs two variables"),
        ({"ancestors": ["ab", "ba"]}, "close a cycle.* require a path from 'b' to 'a'"),
        ({"ancestors": ["ab", "ca"], "required": ["bc"]}, "cycle.* the edge 'b' -> 'c' and a path from 'c' to 'a'"),
        ({"ancestors": ["ab"], "non_ancestors": ["ab"]}, "forbids a path from 'a' to 'b'.* a path from 'a' to 'b'"),
        ({"non_ancestors": ["ac"], "required": ["ab", "bc"]}, "the edge 'a' -> 'b' and the edge 'b' -> 'c'"),
        ({"ancestors": ["ab"], "forbidden": ["ab", "ac", "ad"], "roots": ["c"]}, "by the forbidden edges.$"),
        ({"ancestors": ["ab"], "allowed": ["ac", "db"]}, "by the list of allowed edges.$"),
        ({"ancestors": ["ab"], "layers": [["b", "c"], ["a", "d"]]}, "by the layers.$"),
        ({"ancestors": ["ab"], "roots": ["b"]}, "by the roots.$"),
        ({"ancestors": ["ab"], "leaves": ["a"]}, "by the leaves.$"),
        ({"ancestors": ["ab"], "forbidden": ["ab"], "leaves": ["c", "d"]}, "by the forbidden edges and the leaves.$"),
        ({"ancestors": ["ab"], "forbidden": ["ab"], "non_ancestors": ["ac", "ad"]}, "edges and non_ancestors.$"),
        ({"ancestors": ["ad"]}, "by max_parents.$"),
    ],
)
def test_a_contradiction_is_named_before_scoring(rules, message, monkeypatch):
    monkeypatch.setattr(distributed, "find_families", None)
    pairs = {rule: [each if rule in ("roots", "leaves") else tuple(each) for each in rules[rule]] for rule in rules}
    for function in (polybn.solve, polybn.verify, polybn.estimate):
        with pytest.raises(polybn.ConstraintError, match=message):
            function(FRAME, constraints=Constraints(**pairs), max_parents={"d": 0})


@pytest.mark.filterwarnings("ignore::polybn.PolybnWarning")
def test_a_path_that_the_columns_rule_out_is_named():
    known = Constraints(ancestors=[("a", "b")])
    with pytest.raises(polybn.ConstraintError, match="ban on continuous parents of discrete variables"):
        polybn.solve(FRAME.assign(a=np.linspace(0, 1, 50)), constraints=known)
    with pytest.raises(polybn.ConstraintError, match="a column that is constant"):
        polybn.solve(FRAME.assign(b="same"), constraints=known)


def test_a_pickle_from_before_the_paths_has_none():
    old = Constraints(roots=["a"])
    del vars(old)["ancestors"], vars(old)["non_ancestors"]
    loaded = pickle.loads(pickle.dumps(old))
    assert {loaded} == {Constraints(roots=["a"])} != {Constraints(roots=["a"], ancestors=[("a", "b")])}
    assert polybn.solve(FRAME, constraints=loaded).status == "optimal"


@pytest.mark.parametrize("rule", [{"ancestors": [("c", "a")]}, {"non_ancestors": [("a", "c")]}])
def test_the_checker_holds_the_paths(rule):
    chain, limits = {"a": (), "b": ("a",), "c": ("b",)}, dict.fromkeys("abc", 2)
    check(chain, 0.0, Constraints(ancestors=[("a", "c")], non_ancestors=[("c", "a")]), limits, lambda *_: 0.0)
    with pytest.raises(CheckError, match="path from"):
        check(chain, 0.0, Constraints(**rule), limits, lambda *_: 0.0)


def test_an_edge_is_reversible_exactly_if_a_feasible_equivalent_dag_reverses_it():
    classes, rng, narrowed = {}, np.random.default_rng(0), 0
    for dag in naive.all_dags(4):
        classes.setdefault(naive.equivalence_key(dag), []).append(dag)
    pairs = list(itertools.permutations(range(4), 2))

    def paths_in(dag):
        return set(nx.transitive_closure(nx.DiGraph(naive.edges(dag))).edges)

    for members in classes.values():
        dag, chosen = members[rng.integers(len(members))], {pairs[index] for index in rng.integers(12, size=3)}
        present, parents = chosen & paths_in(dag), list(map(sorted, dag))
        feasible = set().union(*(naive.edges(other) for other in members if chosen & paths_in(other) == present))
        candidates = reversible_edges(parents, lambda *_: True, [3] * 4)
        found = reversible_under(Paths(tuple(present), tuple(chosen - present)), parents, candidates, [3] * 4)
        assert set(found) == {edge for edge in naive.edges(dag) if edge[::-1] in feasible}
        narrowed += found != candidates
    assert narrowed > 20


def test_compare_directs_the_edges_that_a_path_needs():
    chain = nx.DiGraph([("a", "b"), ("b", "c")])
    fork = nx.DiGraph([("b", "a"), ("b", "c")])
    assert not polybn.compare(fork, chain).misdirected
    assert len(polybn.compare(fork, chain, constraints=Constraints(ancestors=[("a", "c")])).misdirected) == 2
