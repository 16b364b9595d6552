"""A new score needs one class and one entry in the table of names."""

import json
import math
from dataclasses import dataclass

import pytest

import naive
import polybn
from polybn._cli import run_command
from polybn._scores.base import Score
from polybn._scores.registry import SCORES
from score_twins import all_families, as_dict, is_discrete, mixed_frame
from support import random_frame


@dataclass(frozen=True)
class Correlation(Score):
    """The absolute correlations with the parents, minus a penalty that grows with their number. It has no formula."""

    penalty: float = 0.1

    def local_score(self, data, child, parents):
        columns = data.frame.astype(float)
        strength = sum(abs(columns.iloc[:, child].corr(columns.iloc[:, parent])) for parent in parents)
        return float(strength - self.penalty * len(parents) ** 2)


class DiscreteParentsOnly(Correlation):
    def allows_edge(self, parent_type, child_type):
        return parent_type == "discrete"


@pytest.fixture(autouse=True)
def _register(monkeypatch):
    monkeypatch.setitem(SCORES, "correlation", Correlation())


def expected_scores(frame, penalty, allows=lambda parent, child: True):
    scores, correlations = [{} for _ in frame], frame.corr().abs().to_numpy()
    for child, parents in all_families(len(scores)):
        if all(allows(frame[parent], frame[child]) for parent in parents):
            scores[child][parents] = math.fsum(correlations[child, p] for p in parents) - penalty * len(parents) ** 2
    return scores


@pytest.mark.parametrize(
    ("score", "allows"),
    [
        ("correlation", lambda parent, child: is_discrete(parent) or not is_discrete(child)),
        (DiscreteParentsOnly(), lambda parent, child: is_discrete(parent)),
    ],
)
def test_a_new_score_is_solved_within_the_edges_that_it_allows(score, allows):
    frame = mixed_frame(0, 2, 4, 50)
    scores = expected_scores(frame, 0.1, allows)
    listed = {(child, parents): value for child, own in enumerate(scores) for parents, value in own.items()}
    assert as_dict(polybn.local_scores(frame, score=score, prune=False)) == pytest.approx(listed)
    result = polybn.solve(frame, score=score)
    assert result.score == pytest.approx(naive.best_score(scores))
    assert result.score == pytest.approx(polybn.score_dag(frame, result.dag, score=score))

    parent, child = next((p, c) for p in frame for c in frame if p != c and not allows(frame[p], frame[c]))
    with pytest.raises(polybn.OptionError, match="cannot be a parent"):
        polybn.local_score(frame, child, [parent], score=score)
    with pytest.raises(polybn.ConstraintError, match="cannot be a parent"):
        polybn.solve(frame, score=score, constraints=polybn.Constraints(required=[(parent, child)]))


def test_the_other_functions_take_a_new_score_or_say_why_not():
    frame = random_frame(0, 3, 50)
    post = polybn.posterior(frame, score="correlation")
    assert post.settings["score"] == "correlation"
    with pytest.raises(polybn.OptionError, match="not correlation"):
        post.log_predictive(frame[:1])
    with pytest.warns(polybn.PolybnWarning, match="not score equivalent"):
        polybn.top_classes(frame, k=2, score="correlation")
    with pytest.raises(polybn.OptionError, match="not score equivalent"):
        polybn.lp.data_vector(frame, score="correlation")


def test_the_command_takes_a_new_score_and_its_parameter(tmp_path, capsys):
    frame = random_frame(0, 3, 50)
    frame.add_prefix("v").to_csv(tmp_path / "data.csv", index=False)
    assert (
        run_command(["solve", str(tmp_path / "data.csv"), "--score", "correlation", "--penalty", "0.01", "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["score"] == pytest.approx(naive.best_score(expected_scores(frame, 0.01)))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--score", "k2", "--penalty", "2"], "--penalty goes with --score bic"),
        (["--ess", "2"], "--ess goes with --score bdeu or bds"),
        (["--score", "bdeu", "--ess", "2", "--penalty", "2"], "--penalty goes with"),
        (["--penalty", "0"], "penalty must be a positive number"),
    ],
)
def test_a_flag_that_the_score_does_not_take(flags, cause, tmp_path, capsys):
    random_frame(0, 3, 50).add_prefix("v").to_csv(tmp_path / "data.csv", index=False)
    assert run_command(["solve", str(tmp_path / "data.csv"), *flags]) != 0
    assert cause in capsys.readouterr().err
