"""From a table to checked results: what `solve` and `verify` share."""

import math
from collections.abc import Hashable
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from polybn._api.settings import settings_of
from polybn._check.network import check
from polybn._core.bitset import Flags, pack, unpack
from polybn._core.errors import OptionError
from polybn._core.score_table import ScoreTable
from polybn._data.encoding import Data
from polybn._graph.constraints import VariableIndex
from polybn._graph.cpdag import reversible_edges
from polybn._problem.local_scores import LocalScores, ScoreOptions, make_scores, read_input
from polybn._problem.options import binding_types
from polybn._results.result import Result
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise
from polybn._scores.base import UserScore
from polybn._scores.priors import log_prior
from polybn._scores.reference import family_score
from polybn._solver.search import Plan, Search


class Job:
    """Reads and scores once, and then searches with one method after another."""

    def __init__(self, data: Data | LocalScores, options: ScoreOptions, context: RunContext) -> None:
        self.data, self.options, self.context = data, options, context
        self.searches: list[Search] = []

    def results(self, plans: list[Plan], progress: bool | None) -> list[Result]:
        """A result for each plan."""
        supervise(lambda: self._work(plans), self.context, progress, self._describe)
        if not self.searches:
            raise stopped_early(self.context)
        with suppress(KeyboardInterrupt):  # the check is short, so a first Ctrl-C during it costs no result
            return [self._result(search) for search in self.searches]
        return [self._result(search) for search in self.searches]

    def _work(self, plans: list[Plan]) -> None:
        self.source = read_input(self.data, self.options, self.context)
        self.scores = make_scores(self.source, self.options, self.context)
        self.searches = [Search(self.scores._table, self.scores.variables, plan) for plan in plans]
        for search in self.searches:
            with self.context.stage(search.plan.label):
                search.finish(self.context)

    def _describe(self) -> str:
        for search in self.searches:
            if (state := search.state()).engine is None:
                return f"best {state.score:.3f}, gap {state.gap:.3f}"
        return ""

    def _result(self, search: Search) -> Result:
        context, scores, state = self.context, self.scores, search.state()
        times, checking = context.times_so_far(), RunContext(threads=1)
        with checking.stage("checking"):
            names, limits = scores.variables, scores._limits.tolist()
            members = unpack(scores._table.masks[state.choice], len(names))
            parents = {name: tuple(compress(names, flags)) for name, flags in zip(names, members, strict=True)}
            self.numbers, self.prior = VariableIndex(names), log_prior(scores._parent_prior, names)
            types = dict(zip(names, binding_types(scores._score, scores._types), strict=False))
            limit_of = dict(zip(names, limits, strict=True))
            score = check(parents, state.score, scores._constraints, limit_of, self._rescore, types)

            rules, counts = scores._rules(), members.sum(axis=1)
            turnable = rules.allowed & ~rules.required.T
            undirected = reversible_edges(
                [np.flatnonzero(flags).tolist() for flags in members], lambda tail, head: turnable[tail, head], limits
            )
        status: Any = "optimal" if state.engine else "memory_limit" if search.ended else context.stop_reason
        return Result(
            _variables=names,
            _edges=tuple((parent, child) for child in names for parent in parents[child]),
            _undirected=tuple((names[tail], names[head]) for tail, head in undirected),
            score=score,
            log_prior=math.fsum(self.prior.of_families(np.arange(len(names)), pack(members))),
            bound=score + state.gap,
            status=status,
            engine=state.engine,
            at_limit=tuple(compress(names, (counts == scores._limits) & (counts < rules.allowed.sum(axis=1)))),
            settings=search.plan.settings() | settings_of(scores, self.options, context),
            times={
                "reading": times["reading"],
                "scoring": times["scoring"],
                "search": times.get(search.plan.label, 0.0),
                **checking.times,
            },
            warnings=tuple(map(str, context.warnings)),
            types=dict(zip(names, scores._types, strict=False)),
            history=search.history(),
        )

    def _rescore(self, child: Hashable, parents: tuple[Hashable, ...]) -> float:
        """A family's score from the data if there is any, and else from the table as the user gave it."""
        source, numbers = self.source, self.numbers
        members = [numbers[name] for name in parents]
        prior = self.prior.of_family(numbers[child], members)
        if isinstance(source, LocalScores):
            listed = _listed_score(source._table, numbers[child], numbers.flags(parents))
            return listed + (0.0 if source._parent_prior == self.scores._parent_prior else prior)
        assert self.scores._score is not None
        score = family_score(source, numbers[child], members, self.scores._score) + prior
        if isinstance(self.scores._score, UserScore):
            before = _listed_score(self.scores._table, numbers[child], numbers.flags(parents))
            if not math.isclose(score, before, rel_tol=1e-11, abs_tol=1e-9):
                raise OptionError(
                    f"The score function gave {before - prior!r} and later {score - prior!r} for {child!r} with the "
                    f"parents {parents!r}. It must give the same family the same score, and leave the data as it is."
                )
        return score


def _listed_score(table: ScoreTable, child: int, parents: Flags) -> float:
    own = slice(*table.starts[child:][:2])
    return float(table.scores[own][(table.masks[own] == pack(parents)).all(axis=1)].max(initial=-np.inf))
