"""The relaxation under chosen families of inequalities, solved by cutting planes with a record of each round.

Unlike the root of the search, this separates exactly, so that the last bound is that of the whole family. When the tabu
search finds no violated cluster, a small integer program over the point's support settles whether there is one.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from pyscipopt import LP, SCIP_LPPARAM, Model, quicksum

from polybn._core.bitset import Floats, Ints, pack, unpack
from polybn._core.errors import CheckError, ConstraintError
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn.lp._ilp.class_members import bits_of, imset_terms
from polybn.lp._ilp.cluster_cuts import ClusterCuts, no_rows, sparser_forms
from polybn.lp._ilp.separation import Point
from polybn.lp._ilp.side_constraints import SideConstraints

_VIOLATION = 1e-5
_PIVOTS_PER_STEP = 100
_CUTS_PER_VARIABLE = 2


class Step(NamedTuple):
    """An optimum of the LP, and the rows and the members of the pool that are added to cut it off."""

    bound: float
    families: Ints
    weights: Floats
    rows: ClusterCuts
    from_pool: list[int]


def cutting_planes(
    table: ScoreTable, kinds: Collection[str], pool: SideConstraints, context: RunContext
) -> Iterator[Step]:
    """`kinds` are among "cluster", "k-cluster" and "imset-bound". The last step has no cuts."""
    best, children = table.scores[table.starts[:-1]], table.children()
    lp, ones, most = LP(sense="maximize"), [1.0] * table.variables, _CUTS_PER_VARIABLE * table.variables
    lp.setIntParam(SCIP_LPPARAM.LPITLIM, _PIVOTS_PER_STEP)
    lp.setIntParam(SCIP_LPPARAM.PRESOLVING, 0)
    lp.addRows([[] for _ in ones], lhss=ones, rhss=ones)
    lp.addCols([[(child, 1.0)] for child in children.tolist()], objs=(table.scores - best[children]).tolist())
    scales = np.maximum(np.abs(pool.weights).max(axis=1, initial=0), 1)
    limits, unused = np.array(pool.limits, dtype=float) / scales, np.ones(len(scales), dtype=bool)
    while True:
        weights = _optimum(lp, context)
        support = np.flatnonzero(weights > 1e-9)
        excess = np.where(unused, pool.weights[:, support] @ weights[support] / scales - limits, 0)
        from_pool = [row for row in np.argsort(-excess, kind="stable")[:most].tolist() if excess[row] > 1e-9]
        rows = _violated(table, Point(table, support, weights[support]), kinds, most, context)
        yield Step(float(best.sum() + lp.getObjVal()), support, weights[support], rows, from_pool)
        if not rows.size and not from_pool:
            return
        unused[from_pool] = False
        for row in from_pool:
            lp.addRow(_entries(pool.weights[row] / scales[row]), lhs=-lp.infinity(), rhs=limits[row])
        forms = zip(*sparser_forms(rows, children, table.masks), rows.ranks, rows.limits(), strict=True)
        for terms, covering, rank, limit in forms:
            sides = (float(rank), lp.infinity()) if covering else (-lp.infinity(), float(limit))
            lp.addRow(_entries(terms.astype(float)), *sides)


def _entries(row: Floats) -> list[tuple[int, float]]:
    return list(zip(np.flatnonzero(row).tolist(), row[row != 0].tolist(), strict=True))


def _optimum(lp: LP, context: RunContext) -> Floats:
    while True:
        context.check()
        lp.solve()
        if lp.isOptimal():
            return np.array(lp.getPrimal())
        if lp.getNIterations() < _PIVOTS_PER_STEP:
            if lp.getDualRay() is None:
                raise CheckError("The LP solver failed on the relaxation.")
            raise ConstraintError("No point meets all the inequalities.")


def _violated(table: ScoreTable, point: Point, kinds: Collection[str], most: int, context: RunContext) -> ClusterCuts:
    rows = no_rows(table)
    if "cluster" in kinds or "k-cluster" in kinds:
        rows = point.violated_clusters()
    if "imset-bound" in kinds or "k-cluster" in kinds:
        # Those of two variables are clusters, and may be there already.
        terms = imset_terms(table.subset(point.families))
        over = [members for members, own in terms.items() if point.support.weights[own].sum() > 1 + _VIOLATION]
        flags = np.array([np.isin(np.arange(table.variables), list(bits_of(members))) for members in over], dtype=bool)
        rows = rows.joined(
            ClusterCuts(pack(flags.reshape(-1, table.variables)), np.array([m.bit_count() - 1 for m in over], int))
        )
    highest = int(np.diff(point.support.parent_starts).max()) if "k-cluster" in kinds else int("cluster" in kinds)
    for rank in range(1, highest + 1):
        if not rows.size:
            rows = _search(table, point, rank, context)
    distinct = np.unique(np.column_stack([rows.ranks, rows.sets]), axis=0, return_index=True)[1]
    rows = rows.pick(distinct)
    return rows.pick(np.argsort(-point.violations(rows), kind="stable")[:most])


def _search(table: ScoreTable, point: Point, rank: int, context: RunContext) -> ClusterCuts:
    """Violated rows of one rank: maximise the weight of the families with `rank` parents in C, less |C| - rank."""
    scip, parents = Model(), unpack(point.masks, table.variables)
    scip.hideOutput()
    scip.setParams({"misc/catchctrlc": False, "separating/maxroundsroot": 0, "separating/maxrounds": 0})
    inside = [scip.addVar(vtype="B", obj=1) for _ in range(table.variables)]
    scip.addCons(quicksum(inside) >= rank + 1)
    for child, flags, weight in zip(point.children, parents, point.support.weights.tolist(), strict=True):
        if flags.sum() >= rank:
            counted = scip.addVar(vtype="B", obj=-weight)
            scip.addCons(counted <= inside[child])
            scip.addCons(rank * counted <= quicksum(inside[parent] for parent in np.flatnonzero(flags)))
    scip.setObjlimit(rank - _VIOLATION)
    try:
        while scip.getStatus() in ("unknown", "timelimit"):
            context.check()
            scip.setParam("limits/time", scip.getSolvingTime() + 0.25)
            scip.optimizeNogil()
        found = [[scip.getSolVal(solution, member) > 0.5 for member in inside] for solution in scip.getSols()]
    finally:
        scip.free()
    rows = ClusterCuts(pack(np.array(found, dtype=bool).reshape(-1, table.variables)), np.full(len(found), rank))
    return rows.pick(np.flatnonzero(point.violations(rows) > _VIOLATION / 2))
