import warnings

import pytest

import polybn
from support import random_frame

FRAME = random_frame(3, 5, 200)
PURPOSES = {
    "posterior": polybn.posterior,
    "runners-up": lambda scores: polybn.top_classes(scores, k=2),
    "inequalities": lambda scores: polybn.solve(scores, inequalities=polybn.lp.Inequality({(0, 1): 1}, ">=", 0)),
    "prior": lambda scores: polybn.solve(scores, parent_prior={(0, 1): 2.0}),
}


def codes_of(purpose, tmp_path, **options):
    polybn.local_scores(FRAME, **options).write(tmp_path / "scores.jkl")
    with warnings.catch_warnings(record=True, action="always") as caught:
        PURPOSES[purpose](tmp_path / "scores.jkl")
    return [each.message.code for each in caught]


@pytest.mark.parametrize("purpose", PURPOSES)
@pytest.mark.parametrize("limits", [2, {0: 1, 1: 2, 2: 3, 3: 1, 4: 2}])
def test_a_complete_file_passes_in_silence(purpose, limits, tmp_path):
    assert codes_of(purpose, tmp_path, prune=False, max_parents=limits) == []


@pytest.mark.parametrize("purpose", PURPOSES)
def test_a_file_with_sets_left_out_gets_a_warning(purpose, tmp_path):
    constraints = polybn.Constraints(forbidden=[(2, 3)])
    assert codes_of(purpose, tmp_path, prune=False, constraints=constraints) == ["pruned-scores"]


@pytest.mark.parametrize("purpose", PURPOSES)
def test_pruned_scores_never_pass_in_silence(purpose, tmp_path):
    with pytest.raises(polybn.OptionError, match="prune=False"):
        PURPOSES[purpose](polybn.local_scores(FRAME))
    if purpose == "posterior":
        with pytest.raises(polybn.OptionError, match="looks pruned"):
            codes_of(purpose, tmp_path)
    else:
        assert codes_of(purpose, tmp_path) == ["pruned-scores"]
