"""What scoring costs, and scoring on an executor: each worker takes some of the children."""

from polybn._core.bitset import Ints
from polybn._core.errors import PolybnWarning
from polybn._core.score_table import ScoreTable
from polybn._parent_sets.discrete.lattice import suits_lattice
from polybn._parent_sets.dispatch import find_families, table_of
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext
from polybn._runtime.task_pool import task_pool

_SMALL_WORK = 0.5


def scoring_work(request: ScoringRequest) -> float:
    """Nominal seconds on one thread, if no bound cuts anything. A call of a user's function counts as a millisecond."""
    families = float(min(request.families(), 10**200))
    if request.frame is not None:
        return 1e-3 * families
    if request.measurements is not None and (request.measurements.places >= 0).all():
        return 1e-7 * families
    return families * (5e-8 + 1.5e-10 * len(request.columns.weights))


def score_anywhere(request: ScoringRequest, context: RunContext) -> ScoreTable:
    """Children share their counts, so there are no more groups of them than workers, and one if they share all."""
    if context.executor is None or scoring_work(request) < _SMALL_WORK:
        return table_of(request, find_families(request, context))
    shares_all = request.frame is None and request.measurements is None and suits_lattice(request, context)
    count = 1 if shares_all else min(context.workers.slots, len(request.children))
    groups = [request.children[first::count] for first in range(count)]
    found: list[Families] = []
    with task_pool(request, context) as pool:
        for families, doubts in pool.pieces(_score_group, groups, "scoring"):
            found += families
            context.add_warnings(doubts)
    return table_of(request, found)


def _score_group(
    request: ScoringRequest, children: Ints, context: RunContext
) -> tuple[list[Families], list[PolybnWarning]]:
    return find_families(request._replace(children=children), context), context.warnings
