"""The anytime search under ancestral constraints.

The search itself knows only rules on single edges. So it first runs without the paths. `implying_rules` then finds
rules near its network that imply the constraints, and it runs again within those. That step is repeated with other
routes until it no longer helps.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack, unpack
from polybn._data.dataset import Dataset
from polybn._graph.ancestral import descendants
from polybn._graph.constraints import ParentRules
from polybn._problem.problem import Specification
from polybn._runtime.context import RunContext
from polybn._scores.reference import family_score
from polybn._solver.anytime.search import AnytimeSearch, Best
from polybn._solver.path_repair import implying_rules

_FIRST_SLICE, _GROWTH = 0.25, 4  # the free search is repaired after each slice of deterministic time
_REPAIRS = 8  # the best of this many sets of rules is searched
_STALL_SEARCHES = 3


class PathHeuristic:
    """It is used like an `AnytimeSearch`. `best.score` is -inf for as long as no feasible network is known."""

    def __init__(self, dataset: Dataset, problem: Specification, rules: ParentRules, context: RunContext) -> None:
        self.on_improvement: Callable[[], None] = lambda: None
        self.dataset, self.problem, self.rules, self.context = dataset, problem, rules, context
        self.rng, self.work = np.random.default_rng(context.seed), 0.0
        self.best = Best(pack(rules.required), -math.inf)
        self._family_score = functools.cache(self._score_family)
        self._repair(rules.required, np.zeros(rules.required.shape))
        self._schedule = self._steps()

    def offer(self, parents: Ints) -> None:
        """Take a network that was found elsewhere. It must be acyclic, and keep the rules and the limits."""
        self._publish(Best(parents, self._total(unpack(parents, len(parents)))))

    def run(self, work: float = math.inf) -> bool:
        """Search for about `work` deterministic seconds, or until the search stalls. Return whether it stalled."""
        end = self.work + work
        while self.work < end:
            if next(self._schedule):
                return True
        return False

    def _steps(self) -> Iterator[bool]:
        """Do a little work before each yield, and yield whether the search has stalled."""
        free, due = self._search_within(self.rules), _FIRST_SLICE
        while not self._advance(free):
            if free.work >= due:
                self._repair_network(free.best.parents)
                due *= _GROWTH
            yield False
        start, failures = free.best.parents, 0
        while True:
            before = self.best.score
            if before < free.best.score and (found := self._repair_network(start)):
                search = self._search_within(found[0])
                search.offer(pack(found[1]))
                while not self._advance(search):
                    yield False
            failures = 0 if self.best.score > before else failures + 1
            start = self.best.parents if failures % 2 == 0 else free.best.parents
            yield failures >= _STALL_SEARCHES

    def _search_within(self, rules: ParentRules) -> AnytimeSearch:
        problem = self.problem
        assert problem.score is not None
        return AnytimeSearch(self.dataset, problem.score, rules, problem.limits, problem.prior, self.context)

    def _advance(self, search: AnytimeSearch) -> bool:
        before = search.work
        stalled = search.run(_FIRST_SLICE / _GROWTH)
        self.work += search.work - before
        self._publish(search.best)
        return stalled

    def _publish(self, found: Best) -> None:
        if found.score > self.best.score + 1e-7 and self.problem.paths.hold(unpack(found.parents, len(found.parents))):
            self.best = found
            self.on_improvement()

    def _repair_network(self, parents: Ints) -> tuple[ParentRules, Flags] | None:
        edges = unpack(parents, len(parents))
        return self._repair(edges, self._edge_values(edges))

    def _repair(self, edges: Flags, values: Floats) -> tuple[ParentRules, Flags] | None:
        """Return the rules whose first network is the best of several tries, and that network."""
        problem, best, best_score = self.problem, None, -math.inf
        for noise in np.linspace(0.1, 1.0, _REPAIRS):
            found = implying_rules(problem.paths, self.rules, problem.limits, edges, values, self.rng, noise)
            if found and (score := self._total(found[1])) > best_score:
                best, best_score = found, score
                self._publish(Best(pack(found[1]), score))
        return best

    def _edge_values(self, edges: Flags) -> Floats:
        """Return how much each edge adds to its child's score. Only those that a repair may well use are scored.

        These are the edges near the ends of each constraint, their reverses, and the new edges that would complete a
        required path in one step from its source or into its target. Any other counts as the worst of these.
        """
        paths, near, wanted = self.problem.paths, np.zeros(len(edges), dtype=bool), np.zeros_like(edges)
        for source, target in (*paths.required, *paths.forbidden):
            after, before = descendants(edges, source), descendants(edges.T, target)
            near |= after | before
            if (source, target) in paths.required and not after[target]:
                wanted[before, source] = wanted[target, after] = True
        own = edges & (near | near[:, None])
        wanted = (wanted | own | own.T) & self.rules.allowed
        values = np.zeros(edges.shape)
        for child, parent in np.argwhere(wanted).tolist():
            family = frozenset(np.flatnonzero(edges[child]).tolist())
            with_it = self._family_score(child, family | {parent})
            values[child, parent] = with_it - self._family_score(child, family - {parent})
        values[np.isnan(values)] = -math.inf
        return np.where(wanted, values, values.min(initial=0.0, where=np.isfinite(values)))

    def _total(self, edges: Flags) -> float:
        families = (frozenset(np.flatnonzero(flags).tolist()) for flags in edges)
        return math.fsum(self._family_score(child, parents) for child, parents in enumerate(families))

    def _score_family(self, child: int, parents: frozenset[int]) -> float:
        problem, members = self.problem, sorted(parents)
        assert problem.score is not None
        self.context.check()
        return family_score(self.dataset, child, members, problem.score) + problem.prior.of_family(child, members)
