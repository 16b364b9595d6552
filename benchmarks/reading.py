"""Time and memory of `polybn.read_data` against `pandas.read_csv`, on a large CSV file.

    python benchmarks/reading.py FOLDER [--rows N] [--kinds labels decimals ...]

The files are written to FOLDER once. Each reader runs in a new process, with pyarrow and with its import blocked. The
time is that of the call. The memory is the peak of the process, less the peak of one that only imports the reader.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from measure import machine, with_peak

KINDS = ("labels", "decimals", "integers", "missing")
COLUMNS = 30
READERS = {"pandas": "from pandas import read_csv as read", "polybn": "from polybn import read_data as read"}
PROGRAM = """
import sys, time
{block}
{load}
started = time.perf_counter()
rows = len(read(sys.argv[1])) if sys.argv[1:] else 0
print(rows, time.perf_counter() - started)
"""


def write_table(path: Path, kind: str, rows: int) -> None:
    """Write random labels, numbers with six decimals, small integers, or decimals of which 1 % are NA."""
    rng = np.random.default_rng(0)
    if kind == "labels":
        cells = np.array(["never", "rarely", "sometimes", "often"], dtype=object)[rng.integers(0, 4, (rows, COLUMNS))]
    elif kind == "integers":
        cells = rng.integers(0, 5, (rows, COLUMNS))
    else:
        cells = rng.normal(size=(rows, COLUMNS)).round(6)
        if kind == "missing":
            cells[rng.random(cells.shape) < 0.01] = np.nan
    pd.DataFrame(cells).add_prefix("v").to_csv(path, index=False, na_rep="NA")


def measure(reader: str, path: Path, pyarrow: bool) -> tuple[int, float, float]:
    """Return the rows that were read, the seconds and the MiB."""
    program = PROGRAM.format(block="" if pyarrow else "sys.modules['pyarrow'] = None", load=READERS[reader])
    _, idle = with_peak([sys.executable, "-c", program])
    output, peak = with_peak([sys.executable, "-c", program, str(path)])
    return int(output.split()[0]), float(output.split()[1]), peak - idle


def main() -> None:
    """Print one line for each kind of file, with and without pyarrow."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(f"{machine()}, pandas {pd.__version__}")
    for kind in arguments.kinds:
        path = arguments.folder / f"{kind}{arguments.rows}.csv"
        if not path.exists():
            write_table(path, kind, arguments.rows)
        for pyarrow in (True, False):
            _, their_time, their_memory = measure("pandas", path, pyarrow)
            rows, our_time, our_memory = measure("polybn", path, pyarrow)
            assert rows == arguments.rows
            print(
                f"{kind:9} {'with' if pyarrow else 'without':7} pyarrow: "
                f"{our_time:5.2f} s against {their_time:5.2f} ({our_time / their_time:.2f}), "
                f"{our_memory:5.0f} MiB against {their_memory:5.0f} ({our_memory / their_memory:.2f})"
            )


if __name__ == "__main__":
    main()
