"""The best few equivalence classes."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from polybn._api.pipeline import Job
from polybn._api.unpruned import all_scores
from polybn._core.bitset import Ints, pack, sizes, unpack
from polybn._core.errors import whole_number
from polybn._core.public import public
from polybn._core.score_table import ScoreTable, build_table
from polybn._data.encoding import Data, Dataset
from polybn._formats.result_json import Status
from polybn._graph.constraints import Constraints
from polybn._parent_sets.distributed import score_anywhere
from polybn._parent_sets.max_parents import MaxParents
from polybn._parent_sets.request import ScoringRequest
from polybn._problem.build import make_request
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types, make_scores, read_input
from polybn._results.result import Result
from polybn._runtime.context import RunContext
from polybn._scores.base import ScoreOption
from polybn._scores.reference import family_score
from polybn._solver.components import single_component
from polybn._solver.search import Plan, Search, State
from polybn.lp._ilp.side_constraints import dominance_margins
from polybn.lp._ilp.top_k import Ranking, kth_gap

_MAX_CHANGES = 4


@public("polybn")
@dataclass(frozen=True, eq=False)
class TopClasses(Sequence[Result]):
    """A result for each class, best first. One is "optimal" when no class that is not before it scores higher.

    Attributes:
        status: "optimal" if the whole list is proved; else what ended the search.
    """

    _results: tuple[Result, ...]
    status: Status

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def log_bayes_factors(self) -> tuple[float, ...]:
        """Of the best class against each: the difference of their scores, without their log priors."""
        return tuple((self[0].score - self[0].log_prior) - (result.score - result.log_prior) for result in self)

    @property
    def bayes_factors(self) -> tuple[float, ...]:
        """How many times as likely the data are under the best class. Exact for a marginal likelihood such as BDeu,
        and approximate for BIC."""
        return tuple(math.exp(log) if log < 709 else math.inf for log in self.log_bayes_factors)

    def __repr__(self) -> str:
        lines = [f"{'rank':>4}{'score':>18}{'Bayes factor':>14}  {'status':<14}changes from the first"]
        for rank, (result, factor) in enumerate(zip(self, self.bayes_factors, strict=True), 1):
            changes = list(_changes(self[0], result))
            more = f" and {len(changes) - _MAX_CHANGES} more" * (len(changes) > _MAX_CHANGES)
            numbers = f"{rank:>4}{result.score:>18.6f}{factor:>14.4g}"
            lines.append(f"{numbers}  {result.status:<14}{', '.join(changes[:_MAX_CHANGES])}{more}".rstrip())
        ending = [f"The search ended early ({self.status}), so the list is not proved."] * (self.status != "optimal")
        return "\n".join(lines + ending)


def _changes(first: Result, other: Result) -> Iterator[str]:
    def marks(result: Result) -> dict[frozenset[object], str]:
        names = result._variables
        lines = {frozenset(e): "{} - {}".format(*sorted(e, key=names.index)) for e in result._undirected}
        return {frozenset(edge): "{} -> {}".format(*edge) for edge in result._edges} | lines

    old, new = marks(first), marks(other)
    yield from (f"with {mark}" for pair, mark in new.items() if pair not in old)
    yield from (f"without {mark}" for pair, mark in old.items() if pair not in new)
    yield from (f"now {mark}" for pair, mark in new.items() if old.get(pair, mark) != mark)


def top_classes(
    data: Data | LocalScores,
    *,
    k: int = 10,
    score: ScoreOption = None,
    max_parents: MaxParents = "auto",
    parent_prior: ParentPrior = "uniform",
    constraints: Constraints | None = None,
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    seed: int = 0,
) -> TopClasses:
    """Find the k best equivalence classes, each once, and prove their order. The options are those of `solve`.

    A class counts with its best DAG within the constraints. There are fewer than k results if there are no more
    classes, or if the run ends early. A table of local scores must not be pruned.
    """
    context = RunContext(
        time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor, seed=seed
    )
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    job = _RankingJob(data, options, context, whole_number("k", k, least=1))
    return job.ranked(job.results([Plan("auto")], progress)[0])


class _RankingJob(Job):
    """Finds the optimum as `solve` does, and then the runners-up."""

    def __init__(self, data: Data | LocalScores, options: ScoreOptions, context: RunContext, k: int) -> None:
        super().__init__(data, options, context)
        self.k, self.ended = k, False
        self.ranking: Ranking | None = None

    def _work(self, plans: list[Plan]) -> None:
        context = self.context
        self.source = source = read_input(self.data, self.options, context)
        if isinstance(source, Dataset):
            self.scores = make_scores(source, self.options, context)
        else:
            self.scores = all_scores(source, self.options, context, "the runners-up")
        if (score := self.scores._score) is not None and not score._equivalent:
            context.warn(
                "not-score-equivalent",
                f"The score {score} is not score equivalent, so a class counts with its best DAG.",
            )
        table = self.scores._table
        self.searches = [search := Search(table, self.scores.variables, plans[0])]
        with context.stage(search.plan.label):
            search.finish(context)
        if (state := search.state()).engine:
            parents = table.masks[state.choice]
            if isinstance(source, Dataset):
                with context.stage("scoring"):
                    table = _near_table(source, self.options, parents, self.k, context)
            with context.stage(search.plan.label):
                self._rank(table, _families_of(table, parents))
        self.ended = True

    def _rank(self, table: ScoreTable, best: Ints) -> None:
        behind = dominance_margins(table, [], self.context)
        kept = np.flatnonzero(behind <= kth_gap(table, best, self.k))
        self.table = table.subset(kept := np.union1d(kept, best))
        self.ranking = Ranking(single_component(self.table).table, behind[kept], np.searchsorted(kept, best), self.k)
        self.ranking.solve(self.context)

    def _describe(self) -> str:
        return f"{len(self.ranking.entries)} classes" if self.ranking else super()._describe()

    def ranked(self, first: Result) -> TopClasses:
        """The checked results, given that of the search for the optimum."""
        results, proved = [first], None
        if ranking := self.ranking:
            proved, bound, entries = ranking.proved_by, ranking.bound, ranking.entries
            self.scores, results = replace(self.scores, _table=self.table), []
            for entry in entries:
                choice, gap = np.array(entry.choice), 0.0 if proved else bound - entry.score
                engine = first.engine if not results else "ilp" if gap <= ranking.tolerance else None
                state = State(choice, float(self.table.scores[choice].sum()), 0.0 if engine else gap, engine)
                result = self._result(_Listed(self.searches[0], state, self.ended))
                results.append(result if results else replace(result, history=first.history))
        status: Any = "optimal" if proved else "memory_limit" if self.ended else self.context.stop_reason
        numbered = (replace(each, settings=each.settings | {"rank": rank}) for rank, each in enumerate(results, 1))
        return TopClasses(tuple(numbered), status)


def _near_table(data: Dataset, options: ScoreOptions, parents: Ints, k: int, context: RunContext) -> ScoreTable:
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


class _Listed(Search):
    """A class of the list, as `Job` reads a search."""

    def __init__(self, search: Search, state: State, ended: bool) -> None:
        self.plan, self._state, self.ended = search.plan, state, ended

    def state(self) -> State:
        return self._state

    def history(self) -> tuple[tuple[float, float, float], ...]:
        return ()
