"""The LP relaxation under chosen families of inequalities, solved by cutting planes, one recorded round at a time.

Unlike the root LP of the search, this separates exactly, so the last bound is that of all the chosen inequalities. When
the tabu search finds no violated cluster, a small integer program over the point's support decides whether one exists.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from pyscipopt import LP, Model, quicksum

from polybn._core.bitset import Floats, Ints, pack, unpack
from polybn._core.errors import CheckError, ConstraintError
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ILP_BYTES_PER_COEFFICIENT, ILP_FIXED_BYTES
from polybn.lp._ilp.class_members import bits_of, imset_terms
from polybn.lp._ilp.cuts import Cuts, cluster_cuts, no_cuts, sparser_forms
from polybn.lp._ilp.master_lp import CUTS_PER_VARIABLE, PIVOTS_PER_STEP, convexity_lp
from polybn.lp._ilp.scaling import MAX_COEFFICIENT
from polybn.lp._ilp.separation import Point
from polybn.lp._ilp.side_constraints import SideConstraints

_VIOLATION = 1e-5
_RESCALING = 2.0**8
_BYTES_PER_COLUMN = 800


class Step(NamedTuple):
    """An optimum of the LP, and what is added to cut it off: cluster cuts, and positions in the pool."""

    bound: float
    families: Ints
    weights: Floats
    cuts: Cuts
    from_pool: list[int]


def cutting_planes(
    table: ScoreTable, kinds: Collection[str], pool: SideConstraints, context: RunContext
) -> Iterator[Step]:
    """Yield each round. The last one has no cuts, unless they would exceed the memory limit.

    `kinds` names the families to separate: "cluster", "k-cluster" or "imset-bound". `pool` lists other inequalities,
    each of which is added once it is violated.
    """
    best, children = table.scores[table.starts[:-1]], table.children()
    lp, max_cuts = convexity_lp(table.variables, "maximize"), CUTS_PER_VARIABLE * table.variables
    # The cuts of one round are built from a few dense matrices of flags.
    memory = ILP_FIXED_BYTES + (_BYTES_PER_COLUMN + 4 * max_cuts) * table.families + 2 * pool.weights.nbytes
    context.require_memory(memory, "The LP", "Lower max_parents, or raise memory_limit.")
    # Huge penalties are capped. That does not change an optimum that avoids them. Otherwise the scale is raised.
    objective, scale = table.scores - best[children], 1.0
    lp.addCols([[(child, 1.0)] for child in children.tolist()], objs=np.maximum(objective, -MAX_COEFFICIENT).tolist())
    row_norms = np.maximum(np.abs(pool.weights).max(axis=1, initial=0), 1)
    limits, unused = np.array(pool.limits, dtype=float) / row_norms, np.ones(len(row_norms), dtype=bool)
    while True:
        weights = _optimum(lp, context)
        support = np.flatnonzero(weights > 1e-9)
        if (objective[support] < -MAX_COEFFICIENT).any():
            scale *= _RESCALING
            objective /= _RESCALING
            for family, value in enumerate(np.maximum(objective, -MAX_COEFFICIENT).tolist()):
                lp.chgObj(family, value)
            continue
        excess = np.where(unused, pool.weights[:, support] @ weights[support] / row_norms - limits, 0)
        from_pool = [row for row in np.argsort(-excess, kind="stable")[:max_cuts].tolist() if excess[row] > 1e-9]
        cuts = _separate(table, Point(table, support, weights[support]), kinds, max_cuts, context)
        yield Step(float(best.sum() + scale * lp.getObjVal()), support, weights[support], cuts, from_pool)
        if not cuts.size and not from_pool:
            return
        unused[from_pool] = False
        all_terms, is_covering = sparser_forms(cuts, children, table.masks)
        memory += ILP_BYTES_PER_COEFFICIENT * int(all_terms.sum() + np.count_nonzero(pool.weights[from_pool]))
        if memory > context.memory_limit:
            return
        for row in from_pool:
            lp.addRow(_entries(pool.weights[row] / row_norms[row]), lhs=-lp.infinity(), rhs=limits[row])
        for terms, covering, k, limit in zip(all_terms, is_covering, cuts.k, cuts.limits(), strict=True):
            bounds = (float(k), lp.infinity()) if covering else (-lp.infinity(), float(limit))
            lp.addRow(_entries(terms.astype(float)), *bounds)


def _entries(row: Floats) -> list[tuple[int, float]]:
    return list(zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True))


def _optimum(lp: LP, context: RunContext) -> Floats:
    while True:
        context.check()
        lp.solve()
        if lp.isOptimal():
            return np.array(lp.getPrimal())
        if lp.getNIterations() < PIVOTS_PER_STEP:
            if lp.getDualRay() is None:
                raise CheckError("The LP solver failed on the relaxation.")
            raise ConstraintError("No point meets all the inequalities. Remove or loosen some.")


def _separate(table: ScoreTable, point: Point, kinds: Collection[str], max_cuts: int, context: RunContext) -> Cuts:
    """Return the most violated cuts of these kinds. There are none only if no cut is violated."""
    cuts = no_cuts(table)
    if "cluster" in kinds or "k-cluster" in kinds:
        cuts = point.violated_clusters()
    if "imset-bound" in kinds or "k-cluster" in kinds:
        # For two variables, c(T) ≤ 1 is a cluster inequality. Duplicates are removed below.
        cuts = cuts.joined(violated_imset_bounds(table, point))
    max_k = 1 if "cluster" in kinds else 0
    if "k-cluster" in kinds:
        max_k = int(np.diff(point.support.parent_starts).max())  # the size of the largest parent set
    for k in range(1, max_k + 1):
        if not cuts.size:
            cuts = separate_exactly(table, point, k, context)
    distinct = np.unique(np.column_stack([cuts.k, cuts.sets]), axis=0, return_index=True)[1]
    cuts = cuts.pick(distinct)
    return cuts.pick(np.argsort(-point.violations(cuts), kind="stable")[:max_cuts])


def violated_imset_bounds(table: ScoreTable, point: Point) -> Cuts:
    """Find all violated inequalities c(T) ≤ 1."""
    terms = imset_terms(table.subset(point.families))
    over = [members for members, own in terms.items() if point.support.weights[own].sum() > 1 + _VIOLATION]
    flags = np.array([np.isin(np.arange(table.variables), list(bits_of(members))) for members in over], dtype=bool)
    ks = np.array([members.bit_count() - 1 for members in over], dtype=np.int64)
    return cluster_cuts(pack(flags.reshape(-1, table.variables)), ks)


def separate_exactly(table: ScoreTable, point: Point, k: int, context: RunContext) -> Cuts:
    """Find violated k-clusters C: maximise the weight of the members' families with k parents in C, minus |C|."""
    scip, parents = Model(), unpack(point.masks, table.variables)
    scip.hideOutput()
    scip.setParams({"misc/catchctrlc": False, "separating/maxroundsroot": 0, "separating/maxrounds": 0})
    inside = [scip.addVar(vtype="B", obj=1) for _ in range(table.variables)]
    scip.addCons(quicksum(inside) >= k + 1)
    for child, flags, weight in zip(point.children, parents, point.support.weights.tolist(), strict=True):
        if flags.sum() >= k:
            counted = scip.addVar(vtype="B", obj=-weight)
            scip.addCons(counted <= inside[child])
            scip.addCons(k * counted <= quicksum(inside[parent] for parent in np.flatnonzero(flags)))
    scip.setObjlimit(k - _VIOLATION)
    try:
        while scip.getStatus() in ("unknown", "timelimit"):
            context.check()
            scip.setParam("limits/time", scip.getSolvingTime() + 0.25)
            scip.optimizeNogil()
        found = [[scip.getSolVal(solution, member) > 0.5 for member in inside] for solution in scip.getSols()]
    finally:
        scip.free()
    cuts = cluster_cuts(pack(np.array(found, dtype=bool).reshape(-1, table.variables)), np.full(len(found), k))
    return cuts.pick(np.flatnonzero(point.violations(cuts) > _VIOLATION / 2))
