"""The Gaussian scores, BDs, the NML scores, edge weights and users' functions, against slow twins."""

import functools
import itertools
import math
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import naive
import polybn
from polybn._check.network import check
from polybn._parent_sets import dispatch, enumeration
from polybn._parent_sets.discrete import scorer as discrete_scorer
from polybn._parent_sets.gaussian import scorer as continuous_scorer
from polybn._problem.build import make_request, prepare
from polybn._problem.inputs import read_input
from polybn._problem.local_scores import view_of
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext
from support import random_constraints, random_frame

pytestmark = pytest.mark.filterwarnings("ignore:There are only", "ignore:.* a level with one row")


def mixed_frame(seed, discrete_count, n, rows):
    """Columns 0..n-1 in a shuffled order of types. Each continuous one is linear in some earlier ones."""
    rng = np.random.default_rng(seed)
    values = random_frame(seed, n, rows).to_numpy(dtype=float, copy=True)
    for child in range(discrete_count, n):
        values[:, child] = values[:, :child] @ (rng.normal(size=child) * (rng.random(child) < 0.5)) + rng.normal(
            size=rows
        )
    return pd.DataFrame(values[:, rng.permutation(n)])


def is_discrete(column):
    return (column == column.round()).all()


def as_dict(table):
    return {(child, frozenset(parents)): score for child, parents, score in table}


def conditional_gaussian(frame, child, parents, score):
    values, rows = frame.to_numpy(), len(frame)
    factors = [parent for parent in parents if is_discrete(values[:, parent])]
    measured = [parent for parent in parents if parent not in factors]
    if is_discrete(values[:, child]):
        return -math.inf if measured else naive.local_score(values.tolist(), child, parents, score)
    total = 0.0
    for configuration in np.unique(values[:, factors], axis=0):
        cell = values[(values[:, factors] == configuration).all(axis=1)]
        if len(cell) < len(measured) + 2:
            return -math.inf
        design = np.column_stack([np.ones(len(cell)), cell[:, measured]])
        residuals = cell[:, child] - design @ np.linalg.lstsq(design, cell[:, child])[0]
        total += stats.norm.logpdf(residuals, scale=residuals.std()).sum()
    parameters = math.prod(len(set(values[:, factor])) for factor in factors) * (len(measured) + 2)
    return total - parameters * (math.log(rows) / 2 if score == "bic" else 1)


def normal_wishart(values, ess_mean, spare):
    """The log marginal likelihood as a product of the predictive t densities of one row after another."""
    mean, scatter = values.mean(axis=0), np.eye(values.shape[1]) * ess_mean * (spare - 1) / (ess_mean + 1)
    total = 0.0
    for seen, row in enumerate(values if values.size else []):
        weight, freedom = ess_mean + seen, spare + seen + 1
        total += stats.multivariate_t.logpdf(row, mean, scatter * (weight + 1) / (weight * freedom), freedom)
        scatter = scatter + weight / (weight + 1) * np.outer(row - mean, row - mean)
        mean = mean + (row - mean) / (weight + 1)
    return total


@functools.cache
def nml_sum(rows, levels):
    """The sum of the maximum likelihoods of all samples, by the recurrence of Kontkanen and Myllymäki."""
    sums = [1.0, sum(stats.binom.pmf(range(rows + 1), rows, np.arange(rows + 1) / rows))]
    for count in range(1, levels - 1):
        sums.append(sums[-1] + rows / count * sums[-2])
    return sums[levels - 1]


def from_counts(frame, child, parents, score):
    r, q, rows = frame[child].nunique(), math.prod(frame[parent].nunique() for parent in parents), len(frame)
    labels = np.unique(frame[[*parents]].to_numpy(), axis=0, return_inverse=True)[1].ravel()
    sizes, table = np.bincount(labels).tolist(), frame.to_numpy().tolist()
    if score == "bds":
        return naive.local_score(table, child, parents, "bdeu", ess=q / len(sizes))
    likelihood = naive.local_score(table, child, parents, "aic") + q * (r - 1)
    if score == "qnml":
        return likelihood - math.log(nml_sum(rows, q * r) / nml_sum(rows, q))
    return likelihood - sum(math.log(nml_sum(size, r)) for size in sizes)


