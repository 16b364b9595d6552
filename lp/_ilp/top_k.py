"""The proof of the k best equivalence classes.

A local search from the optimum fills a list of k classes. SCIP then looks for a network that beats the k-th and is in
none of the listed classes. If there is none, the list is proved. Otherwise the local search continues from it.

Two kinds of family cannot occur in a network that beats the k-th class, and are left out: those whose reduced cost
exceeds (root bound - k-th score), and those that a subset beats by more than (optimal score - k-th score).
"""

import math

import numpy as np

from polybn._core.bitset import Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING, TOLERANCE
from polybn._core.tally import Tally
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ILP_BYTES_PER_COEFFICIENT, ILP_BYTES_PER_FAMILY
from polybn.lp._ilp.branch_and_cut import BranchAndCut, Restriction
from polybn.lp._ilp.class_members import as_integers, best_member, bits_of, imset_terms
from polybn.lp._ilp.constrained import solve_unconstrained_root, subsearch_state
from polybn.lp._ilp.engine import candidate_families
from polybn.lp._ilp.master_lp import spare_memory
from polybn.lp._ilp.rounding import rounding_heuristic
from polybn.lp._ilp.side_constraints import SideConstraints
from polybn.lp._ilp.solution_pool import ClassKey, SolutionPool, class_key, descendant_sets


def kth_gap(table: ScoreTable, optimum: Ints, k: int) -> float:
    """Return an upper bound on (optimal score - score of the k-th class), from the DAGs that differ in one family."""
    parents, gaps = as_integers(table.masks[optimum]), dict[ClassKey, float]()
    for child, descendants in enumerate(descendant_sets(parents)):
        first, end = table.starts[child : child + 2]
        banned = pack(np.isin(np.arange(table.variables), list(bits_of(descendants))))
        others = first + np.flatnonzero(~(table.masks[first:end] & banned).any(axis=1))[:k]
        for other, score in zip(as_integers(table.masks[others]), table.scores[others].tolist(), strict=True):
            gaps[class_key([*parents[:child], other, *parents[child + 1 :]])] = table.scores[optimum[child]] - score
    gap = sorted(gaps.values())[k - 1] if len(gaps) >= k else math.inf
    return gap + _allowance(float(table.scores[optimum].sum()) - gap)


def prove_top_k(pool: SolutionPool, dominance_margins: Floats, tally: Tally, context: RunContext) -> None:
    """Improve the pool's list until it is proved, or the memory limit is reached."""
    table, optimum = pool.table, pool.entries[0]
    pool.local_search(context)
    pool.update_bound(optimum.score)
    if pool.proved:
        return
    relaxation, annealer = solve_unconstrained_root(table, pool.add, pool.update_bound, tally, context)
    excluded: dict[ClassKey, Ints] = {}

    def exclude(network: Ints) -> None:
        excluded[pool.key_of(network)] = network
        pool.add(network)
        pool.add(_best_equivalent(table, network, pool.key_of(network)))

    while not pool.proved:
        pool.local_search(context)
        for entry in pool.entries:
            if entry.key not in excluded:
                exclude(np.array(entry.choice))
        cutoff = pool.kth_score
        lowest = cutoff - _allowance(cutoff)
        kept = candidate_families(table, relaxation, lowest) & (dominance_margins <= optimum.score - lowest)
        families = np.union1d(np.flatnonzero(kept), optimum.choice)
        need = len(families) * (ILP_BYTES_PER_FAMILY + ILP_BYTES_PER_COEFFICIENT * len(excluded))
        if need > spare_memory(table, context):
            return
        context.report(f"proving the {pool.k} best classes")
        state = subsearch_state(
            table, pool.add, pool.update_bound, tally, lambda choice: pool.key_of(choice) not in excluded
        )
        restriction = Restriction(different_from(table, families, list(excluded.values())), cutoff, cutoff)
        heuristic = rounding_heuristic(annealer)
        tree = BranchAndCut(state, families, relaxation.cuts, context, heuristic, restriction=restriction)
        tree.solve()
        if tree.out_of_memory:
            return
        if tree.best is None:
            pool.proved = True
        else:
            exclude(tree.best)
            pool.update_bound(pool.bound)


def _best_equivalent(table: ScoreTable, network: Ints, key: ClassKey) -> Ints:
    """Return the best DAG of a network's class. Their scores can differ under a prior on edges, or under K2."""
    arrows = unpack(table.masks[network], table.variables)
    non_adjacent = ~pack(arrows | arrows.T)[table.children()]
    member = best_member(table, np.flatnonzero(~(table.masks & non_adjacent).any(axis=1)), dict(key))
    assert member is not None  # the network itself is one
    return member


def _allowance(score: float) -> float:
    """Return how much two proofs can miss at this score, through their tolerance and rounding."""
    return 2 * (TOLERANCE + ROUNDING * abs(score))


def different_from(table: ScoreTable, families: Ints, networks: list[Ints]) -> SideConstraints:
    """Build a constraint that excludes the class of each network.

    For the class with the imset d, it is Σ_{d(T) = 1} c(T) - Σ_{d(T) = 0} c(T) ≤ |d| - 1. The sums run over the sets of
    two and three variables, which determine a class.
    """
    terms = imset_terms(table.subset(families), 3)
    weights, limits = np.zeros((len(networks), len(families)), dtype=np.int64), []
    for own in terms.values():
        weights[:, own] -= 1
    for row, network in zip(weights, networks, strict=True):
        ones = imset_terms(table.subset(network), 3)
        for members in ones.keys() & terms.keys():
            row[terms[members]] += 2
        limits.append(len(ones) - 1)
    return SideConstraints(weights, limits, True)
