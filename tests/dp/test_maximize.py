import pytest

import naive
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._dense import maximize, pairwise
from support import as_table, assert_acyclic, random_scores


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("low", "kept"), [(1, 2), (2, 3), (13, 5)])
def test_full_dp_equals_brute_force(seed, low, kept, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", low)
    monkeypatch.setattr(maximize, "_KEPT_LEVELS", kept)
    scores = random_scores(seed, 5 if seed < 3 else 4)
    state = SearchState(as_table(scores))
    maximize.maximize_dense(state, RunContext())
    assert_acyclic(state.table, state.incumbent)
    assert state.proved_by == "dp"
    assert state.score == pytest.approx(naive.best_score(scores), abs=1e-9)
