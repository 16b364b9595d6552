"""The greedy searches that `wide.py` compares with. Each runs in a process of its own, and gives a list of edges."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_TABU = """
suppressMessages(library(bnlearn))
table <- read.csv(commandArgs(TRUE)[1], colClasses = "factor", check.names = FALSE)
seconds <- system.time(network <- tabu(table, score = "bic"))[["elapsed"]]
cat(seconds, "\\n")
write.table(arcs(network), sep = "\\t", quote = FALSE, row.names = FALSE, col.names = FALSE)
"""


class Run(NamedTuple):
    seconds: float
    edges: list[tuple[str, str]]


def _output(*command: object, limit: float | None = None) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, timeout=limit).stdout


def flop(table: Path, penalty: float, budget: float, limit: float) -> Iterator[Run]:
    """Runs with 0, 1, 4, 16, ... restarts, while they fit the budget. FLOP has no trace of its score."""
    restarts = 0
    while True:
        try:
            run = Run(
                *json.loads(_output(sys.executable, __file__, table, penalty, restarts, limit=limit).splitlines()[-1])
            )
        except subprocess.TimeoutExpired:
            return
        yield Run(run.seconds, [tuple(edge) for edge in run.edges])
        if run.seconds > budget / 2:
            return
        restarts = max(restarts + 1, min(4 * restarts, int(restarts * budget / run.seconds)))


def tabu(rscript: Path, table: Path) -> Iterator[Run]:
    """bnlearn's tabu search with its defaults, to convergence. The time is that of the search alone."""
    seconds, *lines = _output(rscript, "-e", _TABU, table).splitlines()
    yield Run(float(seconds), [tuple(line.split("\t")) for line in lines])


def blip(jar: Path, table: Path, budget: float) -> Iterator[Run]:
    """BLIP's scoring and then WINASOBS, on all cores, briefly and for the budget. The time includes Java's start."""
    frame = pd.read_csv(table)
    codes = frame.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        data, scores, answer = (Path(folder, name) for name in ("table.dat", "scores.jkl", "answer.res"))
        np.savetxt(data, np.vstack([np.arange(codes.shape[1]), codes.max(axis=0) + 1, codes]), fmt="%d")
        for each in sorted({max(1, round(budget / 8)), max(1, round(budget / 2))}):
            started, common = time.perf_counter(), ("-d", data, "-j", scores, "-t", each, "-b", 0)
            answer.unlink(missing_ok=True)
            _output("java", "-jar", jar, "scorer.is", *common)
            _output("java", "-jar", jar, "solver.winasobs.adv", "-smp", "ent", *common, "-r", answer)
            if answer.exists():
                families = re.findall(r"(?m)^(\d+): *\S+ *\((.*)\)", answer.read_text())
                edges = [(int(parent), int(child)) for child, own in families for parent in re.findall(r"\d+", own)]
                yield Run(time.perf_counter() - started, [(frame.columns[u], frame.columns[v]) for u, v in edges])


def _extension(cpdag: np.ndarray) -> list[tuple[int, int]]:
    """The edges of a DAG in the class (Dor and Tarsi, 1992). An entry is 1 for row → column, and 2 for undirected."""
    cpdag, edges, left = cpdag.copy(), [], set(range(len(cpdag)))
    joined = (cpdag > 0) | (cpdag.T > 0) | np.eye(len(cpdag), dtype=bool)
    while left:
        before = len(left)
        for sink in sorted(left):
            neighbours = np.flatnonzero(cpdag[:, sink])
            if not (cpdag[sink] == 1).any() and joined[np.ix_(np.flatnonzero(cpdag[sink] == 2), neighbours)].all():
                edges += [(int(parent), sink) for parent in neighbours]
                cpdag[sink] = cpdag[:, sink] = 0
                left.remove(sink)
        if len(left) == before:
            raise ValueError("FLOP's graph is no CPDAG.")
    return edges


def _run_flop(table: str, penalty: str, restarts: str) -> None:
    import flopsearch

    frame, started = pd.read_csv(table), time.perf_counter()
    cpdag = flopsearch.flop(frame.to_numpy(), float(penalty), restarts=int(restarts))
    seconds = time.perf_counter() - started
    print(json.dumps([seconds, [(frame.columns[u], frame.columns[v]) for u, v in _extension(np.array(cpdag))]]))


if __name__ == "__main__":
    _run_flop(*sys.argv[1:])
