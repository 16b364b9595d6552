"""Searches for which ordinary pruning is not sound, and the first of them: `solve` under a user's inequalities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polybn._base.bits import sizes
from polybn._base.errors import CheckError, ConstraintError, MemoryLimitError, OptionError, StoppedError
from polybn._base.run import Run
from polybn._data.coding import CodedData, Data
from polybn._job import Job
from polybn._methods import Plan, Search
from polybn._result import Result
from polybn._scoring.limits import count_families
from polybn._tables import LocalScores, ScoreOptions, make_scores, read_input
from polybn.lp.inequality import Inequality
from polybn.lp.linear import Linear, Side, linear_rows, regrets, side_of
from polybn.lp.restricted import Restricted, solve_restricted
from polybn.lp.vectors import trusted


def all_scores(source: CodedData | LocalScores, options: ScoreOptions, run: Run, purpose: str) -> LocalScores:
    """The table without pruning. One that is known to be pruned is refused, and a file that seems so gets a warning."""
    if isinstance(source, LocalScores) and source.pruned:
        raise OptionError(
            f"This table is pruned, and may lack parent sets that {purpose} need. Give the data, or make the table "
            "with prune=False."
        )
    scores = make_scores(source, options, run, prune=False)
    if scores.pruned is None:
        largest = np.maximum.reduceat(sizes(scores._table.masks), scores._table.starts[:-1]).max()
        if len(scores) < count_families(scores._rules(), np.minimum(scores._limits, largest)):
            run.warnings.append(
                f"The score file seems pruned, and may lack parent sets that {purpose} need. The answer holds only "
                "for the parent sets in the file."
            )
    return scores


def scores_under(
    source: CodedData | LocalScores, inequalities: Sequence[Inequality], options: ScoreOptions, run: Run
) -> tuple[LocalScores, list[Linear]]:
    """The table pruned as far as the inequalities allow, and their rows."""
    rows = linear_rows(inequalities, source.variables if isinstance(source, LocalScores) else source.names)
    if all(row.monotone for row in rows):
        scores = make_scores(source, options, run)
    else:
        scores = all_scores(source, options, run, "the inequalities")
    with run.stage("scoring"):
        table = scores._table.subset(np.flatnonzero(regrets(scores._table, rows, run) < 0))
        return replace(scores, _table=table), rows


class RestrictedSearch(Search):
    def __init__(self, scores: LocalScores, plan: Plan, side: Side) -> None:
        super().__init__(scores._table, scores.variables, plan)
        part = self.parts[0][0]
        self.standing = Restricted(part.table, side, self._record)
        self.parts, self.complete = [(part, self.standing)], False

    def finish(self, run: Run) -> None:
        self._record()
        run.report(f"searching {self.table.variables} variables")
        self.complete = solve_restricted(self.standing, run, self.plan.formulation == "imset")
        self.ended = True

    def _record(self) -> None:
        if self.standing.found:
            super()._record()


class RestrictedJob(Job):
    """Takes one plan."""

    def __init__(
        self, data: Data | LocalScores, options: ScoreOptions, run: Run, inequalities: Sequence[Inequality]
    ) -> None:
        super().__init__(data, options, run)
        self.inequalities = inequalities

    def _work(self, plans: list[Plan]) -> None:
        self.source = read_input(self.data, self.options, self.run)
        self.scores, rows = scores_under(self.source, self.inequalities, self.options, self.run)
        self.search = RestrictedSearch(self.scores, plans[0], side_of(rows, self.scores._table, self.run))
        self.searches = [self.search]
        with self.run.stage(plans[0].label):
            self.search.finish(self.run)

    def _describe(self) -> str:
        return super()._describe() if self.searches and self.search.standing.found else ""

    def _result(self, search: Search) -> Result:
        if not self.search.standing.found:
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
        interrupted = self.run.stop_reason == "interrupted"
        return StoppedError(
            f"{'Ctrl-C' if interrupted else 'The time limit'} stopped the search {missing}.", interrupted
        )
