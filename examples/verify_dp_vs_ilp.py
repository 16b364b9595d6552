"""Solve by both engines and compare the optima. Exits with 1 if they differ.

python examples/verify_dp_vs_ilp.py                 seeded random instances
python examples/verify_dp_vs_ilp.py table.csv       your own tables or .jkl files
"""

import argparse
import sys

import numpy as np
import pandas as pd

import polybn


def random_table(seed: int, variables: int, rows: int = 300) -> pd.DataFrame:
    """Sample a random network with up to three parents and two or three levels per variable."""
    rng = np.random.default_rng(seed)
    values = np.zeros((rows, variables), dtype=int)
    for child in range(variables):
        parents = rng.permutation(child)[: rng.integers(4)]
        probabilities = rng.dirichlet(np.full(rng.integers(2, 4), 0.7), size=3 ** len(parents))
        own = probabilities[values[:, parents] @ 3 ** np.arange(len(parents))]
        values[:, child] = (own.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return pd.DataFrame(values)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--score")
    parser.add_argument("--max-parents", type=int)
    parser.add_argument("--instances", type=int, default=10, help="how many random instances")
    parser.add_argument("--variables", type=int, default=12, help="of each random instance")
    parser.add_argument("--seed", type=int, default=0, help="of the first random instance")
    options = parser.parse_args(arguments)
    seeds = range(options.seed, options.seed + options.instances)
    tables = {file: file for file in options.files} or {f"seed {s}": random_table(s, options.variables) for s in seeds}
    limit = "auto" if options.max_parents is None else options.max_parents

    print(f"{'instance':<28}{'DP':>18}{'ILP':>18}  agree")
    failures = 0
    for name, table in tables.items():
        both = polybn.verify(table, score=options.score, max_parents=limit)
        print(f"{name:<28}{both.dp.score:>18.6f}{both.ilp.score:>18.6f}  {'yes' if both.agree else 'NO'}")
        failures += not both.agree
        if both.ilp.status == "interrupted":
            break
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except polybn.PolybnError as error:
        sys.exit(f"Error: {error}")
