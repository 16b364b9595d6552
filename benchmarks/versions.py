"""Time this checkout against another one, taking turns: the core instances, small tables, start-up, and a posterior.

The exit code is 1 if this checkout gives a lower score than the other, or other probabilities.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from measure import geometric_mean, machine

SMALL_TABLES = ("coronary", "marks", "gaussian", "mixed", "zoo", "nltcs", "hepatitis", "parkinsons", "insurance2000")
_SERVER = """
import json, sys, time, warnings, pandas, polybn
warnings.simplefilter("ignore")
for path in sys.stdin:
    started = time.perf_counter()
    if path.strip().endswith("steel.csv"):  # its 1,941 rows need the arithmetic with a separate exponent
        frame = pandas.read_csv(path.strip()).iloc[:, :26]
        posterior = polybn.posterior(frame, max_parents=3, over="orders", types="discrete")
        score, edges = 0.0, posterior.edges.to_numpy().tolist()
    else:
        score, edges = polybn.solve(path.strip()).score, 0.0
    print(json.dumps([time.perf_counter() - started, score, edges]), flush=True)
"""


class Checkout:
    """A warm process that solves files with the polybn of one folder."""

    def __init__(self, folder: Path) -> None:
        self.place = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder)}}
        command = [sys.executable, "-c", _SERVER]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **self.place)

    def solve(self, path: Path) -> tuple[float, float, Any]:
        """Return the seconds, and the score or the probabilities of the edges."""
        print(path, file=self.process.stdin, flush=True)
        return tuple(json.loads(self.process.stdout.readline()))

    def start_up(self) -> tuple[float, float, Any]:
        """Return the seconds of the whole command on the README's example, and no score."""
        started, command = time.perf_counter(), [sys.executable, "-m", "polybn", "solve", "examples/asia.csv"]
        subprocess.run(command, check=True, capture_output=True, **self.place)
        return time.perf_counter() - started, 0.0, 0.0


def compare(checkouts: list[Checkout], path: Path | None, turns: int) -> dict[str, float]:
    """Return each side's best time. A slow task gets three turns, since the first may include compiling."""
    runs: list[list[tuple[float, float, Any]]] = []
    while len(runs) < turns and (len(runs) < 3 or runs[-1][0][0] < 3):
        runs.append([each.solve(path) if path else each.start_up() for each in checkouts])
    ours, theirs = (min(side) for side in zip(*runs, strict=True))
    times = {"this": ours[0], "other": theirs[0], "ratio": ours[0] / theirs[0]}
    return times | {"score_gain": ours[1] - theirs[1], "edges_differ": np.abs(np.subtract(ours[2], theirs[2])).max()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds data/, scores/ and reference/")
    parser.add_argument("other", type=Path, help="a checkout of another commit")
    parser.add_argument("--groups", nargs="+", default=["core", "small", "start-up", "posterior"])
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    data = options.data.resolve()
    core = pd.read_csv(data / "reference" / "solvers.csv").query("group == 'core'")["instance"]
    groups = {
        "core": {name: next(data.glob(f"scores/{name}.jkl*")) for name in core},
        "small": {name: data / "data" / f"{name}.csv" for name in SMALL_TABLES},
        "start-up": {"asia": None},
        "posterior": {"steel": data / "data" / "steel.csv"},
    }
    checkouts, is_worse = [Checkout(Path(__file__).parents[1]), Checkout(options.other.resolve())], False
    print(machine())
    for group in options.groups:
        table = pd.DataFrame({name: compare(checkouts, path, options.turns) for name, path in groups[group].items()}).T
        print(table.to_string(float_format="{:.3f}".format, formatters={"edges_differ": "{:.0e}".format}))
        print(f"{group}: {geometric_mean(table['ratio']):.2f} times the other's time (geometric mean)\n", flush=True)
        is_worse |= bool((table["score_gain"] < -1e-5).any() or (table["edges_differ"] > 1e-8).any())
    return int(is_worse)


if __name__ == "__main__":
    sys.exit(main())
