import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import naive
import polybn
from polybn._cli import run_command
from polybn.dp._dense import dag_sums as dags
from polybn.dp._dense import pairwise
from summing import Brute, all_scores, members
from support import as_local_scores, random_constraints, random_frame

OVER = ["orders", "dags"]


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected, rtol=0, atol=1e-10)


def assert_same(post, brute):
    close(post.edges, brute.edges())
    close(post.adjacencies, brute.edges() + brute.edges().T)
    assert post.log_evidence == pytest.approx(brute.log_evidence, abs=1e-10, rel=1e-15)
    for child in range(brute.n):
        by_mask, found = np.bincount(brute.dags[:, child], brute.chances, 2**brute.n), post.parent_sets(child)
        close([found.get(members(mask), 0.0) for mask in range(2**brute.n)], by_mask)
    if post.over == "dags":
        close(post.ancestors(), brute.ancestors())


@pytest.fixture(params=[2, 13], ids=["blocks", "whole"])
def low(request, monkeypatch):
    monkeypatch.setattr(pairwise, "LOW_VARIABLES", request.param)
    monkeypatch.setattr(dags, "_LOW_VARIABLES", request.param)


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("spread", [3.0, 200.0, 1e5])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_it_is_the_sum_over_all_networks(n, spread, over, low):
    for seed, most in [(0, None), (1, 2)]:
        scores = all_scores(seed, n, spread, most)
        assert_same(polybn.posterior(as_local_scores(scores), over=over), Brute(scores, over))


@pytest.mark.parametrize("over", OVER)
def test_scores_that_underflow_plain_floats(over, low):
    """Each variable gains 1e5 nats a parent, and no network can give all of them that."""
    scores = [{s: score + 1e5 * len(s) for s, score in own.items()} for own in all_scores(2, 5)]
    assert_same(polybn.posterior(as_local_scores(scores), over=over), Brute(scores, over))


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("seed", range(16))
def test_with_constraints(seed, over):
    n = 5 if seed < 6 else 4
    scores, rules = all_scores(seed, n, 1e5 if seed % 3 == 0 else 1.0), random_constraints(seed, n)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    assert_same(post, Brute(scores, over, **rules))


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize(
    "rules",
    [
        {"layers": [[3, 0], [4, 1, 2]]},
        {"layers": [[1, 4, 2], [0, 3]], "roots": [1, 4, 2]},
        {"layers": [[2], [0], [1, 3], [4]]},
        {"layers": [[2], [0]]},
        {"allowed": [(0, 1), (1, 0), (2, 3), (3, 4)]},
    ],
)
def test_parts_that_are_summed_apart(rules, over):
    scores = all_scores(0, 5)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    assert_same(post, Brute(scores, over, **rules))


def odd_weight(variable, others):
    return (3 * variable + sum(other**2 for other in others) + 1) % 11 + (not others)


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize(
    ("option", "prior"),
    [
        ("size", lambda v, s: 1 / math.comb(3, len(s))),
        ({(0, 1): 20.0, (3, 2): 0.1}, lambda v, s: 20 ** (v == 1 and 0 in s) * 0.1 ** (v == 2 and 3 in s)),
        (odd_weight, odd_weight),
    ],
)
def test_priors_on_parent_sets(option, prior, over):
    scores = all_scores(0, 4)
    assert_same(polybn.posterior(as_local_scores(scores), over=over, parent_prior=option), Brute(scores, over, prior))


@pytest.mark.parametrize("spread", [1.0, 1e5])
@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 0], [4, 1, 2]], "roots": [3, 0]}, {"layers": [[2], [0]]}])
def test_priors_on_predecessor_sets(rules, spread, low):
    scores, by_position = all_scores(1, 5, spread), {0: [5, 1, 0.1, 0, 2], 4: [1, 1, 3, 9, 0.5]}
    for option, place in [
        (odd_weight, odd_weight),
        (by_position, lambda v, before: by_position.get(v, [1] * 5)[len(before)]),
    ]:
        post = polybn.posterior(as_local_scores(scores), order_prior=option, constraints=polybn.Constraints(**rules))
        assert_same(post, Brute(scores, "orders", place=place, **rules))


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize("rules", [{}, {"layers": [[3, 0], [4, 1, 2]]}])
def test_modular_features(rules, over):
    scores = all_scores(3, 5, 0.5)
    post = polybn.posterior(as_local_scores(scores), over=over, constraints=polybn.Constraints(**rules))
    brute = Brute(scores, over, **rules)
    has = brute.flags()
    close(post.probability(), 1.0)
    close(post.probability(present=[(0, 1)], absent=[(2, 1)]), brute.mean(has[:, 0, 1] & ~has[:, 2, 1]))
    expected = brute.mean(has[:, 0, 3] & has[:, 1, 2] & ~has[:, 3, 4])
    close(post.probability(present=[(0, 3), (1, 2)], absent=[(3, 4)]), expected)
    close(post.probability(parents={2: [0, 4], 3: []}), brute.mean((brute.dags[:, 2] == 17) & (brute.dags[:, 3] == 0)))
    assert post.probability(present=[(1, 2), (2, 4), (4, 1)]) == 0
    assert post.probability(present=[(1, 2), (0, 3)], absent=[(1, 2)]) == 0


