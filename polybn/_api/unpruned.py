"""Searches for which ordinary pruning is not sound, and the first of them: `solve` under a user's inequalities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polybn._api.pipeline import Job
from polybn._core.bitset import sizes
from polybn._core.errors import CheckError, ConstraintError, MemoryLimitError, OptionError, StoppedError
from polybn._data.encoding import Data, Dataset
from polybn._parent_sets.max_parents import count_families
from polybn._problem.local_scores import LocalScores, ScoreOptions, make_scores, read_input
from polybn._results.result import Result
from polybn._runtime.context import RunContext
from polybn._solver.search import Plan, Search
from polybn.lp._ilp.constrained import Restricted, solve_restricted
from polybn.lp._ilp.side_constraints import LinearConstraint, SideConstraints, dominance_margins, linear_rows, side_of
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.vectors import trusted


def all_scores(source: Dataset | LocalScores, options: ScoreOptions, context: RunContext, purpose: str) -> LocalScores:
    """The table without pruning. One that is known to be pruned is refused, and a file that seems so gets a warning."""
    if isinstance(source, LocalScores) and source.pruned:
        raise OptionError(
            f"This table is pruned, and may lack parent sets that {purpose} need. Give the data, or make the table "
            "with prune=False."
        )
    scores = make_scores(source, options, context, prune=False)
    if scores.pruned is None:
        largest = np.maximum.reduceat(sizes(scores._table.masks), scores._table.starts[:-1]).max()
        if len(scores) < count_families(scores._rules(), np.minimum(scores._limits, largest)):
            context.warn(
                "pruned-scores",
                f"The score file seems pruned, and may lack parent sets that {purpose} need. The answer holds only "
                "for the parent sets in the file.",
            )
    return scores


def scores_under(
    source: Dataset | LocalScores, inequalities: Sequence[Inequality], options: ScoreOptions, context: RunContext
) -> tuple[LocalScores, list[LinearConstraint]]:
    """The table pruned as far as the inequalities allow, and their rows."""
    rows = linear_rows(inequalities, source.variables if isinstance(source, LocalScores) else source.names)
    if all(row.monotone for row in rows):
        scores = make_scores(source, options, context)
    else:
        scores = all_scores(source, options, context, "the inequalities")
    with context.stage("scoring"):
        table = scores._table.subset(np.flatnonzero(dominance_margins(scores._table, rows, context) < 0))
        return replace(scores, _table=table), rows


class RestrictedSearch(Search):
    def __init__(self, scores: LocalScores, plan: Plan, side: SideConstraints) -> None:
        super().__init__(scores._table, scores.variables, plan)
        part = self.parts[0][0]
        self.constrained = Restricted(part.table, side, self._record)
        self.parts, self.complete = [(part, self.constrained)], False

    def finish(self, context: RunContext) -> None:
        self._record()
        context.report(f"searching {self.table.variables} variables")
        self.complete = solve_restricted(self.constrained, context, self.plan.formulation == "imset")
        self.ended = True

    def _record(self) -> None:
        if self.constrained.found:
            super()._record()


class RestrictedJob(Job):
    """Takes one plan."""

    def __init__(
        self, data: Data | LocalScores, options: ScoreOptions, context: RunContext, inequalities: Sequence[Inequality]
    ) -> None:
        super().__init__(data, options, context)
        self.inequalities = inequalities

    def _work(self, plans: list[Plan]) -> None:
        self.source = read_input(self.data, self.options, self.context)
        self.scores, rows = scores_under(self.source, self.inequalities, self.options, self.context)
        self.search = RestrictedSearch(self.scores, plans[0], side_of(rows, self.scores._table, self.context))
        self.searches = [self.search]
        with self.context.stage(plans[0].label):
            self.search.finish(self.context)

    def _describe(self) -> str:
        return super()._describe() if self.searches and self.search.constrained.found else ""

    def _result(self, search: Search) -> Result:
        if not self.search.constrained.found:
            raise self._no_network()
        result = super()._result(search)
        names = result._variables
        families = [(name, frozenset(parent for parent, child in result._edges if child == name)) for name in names]
        for inequality in self.inequalities:
            if not inequality.holds(trusted(dict.fromkeys(families, 1), "family", names)):
                raise CheckError(f"The network found violates {inequality}. This is a bug in polybn.")
        return result

    def _no_network(self) -> Exception:
        if self.search.complete:
            return ConstraintError("No acyclic network within the constraints and max_parents meets the inequalities.")
        missing = "before it had a network that meets the inequalities"
        if self.search.ended:
            return MemoryLimitError(f"The search reached the memory limit {missing}. Lower max_parents.")
        interrupted = self.context.stop_reason == "interrupted"
        return StoppedError(
            f"{'Ctrl-C' if interrupted else 'The time limit'} stopped the search {missing}.", interrupted
        )
