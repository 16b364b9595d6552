"""Pruning keeps exactly the parent sets that score higher than all their subsets."""

import math

import pytest

import naive
import polybn
from polybn._parent_sets import dispatch, enumeration
from polybn._parent_sets.discrete import scorer as discrete_scorer
from score_twins import as_dict, is_discrete, mixed_frame, random_weights
from support import random_constraints, random_frame

pytestmark = pytest.mark.filterwarnings(
    "ignore:There are only", "ignore:.* a level with one row", "ignore:BGe's prior expects"
)

SCORES = ["bic", "aic", "bdeu", "k2"]
KINDS = [("bic", 0), ("aic", 0), ("bge", 0), ("bic", 3), ("aic", 2)]
KINDS += [(score, 6) for score in ("bds", "qnml", "fnml", "bic", "bdeu", "k2")]
KINDS += [(polybn.BIC(0.05), 6), (polybn.BIC(3), 6), (polybn.BIC(0.05), 0), (polybn.BIC(3), 2)]


@pytest.mark.parametrize("lattice", [False, True])
@pytest.mark.parametrize("seed", range(96))
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(seed, lattice, monkeypatch):
    """No bound may lose such a set, whatever the score, prior, limits and constraints."""
    monkeypatch.setattr(enumeration, "_FAMILIES_PER_BATCH", [20, 2**17][seed % 5 > 0])
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, context: lattice and request.prune and seed % 4 < 3)
    monkeypatch.setattr(discrete_scorer, "_MIN_SHARING_GAIN", [0, math.inf][seed // 8 % 2])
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


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_the_same_for_every_score_and_with_edge_weights(seed, score, discrete_count, monkeypatch):
    monkeypatch.setattr(enumeration, "_FAMILIES_PER_BATCH", [20, 2**17][seed % 5 > 0])
    monkeypatch.setattr(discrete_scorer, "_MIN_SHARING_GAIN", [0, math.inf][seed % 2])
    lattice = seed > 5 and str(score).startswith(("bic", "bdeu"))
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, context: lattice and request.prune)
    frame, known = mixed_frame(seed, discrete_count, 6, [12, 40, 150, 600][seed % 4]), random_constraints(seed, 6)
    known["required"] = [(a, b) for a, b in known.get("required", []) if is_discrete(frame[a]) >= is_discrete(frame[b])]
    options = {
        "score": score,
        "parent_prior": ["uniform", "size", random_weights(seed, 6)][seed % 3],
        "max_parents": [None, None, 3, None, {v: 2 + v % 3 for v in range(6)}][seed % 5],
        "constraints": polybn.Constraints(**known) if seed % 4 == 3 else None,
    }
    everything = as_dict(polybn.local_scores(frame, prune=False, **options))
    kept = as_dict(polybn.local_scores(frame, **options))
    assert kept == pytest.approx({family: everything[family] for family in kept}, abs=1e-8)
    for (child, parents), value in everything.items():
        rivals = [everything.get((child, subset), -math.inf) for subset in naive.subsets(parents) if subset != parents]
        if abs(margin := value - max(rivals, default=-math.inf)) > 1e-8:
            assert ((child, parents) in kept) == (margin > 0)
