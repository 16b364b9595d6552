"""From a table to a checked result."""

import math
from collections.abc import Hashable
from contextlib import suppress
from itertools import compress
from typing import Any, Literal

import numpy as np

from polybn._base.bits import pack, unpack
from polybn._base.errors import unknown
from polybn._base.run import Run
from polybn._checker import check
from polybn._constraints import Constraints, Numbering, parent_rules
from polybn._cpdag import reversible_edges
from polybn._data.coding import CodedData, Data
from polybn._methods import METHODS, Search
from polybn._result import Result
from polybn._scoring.definition import family_score
from polybn._scoring.limits import MaxParents, size_prior
from polybn._scoring.scores import Score
from polybn._supervise import stopped_early, supervise
from polybn._tables import LocalScores, ScoreOptions, make_scores, read_input


def solve(
    data: Data | LocalScores,
    *,
    method: Literal["auto", "dp", "ilp"] = "auto",
    score: str | Score | None = None,
    max_parents: MaxParents = "auto",
    parent_prior: str = "uniform",
    constraints: Constraints | None = None,
    missing: str = "error",
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    seed: int = 0,
) -> Result:
    """Find the Bayesian network with the highest score, and prove that it is the best.

    Args:
        data: A data frame, an array, the path of a CSV, TSV or .jkl file, or a table of local scores.
        method: "dp" for dynamic programming over subsets, "ilp" for branch and cut, "auto" for whichever is faster.
        score: "bic" (the default), "aic", "bdeu", "k2", or an object such as `BDeu(ess=10)`.
        max_parents: A number, a mapping per variable, None for no limit, or "auto" for the largest that is cheap.
        parent_prior: "uniform", or "size" for the weight 1 / C(n - 1, number of parents).
        constraints: What is known about the edges.
        missing: "error", "drop" to leave out incomplete rows, or "category" to make missing a level.
        time_limit: Seconds. When they are up, or on Ctrl-C, the result is the best network so far with a true bound.
        memory_limit: Bytes, or a text such as "4GiB". The default is the memory that is free.
        threads: The default is one for each core. The network does not depend on it.
        progress: Whether to report on standard error. The default is to do so on a terminal.
        seed: For the heuristics. It can change the time, and which of several equally good networks is returned.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    run = Run(time_limit=time_limit, memory_limit=memory_limit, threads=threads, seed=seed)
    job = Job(data, ScoreOptions(score, max_parents, parent_prior, constraints, missing), run)
    return job.results([(method, True)], progress)[0]


class Job:
    """Reads and scores once, and then searches with one method after another."""

    def __init__(self, data: Data | LocalScores, options: ScoreOptions, run: Run) -> None:
        self.data, self.options, self.run = data, options, run
        self.searches: list[Search] = []

    def results(self, plan: list[tuple[str, bool]], progress: bool | None) -> list[Result]:
        """A result for each (method, whether it may split the table)."""
        supervise(lambda: self._work(plan), self.run, progress, self._describe)
        if not self.searches:
            raise stopped_early(self.run)
        with suppress(KeyboardInterrupt):  # the check is short, so a first Ctrl-C during it costs no result
            return [self._result(search) for search in self.searches]
        return [self._result(search) for search in self.searches]

    def _work(self, plan: list[tuple[str, bool]]) -> None:
        self.source = read_input(self.data, self.options, self.run)
        self.scores = make_scores(self.source, self.options, self.run)
        self.searches = [Search(self.scores._table, method, splitting) for method, splitting in plan]
        for search in self.searches:
            with self.run.stage(search.method):
                search.finish(self.run)

    def _describe(self) -> str:
        for search in self.searches:
            if (state := search.state()).engine is None:
                return f"best {state.score:.3f}, gap {state.gap:.3f}"
        return ""

    def _result(self, search: Search) -> Result:
        run, scores, state = self.run, self.scores, search.state()
        times, checking = run.times_so_far(), Run(threads=1)
        with checking.stage("checking"):
            names, limits = scores.variables, scores._limits.tolist()
            members = unpack(scores._table.masks[state.choice], len(names))
            parents = {name: tuple(compress(names, flags)) for name, flags in zip(names, members, strict=True)}
            self.numbers, self.prior = Numbering(names), size_prior(scores._parent_prior, len(names))
            score = check(
                parents, state.score, scores._constraints, dict(zip(names, limits, strict=True)), self._rescore
            )

            rules, counts = parent_rules(scores._constraints, names), members.sum(axis=1)
            turnable = rules.allowed & ~rules.required.T
            undirected = reversible_edges(
                [np.flatnonzero(flags).tolist() for flags in members], lambda tail, head: turnable[tail, head], limits
            )
        status: Any = "optimal" if state.engine else "memory_limit" if search.ended else run.stop_reason
        return Result(
            _variables=names,
            _edges=tuple((parent, child) for child in names for parent in parents[child]),
            _undirected=tuple((names[tail], names[head]) for tail, head in undirected),
            score=score,
            log_prior=math.fsum(self.prior[counts]),
            bound=score + state.gap,
            status=status,
            engine=state.engine,
            at_limit=tuple(compress(names, (counts == scores._limits) & (counts < rules.allowed.sum(axis=1)))),
            settings=self._settings(search.method),
            times={
                "reading": times["reading"],
                "scoring": times["scoring"],
                "search": times.get(search.method, 0.0),
                **checking.times,
            },
            warnings=tuple(run.warnings),
        )

    def _rescore(self, child: Hashable, parents: tuple[Hashable, ...]) -> float:
        """A family's score from the data if there is any, and else from the table as the user gave it."""
        source, numbers, prior = self.source, self.numbers, float(self.prior[len(parents)])
        if isinstance(source, CodedData):
            assert self.scores._score is not None
            return family_score(source, numbers[child], [numbers[name] for name in parents], self.scores._score) + prior
        own = slice(*source._table.starts[numbers[child] :][:2])
        matches = (source._table.masks[own] == pack(numbers.flags(parents))).all(axis=1)
        listed = float(source._table.scores[own][matches].max(initial=-np.inf))
        return listed + (0.0 if source._parent_prior == self.scores._parent_prior else prior)

    def _settings(self, method: str) -> dict[str, Any]:
        scores, run = self.scores, self.run
        limits = [None if limit == len(scores.variables) - 1 else limit for limit in scores._limits.tolist()]
        return {
            "method": method,
            "score": None if scores._score is None else str(scores._score),
            "max_parents": limits[0] if len(set(limits)) == 1 else dict(zip(scores.variables, limits, strict=True)),
            "parent_prior": scores._parent_prior,
            "constraints": scores._constraints,
            "missing": self.options.missing,
            "time_limit": run.time_limit,
            "memory_limit": run.memory_limit,
            "threads": run.threads,
            "seed": run.seed,
        }
