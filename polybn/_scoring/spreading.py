"""What scoring costs, and scoring on an executor: each worker takes some of the children."""

from polybn._base.bits import Ints
from polybn._base.run import Run
from polybn._base.table import Table
from polybn._base.workers import sharing
from polybn._scoring.families import find_families, table_of
from polybn._scoring.lattice import suits_lattice
from polybn._scoring.request import Families, Request

_SMALL_WORK = 0.5


def scoring_work(request: Request) -> float:
    """Nominal seconds on one thread, if no bound cuts anything. A call of a user's function counts as a millisecond."""
    families = float(min(request.families(), 10**200))
    if request.frame is not None:
        return 1e-3 * families
    if request.measurements is not None and (request.measurements.places >= 0).all():
        return 1e-7 * families
    return families * (5e-8 + 1.5e-10 * len(request.columns.weights))


def score_anywhere(request: Request, run: Run) -> Table:
    """Children share their counts, so there are no more groups of them than workers, and one if they share all."""
    if run.executor is None or scoring_work(request) < _SMALL_WORK:
        return table_of(request, find_families(request, run))
    shares_all = request.frame is None and request.measurements is None and suits_lattice(request, run)
    count = 1 if shares_all else min(run.workers.slots, len(request.children))
    groups = [request.children[first::count] for first in range(count)]
    found: list[Families] = []
    with sharing(request, run) as farm:
        for families, doubts in farm.pieces(_score_group, groups, "scoring"):
            found += families
            run.warnings.extend([doubt for doubt in doubts if doubt not in run.warnings])
    return table_of(request, found)


def _score_group(request: Request, children: Ints, run: Run) -> tuple[list[Families], list[str]]:
    return find_families(request._replace(children=children), run), run.warnings
