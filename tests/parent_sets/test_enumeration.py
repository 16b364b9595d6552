import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import naive
import polybn
from polybn._parent_sets import dispatch, enumeration
from polybn._parent_sets import max_parents as limits
from polybn._parent_sets.discrete import bitmap_counts
from polybn._parent_sets.discrete import scorer as discrete_scorer
from support import random_constraints, random_frame

SCORES = ["bic", "aic", "bdeu", "k2"]


def as_dict(table):
    return {(child, frozenset(parents)): score for child, parents, score in table}


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(("rows", "levels"), [(7, 3), (60, 5), (200, 60), (5000, 2)])
def test_counting_equals_the_definition(score, rows, levels):
    """The shapes reach rows alone in their cell, children without lanes, heavy rows, and counts past the tables."""
    frame = random_frame(rows, 4, rows, levels).astype("category")
    found = as_dict(polybn.local_scores(frame, score=score, max_parents=None, prune=False))
    assert len(found) == 4 * 2**3
    for (child, parents), value in found.items():
        expected = naive.local_score(frame.to_numpy().tolist(), child, parents, score)
        assert value == pytest.approx(expected, abs=1e-8, rel=1e-12)
        assert polybn.local_score(frame, child, parents, score=score) == pytest.approx(expected, abs=1e-8, rel=1e-12)


