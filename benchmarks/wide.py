"""Compare the best network on wide tables with those of greedy searches: its score, and the time to reach theirs.

The folder holds NAME.csv and, where the truth is known, NAME_true_edges.csv. A peer that is named is run here, and its
network is scored by polybn. Otherwise its score and time are those stated in the reference, which hold for the
reference's own tables only. polybn's times are from a data frame in memory, in a process whose kernels are loaded.
The exit code is 1 if a target is missed. Small tables are in solving.py.
"""

import argparse
import json
import math
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import wide_peers

import polybn
from measure import geometric_mean, machine, with_peak

SAME_SCORE = 0.011  # the reference has two decimals
PEERS = ("flop", "blip", "tabu")
PENALISED = {"er200d8": 3, "er500d4": 163, "er1000d4": 267}  # with FLOP's stated Hamming distances
PARTS = ("scores", "penalty", "default", "large", "branching")
Row = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reference", type=Path, help="wide.csv")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--flop", action="store_true", help="run FLOP, from the package flopsearch")
    parser.add_argument("--blip", type=Path, help="blip.jar")
    parser.add_argument("--rscript", type=Path, help="an Rscript that has bnlearn")
    parser.add_argument("--peer-budget", type=float, default=20, help="seconds, for the peers that have a budget")
    parser.add_argument("--peer-limit", type=float, default=900, help="seconds after which a run of FLOP is ended")
    parser.add_argument("--columns", type=int, default=5000, help="of the large tables")
    parser.add_argument("--csv", type=Path, help="write the table of the part 'scores' here")
    parser.add_argument("--chart", type=Path, help="draw it here. With no part 'scores', it is read from --csv")
    return parser.parse_args()


def read(path: Path) -> tuple[pd.DataFrame, str]:
    frame = pd.read_csv(path)
    return frame, "continuous" if frame.dtypes.iloc[0].kind == "f" else "discrete"


def solve(path: Path, **options: Any) -> Row:
    """Run polybn in a process of its own, for its peak memory."""
    output, peak = with_peak([sys.executable, __file__, "--solve", json.dumps([str(path), options])])
    return {**json.loads(output), "peak_mib": peak}


def _solve_here(path: str, options: dict[str, Any]) -> Row:
    (frame, types), score = read(Path(path)), polybn.BIC(penalty=options.pop("penalty", 1))
    for warming in ({"method": "heuristic"}, {}, {"max_parents": 1}):
        polybn.solve(frame.iloc[:200, :24].loc[:, lambda part: part.nunique() > 1], types=types, **warming)
    started = time.perf_counter()
    result = polybn.solve(frame, score=score, types=types, **options)
    seconds = time.perf_counter() - started
    # The history starts after the data is coded. All the time that it does not cover counts as before it.
    offset = seconds - result.times.get("checking", 0.0) - result.history[-1][0]
    history = [(moment + offset, best) for moment, best, _ in result.history]
    first_bound = next((moment + offset for moment, _, bound in result.history if math.isfinite(bound)), math.inf)
    facts = {
        "first_bound_seconds": first_bound,
        "score": result.score,
        "bound": result.bound,
        "status": result.status,
        "times": dict(result.times),
    }
    return {"seconds": seconds, "history": history, "edges": list(result.dag.edges), **facts}


def hamming_distance(path: Path, edges: list[Any]) -> float:
    truth = path.with_name(f"{path.stem}_true_edges.csv")
    if not truth.exists():
        return math.nan
    import networkx as nx

    graph = nx.DiGraph(map(tuple, edges))
    graph.add_nodes_from(pd.read_csv(truth).to_numpy().ravel())
    return polybn.compare(graph, truth).shd