def assert_both_paths_give(expected, frame, score):
    found = as_dict(polybn.local_scores(frame, score=score, max_parents=None, prune=False))
    assert found == pytest.approx({key: value for key, value in expected.items() if value > -math.inf}, abs=1e-7)
    for (child, parents), value in expected.items():
        if not is_discrete(frame[child]) or value > -math.inf:
            assert polybn.local_score(frame, child, parents, score=score) == pytest.approx(value, abs=1e-7)


def all_families(n):
    return [(child, parents) for child in range(n) for parents in naive.subsets(set(range(n)) - {child})]


@pytest.mark.parametrize(
    ("score", "discrete_count", "n", "rows"),
    [("bic", 0, 4, 50), ("aic", 0, 5, 4), ("bic", 1, 4, 900), ("aic", 2, 5, 25), ("bic", 3, 5, 150)],
)
def test_gaussian_likelihoods(score, discrete_count, n, rows):
    """The shapes reach more columns than rows, cells of several blocks, small cells, and cells too small for a fit."""
    frame = mixed_frame(rows, discrete_count, n, rows)
    expected = {family: conditional_gaussian(frame, *family, score) for family in all_families(n)}
    assert_both_paths_give(expected, frame, score)


@pytest.mark.parametrize(
    ("score", "ess_mean", "spare"), [("bge", 1, 2), (polybn.BGe(ess_mean=3, ess_precision=9), 3, 5)]
)
@pytest.mark.parametrize("rows", [3, 20])
def test_bge(score, ess_mean, spare, rows):
    frame = mixed_frame(rows, 0, 4, rows) * [1, 100, 0.01, 1]
    marginal = {s: normal_wishart(frame[list(s)].to_numpy(), ess_mean, spare) for s in naive.subsets(range(4))}
    expected = {(child, s): marginal[s | {child}] - marginal[s] for child, s in all_families(4)}
    assert_both_paths_give(expected, frame, score)


def test_the_twin_of_the_nml_sum_is_its_definition():
    samples = itertools.product(range(3), repeat=4)
    assert nml_sum(4, 3) == pytest.approx(sum(math.prod(sample.count(x) / 4 for x in sample) for sample in samples))


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", ["bds", "qnml", "fnml"])
@pytest.mark.parametrize(("rows", "levels"), [(7, 3), (90, 40), (4500, 2)])
def test_bds_and_the_nml_scores(score, rows, levels):
    frame = random_frame(rows, 3, rows, levels)
    assert_both_paths_give({family: from_counts(frame, *family, score) for family in all_families(3)}, frame, score)


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
def test_a_regret_too_large_for_a_float():
    frame = pd.DataFrame({"A": np.arange(3000) % 1500})
    (_, _, compiled), plain = *polybn.local_scores(frame, score="fnml"), polybn.local_score(frame, "A", score="qnml")
    assert compiled == pytest.approx(plain, abs=1e-7)
    assert plain < -3000 * math.log(1500) - 710


def random_weights(seed, n):
    rng = np.random.default_rng(seed)
    return {edge: math.exp(rng.normal() * 4) for edge in itertools.permutations(range(n), 2) if rng.random() < 0.3}


KINDS = [("bic", 0), ("aic", 0), ("bge", 0), ("bic", 3), ("aic", 2)]
KINDS += [(score, 6) for score in ("bds", "qnml", "fnml", "bic", "bdeu", "k2")]


