"""A good network from a beam: the recurrence over orders on only the most promising subsets of each size.

A subset U is judged by its score so far and an estimate of the rest from priced clusters. A cluster C of rank k and
price y stands for "k members have fewer than k parents in C", which the members outside U still owe k - |C ∩ U| times.
The estimate only guides the beam, so any prices will do, and any number of variables.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, has, is_subset, lowest, overlap, pack, sizes, unpack
from polybn._core.jit import inlined, kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext


class DualSolution(NamedTuple):
    clusters: Ints
    ranks: Ints
    duals: Floats
    tight: Ints  # each variable's best family at these prices


def beam_search(table: ScoreTable, initial_duals: DualSolution, width: int, context: RunContext) -> Ints:
    variables = table.variables
    inside = unpack(initial_duals.clusters, variables)
    credited = inside & (
        sizes(initial_duals.clusters[:, None] & table.masks[initial_duals.tight]) < initial_duals.ranks[:, None]
    )
    expected = table.scores[initial_duals.tight] + initial_duals.duals @ credited
    singletons = pack(np.eye(variables, dtype=bool))
    codes = np.random.default_rng(0).integers(2**62, size=variables)

    subsets, values, hashes = np.zeros_like(singletons[:1]), np.zeros(1), np.zeros(1, dtype=np.int64)
    history = []
    for _ in range(variables):
        gains, families = np.zeros((len(subsets), variables)), np.zeros((len(subsets), variables), dtype=np.int64)
        _extend(table, initial_duals, expected, subsets, gains, families)
        context.add_work(
            2e-4 + len(subsets) * (5e-8 * variables + 2e-10 * table.families + 1e-8 * len(initial_duals.ranks))
        )
        totals = (values[:, None] + gains).ravel()
        possible = np.flatnonzero(totals > -np.inf)
        ranked = possible[np.argsort(-totals[possible], kind="stable")[: 4 * width]]
        sources, added = np.divmod(ranked, variables)
        kept = np.sort(np.unique(hashes[sources] ^ codes[added], return_index=True)[1])[:width]
        sources, added = sources[kept], added[kept]
        history.append((sources, added, families[sources, added]))
        subsets, values, hashes = (
            subsets[sources] | singletons[added],
            totals[ranked[kept]],
            hashes[sources] ^ codes[added],
        )

    choice, state = np.empty(variables, dtype=np.int64), 0
    for sources, added, chosen in reversed(history):
        choice[added[state]], state = chosen[state], sources[state]
    return choice


@kernel
def _extend(
    table: ScoreTable, initial_duals: DualSolution, expected: Floats, subsets: Ints, gains: Floats, families: Ints
) -> None:
    """For each subset and each variable that may come next: its best family, and how the subset's value changes."""
    for subset in range(len(subsets)):
        _add_prices(initial_duals, subsets, subset, gains[subset])
        settled = -1
        for variable in range(len(expected)):
            family, end = table.starts[variable], table.starts[variable + 1]
            if has(subsets, subset, variable):
                family = end
            while family < end and not is_subset(table.masks, family, subsets, subset):
                family += 1
            gains[subset, variable] += table.scores[family] - expected[variable] if family < end else -np.inf
            families[subset, variable] = family
            if family == table.starts[variable]:
                settled = variable
        # A variable that can have its best family of all loses nothing by coming next.
        for variable in range(len(expected)):
            if settled >= 0 and variable != settled:
                gains[subset, variable] = -np.inf


@inlined
def _add_prices(initial_duals: DualSolution, subsets: Ints, subset: int, gains: Floats) -> None:
    for cluster in range(len(initial_duals.ranks)):
        if overlap(initial_duals.clusters, cluster, subsets, subset) < initial_duals.ranks[cluster]:
            for word in range(subsets.shape[1]):
                members = initial_duals.clusters[cluster, word]
                while members:
                    gains[64 * word + lowest(members)] += initial_duals.duals[cluster]
                    members &= members - 1
