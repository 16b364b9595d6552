"""Beam search for a good network: the recurrence over orders, on only the most promising subsets of each size.

A subset U is ranked by its score so far plus an estimate for the other variables, which comes from the dual values of
clusters (see `inequality.py`). Each asks for k free members, and the members in U count towards that. The
estimate only ranks the subsets, so any dual values may be used. The number of variables is not limited.
"""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, has, is_subset, lowest, overlap, pack, sizes, unpack
from polybn._core.jit import inlined, kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    BEAM_SECONDS_PER_CLUSTER,
    BEAM_SECONDS_PER_FAMILY,
    BEAM_SECONDS_PER_LEVEL,
    BEAM_SECONDS_PER_VARIABLE,
)


class DualSolution(NamedTuple):
    """Dual values of clusters.

    Attributes:
        clusters: The members of each cluster, as a bit set.
        k: The k of each inequality.
        twins: The twins of each cluster, as a bit set that may be empty.
        duals: The dual value of each inequality.
        best_families: Each variable's family with the least reduced cost.
    """

    clusters: Ints
    k: Ints
    twins: Ints
    duals: Floats
    best_families: Ints


def beam_search(table: ScoreTable, solution: DualSolution, width: int, context: RunContext) -> Ints:
    """Return an acyclic choice of families, keeping `width` subsets of each size."""
    variables = table.variables
    expected = table.scores[solution.best_families] + solution.duals @ _free_members(table, solution)
    singletons = pack(np.eye(variables, dtype=bool))
    codes = np.random.default_rng(0).integers(2**62, size=variables)

    subsets, values, hashes = np.zeros_like(singletons[:1]), np.zeros(1), np.zeros(1, dtype=np.int64)
    seconds_per_subset = (
        BEAM_SECONDS_PER_VARIABLE * variables
        + BEAM_SECONDS_PER_FAMILY * table.families
        + BEAM_SECONDS_PER_CLUSTER * len(solution.k)
    )
    history = []
    for _ in range(variables):
        gains, families = np.zeros((len(subsets), variables)), np.zeros((len(subsets), variables), dtype=np.int64)
        _extend(table, solution, expected, subsets, gains, families)
        context.add_work(BEAM_SECONDS_PER_LEVEL + len(subsets) * seconds_per_subset)
        totals = (values[:, None] + gains).ravel()
        possible = np.flatnonzero(totals > -np.inf)
        ranked = possible[np.argsort(-totals[possible], kind="stable")[: 4 * width]]
        sources, added = np.divmod(ranked, variables)
        # Of several ways to reach one subset, which have the same hash, keep the best.
        kept = np.sort(np.unique(hashes[sources] ^ codes[added], return_index=True)[1])[:width]
        sources, added = sources[kept], added[kept]
        history.append((sources, added, families[sources, added]))
        subsets, hashes = subsets[sources] | singletons[added], hashes[sources] ^ codes[added]
        values = totals[ranked[kept]]

    choice, entry = np.empty(variables, dtype=np.int64), 0
    for sources, added, chosen in reversed(history):
        choice[added[entry]], entry = chosen[entry], sources[entry]
    return choice


def _free_members(table: ScoreTable, solution: DualSolution) -> Flags:
    """Mark for each cluster the members that are free with their best families."""
    masks, k = table.masks[solution.best_families], solution.k[:, None]
    parents, twin_parents = sizes(solution.clusters[:, None] & masks), sizes(solution.twins[:, None] & masks)
    parents += k * twin_parents * unpack(solution.twins, table.variables) - twin_parents // 2
    return unpack(solution.clusters, table.variables) & (parents < k)


@kernel
def _extend(
    table: ScoreTable, solution: DualSolution, expected: Floats, subsets: Ints, gains: Floats, families: Ints
) -> None:
    """For each subset and each variable that may come next, find its best family and the change in value."""
    for subset in range(len(subsets)):
        _add_duals(solution, subsets, subset, gains[subset])
        dominant = -1
        for variable in range(len(expected)):
            family, end = table.starts[variable], table.starts[variable + 1]
            if has(subsets, subset, variable):
                family = end
            while family < end and not is_subset(table.masks, family, subsets, subset):
                family += 1
            gains[subset, variable] += table.scores[family] - expected[variable] if family < end else -np.inf
            families[subset, variable] = family
            if family == table.starts[variable]:
                dominant = variable
        # A variable that can have its best family of all loses nothing by coming next, so try no other.
        for variable in range(len(expected)):
            if dominant >= 0 and variable != dominant:
                gains[subset, variable] = -np.inf


@inlined
def _add_duals(solution: DualSolution, subsets: Ints, subset: int, gains: Floats) -> None:
    """Add each cluster's dual value to the gains of the members that would count towards its k."""
    for cluster in range(len(solution.k)):
        twins_placed = overlap(solution.twins, cluster, subsets, subset)
        if overlap(solution.clusters, cluster, subsets, subset) - twins_placed // 2 < solution.k[cluster]:
            for word in range(subsets.shape[1]):
                members = solution.clusters[cluster, word] & ~(solution.twins[cluster, word] if twins_placed else 0)
                while members:
                    gains[64 * word + lowest(members)] += solution.duals[cluster]
                    members &= members - 1
