"""Measure the coverage of effects' intervals, the agreement with pgmpy's exact inference, stated errors and times."""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import wishart

import polybn

ESS = 4
ROUNDING = 1e-12


def uniform_dag(count: int, rng: np.random.Generator) -> "nx.DiGraph[int]":
    """Give each pair no edge or one of two, until the graph is acyclic."""
    while True:
        graph = nx.empty_graph(count, nx.DiGraph)
        pairs = zip(combinations(range(count), 2), rng.integers(-1, 2, count * (count - 1) // 2), strict=True)
        graph.add_edges_from(pair[::way] for pair, way in pairs if way)
        if nx.is_directed_acyclic_graph(graph):
            return graph


def gaussian_from_prior(dag: Any, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return data and its effects by [cause, outcome]. Each family takes its regression from a normal-Wishart draw."""
    count = len(dag)
    slopes, values = np.zeros((count, count)), np.zeros((rows, count))
    for child in nx.topological_sort(dag):
        covariance = np.linalg.inv(wishart.rvs(count + 2, 2 * np.eye(count), random_state=rng))
        means, parents = rng.multivariate_normal(np.zeros(count), covariance), list(dag.pred[child])
        slopes[parents, child] = np.linalg.solve(covariance[np.ix_(parents, parents)], covariance[parents, child])
        variance = covariance[child, child] - covariance[child] @ slopes[:, child]
        values[:, child] = rng.normal(means[child] + (values - means) @ slopes[:, child], np.sqrt(variance))
    return pd.DataFrame(values), np.linalg.inv(np.eye(count) - slopes)


def discrete_from_prior(dag: Any, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return data under BDeu's prior, and the effects of the last level against the first on the last level."""
    sizes = [2 + variable % 2 for variable in range(len(dag))]
    cells, factors = np.indices(sizes).reshape(len(sizes), -1), []
    for child in dag:
        shape = [sizes[parent] for parent in dag.pred[child]]
        table = rng.dirichlet(np.full(sizes[child], ESS / np.prod([*shape, sizes[child]])), shape)
        factors.append(table[(*cells[list(dag.pred[child])], cells[child])])
    is_first, is_last = cells == 0, cells == np.array(sizes)[:, None] - 1
    cut = np.array([np.delete(factors, cause, axis=0).prod(axis=0) for cause in dag])
    drawn = cells[:, rng.choice(cells.shape[1], rows, p=np.prod(factors, axis=0))]
    data = pd.DataFrame({name: pd.Categorical(drawn[name], range(size)) for name, size in enumerate(sizes)})
    return data, (cut * (is_last.astype(int) - is_first)) @ is_last.T


PRIORS = {"Gaussian": (gaussian_from_prior, polybn.BGe(), 50), "discrete": (discrete_from_prior, polybn.BDeu(ESS), 100)}


def coverage(
    kind: str, data_sets: int, variables: int, draws: int, probability: float = 0.95
) -> dict[str, list[float]]:
    """Return, for each measure, a value for each effect that it counts."""
    (from_prior, score, rows), rng = PRIORS[kind], np.random.default_rng(0)
    found: dict[str, list[float]] = {}

    def record(measure: str, low: float, truth: float, high: float) -> None:
        found.setdefault(measure, []).append(low - ROUNDING <= truth <= high + ROUNDING)

    for seed in range(data_sets):
        dag = uniform_dag(variables, rng)
        data, truth = from_prior(dag, rows, rng)
        with warnings.catch_warnings(action="ignore", category=polybn.PolybnWarning):
            post = polybn.posterior(data, over="dags", score=score, threads=1, progress=False)
        for row in post.effects(probability=probability, draws=draws, seed=seed).itertuples():
            is_zero = not nx.has_path(dag, row.cause, row.outcome)
            for measure in ("all effects", "zero effects" if is_zero else "non-zero effects"):
                record(measure, row.lower, truth[row.cause, row.outcome], row.upper)
            found.setdefault("fraction that is zero", []).append(is_zero)
            found.setdefault("mean probability of zero", []).append(row.probability_of_zero)
        for cause, outcome in [(0, 1), (1, 0), (2, 3), (3, 2)]:
            if max(cause, outcome) < variables and nx.has_path(dag, cause, outcome):
                effect = post.effect(cause, outcome, draws=draws, seed=seed)
                low, high = (np.nan, np.nan)
                if effect.probability_of_zero < 1:
                    with warnings.catch_warnings(action="ignore", category=polybn.PolybnWarning):  # of few draws
                        low, high = effect.interval(probability, nonzero=True)
                record("non-zero effects, by interval(nonzero=True)", low, truth[cause, outcome], high)
    return found


def prediction_errors(model: Any, queries: int) -> Iterator[float]:
    """Predict a random variable from a random half of a sampled row, and yield the differences from pgmpy."""
    from pgmpy.inference import VariableElimination

    theirs, names, rng = model.to_pgmpy(), list(model.types), np.random.default_rng(0)
    for _, row in model.sample(queries).iterrows():
        target, *others = (names[position] for position in rng.permutation(len(names)))
        evidence = {name: row[name] for name in others[: len(names) // 2]}
        ours = model.predict(evidence, target).iloc[0]
        if model.levels:
            answer = VariableElimination(theirs).query([target], evidence, show_progress=False)
            yield np.abs(ours[answer.state_names[target]] - answer.values).max()
        else:
            hidden, means, covariance = theirs.predict_probability(pd.DataFrame([evidence]))
            at = hidden.index(target)
            yield np.abs(ours - [means[0, at], np.sqrt(covariance[at, at])]).max()


def effect_errors(model: Any, queries: int) -> Iterator[float]:
    """Yield the differences from inference in pgmpy's copy of the model, with the edges into the cause cut."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.inference import VariableElimination

    pairs = [pair for pair in permutations(model.types, 2) if nx.has_path(model.dag, *pair)]
    for position in np.random.default_rng(0).permutation(len(pairs))[:queries]:
        (cause, outcome), theirs = pairs[position], model.to_pgmpy()
        ours = model.effect(cause, outcome)
        if model.levels:
            inference = VariableElimination(theirs.do([cause]))
            answers = [inference.query([outcome], {cause: end}, show_progress=False) for end in ours.contrast]
            before, after = (each.values[each.state_names[outcome].index(ours.level)] for each in answers)
        else:
            theirs.remove_edges_from(list(theirs.in_edges(cause)))
            theirs.cpds = [LinearGaussianCPD(cause, [0], 1) if cpd.variable == cause else cpd for cpd in theirs.cpds]
            hidden, means, _ = theirs.predict_probability(pd.DataFrame({cause: [0.0, 1.0]}))
            before, after = means[:, hidden.index(outcome)]
        yield abs(ours.mean - (after - before))


def against_pgmpy(shared: Path) -> None:
    for name in ("alarm", "insurance2000", "gaussian"):
        data = polybn.read_data(shared / "data" / f"{name}.csv")
        model = polybn.solve(data, max_parents=2, progress=False).fit(data, smoothing=1)
        predictions, effects = list(prediction_errors(model, 100)), list(effect_errors(model, 50))
        print(f"{name}: {len(predictions)} predictions within {max(predictions):.1e}, ", end="")
        print(f"{len(effects)} effects within {max(effects):.1e}", flush=True)


def sampling_errors(shared: Path) -> None:
    """Allow no table, so that Alarm's queries are sampled. Give their errors in units of the stated standard error."""
    edges = pd.read_csv(shared / "reference" / "alarm_true_edges.csv").to_numpy().tolist()
    model, rng = polybn.fit(shared / "data" / "alarm.csv", edges, smoothing=1), np.random.default_rng(0)
    names, errors = list(model.types), defaultdict[str, list[float]](list)
    pairs = [pair for pair in permutations(names, 2) if nx.has_path(model.dag, *pair)]
    for seed, (_, row) in enumerate(model.sample(200).iterrows()):
        target, *others = (names[position] for position in rng.permutation(len(names)))
        evidence, pair = {name: row[name] for name in others[:8]}, pairs[rng.integers(len(pairs))]
        prediction, effect = model.predict(evidence, target), model.effect(*pair)
        with (
            patch("polybn._inference.conditioning._MAX_ENTRIES", 0),
            patch("polybn._results.effect._MAX_ENTRIES", 0),
        ):
            sampled, simulated = model.predict(evidence, target, seed=seed), model.effect(*pair, seed=seed)
        for kind, error, stated in (
            ("predictions", (sampled - prediction).abs().to_numpy().max(), sampled.attrs["standard_error"]),
            ("effects", abs(simulated.mean - effect.mean), simulated.standard_error),
        ):
            errors[kind].append(error / max(stated, ROUNDING))
    for kind, ratios in errors.items():
        within = ", ".join(f"{np.mean(np.array(ratios) <= count):.1%} within {count}" for count in (2, 3))
        print(f"{len(ratios)} sampled {kind}: {within} standard errors; the largest are {np.sort(ratios)[-4:]}")


def times(shared: Path) -> None:
    """Constraints allow only a few edges, which form no cycle, so that the posteriors are exact and quick."""

    def timed(label: str, function: Any, *arguments: Any) -> None:
        started = time.process_time()
        function(*arguments)
        print(f"{label}: {time.process_time() - started:.1f} s of CPU", flush=True)

    alarm, edges = shared / "data" / "alarm.csv", pd.read_csv(shared / "reference" / "alarm_true_edges.csv").to_numpy()
    data, model = polybn.read_data(alarm), polybn.fit(alarm, edges.tolist(), smoothing=1)
    holes = data.mask(np.random.default_rng(0).random(data.shape) < 0.3)
    timed("alarm, 5,000 complete rows predicted", model.predict, data, "CO")
    timed("alarm, 5,000 rows with 30 % missing predicted", model.predict, holes, "CO")
    post = polybn.posterior(data, over="dags", constraints=polybn.Constraints(allowed=edges.tolist()), progress=False)
    timed("alarm, one effect", post.effect, "INT", "BP")
    timed("alarm, all pairs", post.effects)
    rng, values = np.random.default_rng(0), np.random.default_rng(1).normal(size=(1000, 300))
    allowed = [(int(parent), child) for child in range(5, 300) for parent in rng.choice(child, 4, replace=False)]
    for parent, child in allowed[::2]:
        values[:, child] += 0.5 * values[:, parent]
    post = polybn.posterior(
        values, over="dags", constraints=polybn.Constraints(allowed=allowed), max_parents=4, progress=False
    )
    timed("300 Gaussian variables, one effect", post.effect, 0, 299)
    timed("300 Gaussian variables, all pairs, 200 draws", lambda: post.effects(draws=200))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "pgmpy", "sampling", "times"])
    parser.add_argument("--shared", type=Path, help="The folder with data/ and reference/.")
    arguments = parser.parse_args()
    if arguments.part != "coverage" and arguments.shared is None:
        parser.error(f"{arguments.part} needs --shared")
    warnings.simplefilter("ignore")
    if arguments.part == "coverage":
        for kind in PRIORS:
            for measure, values in coverage(kind, data_sets=200, variables=5, draws=400).items():
                print(f"{kind}, {measure}: {np.mean(values):.1%} of {len(values):,}", flush=True)
    else:
        {"pgmpy": against_pgmpy, "sampling": sampling_errors, "times": times}[arguments.part](arguments.shared)


if __name__ == "__main__":
    main()
