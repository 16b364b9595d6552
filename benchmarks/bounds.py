"""Stop every method early on instances with a known optimum, and check each network and bound against it."""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

import polybn
from solving import SAME_SCORE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the .jkl.xz files")
    parser.add_argument("reference", type=Path, help="solvers.csv")
    parser.add_argument("--limits", nargs="+", type=float, default=[0.03, 0.15, 0.8], metavar="SECONDS")
    options = parser.parse_args()
    known = pd.read_csv(options.reference).query("proved == 'yes'")
    stopped, wrong, overrun = 0, 0, 0.0
    for name, optimum in zip(known["instance"], known["best_score"], strict=True):
        scores = polybn.read_scores(options.folder / f"{name}.jkl.xz")
        for method, limit in ((method, limit) for method in ("auto", "dp", "ilp") for limit in options.limits):
            started = time.perf_counter()
            result = polybn.solve(scores, method=method, time_limit=limit, progress=False)
            overrun = max(overrun, time.perf_counter() - started - limit)
            stopped += result.status != "optimal"
            if not result.score - SAME_SCORE <= optimum <= result.bound + SAME_SCORE:
                wrong += 1
                print(f"WRONG: {name} by {method} in {limit} s: {result.score} <= {optimum} <= {result.bound} fails")
    print(
        f"{stopped} runs were stopped early, and {wrong} were wrong. The latest ended {overrun:.2f} s past its limit."
    )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
