"""Time the whole process on the README's example: first with an empty kernel cache, then with a full one."""

import os
import statistics
import tempfile
from pathlib import Path

from measure import machine, whole_process

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        first, *later = (whole_process("solve", Path(__file__).parents[1] / "examples" / "asia.csv") for _ in range(8))
    print(machine())
    print(
        f"first run {first:.1f} s; later runs {statistics.median(later):.2f} s (median), {max(later):.2f} s (slowest)"
    )
