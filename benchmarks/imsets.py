"""Time the 4-variable polytope, the imset formulation beside the family one, and the 10 best classes of alarm1000.

The exit code is 1 if a count or an optimum is not the published one, or if the polytope takes over 5 seconds.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

import polybn
from measure import in_warm_process, machine
from polybn import lp
from solving import SAME_SCORE

INSTANCES = ["alarm1000_bic4", "flag_bic5", "hailfinder500_bic3"]
PARTS = ["polytope", "formulations", "classes", "non-specific"]


def time_polytope() -> bool:
    started = time.perf_counter()
    hull = lp.polytope(4)
    counts = len(hull.vertices), len(hull.facets), len(hull.edges)
    seconds = time.perf_counter() - started
    print("polytope(4): {} vertices, {} facets and {} edges".format(*counts), f"in {seconds:.2f} s")
    return counts == (185, 154, 4259) and seconds <= 5


def time_formulations(shared: Path, names: list[str], time_limit: float) -> bool:
    known, right = pd.read_csv(shared / "reference" / "solvers.csv", index_col="instance")["best_score"], True
    print(f"{'instance':<22}{'formulation':<13}{'score':>16}{'gap':>12}{'seconds':>10}{'MiB':>7}")
    for name in names:
        for formulation in ("family", "imset"):
            path = shared / "scores" / f"{name}.jkl.xz"
            row = in_warm_process("solve", path, method="ilp", formulation=formulation, time_limit=time_limit)
            right &= bool(row["engine"]) and abs(row["score"] - known[name]) <= SAME_SCORE
            numbers = f"{row['score']:>16.5f}{row['bound'] - row['score']:>12.5f}{row['seconds']:>10.2f}"
            print(f"{name:<22}{formulation:<13}{numbers}{row['peak_mib']:>7.0f}", flush=True)
    return right


def time_classes(shared: Path, time_limit: float) -> bool:
    polybn.top_classes(polybn.datasets.parity1(300)[0], k=2, max_parents=2, progress=False)  # loads the kernels
    started = time.perf_counter()
    top = polybn.top_classes(shared / "data" / "alarm1000.csv", max_parents=4, time_limit=time_limit, progress=False)
    print(f"alarm1000, BIC, at most 4 parents, in {time.perf_counter() - started:.2f} s", top, sep="\n")
    return top.status == "optimal"


def time_non_specific() -> bool:
    started = time.perf_counter()
    count = len(lp.inequalities("non-specific", 5, long_run=True))
    print(f"{count:,} non-specific inequalities of 5 variables in {time.perf_counter() - started:.0f} s")
    return count == 117_978


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="holds data/alarm1000.csv, scores/ and reference/solvers.csv")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:3], help="non-specific takes minutes")
    parser.add_argument("--only", nargs="+", default=INSTANCES, metavar="NAME", help="the instances to solve")
    parser.add_argument("--time-limit", type=float, default=300)
    options = parser.parse_args()
    parts = {
        "polytope": time_polytope,
        "formulations": lambda: time_formulations(options.shared, options.only, options.time_limit),
        "classes": lambda: time_classes(options.shared, options.time_limit),
        "non-specific": time_non_specific,
    }
    print(machine())
    failed = [part for part in options.parts if not parts[part]()]
    print(f"FAILED: {', '.join(failed)}" if failed else "All as expected.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
