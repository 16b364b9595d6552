"""Check and time edge probabilities: against APS, at the largest sizes, within memory limits, and on Dask workers.

If its executable is given, APS is timed here too. Otherwise its time was measured on another machine ("stated"). Peak
memory is the whole process's, as the operating system reports it to the parent.
"""

import argparse
import math
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import peers
import polybn
from measure import in_warm_process, machine

# Table, prior, parent limit, and APS's stated seconds.
PEER_TASKS = [("hepatitis", "orders", 4, 3.1), ("parkinsons", "orders", 4, 31.2), ("zoo", "dags", 6, 69.0)]
# Table, variables, prior, parent limit, and memory limit in MiB.
LARGE_TASKS = [("autos", 26, "orders", 4, None), ("hepatitis", 20, "dags", 4, None)]
LIMITED_TASKS = [("steel", 24, "orders", 3, 512), ("steel", 26, "orders", 3, 512), ("steel", 28, "orders", 3, 12288)]

Rows = list[dict[str, Any]]


def reference(options: argparse.Namespace) -> Rows:
    rows = []
    for over in ("orders", "dags"):
        listed = pd.read_csv(options.data.parent / "reference" / f"zoo_edges_over_{over}.csv", index_col=0)
        edges = polybn.posterior(options.data / "zoo.csv", over=over, max_parents=6).edges
        error = np.abs(edges.loc[listed.index, listed.columns] - listed).to_numpy().max()
        rows.append({"over": over, "error": f"{error:.1e}", "ok": error <= 5e-5})
    return rows


def against_aps(options: argparse.Namespace) -> Rows:
    """Both programs start from the same score file."""
    rows = []
    for name, over, limit, stated in PEER_TASKS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scores.jkl")
            scores = polybn.local_scores(options.data / f"{name}.csv", score="bdeu", max_parents=limit, prune=False)
            scores.write(path, numbered=True)
            ours, alone = (in_warm_process("posterior", path, over=over, threads=threads) for threads in (None, 1))
            seconds, peak, edges = peers.aps(options.aps, path, over) if options.aps else (stated, math.nan, None)
        error = math.nan if edges is None else np.abs(edges - ours["edges"]).max()
        row = {"task": f"{name} {over}", "seconds": ours["seconds"], "one_thread": alone["seconds"], "aps": seconds}
        row |= {"ratio": seconds / ours["seconds"], "peak_mib": ours["peak_mib"], "aps_mib": peak}
        rows.append({**row, "error": f"{error:.1e}", "ok": not error > 1e-3})
    return rows


def from_tables(options: argparse.Namespace, tasks: list[tuple[str, int, str, int, int | None]]) -> Rows:
    """`added_mib` is the peak minus that of a process that only reads the table and estimates."""
    rows = []
    for name, variables, over, limit, memory in tasks:
        path = options.data / f"{name}.csv"
        job = {"columns": list(polybn.read_data(path))[:variables], "score": "bdeu", "max_parents": limit}
        job["memory_limit"] = memory and memory * 2**20
        planned, found = in_warm_process("estimate", path, **job), in_warm_process("posterior", path, over=over, **job)
        added = found["peak_mib"] - planned["peak_mib"]
        row = {"task": f"{name} {variables} {over}", "limit_mib": memory, "pieces": planned["pieces"][over]}
        row |= {"seconds": found["seconds"], "estimated": planned["estimated"][over], "peak_mib": found["peak_mib"]}
        rows.append({**row, "added_mib": added, "ok": added <= (memory or math.inf)})
    return rows


def on_workers(options: argparse.Namespace) -> Rows:
    """The same pieces on one and on two Dask workers of one thread each. The two take turns, and the median counts."""
    from distributed import Client, LocalCluster

    frame, job = polybn.read_data(options.data / "steel.csv").iloc[:, :23], {"score": "bdeu", "max_parents": 3}
    local, job["memory_limit"] = polybn.posterior(frame, **job).edges, "85MiB"
    pieces, rows = polybn.estimate(frame, **job).methods["pieces"]["orders"], []
    with ExitStack() as stack:
        executors = {}
        for workers in (1, 2):
            cluster = LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
            client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
            client.run(lambda: polybn.posterior(polybn.datasets.asia(10_000)[0]).over)  # loads the kernels
            executors[workers] = client.get_executor()
        for workers, executor in 3 * list(executors.items()):
            started = time.perf_counter()
            edges = polybn.posterior(frame, **job, executor=executor).edges
            rows.append((workers, time.perf_counter() - started, (edges - local).abs().max(axis=None)))
    runs = pd.DataFrame(rows, columns=["workers", "seconds", "error"]).groupby("workers")
    seconds, errors = runs["seconds"].agg(["median", "min", "max"]), runs["error"].max()
    table = seconds.assign(pieces=pieces, speed_up=seconds["median"][1] / seconds["median"], ok=errors <= 1e-10)
    return table.assign(error=errors.map("{:.1e}".format)).reset_index().to_dict("records")


SUITES = {
    "reference": reference,
    "aps": against_aps,
    "large": lambda options: from_tables(options, LARGE_TASKS),
    "limited": lambda options: from_tables(options, LIMITED_TASKS),
    "workers": on_workers,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the tables, beside reference/")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--aps", type=lambda text: Path(text).resolve())
    options, failed = parser.parse_args(), False
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    print(machine(), "APS runs here." if options.aps else "APS's times are from another machine.", sep="\n")
    for suite in options.suites:
        table = pd.DataFrame(SUITES[suite](options))
        print(f"\n{suite}\n{table.to_string(index=False, float_format='{:.2f}'.format)}", flush=True)
        failed |= not table["ok"].all()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
