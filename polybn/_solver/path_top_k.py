"""The k best equivalence classes under ancestral constraints.

Equivalent DAGs have different paths, so a class counts with its best feasible DAG. Each search finds the best feasible
DAG outside the classes that are listed already.
"""

import numpy as np

from polybn._core.bitset import pack, unpack
from polybn._data.dataset import Dataset
from polybn._problem.build import build_problem
from polybn._problem.completeness import require_unpruned
from polybn._problem.equivalence import with_context_variables
from polybn._problem.options import ProblemOptions
from polybn._problem.problem import Problem
from polybn._runtime.context import RunContext
from polybn._solver.ancestral import PathSearch
from polybn._solver.base import Plan
from polybn._solver.search import SearchOutcome, unproved_status
from polybn._solver.top_k import warn_unless_equivalent
from polybn.lp._ilp.top_k import different_from


class PathTopKSearch:
    """It is used like a `TopKSearch`."""

    def __init__(self, source: Dataset | Problem, options: ProblemOptions, k: int, context: RunContext) -> None:
        self.problem, self.k = build_problem(source, options, context, prune=False), k
        require_unpruned(self.problem, "the runners-up", context)
        warn_unless_equivalent(self.problem, context)
        self.table = with_context_variables(self.problem.table, self.problem.study.row_groups)
        self.searches = [PathSearch(self.table, self.problem.paths, Plan("auto"))]
        self.ended = self.proved = False

    def run(self, context: RunContext) -> None:
        """Search until the list is proved, or the memory limit is reached."""
        table, listed = self.table, []
        while True:
            search = self.searches[-1]
            search.run(context)
            if not (search.has_incumbent and (outcome := search.outcome(context)).proved_by):
                self.proved = search.is_infeasible
                break
            listed.append(np.flatnonzero((table.masks == outcome.parents[table.children()]).all(axis=1)))
            if len(listed) == self.k:
                self.proved = True
                break
            others = different_from(table, np.arange(table.families), listed)
            self.searches.append(PathSearch(table, self.problem.paths, Plan("auto"), inequalities=others))
        self.ended = True

    def describe(self) -> str:
        """Return the text for the progress line."""
        return f"{len(self.searches) - 1} classes"

    def outcomes(self, context: RunContext) -> tuple[list[SearchOutcome], str]:
        """Return an outcome for each class, best first, and the status of the whole list."""
        status = "optimal" if self.proved else unproved_status(self.ended, context)
        first, *later = self.searches
        outcomes = [first.outcome(context)]
        outcomes += [search.outcome(context)._replace(history=()) for search in later if search.has_incumbent]
        return [self._without_context_variables(outcome) for outcome in outcomes], status

    def _without_context_variables(self, outcome: SearchOutcome) -> SearchOutcome:
        count = len(self.problem.names)
        assert outcome.family_scores is not None
        parents = pack(unpack(outcome.parents[:count], count))
        return outcome._replace(parents=parents, family_scores=outcome.family_scores[:count])
