"""Estimating the cost of scoring, and scoring on an executor, where each worker takes some of the children."""

from polybn._core.bitset import Ints
from polybn._core.errors import PolybnWarning
from polybn._core.score_table import ScoreTable
from polybn._parent_sets.discrete.lattice import suits_lattice
from polybn._parent_sets.dispatch import find_families, table_of
from polybn._parent_sets.regression_cost import seconds_per_family
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    MAX_LOCAL_SECONDS,
    SCORING_SECONDS_PER_CALL,
    SCORING_SECONDS_PER_FACTOR_ROW,
    SCORING_SECONDS_PER_FAMILY,
    SCORING_SECONDS_PER_REGRESSION,
    SCORING_SECONDS_PER_ROW,
)
from polybn._runtime.task_pool import task_pool


def scoring_work(request: ScoringRequest) -> float:
    """Estimate the deterministic time on one thread, if nothing is pruned."""
    families = float(min(request.families(), 10**200))
    if request.by_regressions and request.data is not None:
        return seconds_per_family(request.data, request.prune) * families
    if request.formula is None:
        return SCORING_SECONDS_PER_CALL * families
    if request.measurements is not None and (request.measurements.column_index >= 0).all():
        height = len(request.measurements.factor)
        return families * (SCORING_SECONDS_PER_REGRESSION + SCORING_SECONDS_PER_FACTOR_ROW * height)
    return families * (SCORING_SECONDS_PER_FAMILY + SCORING_SECONDS_PER_ROW * len(request.columns.weights))


def score_anywhere(request: ScoringRequest, context: RunContext) -> ScoreTable:
    """Build the score table, on the run's executor if it has one and the work is large enough.

    Children that are scored together share their counts, so there is at most one group of children for each worker.
    The lattice shares all counts, so with it there is one group.
    """
    if context.executor is None or scoring_work(request) < MAX_LOCAL_SECONDS:
        return table_of(request, find_families(request, context))
    one_group = request.counts_only and request.experiment is None and suits_lattice(request, context)
    count = 1 if one_group else min(context.workers.slots, len(request.children))
    groups = [request.children[first::count] for first in range(count)]
    found: list[Families] = []
    with task_pool(request, context) as pool:
        for families, warnings in pool.pieces(_score_group, groups, "scoring"):
            found += families
            context.add_warnings(warnings)
    return table_of(request, found)


def _score_group(
    request: ScoringRequest, children: Ints, context: RunContext
) -> tuple[list[Families], list[PolybnWarning]]:
    return find_families(request._replace(children=children), context), context.warnings