@pytest.mark.parametrize("lattice", [False, True])
@pytest.mark.parametrize("seed", range(96))
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(seed, lattice, monkeypatch):
    """No bound may lose such a set, whatever the score, prior, limits and constraints."""
    monkeypatch.setattr(enumeration, "_STEP_FAMILIES", [20, 2**17][seed % 5 > 0])
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, run: lattice and request.prune and seed % 4 < 3)
    monkeypatch.setattr(discrete_scorer, "_SHARING_GAIN", [0, math.inf][seed // 8 % 2])
    n = 5 + seed % 3
    frame = random_frame(seed, n, [8, 30, 150, 1000][seed // 4 % 4], 2 + seed % 3)
    known = random_constraints(seed, n) if seed % 3 else {}
    options = {
        "score": polybn.BDeu(ess=20) if seed % 8 == 2 else SCORES[seed % 4],
        "parent_prior": ["uniform", "size"][seed // 16 % 2],
        "max_parents": [None, None, None, 2, 3, {v: 2 + v % 3 for v in range(n)}, 4][seed % 7],
        "constraints": polybn.Constraints(**known),
    }
    everything = as_dict(polybn.local_scores(frame, prune=False, **options))
    kept = as_dict(polybn.local_scores(frame, **options))
    assert kept == pytest.approx({family: everything[family] for family in kept}, abs=1e-8)
    for (child, parents), value in everything.items():
        rivals = [everything.get((child, subset), -math.inf) for subset in naive.subsets(parents) if subset != parents]
        margin = value - max(rivals, default=-math.inf)
        if abs(margin) > 1e-8:
            assert ((child, parents) in kept) == (margin > 0)


@pytest.mark.parametrize("score", ["aic", "bdeu"])
def test_the_lattice_is_chosen_for_few_variables_and_no_limit_and_changes_nothing(score, monkeypatch):
    frame = random_frame(1, 13, 3000, 2)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "DiscreteWalk", None)
        by_lattice = as_dict(polybn.local_scores(frame, score=score, max_parents=None))
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, run: False)
    assert by_lattice == pytest.approx(as_dict(polybn.local_scores(frame, score=score, max_parents=None)), abs=1e-8)


@pytest.mark.filterwarnings("ignore:Column .* declares levels")
@pytest.mark.parametrize("score", [*SCORES, "bds", "qnml", "fnml"])
@pytest.mark.parametrize(("seed", "rows", "levels"), [(0, 400, 2), (1, 3000, 4), (2, 30_000, 2), (3, 1500, 3)])
def test_bitmaps_change_nothing(score, seed, rows, levels, monkeypatch):
    """The shapes reach several blocks, rows of all weights, unused levels, and walks for some children only."""
    frame = random_frame(seed, 7, rows, levels).astype("category")
    frame[0] = frame[0].cat.add_categories([9])
    known = polybn.Constraints(required=[(5, 2)], roots=[3]) if seed % 3 == 0 else None
    options, tables, made = {"score": score, "max_parents": 3, "constraints": known, "prune": seed % 2}, [], []
    counter = bitmap_counts.BitmapCounter
    monkeypatch.setattr(bitmap_counts, "BitmapCounter", lambda *arguments: made.append(1) or counter(*arguments))
    monkeypatch.setattr(bitmap_counts, "_BLOCK_WORDS", 2)
    for gain in (math.inf, -math.inf):
        assert not made
        monkeypatch.setattr(bitmap_counts, "_LEAST_GAIN", gain)
        tables.append(as_dict(polybn.local_scores(frame, **options)))
    assert made
    assert tables[1] == pytest.approx(tables[0], abs=1e-8)


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", ["bic", "bdeu"])
@pytest.mark.parametrize("levels", [2, 9, 40])
def test_sharing_counts_changes_nothing_with_many_lanes(score, levels, monkeypatch):
    frame, tables = random_frame(levels, 20, 150, levels).astype("category"), []
    for gain in (0, math.inf):
        monkeypatch.setattr(discrete_scorer, "_SHARING_GAIN", gain)
        tables.append(as_dict(polybn.local_scores(frame, score=score, max_parents=2, prune=False)))
    assert tables[0] == pytest.approx(tables[1], abs=1e-7)


def test_the_table_holds_every_family_within_the_constraints():
    known = polybn.Constraints(required=[(0, 1)], forbidden=[(2, 1)], roots=[0], leaves=[4])
    found = as_dict(polybn.local_scores(random_frame(0, 5, 50), constraints=known, max_parents=2, prune=False))
    by_child = {child: {parents for other, parents in found if other == child} for child in range(5)}
    assert by_child[0] == {frozenset()}
    assert by_child[1] == {frozenset({0}), frozenset({0, 3})}
    assert by_child[2] == set(naive.subsets([0, 1, 3], 2))


def test_threads_do_not_change_the_table(monkeypatch):
    monkeypatch.setattr(enumeration, "_STEP_FAMILIES", 100)
    frame = random_frame(1, 10, 80)
    one, three = (list(polybn.local_scores(frame, score="bdeu", threads=threads)) for threads in (1, 3))
    assert one == three


def test_known_values():
    frame = pd.DataFrame({"A": list("0011"), "B": list("0011"), "C": list("xyzx")})
    assert polybn.local_score(frame, "A") == pytest.approx(-3.465736, abs=1e-6)
    assert polybn.score_dag(frame[["A", "B"]], [("A", "B")], score="bdeu") == pytest.approx(-5.504355, abs=1e-6)
    assert polybn.local_score(frame, "C", ["A", "B"], score="k2") == pytest.approx(-4.969813, abs=1e-6)
    assert polybn.local_score(frame, "C", ["A", "B"], score="bdeu") == pytest.approx(-7.613325, abs=1e-6)


def test_score_dag_adds_up_families_and_the_prior():
    frame = random_frame(3, 4, 40)
    dag, rows = [(), (0,), (0, 1), ()], frame.to_numpy().tolist()
    expected = sum(naive.local_score(rows, child, parents, "bdeu", ess=10) for child, parents in enumerate(dag))
    graph, score = nx.DiGraph(naive.edges(dag)), polybn.BDeu(ess=10)
    assert polybn.score_dag(frame, graph, score=score) == pytest.approx(expected)
    assert polybn.score_dag(frame, graph, score=score, parent_prior="size") == pytest.approx(expected - math.log(9))


def test_forms_of_max_parents(monkeypatch):
    frame = random_frame(0, 6, 40)

    def largest(max_parents):
        table = polybn.local_scores(frame, max_parents=max_parents, prune=False)
        return [max(len(parents) for child, parents, _ in table if child == v) for v in range(6)]

    assert largest(0) == [0] * 6
    assert largest(np.int64(2)) == [2] * 6
    assert largest(None) == largest(99) == largest("auto") == [5] * 6
    monkeypatch.setattr(limits, "_AUTO_BUDGET", 6 * (1 + 5 + 10) * 1000)
    assert largest("auto") == [2] * 6
    assert largest({0: 1, 1: None}) == [1, 5, 2, 2, 2, 2]


def test_a_table_that_cannot_fit_is_refused_at_once():
    with pytest.raises(polybn.MemoryLimitError, match="max_parents"):
        polybn.local_scores(random_frame(0, 50, 20), max_parents=None, prune=False)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda frame: polybn.local_score(frame, 0, [0]), "distinct"),
        (lambda frame: polybn.local_score(frame, 9), "Unknown variable 9"),
        (lambda frame: polybn.local_score(frame, 0, score="bdue"), "nearest is 'bdeu'"),
        (lambda frame: polybn.score_dag(frame, [(0, 1), (1, 0)]), "cycle"),
        (lambda frame: polybn.local_scores(frame, max_parents=-1), "max_parents"),
        (lambda frame: polybn.local_scores(frame, max_parents=1.5), "max_parents"),
        (lambda frame: polybn.local_scores(frame, parent_prior="sise"), "nearest is 'size'"),
        (lambda frame: polybn.BDeu(ess=0), "ess"),
    ],
)
def test_bad_options(call, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        call(random_frame(0, 3, 10))