def peer_runs(path: Path, options: argparse.Namespace, penalty: float = 1) -> Iterator[Row]:
    frame, types = read(path)
    runs = {}
    if types == "continuous" and options.flop:
        runs["flop"] = wide_peers.flop(path, penalty, options.peer_budget, options.peer_limit)
    if types == "discrete" and options.blip:
        runs["blip"] = wide_peers.blip(options.blip.resolve(), path, options.peer_budget)
    if types == "discrete" and options.rscript:
        runs["tabu"] = wide_peers.tabu(options.rscript, path)
    for program, own in runs.items():
        for run in own:
            score = polybn.score_dag(frame, run.edges, score=polybn.BIC(penalty=penalty), types=types)
            yield {"program": program, "score": score, "seconds": run.seconds, "edges": run.edges, "source": "here"}


def best_of(runs: list[Row]) -> Row:
    """The quickest of the runs that have the best score."""
    top = max((run["score"] for run in runs), default=math.nan)
    nothing = {"program": "", "score": math.nan, "seconds": math.nan, "source": ""}
    return min(
        (run for run in runs if run["score"] >= top - SAME_SCORE), key=lambda run: run["seconds"], default=nothing
    )


def compare_scores(path: Path, stated: list[Row], options: argparse.Namespace) -> Row:
    here = list(peer_runs(path, options))
    others = [
        row | {"source": "stated"} for row in stated if row["program"] in set(PEERS) - {r["program"] for r in here}
    ]
    peer, ours = best_of(here + others), solve(path, time_limit=options.time_limit)
    reached = next((moment for moment, score in ours["history"] if score >= peer["score"] - SAME_SCORE), math.inf)
    prototype = next((row["score"] for row in stated if row["program"] == "prototype"), math.nan)
    to_beat = best_of(here + [row for row in stated if row["program"] in PEERS])["score"]
    is_missed = ours["score"] < to_beat - SAME_SCORE or ours["score"] < prototype - 1e-4 * abs(prototype)
    return {
        "score": ours["score"],
        "shd": hamming_distance(path, ours["edges"]),
        "seconds": ours["seconds"],
        **{f"peer_{name}": peer[name] for name in ("program", "source", "seconds")},
        "above_peer": ours["score"] - peer["score"],
        "above_prototype": ours["score"] - prototype,
        "reached_seconds": reached,
        "sooner": peer["seconds"] / reached,
        "met": not is_missed,
    }


def compare_penalised(path: Path, options: argparse.Namespace) -> Row:
    peer, ours = best_of(list(peer_runs(path, options, 2))), solve(path, penalty=2, time_limit=options.time_limit)
    return {
        "score": ours["score"],
        "above_flop": ours["score"] - peer["score"],
        "shd": hamming_distance(path, ours["edges"]),
        "flop_shd": hamming_distance(path, peer["edges"]) if peer["source"] else math.nan,
        "flop_stated_shd": PENALISED[path.stem],
        "met": ours["score"] >= peer["score"] - SAME_SCORE if peer["source"] else None,
    }


def run_default(path: Path) -> Row:
    """The limit only ends a run that has missed the target, or whose proof is under way."""
    ours = solve(path, time_limit=125)
    is_proving = ours["status"] == "time_limit" and math.isfinite(ours["bound"])
    return {name: ours[name] for name in ("score", "status", "seconds")} | {"met": ours["seconds"] <= 120 or is_proving}


def write_sparse(path: Path, columns: int, types: str, rows: int = 1000) -> float:
    """Write a table in which each column has up to three earlier parents, and return the true graph's score."""
    rng, values, edges = np.random.default_rng(columns), np.zeros((columns, rows)), []
    for child in range(columns):
        parents = rng.choice(child, min(child, rng.integers(4)), replace=False)
        signal = (rng.uniform(0.5, 1, len(parents)) * rng.choice([-1, 1], len(parents))) @ values[parents]
        if types == "continuous":
            values[child] = (column := signal + rng.normal(size=rows)) / column.std()
        else:
            values[child] = np.digitize(2 * signal + rng.logistic(size=rows), [-0.7, 0.7]) - 1
        edges += [(f"x{parent}", f"x{child}") for parent in parents]
    frame = pd.DataFrame(values.T if types == "continuous" else values.T.astype(int)).add_prefix("x")
    frame.iloc[:, rng.permutation(columns)].to_csv(path, index=False, float_format="%.10g")
    return polybn.score_dag(frame, edges, types=types)


