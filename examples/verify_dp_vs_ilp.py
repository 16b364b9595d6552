"""Solve by both engines and compare the optima. Exits with 1 if a check fails.

python examples/verify_dp_vs_ilp.py                 seeded random instances, many of which need branching
python examples/verify_dp_vs_ilp.py table.csv       your own tables or .jkl files
python examples/verify_dp_vs_ilp.py --mix broad --instances 1000000 --workers 2 --log run.log
python examples/verify_dp_vs_ilp.py --total run.log

An instance depends only on the mix and its seed. A run is cut into parts, and --log gets a line for each. The same
command again does only the parts that the log lacks. --total adds up the logs of any runs on different seeds.

Data goes through `polybn.verify`, with its audit of the pruning. Tables of local scores go straight to polybn's
private search classes, which takes less time and shows the ILP's own root bound.
"""

import argparse
import json
import math
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import random_instances as instances

import polybn
from polybn._core.score_table import build_table
from polybn._core.search_state import ROUNDING, TOLERANCE, SearchState
from polybn._heuristics.annealing import Annealer
from polybn._runtime.context import RunContext
from polybn._solver.base import Plan
from polybn._solver.engines import DynamicProgram, IntegerProgram
from polybn._solver.search import Search
from polybn.dp._engine import branch_and_bound_steps
from polybn.lp._ilp.engine import branch_and_cut
from polybn.lp._ilp.order_tree import OrderTree
from polybn.lp._ilp.root import bound_without_cuts, solve_root

PART = 1000  # seeds
RESOURCES: dict[str, Any] = {"threads": 1, "memory_limit": 2**30}
COLUMNS = ("instances", "cuts", "tree", "branching", "failed")
LEGEND = "cuts: the ILP added cuts. tree: it needed SCIP after the root LP. branching: SCIP went beyond its root node."
Part = dict[str, Any]


class Kind(NamedTuple):
    """A generator, the numbers of variables to draw from, and the kind's share of each mix."""

    make: Callable[[np.random.Generator, int], Any]
    variables: Sequence[int]
    shares: dict[str, float]


KINDS = {
    "tiny": Kind(instances.random_sets, (3, 3, 4), {"branching": 0, "broad": 0.968}),
    "small": Kind(instances.random_sets, (5, 5, 6, 6, 7, 8), {"branching": 0, "broad": 0.02}),
    "sparse": Kind(instances.sparse_sets, range(22, 31), {"branching": 0, "broad": 0.0002}),
    "feedback": Kind(instances.feedback_sets, range(9, 13), {"branching": 0.7, "broad": 0.005}),
    "discrete": Kind(instances.discrete_data, range(3, 7), {"branching": 0.2, "broad": 0.003}),
    "continuous": Kind(instances.continuous_data, range(3, 6), {"branching": 0.05, "broad": 0.002}),
    "constrained": Kind(instances.constrained_data, range(3, 6), {"branching": 0.05, "broad": 0.0018}),
}


class Failure(Exception):
    """An instance failed a check."""


class SubsetSearch(DynamicProgram):
    """Branch and bound over subsets, which `method="dp"` leaves out on a small table."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        for _ in branch_and_bound_steps(state, context):
            pass


class BranchAndPrice(IntegerProgram):
    """The ILP's tree over orders, which starts only when SCIP has been slow."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        OrderTree(state, context).solve(solve_root(state, context, Annealer(state, context)))


class LocalCuts(IntegerProgram):
    """SCIP with local cuts, which likewise come late."""

    def solve(self, state: SearchState, plan: Plan, context: RunContext) -> None:
        branch_and_cut(state, context, bound_without_cuts(state.table), Annealer(state, context), local_cuts=True)


