"""Measure the gap that is left at a time limit on wide tables, for this checkout and for another one.

The exit code is 1 if one run's bound is below another's network.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from measure import geometric_mean, machine

TASKS = ("ecoli70:3", "ecoli70:4", "er50d8:3", "win95pts:3", "plants:2", "arth150:2", "er100d4:2")
_RUN = """
import json, os, sys, warnings, pandas, polybn
warnings.simplefilter("ignore")
frame, options = pandas.read_csv(sys.argv[1]), json.loads(sys.argv[2])
options["types"] = "continuous" if frame.dtypes.iloc[0].kind == "f" else "discrete"
result = polybn.solve(frame, **options)
print(json.dumps([result.score, result.bound, sum(result.times.values())]), flush=True)
os._exit(0)  # the other checkout may be unable to stop a stalled LP
"""


def solve_in(checkout: Path, table: Path, options: dict[str, object]) -> tuple[float, float, float]:
    """Return the score, the bound and the seconds of one run in a new process."""
    command = [sys.executable, "-c", _RUN, str(table), json.dumps(options)]
    place = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}}
    return tuple(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, **place).stdout))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the wide tables")
    parser.add_argument("--other", type=Path, help="a checkout of another commit")
    parser.add_argument("--tasks", nargs="+", default=TASKS, metavar="TABLE:PARENTS")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-limit", type=float, default=40)
    options = parser.parse_args()
    checkouts = {"this": Path(__file__).parents[1]} | ({"other": options.other} if options.other else {})
    print(machine())
    rows, is_wrong = {}, False
    for task in options.tasks:
        name, parents = task.split(":")
        given = {"max_parents": int(parents), "method": options.method, "time_limit": options.time_limit}
        table = options.folder.resolve() / f"{name}.csv"
        runs = {side: solve_in(checkout.resolve(), table, given) for side, checkout in checkouts.items()}
        is_wrong |= min(run[1] for run in runs.values()) < max(run[0] for run in runs.values()) - 1e-5
        rows[task] = {}
        for side, (score, bound, seconds) in runs.items():
            rows[task] |= {f"{side}_score": score, f"{side}_gap": bound - score, f"{side}_s": seconds}
        print(task, rows[task], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).T
    print(table.to_string(float_format="{:.2f}".format))
    if options.other:
        still_open = table[(table["this_gap"] > 0) & (table["other_gap"] > 0)]
        ratio = geometric_mean(still_open["this_gap"] / still_open["other_gap"])
        print(f"The gap is {ratio:.2f} of the other's (geometric mean of the {len(still_open)} that neither proves).")
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