def run_large(path: Path, columns: int, types: str) -> Row:
    truth, ours = write_sparse(path, columns, types), solve(path, time_limit=290)
    reached = next((moment for moment, score in ours["history"] if score > truth), math.inf)
    facts = {"above_truth": ours["score"] - truth, "reached_seconds": reached}
    is_met = ours["score"] > truth and ours["seconds"] <= 300 and ours["peak_mib"] <= 4096
    return facts | {name: ours[name] for name in ("seconds", "peak_mib")} | {"met": is_met}


def run_branching(path: Path, types: str) -> Row:
    write_sparse(path, 2000, types)
    ours = solve(path, max_parents=1, time_limit=290)
    # From the first bound to the end, and also all time that belongs to no stage, wherever it was spent.
    searching = ours["seconds"] - ours["first_bound_seconds"] + ours["seconds"] - sum(ours["times"].values())
    is_met = ours["status"] == "optimal" and searching <= 1
    return {"status": ours["status"], "seconds": ours["seconds"], "after_scoring": searching, "met": is_met}


def draw(table: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    table = table.sort_values("peer_seconds", ascending=False)
    figure, axes = plt.subplots(figsize=(8, 6), layout="constrained")
    labels = pd.Series(
        [f"{name} ({round(lead):+,})" for name, lead in table["above_peer"].fillna(0).items()], table.index
    )
    axes.hlines(labels, table["reached_seconds"], table["peer_seconds"], color="0.8", zorder=1)
    axes.scatter(table["reached_seconds"], labels, color="#0b5cad", label="polybn (warm process)", zorder=3)
    styles = {
        "flop": ("FLOP", "s", "#c8641e"),
        "blip": ("BLIP", "D", "#8a3c7a"),
        "tabu": ("bnlearn tabu", "^", "#3c8a4a"),
    }
    for program, own in table.groupby("peer_program"):
        label, marker, color = styles[program]
        axes.scatter(own["peer_seconds"], labels[own.index], marker=marker, color=color, label=label)
    axes.set(xscale="log", xlabel="seconds to the best peer's score", ylabel="table (polybn's final lead in nats)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def measure_part(part: str, options: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Row]]:
    reference = pd.read_csv(options.reference).to_dict("records") if options.reference else []
    paths = [path for path in sorted(options.folder.glob("*.csv")) if not path.stem.endswith("_true_edges")]
    for path in (path for path in paths if not options.only or path.stem in options.only):
        if part == "scores":
            yield path.stem, compare_scores(path, [row for row in reference if row["table"] == path.stem], options)
        elif part == "penalty" and path.stem in PENALISED:
            yield path.stem, compare_penalised(path, options)
        elif part == "default":
            yield path.stem, run_default(path)
    for types in ("continuous", "discrete"):
        if part == "large":
            yield types, run_large(scratch, options.columns, types)
        elif part == "branching":
            yield types, run_branching(scratch, types)


def main() -> int:
    options, missed = parse_arguments(), False
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            rows = {}
            for name, rows[name] in measure_part(part, options, Path(folder, "table.csv")):
                print(part, name, rows[name], file=sys.stderr, flush=True)
            table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("table")
            print(f"\n{part}\n{table.to_string(float_format='{:.2f}'.format)}", flush=True)
            missed |= any(row["met"] is False for row in rows.values())
            if part == "scores":
                sooner = geometric_mean(table["sooner"]) if (table["sooner"] != 0).all() else 0.0
                print(f"The best peer's score is reached {sooner:.1f} times sooner, in the geometric mean.")
                missed |= sooner < 10
                if options.csv:
                    table.to_csv(options.csv)
                if options.chart:
                    draw(table, options.chart)
    if options.chart and "scores" not in options.parts:
        draw(pd.read_csv(options.csv, index_col="table"), options.chart)
    return int(missed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    if sys.argv[1:2] == ["--solve"]:
        print(json.dumps(_solve_here(*json.loads(sys.argv[2]))))
    else:
        sys.exit(main())