def check_scores(scores: instances.Scores, context: RunContext) -> dict[str, Any]:
    """Solve a table of local scores by each engine, and return the ILP's statistics."""
    families = [(child, mask, score) for child, own in enumerate(scores) for mask, score in own.items()]
    children, masks, values = map(np.array, zip(*families, strict=True))
    table = build_table(len(scores), children, masks[:, None], values.astype(float))
    searches = {"dp": Search(table, Plan("dp")), "ilp": Search(table, Plan("ilp", split_components=False))}
    if 5 <= len(scores) < 20:
        searches["branch and bound"] = Search(table, Plan("dp", split_components=False), SubsetSearch())
        searches["branch and price"] = Search(table, Plan("ilp", split_components=False), BranchAndPrice())
        searches["local cuts"] = Search(table, Plan("ilp", split_components=False), LocalCuts())
    optima, outcomes = {}, {}
    for name, search in searches.items():
        search.run(context)
        outcomes[name] = outcome = search.outcome(context)
        if outcome.status != "optimal":
            raise Failure(f"{name} ended with the status {outcome.status}")
        optima[name] = network_score(scores, outcome.parents[:, 0].tolist())
    slack = TOLERANCE + ROUNDING * abs(optima["dp"])
    if max(optima.values()) - min(optima.values()) > slack:
        raise Failure(f"the optima differ: {optima}")
    # An invalid cut does not change the answer if the warm start is optimal. It does show in the bound.
    for name in [name for name in ("ilp", "local cuts") if name in searches]:
        ((_, state),) = searches[name].components
        if state.root_bound < state.score - slack:
            raise Failure(f"{name}: the root bound is {state.score - state.root_bound} below the optimum")
    return outcomes["ilp"].statistics or {}


def network_score(scores: instances.Scores, masks: list[int]) -> float:
    """Return the score of a network, which must be acyclic and have only the table's parent sets."""
    parents = {child: [v for v in range(len(masks)) if mask >> v & 1] for child, mask in enumerate(masks)}
    try:
        TopologicalSorter(parents).prepare()
        return math.fsum(own[mask] for own, mask in zip(scores, masks, strict=True))
    except (CycleError, KeyError) as error:
        raise Failure(f"the network is not an acyclic choice: {error!r}") from None


