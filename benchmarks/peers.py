"""Run other programs on the same input. Each time is for the whole process."""

import math
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import polybn
from measure import with_peak


@dataclass(frozen=True)
class Answer:
    seconds: float  # a run that hit its limit counts as the limit
    score: float = math.nan
    bound: float = math.nan
    proved: bool = False


def _run(command: list[object], folder: str, limit: float | None = None) -> tuple[float, str]:
    started = time.perf_counter()
    try:
        done = subprocess.run(
            list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=limit, check=True
        )
    except subprocess.TimeoutExpired:
        return math.inf, ""
    return time.perf_counter() - started, done.stdout


def _number(pattern: str, text: str) -> float:
    match = re.search(pattern, text)
    return float(match[1]) if match else math.nan


def gobnilp(program: Path, jkl: Path, limit: float) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "solve.set").write_text(f"limits/time = {limit}\n")
        seconds, output = _run([program, "-f=jkl", "-g=solve.set", jkl], folder, limit + 60)
    proved = "optimal solution found" in output
    score, bound = _number(r"Primal Bound +: (\S+)", output), _number(r"Dual Bound +: (\S+)", output)
    return Answer(seconds if proved else limit, score, bound, proved)


def elsa(program: Path, jkl: Path, limit: float, *flags: str) -> Answer:
    """With the short preprocessing that its ReadMe shows."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = _run([program, jkl, math.ceil(limit), 20, 20, 15, 30, *flags], folder, limit)
    score = -_number(r"OPTIMUM, nodes = \d+, cost = (\S+)", output)
    return Answer(limit) if math.isnan(score) else Answer(seconds, score, score, True)


def gobnilp_scores(program: Path, table: Path, score: str, max_parents: int) -> tuple[float, polybn.LocalScores]:
    settings = {
        "onlyscores": "TRUE",
        "delimiter": '","',
        "mergedelimiters": "FALSE",
        "scoring/names": "TRUE",
        "scoring/arities": "FALSE",
        "scoring/score_type": {"bdeu": '"BDeu"', "bic": '"BIC"'}[score],
        "scoring/alpha": 1,
        "scoring/palim": max_parents,
        "scoring/prune": "TRUE",
        "scoring/prunegap": 0,
        "outputfile/scores": '"out.jkl"',
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "score.set").write_text("".join(f"gobnilp/{name} = {value}\n" for name, value in settings.items()))
        seconds, _ = _run([program, "-x", "-f=dat", "-g=score.set", table], folder)
        return seconds, polybn.read_scores(Path(folder, "out.jkl"))


def bene(script: Path, table: Path) -> Answer:
    """The optimum under BDeu with ess 1 and no parent limit, by its data2net.sh."""
    codes = polybn.read_data(table).apply(lambda column: pd.factorize(column)[0])
    with tempfile.TemporaryDirectory() as folder:
        levels = ["\t".join(map(str, [name, *range(column.max() + 1)])) + "\n" for name, column in codes.items()]
        Path(folder, "table.vd").write_text("".join(levels))
        codes.to_csv(Path(folder, "table.idt"), sep="\t", header=False, index=False)
        seconds, output = _run([script, "table.vd", "table.idt", 1, "result"], folder)
    return Answer(seconds, float(output), float(output), True)


def aps(program: Path, jkl: Path, over: str) -> tuple[float, float, np.ndarray]:
    """Seconds, peak MiB and edge probabilities of APS with its default arithmetic. The variables are numbered."""
    answer, started = jkl.with_name("aps.jkl"), time.perf_counter()
    _, peak = with_peak([str(program), "ordermodular" if over == "orders" else "modular", str(jkl), str(answer)])
    seconds, weights = time.perf_counter() - started, polybn.read_scores(answer)
    totals, edges = np.full(len(weights.variables), -np.inf), np.zeros((len(weights.variables),) * 2)
    for child, _, weight in weights:
        totals[child] = np.logaddexp(totals[child], weight)
    for child, parents, weight in weights:
        edges[list(parents), child] += math.exp(weight - totals[child])
    return seconds, peak, edges
