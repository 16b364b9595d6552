"""`polybn.lp.relax`."""

from collections.abc import Iterable
from itertools import compress
from typing import Literal, Unpack

from polybn._api.keywords import (
    SearchKeywords,
    split_options,
    takes_options,
)
from polybn._api.pipeline import build_result
from polybn._core.bitset import Ints, unpack
from polybn._core.errors import StoppedError, unknown
from polybn._data.encoding import Data
from polybn._problem.inputs import read_input
from polybn._problem.local_scores import LocalScores
from polybn._problem.problem import Problem
from polybn._results.relaxation import Relaxation, Round
from polybn._runtime.supervise import run_to_end, supervise
from polybn._solver.constrained import problem_under
from polybn._solver.engines import ENGINES, Plan
from polybn._solver.search import Search
from polybn.lp._ilp.cutting_planes import Step, cutting_planes
from polybn.lp._ilp.side_constraints import LinearConstraint, linear_rows, side_of
from polybn.lp._imsets import catalogue
from polybn.lp._imsets.inequality import Cluster, Inequality, as_inequality, as_list, made
from polybn.lp._imsets.vectors import Members, Number, trusted

_WHOLE = 1e-7


@takes_options
def relax(
    data: Data | LocalScores,
    *,
    inequalities: Iterable[Inequality | str] | Inequality | str = "cluster",
    method: Literal["auto", "dp", "ilp"] = "dp",
    **options: Unpack[SearchKeywords],
) -> Relaxation:
    """Solve the linear relaxation by cutting planes, and compare it with the optimum.

    Args:
        inequalities: Names of families, as in `polybn.lp.inequalities`, and inequalities of your own. Non-negativity
            and convexity always hold, and imply the equalities and the specific inequalities.
        method: How the optimum is found. The other options are those of `solve`.
    """
    if method not in ENGINES:
        raise unknown("method", method, ENGINES)
    kinds = {entry for entry in as_list(inequalities) if catalogue.is_name(entry)}
    for kind in kinds.difference(catalogue.FAMILIES):
        raise unknown("family of inequalities", kind, catalogue.FAMILIES)
    own = [as_inequality(entry) for entry in as_list(inequalities) if not catalogue.is_name(entry)]
    problem_options, context = split_options(data, options)
    rounds: list[Round] = []

    def start() -> tuple[Problem, list[LinearConstraint], Search]:
        # In every named family a subset weighs no more than its superset, so pruning does not move their bounds.
        problem, rows = problem_under(read_input(data, problem_options, context), own, problem_options, context)
        if "non-specific" in kinds:
            rows += linear_rows(catalogue.inequalities("non-specific", problem.names), problem.names)
        return problem, rows, Search(problem.table, Plan(method))

    def run() -> None:
        with context.stage("cutting planes"):
            for step in cutting_planes(problem.table, kinds, side_of(rows, problem.table, context), context):
                rounds.append(_round(problem, step, rows))
        search.run(context)

    def describe() -> str:
        return f"bound {rounds[-1].bound:.3f}" if rounds and rounds[-1].cuts else search.describe()

    problem, rows, search = run_to_end(start, context)
    supervise(run, context, describe)
    if not (finished := tuple(rounds)):
        raise StoppedError("The run was stopped before the first LP was solved.", context.stop_reason == "interrupted")
    best = build_result(problem, search.outcome(context), context)
    return Relaxation(finished, best.status if finished[-1].cuts else "optimal", best)


def _round(problem: Problem, step: Step, pool: list[LinearConstraint]) -> Round:
    table, names = problem.table, problem.names

    def named(masks: Ints) -> list[Members]:
        return [frozenset(compress(names, flags)) for flags in unpack(masks, len(names))]

    children = [names[child] for child in table.children()[step.families]]
    weights: list[Number] = [1.0 if weight > 1 - _WHOLE else weight for weight in step.weights.tolist()]
    keys = zip(children, named(table.masks[step.families]), strict=True)
    cuts = [pool[row].inequality for row in step.from_pool]
    for members, rank in zip(named(step.rows.sets), step.rows.ranks.tolist(), strict=True):
        if 1 < rank == len(members) - 1:
            cuts.append(made({members: 1}, "<=", 1, "characteristic", names))
        else:
            cuts.append(Cluster(members, k=rank, variables=names))
    return Round(step.bound, trusted(dict(zip(keys, weights, strict=True)), "family", names), tuple(cuts))