@pytest.mark.parametrize("over", OVER)
def test_more_variables_than_brute_force_can_list(over, monkeypatch):
    """Equal weights make all edges alike, and the closed form of the prior's total must then equal the DP's."""
    flat = [dict.fromkeys(naive.subsets(set(range(14)) - {v}, 2), -7.0) for v in range(14)]
    post = polybn.posterior(as_local_scores(flat), over=over)
    close(post.log_evidence, -98.0)
    close(post.edges, post.edges.iloc[0, 1] * (1 - np.eye(14)))

    frame = random_frame(0, 14, 60)
    post, turned = (polybn.posterior(data, over=over, max_parents=2) for data in (frame, frame.iloc[:, ::-1]))
    close(turned.edges.loc[frame.columns, frame.columns], post.edges)
    assert post.edges.to_numpy().max() > 0.5


def test_layers_of_78_and_22_variables():
    frame, truth = polybn.datasets.parity2(600)
    names = list(frame)
    allowed = [(parent, child) for parent in names for child in names[78:] if parent != child]
    rules = polybn.Constraints(layers=[names[:78], names[78:89], names[89:]], allowed=allowed)
    post = polybn.posterior(frame, max_parents=2, constraints=rules)
    pairs = [
        child for child in names if truth.in_degree(child) == 2 and all(p in names[:78] for p in truth.pred[child])
    ]
    assert pairs
    assert all(post.probability(parents={child: truth.pred[child]}) > 0.9 for child in pairs)
    assert not post.edges.iloc[:, :78].to_numpy().any()
    assert all(set(draw.pred[child]) >= set(truth.pred[child]) for draw in post.sample(3) for child in pairs)


@pytest.mark.parametrize("over", OVER)
@pytest.mark.parametrize(("score", "name", "ess"), [(polybn.BDeu(3), "bdeu", 3.0), ("k2", "k2", 1.0)])
def test_predictions_are_ratios_of_evidences(score, name, ess, over):
    frame = random_frame(4, 4, 70, most_levels=2).assign(last=np.arange(70) % 3).set_axis(range(5), axis=1).iloc[:, 1:]
    frame = frame.set_axis(range(4), axis=1)

    def evidence(*extra):
        rows = [*frame.to_numpy().tolist(), *extra]
        sets = [naive.subsets(set(range(4)) - {v}) for v in range(4)]
        return Brute(
            [{s: naive.local_score(rows, v, s, name, ess) for s in sets[v]} for v in range(4)], over
        ).log_evidence

    post, rows = polybn.posterior(frame, over=over, score=score), [[0, 1, 1, 2], [1, 0, 1, 0], [0, 1, 1, 2]]
    close(post.log_evidence, evidence())
    close(post.log_predictive(pd.DataFrame(rows)), [evidence(row) - evidence() for row in rows])
    joint = np.exp([evidence([1, 0, 1, level]) - evidence() for level in range(3)])
    chances = post.predict(pd.DataFrame([[1, 0, 1]], index=["new"]), 3)
    close(chances.loc["new", [0, 1, 2]], joint / joint.sum())
    with pytest.raises(polybn.DataError, match=r"row 1 has 7 in column 2"):
        post.log_predictive(pd.DataFrame([[0, 1, 7, 2]]))
    with pytest.raises(polybn.DataError, match="lack the column 3"):
        post.log_predictive(pd.DataFrame([[0, 1, 1]]))


def test_gaussian_predictions_are_ratios_of_evidences_and_a_density():
    values = np.random.default_rng(0).normal(size=(30, 3)) @ [[1, 1, 0], [0, 1, 0.3], [0, 0, 1]]
    post = polybn.posterior(values)
    assert post.settings["score"] == "bge"
    centre = values.mean(axis=0)[None]  # the one new row that leaves the prior's mean where it is
    close(post.log_predictive(centre), polybn.posterior(np.vstack([values, centre])).log_evidence - post.log_evidence)
    axis = np.linspace(-9, 9, 25)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = np.exp(polybn.posterior(values[:, :2]).log_predictive(grid)).sum() * (axis[1] - axis[0]) ** 2
    assert mass == pytest.approx(1, abs=1e-4)


