"""The table of score names, and how the `score` option becomes a `Score`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polybn._core.errors import OptionError, unknown
from polybn._data.dataset import DISCRETE
from polybn._scores.base import Score, ScoreOption
from polybn._scores.dirichlet import K2, BDeu, BDs
from polybn._scores.gaussian import BGe, StandardizedBGe
from polybn._scores.glm import GLM
from polybn._scores.likelihood import AIC, BIC
from polybn._scores.nml import FNML, QNML
from polybn._scores.user import UserScore

# Register a new score here. `score=`, `--score` and the estimator then accept its name.
SCORES: dict[str, Score] = {
    "bic": BIC(),
    "aic": AIC(),
    "bdeu": BDeu(),
    "bds": BDs(),
    "k2": K2(),
    "qnml": QNML(),
    "fnml": FNML(),
    "bge": BGe(),
    "glm": GLM(),
}


def as_score(score: ScoreOption) -> Score:
    """Turn a name, a score object or a function into a `Score`. None means BIC."""
    if isinstance(score, type):
        raise OptionError(f"score takes an object and not a class: write {score.__name__}().")
    if isinstance(score, Score):
        return score
    if callable(score):
        return UserScore(score)
    name = "bic" if score is None else str(score).lower()
    if name not in SCORES:
        raise unknown("score", score, SCORES)
    return SCORES[name]


def default_bayesian_score(types: Sequence[str]) -> Score:
    """Return the default score of a posterior. Mixed data has no marginal likelihood here, so it gets BIC."""
    if len(set(types)) > 1:
        return BIC()
    return BDeu() if types[0] == DISCRETE else StandardizedBGe()


def with_parameter(score: ScoreOption, parameter: str, value: float) -> Score:
    """Return the score with one parameter changed, for the flags `--ess` and `--penalty`."""
    chosen: Any = as_score(score)
    if parameter not in vars(chosen):
        suitable = [name for name, each in SCORES.items() if parameter in vars(each)]
        raise OptionError(f"--{parameter} goes with --score {' or '.join(suitable)}.")
    changed: Score = replace(chosen, **{parameter: value})
    return changed
