"""The search for the k best equivalence classes: the optimum first, and then the runners-up."""

import math

import numpy as np

from polybn._core.bitset import Ints, pack, sizes, unpack
from polybn._core.score_table import ScoreTable, build_table
from polybn._data.encoding import Dataset
from polybn._parent_sets.distributed import score_anywhere
from polybn._parent_sets.request import ScoringRequest
from polybn._problem.build import build_problem, make_request
from polybn._problem.completeness import require_unpruned
from polybn._problem.options import ProblemOptions
from polybn._problem.problem import Problem
from polybn._runtime.context import RunContext
from polybn._scores.reference import family_score
from polybn._solver.components import single_component
from polybn._solver.engines import Plan
from polybn._solver.search import Search, SearchOutcome, unproved_status
from polybn.lp._ilp.side_constraints import dominance_margins
from polybn.lp._ilp.top_k import Ranking, kth_gap


class TopKSearch:
    """Another thread may call `outcomes` and `describe` at any time."""

    def __init__(self, source: Dataset | Problem, options: ProblemOptions, k: int, context: RunContext) -> None:
        self.options, self.k, self.ended = options, k, False
        # Data is scored again for the runners-up, so its first table may be pruned.
        self.problem = build_problem(source, options, context)
        if isinstance(source, Problem):
            require_unpruned(self.problem, "the runners-up", context)
        if (score := self.problem.score) is not None and not score.is_score_equivalent:
            context.warn(
                "not-score-equivalent",
                f"The score {score} is not score equivalent, so a class counts with its best DAG.",
            )
        self.optimum = Search(self.problem.table, Plan("auto"))
        self.ranking: Ranking | None = None

    def run(self, context: RunContext) -> None:
        """Search until the list is proved, or the memory limit is reached."""
        self.optimum.run(context)
        best, table = self.optimum.outcome(context), self.problem.table
        if best.proved_by:
            if self.problem.dataset is not None:
                with context.stage("scoring"):
                    table = _near_table(self.problem.dataset, self.options, best.parents, self.k, context)
            with context.stage(best.plan.label):
                self._rank(table, _families_of(table, best.parents), context)
        self.ended = True

    def describe(self) -> str:
        """Return the text for the progress line."""
        return f"{len(self.ranking.entries)} classes" if self.ranking else self.optimum.describe()

    def outcomes(self, context: RunContext) -> tuple[list[SearchOutcome], str]:
        """Return an outcome for each class, best first, and the status of the whole list."""
        first, ranking, unproved = self.optimum.outcome(context), self.ranking, unproved_status(self.ended, context)
        if ranking is None:
            return [first], unproved
        proved, bound, outcomes = ranking.proved_by, ranking.bound, list[SearchOutcome]()
        for entry in ranking.entries:
            choice, gap = np.array(entry.choice), 0.0 if proved else bound - entry.score
            outcome = first._replace(
                parents=self.table.masks[choice],
                score=float(self.table.scores[choice].sum()),
                family_scores=self.table.scores[choice],
            )
            if outcomes and gap <= ranking.tolerance:
                outcome = outcome._replace(proved_by="ilp", history=())
            elif outcomes:
                outcome = outcome._replace(gap=gap, status=unproved, proved_by=None, history=())
            outcomes.append(outcome)
        return outcomes, "optimal" if proved else unproved

    def _rank(self, table: ScoreTable, best: Ints, context: RunContext) -> None:
        behind = dominance_margins(table, [], context)
        kept = np.flatnonzero(behind <= kth_gap(table, best, self.k))
        self.table = table.subset(kept := np.union1d(kept, best))
        self.ranking = Ranking(single_component(self.table).table, behind[kept], np.searchsorted(kept, best), self.k)
        self.ranking.solve(context)


def _near_table(data: Dataset, options: ProblemOptions, parents: Ints, k: int, context: RunContext) -> ScoreTable:
    """The families that no subset beats by as much as the optimum, which has these parents, can lead the k-th class.

    With that lead as a bonus for each parent, ordinary pruning drops no other.
    """
    request = make_request(data, options, True)
    nearby = _one_edge_away(data, request, parents, context)
    lead = kth_gap(nearby, _families_of(nearby, parents), k)
    if lead == math.inf:
        return score_anywhere(request._replace(prune=False), context)
    by_size = request.prior.by_size + lead * np.arange(len(request.prior.by_size))
    table = score_anywhere(request._replace(prior=request.prior._replace(by_size=by_size)), context)
    return build_table(table.variables, table.children(), table.masks, table.scores - lead * sizes(table.masks))


def _one_edge_away(data: Dataset, request: ScoringRequest, parents: Ints, context: RunContext) -> ScoreTable:
    """A network's families, and those with one parent more or less."""
    optional, families = request.rules.allowed & ~request.rules.required, []
    for child, own in enumerate(unpack(parents, len(parents))):
        for flags in (own, *(own ^ np.eye(len(own), dtype=bool)[optional[child]])):
            context.check()
            if len(members := np.flatnonzero(flags).tolist()) <= request.limits[child]:
                score = family_score(data, child, members, request.score) + request.prior.of_family(child, members)
                families += [(child, pack(flags), score)] * math.isfinite(score)
    children, masks, scores = map(np.array, zip(*families, strict=True))
    return build_table(len(parents), children, masks, scores)


def _families_of(table: ScoreTable, parents: Ints) -> Ints:
    return np.flatnonzero((table.masks == parents[table.children()]).all(axis=1))
