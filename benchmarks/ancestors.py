"""Proofs under ancestral constraints: 20 columns, 3 parents, and 5 constraints that the free optimum all violates."""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import polybn

TABLES = ("alarm1000", "insurance1000", "hailfinder500", "parkinsons", "mushroom")


def violated_constraints(
    dag: nx.DiGraph, required: int, forbidden: int, rng: np.random.Generator
) -> polybn.Constraints:
    """Draw paths that the DAG lacks, to be required, and paths that it has, to be forbidden. They do not clash."""
    pairs = list(itertools.permutations(dag, 2))
    present = [pair for pair in pairs if nx.has_path(dag, *pair)]
    absent = [pair for pair in pairs if pair not in present]
    while True:
        ancestors = [absent[index] for index in rng.permutation(len(absent))[:required]]
        non_ancestors = [present[index] for index in rng.permutation(len(present))[:forbidden]]
        direct = nx.DiGraph(ancestors)
        direct.add_nodes_from(dag)
        if nx.is_directed_acyclic_graph(direct) and not any(nx.has_path(direct, *pair) for pair in non_ancestors):
            return polybn.Constraints(ancestors=ancestors, non_ancestors=non_ancestors)


def main() -> None:
    """Print one line for each table, seed and method. The seed also says how many of the five paths are required."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the tables")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 2, 3, 5])
    parser.add_argument("--methods", nargs="+", default=["auto"])
    parser.add_argument("--time-limit", type=float, default=120)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", polybn.PolybnWarning)
    print("table seed required method status CPU_seconds loss gap")
    for table, seed in itertools.product(arguments.tables, arguments.seeds):
        rng, frame = np.random.default_rng(seed), pd.read_csv(arguments.data / f"{table}.csv")
        varying = frame.columns[frame.nunique() > 1]
        options = {"columns": list(rng.permutation(varying)[:20]), "max_parents": 3, "threads": 1}
        free, required = polybn.solve(frame, **options), seed % 6
        constraints = violated_constraints(free.dag, required, 5 - required, rng)
        for method in arguments.methods:
            started = time.process_time()
            result = polybn.solve(
                frame, method=method, constraints=constraints, time_limit=arguments.time_limit, **options
            )
            figures = f"{time.process_time() - started:.1f} {free.score - result.score:.3f} {result.gap:.3f}"
            print(table, seed, required, method, result.status, figures, flush=True)


if __name__ == "__main__":
    main()
