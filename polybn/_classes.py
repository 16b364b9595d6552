"""The best few equivalence classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from polybn._base.run import Run, whole_number
from polybn._constraints import Constraints
from polybn._data.coding import Data
from polybn._job import Job
from polybn._methods import Plan, Search, State
from polybn._out.saved import Status
from polybn._result import Result
from polybn._scoring.limits import MaxParents
from polybn._scoring.scores import ScoreOption
from polybn._search.components import whole_part
from polybn._tables import LocalScores, Names, ParentPrior, ScoreOptions, Types, read_input
from polybn._unpruned import all_scores
from polybn.lp.linear import regrets
from polybn.lp.ranking import Ranking, contenders

_MOST_CHANGES = 4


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
            more = f" and {len(changes) - _MOST_CHANGES} more" * (len(changes) > _MOST_CHANGES)
            numbers = f"{rank:>4}{result.score:>18.6f}{factor:>14.4g}"
            lines.append(f"{numbers}  {result.status:<14}{', '.join(changes[:_MOST_CHANGES])}{more}".rstrip())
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
    progress: bool | None = None,
    seed: int = 0,
) -> TopClasses:
    """Find the k best equivalence classes, each once, and prove their order. The options are those of `solve`.

    A class counts with its best DAG within the constraints. There are fewer than k results if there are no more
    classes, or if the run ends early. All parent sets within `max_parents` are scored, so a table of local scores must
    not be pruned.
    """
    run = Run(time_limit=time_limit, memory_limit=memory_limit, threads=threads, seed=seed)
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    job = _RankingJob(data, options, run, whole_number("k", k, least=1))
    return job.ranked(job.results([Plan("auto")], progress)[0])


class _RankingJob(Job):
    """Finds the optimum as `solve` does, and then the runners-up."""

    def __init__(self, data: Data | LocalScores, options: ScoreOptions, run: Run, k: int) -> None:
        super().__init__(data, options, run)
        self.k, self.ended = k, False
        self.ranking: Ranking | None = None

    def _work(self, plans: list[Plan]) -> None:
        run, self.source = self.run, read_input(self.data, self.options, self.run)
        every = all_scores(self.source, self.options, run, "the runners-up")
        if every._score is not None and not every._score._equivalent:
            run.warnings.append(
                f"The score {every._score} is not score equivalent, so a class counts with its best DAG."
            )
        with run.stage("scoring"):
            behind = regrets(every._table, [], run)
            useful = np.flatnonzero(behind < 0)
        self.scores = replace(every, _table=every._table.subset(useful))
        self.searches = [search := Search(self.scores._table, every.variables, plans[0])]
        with run.stage(search.plan.label):
            search.finish(run)
            if (state := search.state()).engine:
                kept = contenders(every._table, behind, useful[state.choice], self.k)
                self.table, best = every._table.subset(kept), np.searchsorted(kept, useful[state.choice])
                self.ranking = Ranking(whole_part(self.table).table, behind[kept], best, self.k)
                self.ranking.solve(run)
        self.ended = True

    def _describe(self) -> str:
        return f"{len(self.ranking.entries)} classes" if self.ranking else super()._describe()

    def ranked(self, first: Result) -> TopClasses:
        """The checked results, given that of the search for the optimum."""
        results, proved = [first], None
        if ranking := self.ranking:
            proved, bound, entries = ranking.prover, ranking.bound, ranking.entries
            self.scores, results = replace(self.scores, _table=self.table), []
            for entry in entries:
                choice, gap = np.array(entry.choice), 0.0 if proved else bound - entry.score
                engine = first.engine if not results else "ilp" if gap <= ranking.tolerance else None
                state = State(choice, float(self.table.scores[choice].sum()), 0.0 if engine else gap, engine)
                result = self._result(_Listed(self.searches[0], state, self.ended))
                results.append(result if results else replace(result, history=first.history))
        status: Any = "optimal" if proved else "memory_limit" if self.ended else self.run.stop_reason
        numbered = (replace(each, settings=each.settings | {"rank": rank}) for rank, each in enumerate(results, 1))
        return TopClasses(tuple(numbered), status)


class _Listed(Search):
    """A class of the list, as `Job` reads a search."""

    def __init__(self, search: Search, state: State, ended: bool) -> None:
        self.plan, self._state, self.ended = search.plan, state, ended

    def state(self) -> State:
        return self._state

    def history(self) -> tuple[tuple[float, float, float], ...]:
        return ()
