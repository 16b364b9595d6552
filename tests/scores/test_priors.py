"""The prior on parent sets."""

import math

import networkx as nx
import pytest

import naive
import polybn
from polybn._problem.build import prepare
from polybn._problem.local_scores import view_of
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext
from score_twins import mixed_frame, random_weights
from support import random_frame

pytestmark = pytest.mark.filterwarnings("ignore:There are only", "ignore:.* a level with one row")


@pytest.mark.filterwarnings("ignore:Mixed data")
@pytest.mark.parametrize(("discrete_count", "score"), [(3, "bdeu(ess=1)"), (0, "bge(standardised)"), (1, "bic")])
@pytest.mark.parametrize("prior", ["size", {(0, 1): 5.0, (2, 1): 0.1}])
def test_the_bayesian_default_and_the_prior_apart(discrete_count, score, prior):
    frame, context = mixed_frame(0, discrete_count, 3, 50), RunContext()
    options = ProblemOptions(max_parents=None, parent_prior=prior, bayesian=True)
    problem = prepare(frame, options, context, prune=False)
    assert str(problem.score) == score
    expected = ["no-bayesian-score", "no-continuous-parents"] if score == "bic" else []
    assert [warning.code for warning in context.warnings] == expected
    without = [polybn.local_score(frame, child, parents, score=problem.score) for child, parents, _ in view_of(problem)]
    assert problem.table.scores - problem.log_priors() == pytest.approx(without)


def test_edge_weights_on_a_table_that_exists():
    frame, weights = random_frame(0, 5, 60), random_weights(1, 5)
    expected = polybn.solve(frame, parent_prior=weights)
    for table in (polybn.local_scores(frame, prune=False), polybn.local_scores(frame, parent_prior=weights)):
        assert polybn.solve(table, parent_prior=weights).score == pytest.approx(expected.score)
    lower = {edge: min(weight, 1) for edge, weight in weights.items()}
    from_pruned = polybn.solve(polybn.local_scores(frame), parent_prior=lower)
    assert from_pruned.score == pytest.approx(polybn.solve(frame, parent_prior=lower).score)
    with pytest.raises(polybn.OptionError, match="pruned"):
        polybn.solve(polybn.local_scores(frame), parent_prior=weights)
    for options in ({"parent_prior": "size"}, {"types": "discrete"}, {"exclude": [0]}):
        with pytest.raises(polybn.OptionError, match="local scores already"):
            polybn.solve(table, **options)


def test_score_dag_adds_up_families_and_the_prior():
    frame = random_frame(3, 4, 40)
    dag, rows = [(), (0,), (0, 1), ()], frame.to_numpy().tolist()
    expected = sum(naive.local_score(rows, child, parents, "bdeu", ess=10) for child, parents in enumerate(dag))
    graph, score = nx.DiGraph(naive.edges(dag)), polybn.BDeu(ess=10)
    assert polybn.score_dag(frame, graph, score=score) == pytest.approx(expected)
    assert polybn.score_dag(frame, graph, score=score, parent_prior="size") == pytest.approx(expected - math.log(9))
