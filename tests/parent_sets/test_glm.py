import math

import numpy as np
import pandas as pd
import pytest
from regressions import any_to_any, clinic

import naive
import polybn
from polybn._parent_sets.glm import scorer
from polybn._scores.glm import GLM
from score_twins import as_dict, random_weights
from support import random_constraints

pytestmark = pytest.mark.filterwarnings("ignore:There is separation", "ignore:There are only")


def study(seed, frame):
    rng, rows = np.random.default_rng(seed), len(frame)
    was_set = pd.DataFrame({column: rng.random(rows) < 0.2 for column in (0, 1)})
    return [
        {},
        {"weights": rng.lognormal(size=rows)},
        {"counts": rng.integers(1, 50, rows)},
        {"interventions": was_set},
    ][seed % 4]


def everything(frame, **options):
    return as_dict(polybn.local_scores(frame, score="glm", prune=False, **options))


@pytest.mark.parametrize("seed", range(8))
def test_compiled_scores_equal_the_definition(seed):
    """With few rows or strong effects, most logistic regressions have separation."""
    frame = any_to_any(seed, 4, [14, 700, 60][seed % 3], strength=[1, 20][seed // 4])
    options = study(seed, frame)
    found = everything(frame, max_parents=None, **options)
    assert len(found) == 4 * 2**3
    for (child, parents), value in found.items():
        assert value == pytest.approx(polybn.local_score(frame, child, parents, score="glm", **options), abs=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(seed, monkeypatch):
    monkeypatch.setattr(scorer, "_SETS_PER_BATCH", [3, 2048][seed % 7 > 0])
    frame = any_to_any(seed, 6, [25, 150, 1500, 400, 3000][seed % 5], strength=[0.15, 1, 0.4][seed // 4 % 3])
    options = study(seed, frame) | {
        "parent_prior": ["uniform", "size", random_weights(seed, 6)][seed % 3],
        "max_parents": [None, None, 3, {v: 2 + v % 3 for v in range(6)}][seed // 3 % 4],
        "constraints": polybn.Constraints(**random_constraints(seed, 6)) if seed % 7 == 3 else None,
    }
    unpruned, kept = everything(frame, **options), as_dict(polybn.local_scores(frame, score="glm", **options))
    assert kept == pytest.approx({family: unpruned[family] for family in kept}, abs=1e-7)
    for (child, parents), value in unpruned.items():
        rivals = [unpruned.get((child, subset), -math.inf) for subset in naive.subsets(parents) if subset != parents]
        if abs(margin := value - max(rivals, default=-math.inf)) > 1e-7:
            assert ((child, parents) in kept) == (margin > 0)


@pytest.mark.parametrize("margin", [-1e-3, 1e-3])
def test_the_dual_bound_decides_a_near_tie_correctly(margin):
    """An edge weight puts the family just above or just below its subset."""
    frame = clinic(2000).assign(noise=np.random.default_rng(1).normal(size=2000))
    for child in ("ill", "grade"):
        small, large = (polybn.local_score(frame, child, own, score="glm") for own in (["age"], ["age", "noise"]))
        prior = {("noise", child): math.exp(small - large + margin)}
        kept = as_dict(polybn.local_scores(frame, score="glm", parent_prior=prior, max_parents=2))
        assert ((child, frozenset(["age", "noise"])) in kept) == (margin > 0)


@pytest.mark.filterwarnings("ignore:Column .* declares levels", "ignore:.*(copy|same|determine|identical)")
def test_redundant_columns_and_unused_levels_only_add_to_the_penalty():
    frame = clinic(80)[["age", "ill", "grade"]]
    frame = frame.assign(
        worst=frame["grade"] == "c", ill=pd.Categorical(frame["ill"], categories=["unknown", "no", "yes"])
    )
    found = everything(frame, max_parents=None)
    for (child, parents), value in found.items():
        assert value == pytest.approx(polybn.local_score(frame, child, parents, score="glm"), abs=1e-7)
    loss = found["ill", frozenset(["grade"])] - found["ill", frozenset(["grade", "worst"])]
    assert loss == pytest.approx(math.log(80))


def test_a_discrete_table_has_main_effects_only():
    frame = clinic(300)[["smoker", "ill", "grade"]]
    tables = as_dict(polybn.local_scores(frame, prune=False))
    for (child, parents), value in everything(frame).items():
        expected = (
            tables[child, parents] if len(parents) < 2 else polybn.local_score(frame, child, parents, score="glm")
        )
        assert value == pytest.approx(expected, abs=1e-7)


def test_an_exact_fit_is_ruled_out_with_a_warning():
    frame = clinic(100)
    frame["dose"] = frame["grade"].map({"a": 0.5, "b": 1.5, "c": 4.5})
    with pytest.warns(polybn.PolybnWarning, match="'dose' is fitted exactly by 'grade'"):
        assert not any(child == "dose" and "grade" in parents for child, parents in everything(frame))
    assert polybn.local_score(frame, "dose", ["grade"], score="glm") == -math.inf


def test_the_memory_limit_is_kept():
    with pytest.raises(polybn.MemoryLimitError, match="Coding the data for the score glm"):
        polybn.local_scores(clinic(20_000), score="glm", memory_limit="2MiB")


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(scorer, "_SETS_PER_BATCH", 2)
    frame = any_to_any(0, 7, 300)
    one, two = (as_dict(polybn.local_scores(frame, score="glm", threads=threads)) for threads in (1, 2))
    assert one == two


@pytest.mark.parametrize("seed", range(4))
def test_the_heuristic_search_reaches_the_optimum_with_compiled_scores(seed, monkeypatch):
    frame, calls, plain = any_to_any(seed, 6, 300), [], GLM.local_score
    options = study(seed, frame) | {"score": "glm"}
    best = polybn.solve(frame, method="dp", **options)
    monkeypatch.setattr(GLM, "local_score", lambda *arguments: calls.append(1) or plain(*arguments))
    assert polybn.solve(frame, method="heuristic", **options).score == pytest.approx(best.score, abs=1e-6)
    assert len(calls) <= 3 * 6  # only checks of whole networks use the definition
