"""Check compiled and plain scores against the reference values, and time Gaussian searches beside causal-learn's."""

import argparse
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import polybn
from measure import in_warm_process, machine

TOLERANCE = 1e-5
MIN_RATIO = 100
WITH_PARAMETERS = {"bdeu(ess=1)": polybn.BDeu(1), "bdeu(ess=10)": polybn.BDeu(10), "bds(ess=1)": polybn.BDs(1)}


def linear_sample(variables: int, rows: int, max_parents: int, seed: int) -> pd.DataFrame:
    """Centred rows of a random linear Gaussian network, with its columns shuffled."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, variables))
    for child in range(1, variables):
        parents = rng.permutation(child)[: rng.integers(1, max_parents + 1)]
        slopes = rng.uniform(0.3, 1.0, len(parents)) * rng.choice([-1, 1], len(parents))
        values[:, child] += values[:, parents] / values[:, parents].std(axis=0) @ slopes
    return pd.DataFrame(values - values.mean(axis=0)).iloc[:, rng.permutation(variables)].add_prefix("x")


def reference_tasks(options: argparse.Namespace) -> list[dict[str, Any]]:
    listed = pd.read_csv(options.data.parent / "reference" / "local_scores.csv", keep_default_na=False)
    rows = []
    for (file, name), group in listed.groupby(["data", "score"]):
        frame, (plain_name, _, variant) = polybn.read_data(options.data / str(file)), str(name).partition("-")
        given: dict[str, Any] = {"score": WITH_PARAMETERS.get(plain_name, plain_name)}
        given["types"] = "continuous" if variant == "g" else None
        table = polybn.local_scores(frame, max_parents=3, prune=False, **given)
        scores = {(child, frozenset(parents)): score for child, parents, score in table}
        compiled, plain = [], []
        for child, text, value in zip(group["child"], group["parents"], group["value"], strict=True):
            parents = frozenset(text.split("|")) - {""}
            compiled.append(abs(scores[child, parents] - value))
            plain.append(abs(polybn.local_score(frame, child, parents, **given) - value))
        errors = {"compiled": f"{np.max(compiled):.1e}", "plain": f"{np.max(plain):.1e}"}
        rows.append(
            {"task": f"{file} {name}", "rows": len(group), **errors, "met": np.max(compiled + plain) <= TOLERANCE}
        )
    return [
        *rows,
        {"task": "all", "rows": len(listed), "compiled": "", "plain": "", "met": all(r["met"] for r in rows)},
    ]


def timed(work: Callable[[], Any], repeats: int) -> tuple[Any, float]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - started)
    return outcome, statistics.median(times)


def beside_causal_learn(seed: int) -> dict[str, Any]:
    """12 variables, 1,000 rows and no parent limit, against the faster of its two exact methods."""
    from causallearn.search.ScoreBased.ExactSearch import bic_exact_search

    frame = linear_sample(12, 1000, 3, seed)
    polybn.solve(frame, max_parents=None)
    result, seconds = timed(lambda: polybn.solve(frame, max_parents=None), 5)
    row: dict[str, Any] = {"seed": seed, "score": result.score, "seconds": seconds}
    same = result.status == "optimal"
    for method in ("astar", "dp"):
        (matrix, _), row[method] = timed(lambda method=method: bic_exact_search(frame.to_numpy(), None, method), 1)
        edges = [(frame.columns[parent], frame.columns[child]) for parent, child in np.argwhere(matrix)]
        same &= abs(polybn.score_dag(frame, edges) - result.score) <= TOLERANCE
    ratio = min(row["astar"], row["dp"]) / seconds
    return {**row, "ratio": ratio, "same": same, "met": same and ratio >= MIN_RATIO}


def peer_tasks(options: argparse.Namespace) -> list[dict[str, Any]]:
    if importlib.util.find_spec("causallearn") is None:
        sys.exit("The suite 'peer' needs causal-learn: pip install causal-learn")
    return [beside_causal_learn(seed) for seed in range(options.seeds)]


def large_tasks(options: argparse.Namespace) -> list[dict[str, Any]]:
    """25 variables with up to 5 parents, in the network that made the data and in the search."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seeds):
            linear_sample(25, 1000, 5, seed).to_csv(path := Path(folder, "t.csv"), index=False)
            for score in ("bic", "bge"):
                polybn.local_scores(path, score=score, max_parents=2)  # compiles, if need be
                found = in_warm_process("solve", path, score=score, max_parents=5, time_limit=options.time_limit)
                facts = {name: found[name] for name in ("score", "engine", "seconds", "peak_mib")}
                rows.append({"seed": seed, "task": score, **facts, **found["times"], "met": bool(found["engine"])})
    return rows


SUITES = {"reference": reference_tasks, "peer": peer_tasks, "large": large_tasks}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the tables, beside reference/")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seeds", type=int, default=3, help="how many samples each timing gets")
    parser.add_argument("--time-limit", type=float, default=120)
    options = parser.parse_args()

    print(machine())
    failed = False
    for suite in options.suites:
        table = pd.DataFrame(SUITES[suite](options))
        print(f"\n{suite}\n{table.to_string(index=False, float_format='{:.3f}'.format)}", flush=True)
        failed |= not table["met"].all()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
