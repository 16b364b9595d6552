"""Time polybn in a process of its own, so that peak memory is that of one task."""

import json
import math
import os
import platform
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polybn

_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print("\\n", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def in_warm_process(function: str, path: Path, **options: Any) -> dict[str, Any]:
    """Call `polybn.<function>(path, **options)`, reading the file included, after all kernels are loaded.

    A call of under a second is made three times, and the median counts.
    """
    task = json.dumps([function, str(path), options])
    output, peak = with_peak([sys.executable, __file__, task])
    return {**json.loads(output), "peak_mib": peak}


def with_peak(command: list[str]) -> tuple[str, float]:
    """A command's output and its peak MiB. It is started from a small process, since a child inherits that peak."""
    done = subprocess.run([sys.executable, "-c", _WATCHER, *command], stdout=subprocess.PIPE, text=True, check=True)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return output, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def whole_process(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "polybn", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def geometric_mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return statistics.geometric_mean(known) if known else math.nan


def machine() -> str:
    return f"polybn {polybn.__version__}, Python {platform.python_version()}, {os.cpu_count()} cores"


def _warm_up(function: str, options: dict[str, Any]) -> None:
    if function == "estimate":
        return
    if function == "posterior":
        for rows in (100, 10_000):  # the second needs the wide semiring
            polybn.posterior(polybn.datasets.asia(rows)[0], over=options["over"], max_parents=2)
        return
    frame, _ = polybn.datasets.parity1(100)
    polybn.solve(frame.iloc[:, 8:], score="bdeu", max_parents=None)
    polybn.verify(frame, score="aic", max_parents=2)


def _measure(function: str, path: str, options: dict[str, Any]) -> dict[str, Any]:
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    _warm_up(function, options)
    times: list[float] = []
    while len(times) < 3 and max(times, default=0) < 1:
        started = time.perf_counter()
        outcome = getattr(polybn, function)(path, **options)
        times.append(time.perf_counter() - started)
    if isinstance(outcome, polybn.LocalScores):
        return {"seconds": statistics.median(times), "families": len(outcome)}
    if function == "posterior":
        return {"seconds": statistics.median(times), "edges": outcome.edges.to_numpy().tolist()}
    if function == "estimate":
        return {"pieces": outcome.methods["pieces"].to_dict(), "estimated": outcome.methods["seconds"].to_dict()}
    return {
        "seconds": statistics.median(times),
        **{name: getattr(outcome, name) for name in ("score", "bound", "engine", "times")},
    }


if __name__ == "__main__":
    print(json.dumps(_measure(*json.loads(sys.argv[1]))))
