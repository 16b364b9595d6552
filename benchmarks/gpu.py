"""Check and time the exact posterior on a GPU, with the CPU path beside it wherever that takes at most a few minutes.

A time is that of `polybn.posterior` from local scores to edges, after all kernels are compiled. The scores are BDeu of
the first columns of alarm1000.csv. Sums that are too large for the CPU are checked against the same sum with the
columns in reverse, which gives every variable another role in the kernels.
"""

import argparse
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import polybn
from measure import machine

MAX_DIFFERENCE = 1e-6
ACCURACY_VARIABLES = {"orders": 24, "dags": 20}
# Variables, parent limit, what the edges are compared with, and the target in seconds.
ORDER_TASKS = [
    (24, 3, "cpu", None),
    (26, 5, "cpu", None),
    (30, 3, "cpu", 2),
    (30, 5, "reversed", None),
    (33, 3, "reversed", 25),
    (34, 3, None, None),
]
DAG_TASKS = [(22, 3, "cpu", None), (24, 3, "reversed", None), (26, 3, "reversed", None), (28, 3, "reversed", 600)]

Rows = Iterator[dict[str, Any]]


def timed(scores: polybn.LocalScores, over: str, device: str) -> tuple[pd.DataFrame, float]:
    """Return the edges and the seconds. A call of under two seconds is made three times, and the median counts."""
    times: list[float] = []
    while len(times) < 3 and max(times, default=0) < 2:
        started = time.perf_counter()
        edges = polybn.posterior(scores, over=over, device=device).edges
        times.append(time.perf_counter() - started)
    return edges, statistics.median(times)


def sampled(kind: str, variables: int, rows: int) -> pd.DataFrame:
    """Draw rows from a random network with up to three parents for each variable, or from the empty network."""
    rng = np.random.default_rng(rows)
    values = rng.normal(size=(rows, variables))
    for child in range(variables if kind != "independent" else 0):
        parents = rng.permutation(child)[: rng.integers(4)]
        values[:, child] += values[:, parents] @ rng.uniform(-1.5, 1.5, len(parents))
    values = values[:, rng.permutation(variables)]
    return pd.DataFrame(values if kind == "gaussian" else np.digitize(values, [-0.5, 0.5]))


def accuracy(options: argparse.Namespace) -> Rows:
    """Compare the edges with the CPU's. Independent variables are the worst case for cancellation over DAGs."""
    for over, variables in ACCURACY_VARIABLES.items():
        for kind in ("discrete", "gaussian", "independent"):
            for rows in (100, 100_000):
                data = sampled(kind, variables, rows)
                gpu, cpu = (polybn.posterior(data, over=over, max_parents=3, device=name) for name in ("cuda", "cpu"))
                difference = np.abs(gpu.edges - cpu.edges).to_numpy().max()
                task = {"over": over, "variables": variables, "data": kind, "rows": rows}
                yield task | {"difference": f"{difference:.1e}", "ok": difference <= MAX_DIFFERENCE}


def speed(folder: Path, over: str, tasks: list[tuple[int, int, str | None, int | None]]) -> Rows:
    """Time each task, and compare its edges."""
    alarm = pd.read_csv(folder / "alarm1000.csv")
    for variables, parents, against, target in tasks:
        data = alarm.iloc[:, :variables]
        scoring = {"score": "bdeu", "max_parents": parents, "types": "discrete", "prune": False}
        scores = polybn.local_scores(data, **scoring)
        predicted = polybn.estimate(scores, device="cuda").methods.loc[over]
        edges, seconds = timed(scores, over, "cuda")
        row = {"variables": variables, "parents": parents, "pieces": predicted["pieces"]}
        row |= {"GiB": round(predicted["memory"] / 2**30, 1), "predicted": round(predicted["seconds"], 2)}
        row |= {"seconds": round(seconds, 2), "target": target, "ok": target is None or seconds <= target}
        if against:
            if against == "cpu":
                other, other_seconds = timed(scores, over, "cpu")
            else:
                other, other_seconds = timed(polybn.local_scores(data.iloc[:, ::-1], **scoring), over, "cuda")
            difference = np.abs(other.loc[edges.index, edges.columns] - edges).to_numpy().max()
            row |= {"against": against, "its seconds": round(other_seconds, 2), "difference": f"{difference:.1e}"}
            row["ok"] &= difference <= MAX_DIFFERENCE
        yield row


PARTS = {
    "accuracy": accuracy,
    "orders": lambda options: speed(options.data, "orders", ORDER_TASKS),
    "dags": lambda options: speed(options.data, "dags", DAG_TASKS),
}


def main() -> int:
    """Print a table for each part. Return 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds alarm1000.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options, met = parser.parse_args(), True
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print(f"{machine()}, {subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()}")
    for over in ACCURACY_VARIABLES:
        for device in ("cuda", "cpu"):
            for rows in (100, 10_000):  # on the CPU, the second needs the wide semiring
                polybn.posterior(polybn.datasets.asia(rows)[0], over=over, max_parents=2, device=device)
    for part in options.parts:
        table = pd.DataFrame(PARTS[part](options))
        print(f"\n{part}\n{table.to_string(index=False, na_rep='')}", flush=True)
        met &= table["ok"].all()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