def check_data(data: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Call `verify`, and return the ILP's statistics."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", polybn.PolybnWarning)
        both = polybn.verify(data, progress=False, **options, **RESOURCES)
    if any(result.status == "interrupted" for result in (both.dp, both.ilp)):
        raise KeyboardInterrupt
    if not both.agree:
        raise Failure(f"\n{both}")
    return both.ilp.statistics


def run_part(mix: str, variables: int | None, given: dict[str, Any], seeds: range) -> Part:
    """Check the instances of some seeds. Return their counts by kind and size, and the failures."""
    counts, failures, started = defaultdict[str, Counter[str]](Counter), [], time.process_time()
    names, ends = list(KINDS), np.cumsum([kind.shares[mix] for kind in KINDS.values()])
    for seed in seeds:
        rng = np.random.default_rng(seed)
        name = names[ends.searchsorted(rng.random() * ends[-1], side="right")]
        size = variables or KINDS[name].variables[rng.integers(len(KINDS[name].variables))]
        instance, own = KINDS[name].make(rng, size), counts[f"{name} {size}"]
        own["instances"] += 1
        try:
            if isinstance(instance, list):
                statistics = check_scores(instance, RunContext(seed=seed, **RESOURCES))
            else:
                statistics = check_data(instance[0], instance[1] | given | {"seed": seed})
        except (Failure, polybn.PolybnError) as error:
            own["failed"] += 1
            failures.append(f"seed {seed} ({name}, {size} variables): {error}")
            continue
        own["cuts"] += bool(statistics["cuts"])
        own["tree"] += "branch-and-cut" in statistics["algorithms"]
        own["branching"] += statistics["nodes"] > 0
    part = {"mix": [mix, variables, given], "seeds": [seeds.start, seeds.stop], "counts": counts, "failures": failures}
    return part | {"cpu_seconds": time.process_time() - started}


def run_parts(options: argparse.Namespace, given: dict[str, Any]) -> list[Part]:
    """Run the parts that the log lacks. Return all parts of the wanted seeds."""
    end, mix = options.seed + options.instances, [options.mix, options.variables, given]
    wanted = [[first, min(first + PART, end)] for first in range(options.seed, end, PART)]
    logged = read_logs([options.log]) if options.log and options.log.exists() else []
    parts = [part for part in logged if part["mix"] == mix and part["seeds"] in wanted]
    missing = [range(*seeds) for seeds in wanted if all(part["seeds"] != seeds for part in parts)]
    with ExitStack() as stack:
        run_all: Any = map if options.workers == 1 else stack.enter_context(ProcessPoolExecutor(options.workers)).map
        for part in run_all(partial(run_part, *mix), missing):
            parts.append(part)
            if options.log:
                with options.log.open("a", encoding="utf-8") as log:
                    print(json.dumps(part), file=log)
    return parts


def read_logs(paths: Iterable[Path]) -> list[Part]:
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def print_totals(parts: list[Part]) -> int:
    """Print the counts by kind and size, and the failures. Return their number."""
    for first, second in pairwise(sorted(parts, key=lambda part: (str(part["mix"]), part["seeds"]))):
        if first["mix"] == second["mix"] and first["seeds"][1] > second["seeds"][0]:
            sys.exit(f"Error: two parts have the seed {second['seeds'][0]}, so they cannot be added up.")
    totals = defaultdict[tuple[str, int], Counter[str]](Counter)
    for part in parts:
        for key, counts in part["counts"].items():
            totals[key.split()[0], int(key.split()[1])].update(counts)
    rows = []
    for name in KINDS:
        sizes = sorted(size for kind, size in totals if kind == name)
        for group in [sizes] if len(sizes) > 4 else [[size] for size in sizes]:
            label = f"{group[0]}-{group[-1]}" if len(group) > 1 else str(group[0])
            rows.append((name, label, sum((totals[name, size] for size in group), Counter[str]())))
    total = sum(totals.values(), Counter[str]())
    print(f"{'kind':<12}{'variables':>10}" + "".join(f"{column:>11}" for column in COLUMNS))
    for name, label, counts in [*rows, ("all", "", total)]:
        print(f"{name:<12}{label:>10}" + "".join(f"{counts[column]:>11,}" for column in COLUMNS))
    count, seconds = max(total["instances"], 1), sum(part["cpu_seconds"] for part in parts)
    print(f"\n{LEGEND}\n{total['branching'] / count:.1%} needed branching. {seconds:,.0f} s of CPU time.")
    for part in parts:
        for failure in part["failures"]:
            print(f"FAILED: {failure}")
    return total["failed"]


def check_files(files: list[str], given: dict[str, Any]) -> int:
    """Print a line for each file. Return the number of failures."""
    print(f"{'file':<28}{'DP':>18}{'ILP':>18}{'nodes':>10}  agree")
    failures = 0
    for file in files:
        both = polybn.verify(file, **given)
        numbers = f"{both.dp.score:>18.6f}{both.ilp.score:>18.6f}{both.ilp.statistics['nodes']:>10,}"
        print(f"{file:<28}{numbers}  " + ("yes" if both.agree else f"NO\n{both}"))
        failures += not both.agree
        if both.ilp.status == "interrupted":
            break
    return failures


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--score", help="for files, and for the random data")
    parser.add_argument("--max-parents", type=int, help="likewise")
    parser.add_argument("--mix", choices=["branching", "broad"], default="branching", help="broad has many tiny tables")
    parser.add_argument("--instances", type=int, default=50, help="how many random instances")
    parser.add_argument("--variables", type=int, choices=range(3, 63), metavar="N", help="by default, a range by kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first random instance")
    parser.add_argument("--workers", type=int, default=1, help="how many processes")
    parser.add_argument("--log", type=Path, help="a file to which each part appends its counts")
    parser.add_argument("--total", type=Path, nargs="+", metavar="LOG", help="only add up these logs")
    options = parser.parse_args(arguments)
    given = {name: value for name in ("score", "max_parents") if (value := getattr(options, name)) is not None}
    if options.files:
        return 1 if check_files(options.files, given) else 0
    return 1 if print_totals(read_logs(options.total) if options.total else run_parts(options, given)) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (polybn.PolybnError, OSError) as error:
        sys.exit(f"Error: {error}")