@pytest.mark.parametrize(("score", "discrete_count"), KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(seed, score, discrete_count, monkeypatch):
    monkeypatch.setattr(enumeration, "_STEP_FAMILIES", [20, 2**17][seed % 5 > 0])
    monkeypatch.setattr(discrete_scorer, "_SHARING_GAIN", [0, math.inf][seed % 2])
    lattice = seed > 5 and score in ("bic", "bdeu")
    monkeypatch.setattr(dispatch, "suits_lattice", lambda request, run: lattice and request.prune)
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


def test_edge_weights_in_the_upper_half_of_the_lattice(monkeypatch):
    frame, tables = random_frame(0, 15, 60, 2), []
    for lattice in (False, True):
        monkeypatch.setattr(dispatch, "suits_lattice", lambda request, run, lattice=lattice: lattice)
        tables.append(as_dict(polybn.local_scores(frame, max_parents=2, parent_prior=random_weights(0, 15))))
    assert tables[0] == pytest.approx(tables[1], abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_mixed_data_to_optimum_and_cpdag_equals_brute_force(seed):
    frame, weights = mixed_frame(seed, seed % 3, 4, 80), random_weights(seed, 4) if seed > 3 else {}
    scores = [{} for _ in range(4)]
    for child, parents in all_families(4):
        prior = sum(math.log(weights.get((parent, child), 1)) for parent in parents)
        scores[child][parents] = conditional_gaussian(frame, child, parents, "bic") + prior
    both = polybn.verify(frame, parent_prior=weights)
    assert both.agree and both.dp.score == pytest.approx(naive.best_score(scores), abs=1e-7)
    assert both.dp.score == pytest.approx(polybn.score_dag(frame, both.dp.dag, parent_prior=weights))

    key = naive.equivalence_key([frozenset(both.dp.dag.pred[v]) for v in range(4)])
    possible = (dag for dag in naive.all_dags(4) if all(scores[v][dag[v]] > -math.inf for v in range(4)))
    equivalent = [naive.edges(dag) for dag in possible if naive.equivalence_key(dag) == key]
    assert set(both.dp.cpdag.edges) == set().union(*equivalent)
    assert set(polybn.solve(polybn.local_scores(frame, parent_prior=weights)).cpdag.edges) == set(both.dp.cpdag.edges)


def test_the_checker_catches_a_continuous_parent_of_a_discrete_variable():
    types = {"a": "continuous", "b": "discrete"}
    with pytest.raises(polybn.CheckError, match="continuous variable to a discrete"):
        check({"a": (), "b": ("a",)}, 2, polybn.Constraints(), {"a": 1, "b": 1}, lambda child, family: 1.0, types)


@pytest.mark.parametrize("discrete_count", [0, 1])
def test_nearly_collinear_columns_keep_their_accuracy(discrete_count):
    frame = mixed_frame(1, discrete_count, 4, 5000)
    first, second = [column for column in frame if not is_discrete(frame[column])][:2]
    frame[4] = (frame[first] * 1.8 + frame[second] + 32).round(3)
    for child, parents, score in polybn.local_scores(frame):
        assert score == pytest.approx(conditional_gaussian(frame, child, parents, "bic"), abs=1e-6)


def test_a_measurement_that_is_constant_in_one_group():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": ["no"] * 20 + ["yes"] * 20, "pay": np.append(np.zeros(20), rng.normal(size=20))})
    with pytest.warns(polybn.PolybnWarning, match="'pay' is constant.*'job'.*ruled out"):
        assert not polybn.solve(frame).dag.edges
    assert polybn.local_score(frame, "pay", ["job"]) == -math.inf
    with pytest.warns(polybn.PolybnWarning), pytest.raises(polybn.ConstraintError, match="'pay' has no usable"):
        polybn.solve(frame, constraints=polybn.Constraints(required=[("job", "pay")]))


def test_a_level_with_one_row_is_a_doubt():
    frame = pd.DataFrame({"city": list("aaabbbc"), "pay": [1.1, 1.2, 1.4, 9.1, 9.3, 9.4, 5.5]})
    with pytest.warns(polybn.PolybnWarning, match="'city' has a level with one row only"):
        assert not polybn.solve(frame).dag.edges
    assert list(polybn.solve(frame[:6]).cpdag.edges) == [("city", "pay")]


def test_few_rows_for_many_parents_are_a_doubt():
    with pytest.warns(polybn.PolybnWarning, match="only 6 rows"):
        assert polybn.solve(mixed_frame(0, 0, 8, 6)).status == "optimal"


def test_threads_and_pieces_do_not_change_the_table(monkeypatch):
    frame, options = mixed_frame(0, 4, 9, 300), ProblemOptions(max_parents=3, parent_prior="size")
    whole = list(polybn.local_scores(frame, max_parents=3, parent_prior="size", threads=1))
    monkeypatch.setattr(continuous_scorer, "_STEP_WORK", 1)
    assert list(polybn.local_scores(frame, max_parents=3, parent_prior="size", threads=3)) == whole

    request = pickle.loads(pickle.dumps(make_request(read_input(frame, options, RunContext()), options, True)))
    pieces = [
        dispatch.find_families(request._replace(children=np.arange(9)[start::2]), RunContext()) for start in (0, 1)
    ]
    assert dispatch.table_of(request, pieces[0] + pieces[1]).scores == pytest.approx([score for *_, score in whole])


@pytest.mark.filterwarnings("ignore:Mixed data")
@pytest.mark.parametrize(("discrete_count", "score"), [(3, "bdeu(ess=1)"), (0, "bge"), (1, "bic")])
@pytest.mark.parametrize("prior", ["size", {(0, 1): 5.0, (2, 1): 0.1}])
def test_the_bayesian_default_and_the_prior_apart(discrete_count, score, prior):
    frame, run = mixed_frame(0, discrete_count, 3, 50), RunContext()
    options = ProblemOptions(max_parents=None, parent_prior=prior, bayesian=True)
    problem = prepare(frame, options, run, prune=False)
    assert (str(problem.score), len(run.warnings)) == (score, score == "bic")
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


@pytest.mark.parametrize("seed", range(4))
def test_a_function_as_the_score(seed):
    """It may give a discrete child continuous parents, and rule families out."""
    frame, rng, known = mixed_frame(seed, 2, 4, 10), np.random.default_rng(seed), random_constraints(seed, 4)
    scores = [{} for _ in range(4)]
    for child, parents in all_families(4):
        scores[child][parents] = -math.inf if len(parents) == 3 and rng.random() < 0.5 else rng.normal()

    def own(data, child, parents):
        assert list(data) == [0, 1, 2, 3] and len(data) == 10 and parents == tuple(sorted(parents))
        return scores[child][frozenset(parents)]

    result = polybn.solve(frame.assign(x=None), score=own, exclude="x", constraints=polybn.Constraints(**known))
    assert result.score == pytest.approx(naive.best_score(scores, **known))
    assert result.score == pytest.approx(polybn.score_dag(frame, result.dag, score=own))
    assert result.settings["score"] == "function own"


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda data, child, parents: math.nan, polybn.OptionError, "gave nan for 0"),
        (lambda data, child, parents: None, polybn.OptionError, "gave None"),
        (lambda data, child, parents: -math.inf, polybn.ConstraintError, "gives -inf"),
        (lambda data, child, parents: 1 / len(parents), ZeroDivisionError, r"as \(data, 0, \(\)\)"),
        (lambda data, child, parents: time.perf_counter(), polybn.OptionError, "same family"),
    ],
)
def test_a_function_that_misbehaves(function, error, cause):
    with pytest.raises(error, match=cause):
        polybn.solve(random_frame(0, 3, 10), score=function)


def test_the_time_limit_stops_the_calls_of_a_function():
    with pytest.raises(polybn.StoppedError):
        polybn.solve(random_frame(0, 12, 10), score=lambda *family: time.sleep(0.01) or 0.0, time_limit=0.1)