def test_a_pruned_table_is_refused(tmp_path):
    frame = polybn.datasets.asia(500)[0]
    pruned, whole = (polybn.local_scores(frame, score="bdeu", max_parents=2, prune=prune) for prune in (True, False))
    pruned.write(tmp_path / "pruned.jkl")
    whole.write(tmp_path / "whole.jkl")
    for source in (pruned, tmp_path / "pruned.jkl"):
        with pytest.raises(polybn.OptionError, match=r"pruned.*prune=False"):
            polybn.posterior(source)
    close(polybn.posterior(tmp_path / "whole.jkl").edges, polybn.posterior(frame, max_parents=2).edges)

    rules = polybn.Constraints(roots=["asia"])
    polybn.local_scores(frame, score="bdeu", constraints=rules, prune=False).write(tmp_path / "some.jkl")
    with pytest.warns(polybn.PolybnWarning, match="does not list all"):
        close(polybn.posterior(tmp_path / "some.jkl").edges, polybn.posterior(frame, constraints=rules).edges)


@pytest.mark.parametrize("over", OVER)
def test_too_many_variables_are_refused_before_scoring(over):
    def score(data, child, parents):
        raise AssertionError("scoring has begun")

    with pytest.raises(polybn.MemoryLimitError, match=r"40 variables needs [\d.]+ TiB.*layers.*'mcmc'"):
        polybn.posterior(random_frame(0, 40, 50), over=over, score=score, max_parents=2, memory_limit="16GiB")


def test_cancellation_is_an_error_and_not_a_figure(monkeypatch):
    forward = dags._forward

    def spoiled(*arguments):
        tables, log_total = forward(*arguments)
        tables.before[place] *= 1 + 1e-6
        return tables, log_total

    monkeypatch.setattr(dags, "_forward", spoiled)
    for place, message in [(-1, "backward total differ"), (3, "parent sets are off")]:  # noqa: B007
        with pytest.raises(polybn.CheckError, match=f"{message}.*cancelled"):
            polybn.posterior(as_local_scores(all_scores(0, 4, 0.0)), over="dags")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "dag"}, "nearest is 'dags'"),
        ({"method": "mcmc", "over": "dags"}, "MCMC is over orders"),
        ({"order_prior": {0: [1, 2]}}, "needs 3 weights"),
        ({"order_prior": {0: [1, -2, 1]}}, "weight -2 for 0"),
        ({"order_prior": {7: [1, 1, 1]}}, "Unknown variable 7"),
        ({"order_prior": odd_weight, "over": "dags"}, "goes with"),
        ({"order_prior": {0: [1, 0, 0], 1: [1, 0, 0]}}, "prior weight 0"),
        ({"parent_prior": lambda child, parents: len(parents)}, "prior weight 0"),
        ({"parent_prior": lambda child, parents: math.nan}, "weight nan"),
        ({"executor": "tcp://somewhere"}, "get_executor"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(polybn.PolybnError, match=message):
        polybn.posterior(as_local_scores(all_scores(0, 3)), **options)


@pytest.mark.parametrize("over", OVER)
def test_a_time_limit_gives_an_error_and_no_partial_sum(over):
    scores = as_local_scores(all_scores(0, 26 if over == "orders" else 21, most=1))
    with pytest.raises(polybn.StoppedError, match="time limit"):
        polybn.posterior(scores, over=over, time_limit=0.05, memory_limit="4GiB")


def test_it_prints_its_prior_keeps_odd_names_and_pickles():
    names = [0, ("t", 1), "größe"]
    frame = random_frame(1, 3, 200).set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    post = polybn.posterior(frame, over="dags")
    assert "Exact" in str(post)
    assert "over DAGs" in str(post)
    assert "over orders" in str(polybn.posterior(frame))
    assert list(post.edges.index) == list(post.edges.columns) == list(post.sample(1)[0]) == names
    copy = pickle.loads(pickle.dumps(post))
    assert copy.log_predictive(frame[:2]).equals(post.log_predictive(frame[:2]))
    assert post.predict(frame[:2], ("t", 1)).sum(axis=1).tolist() == pytest.approx([1, 1])


def test_the_command(tmp_path, capsys):
    frame, path = polybn.datasets.asia(300, seed=1)[0], str(tmp_path / "t.csv")
    frame.to_csv(path, index=False)
    assert run_command(["posterior", path, "--over", "dags", "--ess", "4", "--json"]) == 0
    document, post = json.loads(capsys.readouterr().out), polybn.posterior(frame, over="dags", score=polybn.BDeu(4))
    close(document["edges"], post.edges)
    assert (document["variables"], document["exact"]) == (list(frame), True)
    assert run_command(["posterior", path, "--method", "mcmc", "--draws", "50", "--export", f"{path}.csv"]) == 0
    assert "APPROXIMATE" in capsys.readouterr().out
    assert pd.read_csv(f"{path}.csv", index_col=0).shape == (8, 8)
    assert run_command(["posterior", path, "--draws", "50"]) == 2
    assert "go with --method mcmc" in capsys.readouterr().err
