"""Compare the ways to treat missing values, by the distance to the true graph and by CPU time."""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import polybn

# With its default fit, structural.em stops at 30 % because some rows have probability 0.
STRUCTURAL_EM = """
files <- commandArgs(TRUE)
data <- read.csv(files[1], colClasses = "factor", na.strings = "")
set.seed(0)
seconds <- system.time(network <- bnlearn::structural.em(data, fit = "bayes"))
write.csv(bnlearn::arcs(network), files[2], row.names = FALSE)
cat(seconds[[1]] + seconds[[2]])
"""


def with_gaps(data: pd.DataFrame, fraction: float, seed: int = 0) -> pd.DataFrame:
    return data.mask(np.random.default_rng(seed).random(data.shape) < fraction)


def edges_in(path: Path) -> list[tuple[str, str]]:
    return list(pd.read_csv(path).itertuples(index=False, name=None))


def report(label: str, learned: Any, truth: Any, seconds: float) -> None:
    comparison = polybn.compare(learned, truth)
    counts = f"{len(comparison.missing)} missing, {len(comparison.extra)} extra, distance {comparison.shd}"
    print(f"{label:<28}{counts}, {seconds:.1f} s of CPU", flush=True)


def run(label: str, data: pd.DataFrame, truth: Any, **options: Any) -> None:
    started = time.process_time()
    try:
        result = polybn.solve(data, **options)
    except polybn.DataError as error:
        print(f"{label:<28}{error}", flush=True)
        return
    report(f"{label} ({result.status})", result, truth, time.process_time() - started)


def alarm(shared: Path, fractions: list[float], rscript: str | None) -> None:
    full = pd.read_csv(shared / "data" / "alarm.csv", dtype=str, keep_default_na=False)
    truth = edges_in(shared / "reference" / "alarm_true_edges.csv")
    polybn.solve(with_gaps(full.head(200), 0.1), missing="impute")  # loads or compiles the kernels
    run("complete", full, truth)
    for fraction in fractions:
        data = with_gaps(full, fraction)
        for missing in ("impute", "drop", "category"):
            run(f"{fraction:.0%} {missing}", data, truth, missing=missing)
        if rscript:
            with tempfile.TemporaryDirectory() as folder:
                given, learned = Path(folder, "data.csv"), Path(folder, "edges.csv")
                data.to_csv(given, index=False)
                seconds = float(subprocess.check_output([rscript, "-e", STRUCTURAL_EM, given, learned]))
                report(f"{fraction:.0%} structural.em", edges_in(learned), truth, seconds)


def survey(folder: Path) -> None:
    truth = edges_in(folder / "survey_true_edges.csv")
    run("survey", pd.read_csv(folder / "survey.csv"), truth, score="glm", missing="impute")


def independent(seeds: int) -> None:
    """Count the false edges among 20 independent columns of 1,000 rows."""
    for kind in ("binary", "continuous"):
        counts = []
        for seed in range(seeds):
            values = np.random.default_rng([1, seed]).normal(size=(1000, 20))
            data = pd.DataFrame(values if kind == "continuous" else np.where(values > 0, "yes", "no"))
            tables = (data, with_gaps(data, 0.3, seed))
            counts.append([len(polybn.solve(each, missing="impute", max_parents=3).dag.edges) for each in tables])
        complete, imputed = np.transpose(counts).tolist()
        print(f"{kind}: false edges with complete data {complete}, with 30% missing {imputed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, help="a folder with data/alarm.csv and reference/alarm_true_edges.csv")
    parser.add_argument("--fractions", type=float, nargs="+", default=[0.1, 0.3], help="of alarm's cells to remove")
    parser.add_argument("--rscript", help="an Rscript that has bnlearn")
    parser.add_argument("--survey", type=Path, help="a folder with survey.csv and survey_true_edges.csv")
    parser.add_argument("--independent", type=int, default=0, metavar="SEEDS", help="tables of independent columns")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    if arguments.shared:
        alarm(arguments.shared, arguments.fractions, arguments.rscript)
    if arguments.survey:
        survey(arguments.survey)
    if arguments.independent:
        independent(arguments.independent)


if __name__ == "__main__":
    main()
