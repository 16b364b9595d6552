"""Every way of counting gives the scores of the definition."""

import math

import pytest

import naive
import polybn
from polybn._parent_sets import dispatch
from polybn._parent_sets.discrete import bitmap_counts
from polybn._parent_sets.discrete import scorer as discrete_scorer
from score_twins import as_dict, random_weights
from support import random_frame

SCORES = ["bic", "aic", "bdeu", "k2"]


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(("rows", "levels"), [(7, 3), (60, 5), (200, 60), (5000, 2)])
def test_counting_equals_the_definition(score, rows, levels):
    """The shapes reach cells with one row, wide children, rows of high weight, and counts that are not tabulated."""
    frame = random_frame(rows, 4, rows, levels).astype("category")
    found = as_dict(polybn.local_scores(frame, score=score, max_parents=None, prune=False))
    assert len(found) == 4 * 2**3
    for (child, parents), value in found.items():
        expected = naive.local_score(frame.to_numpy().tolist(), child, parents, score)
        assert value == pytest.approx(expected, abs=1e-8, rel=1e-12)
        assert polybn.local_score(frame, child, parents, score=score) == pytest.approx(expected, abs=1e-8, rel=1e-12)


@pytest.mark.parametrize("score", ["aic", "bdeu"])
def test_the_lattice_is_chosen_for_few_variables_and_no_limit_and_changes_nothing(score, monkeypatch):
    frame = random_frame(1, 13, 3000, 2)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "DiscreteEnumerator", None)
        by_lattice = as_dict(polybn.local_scores(frame, score=score, max_parents=None))
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, context: False)
    assert by_lattice == pytest.approx(as_dict(polybn.local_scores(frame, score=score, max_parents=None)), abs=1e-8)


def test_edge_weights_in_the_upper_half_of_the_lattice(monkeypatch):
    frame, tables = random_frame(0, 15, 60, 2), []
    for lattice in (False, True):
        monkeypatch.setattr(dispatch, "suits_lattice", lambda request, context, lattice=lattice: lattice)
        tables.append(as_dict(polybn.local_scores(frame, max_parents=2, parent_prior=random_weights(0, 15))))
    assert tables[0] == pytest.approx(tables[1], abs=1e-8)


@pytest.mark.filterwarnings("ignore:Column .* declares levels")
@pytest.mark.parametrize("score", [*SCORES, "bds", "qnml", "fnml"])
@pytest.mark.parametrize(("seed", "rows", "levels"), [(0, 400, 2), (1, 3000, 4), (2, 30_000, 2), (3, 1500, 3)])
def test_bitmaps_change_nothing(score, seed, rows, levels, monkeypatch):
    """The shapes reach several blocks, rows of all weights, unused levels, and enumeration for some children only."""
    frame = random_frame(seed, 7, rows, levels).astype("category")
    frame[0] = frame[0].cat.add_categories([9])
    known = polybn.Constraints(required=[(5, 2)], roots=[3]) if seed % 3 == 0 else None
    options, tables, made = {"score": score, "max_parents": 3, "constraints": known, "prune": seed % 2}, [], []
    counter = bitmap_counts.BitmapCounter
    monkeypatch.setattr(bitmap_counts, "BitmapCounter", lambda *arguments: made.append(1) or counter(*arguments))
    monkeypatch.setattr(bitmap_counts, "_BLOCK_WORDS", 2)
    for gain in (math.inf, -math.inf):
        assert not made
        monkeypatch.setattr(bitmap_counts, "_MIN_GAIN", gain)
        tables.append(as_dict(polybn.local_scores(frame, **options)))
    assert made
    assert tables[1] == pytest.approx(tables[0], abs=1e-8)


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", ["bic", "bdeu"])
@pytest.mark.parametrize("levels", [2, 9, 40])
def test_sharing_counts_changes_nothing_with_many_count_columns(score, levels, monkeypatch):
    frame, tables = random_frame(levels, 20, 150, levels).astype("category"), []
    for gain in (0, math.inf):
        monkeypatch.setattr(discrete_scorer, "_MIN_SHARING_GAIN", gain)
        tables.append(as_dict(polybn.local_scores(frame, score=score, max_parents=2, prune=False)))
    assert tables[0] == pytest.approx(tables[1], abs=1e-7)
