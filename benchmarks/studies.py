"""Check the score glm against the reference answers, and time it on the made-up health survey."""

import argparse
import runpy
import sys
import time
import warnings
from pathlib import Path

import polybn
from measure import machine

REFERENCE = {None: -128948.1197, "heart": -1603.6338, "health": -3867.2875, "pressure": -14914.5519}
TOLERANCE, MAX_SECONDS, MAX_WRONG = 1e-3, 60, 2


def glm_survey(folder: Path) -> bool:
    """Print the measurements of the complete survey, and say whether they meet the targets."""
    generator = runpy.run_path(str(folder / "studies" / "survey.py"))
    edges, frame = generator["EDGES"], generator["survey"](0)[0]
    errors = [abs(polybn.score_dag(frame, edges, score="glm") - REFERENCE[None])]
    for child in filter(None, REFERENCE):
        parents = [parent for parent, head in edges if head == child]
        errors.append(abs(polybn.local_score(frame, child, parents, score="glm") - REFERENCE[child]))
    print(f"glm: the reference answers differ by at most {max(errors):.1e}")
    passed = max(errors) <= TOLERANCE
    polybn.solve(frame, score="glm", max_parents=2)  # loads the kernels
    for seed in range(3):
        frame, cpu, wall = generator["survey"](seed)[0], time.process_time(), time.perf_counter()
        result = polybn.solve(frame, score="glm", max_parents=5)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        wrong = len(set(map(frozenset, result.dag.edges)) ^ set(map(frozenset, edges)))
        print(f"glm, seed {seed}: {result.status}, {cpu:.1f} s of CPU, {wall:.1f} s, {wrong} adjacencies wrong")
        passed &= result.status == "optimal" and wall <= MAX_SECONDS and wrong <= MAX_WRONG
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds studies/survey.py")
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    print(machine())
    sys.exit(0 if glm_survey(parser.parse_args().folder) else 1)
