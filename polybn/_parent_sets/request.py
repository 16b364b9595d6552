"""The input and the output of scoring."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import MemoryLimitError, OptionError
from polybn._core.units import format_bytes
from polybn._data.dataset import Dataset
from polybn._data.limits import MAX_FAMILIES
from polybn._graph.constraints import ParentRules
from polybn._parent_sets.columns import Columns, list_columns
from polybn._parent_sets.max_parents import MaxParents, count_families, parent_limits
from polybn._parent_sets.measurements import Measurements, measure
from polybn._parent_sets.regression_cost import seconds_per_family
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import SCORING_SECONDS_PER_ROW
from polybn._scores.base import Formula, NoEvidence, NormalWishart, Score
from polybn._scores.gaussian import check_varying
from polybn._scores.glm import GLM
from polybn._scores.priors import Prior

Families = tuple[Ints, Ints, Floats]  # children, parent masks, scores

MEMORY_ADVICE = "Lower max_parents, rule out edges with constraints, or raise memory_limit."
_ROWS_PER_CALL = 10**6  # for max_parents="auto", an uncompiled local score costs as much as counting this many rows
_GLM_PATIENCE = 8  # max_parents="auto" gives regressions this many times the time of counting


class ScoringRequest(NamedTuple):
    """Which families to score, and the data in the forms that the score needs. It can be pickled if the score can.

    Attributes:
        formula: The score's compiled formula, if it has one.
        columns: The data for discrete children.
        measurements: The data for continuous children, if there are any and the score has a formula.
        data: The data for `score.local_score`, if the score has no formula.
        limits: The most parents of each variable.
        prune: Whether to keep only the parent sets that score higher than all their allowed subsets.
        children: The variables whose families are wanted.
        experiment: The data, if it has interventions. The forms above are then those of all rows, and serve only to
            estimate the work. `split_by_rows` gives the requests that can be scored.
    """

    names: tuple[Hashable, ...]
    score: Score
    formula: Formula | NormalWishart | None
    columns: Columns
    measurements: Measurements | None
    data: Dataset | None
    rules: ParentRules
    limits: Ints
    prior: Prior
    prune: bool
    children: Ints
    experiment: Dataset | None

    @property
    def rows(self) -> float:
        """The sum of the rows' weights."""
        return float(self.columns.weights.sum())

    @property
    def counts_only(self) -> bool:
        """Whether the counting kernels score every family."""
        return self.data is None and self.measurements is None

    @property
    def by_regressions(self) -> bool:
        """Whether the kernels of the score `glm` score every family. They read `data`."""
        return self.formula is None and isinstance(self.score, GLM)

    def families(self, limits: Ints | None = None) -> int:
        """Count the children's families within the rules and limits, before pruning."""
        own = ParentRules(self.rules.allowed[self.children], self.rules.required[self.children])
        return count_families(own, (self.limits if limits is None else limits)[self.children])


def build_request(
    data: Dataset, score: Score, rules: ParentRules, max_parents: MaxParents, prior: Prior, prune: bool
) -> ScoringRequest:
    """Make the request for all variables."""
    rules, forms = informative_rules(data, rules), _data_forms(data, score)
    if forms.formula is None and isinstance(score, GLM):
        work_per_family = round(seconds_per_family(data, prune) / SCORING_SECONDS_PER_ROW / _GLM_PATIENCE)
    elif forms.formula is None:
        work_per_family = _ROWS_PER_CALL
    elif forms.measurements is not None:
        work_per_family = len(forms.measurements.factor) if data.continuous.all() else data.rows
    else:
        work_per_family = len(forms.columns.weights)
    limits = parent_limits(max_parents, data.names, rules, work_per_family)
    experiment = None if data.intervened is None else data
    return ScoringRequest(data.names, score, *forms, rules, limits, prior, prune, np.arange(len(limits)), experiment)


def informative_rules(data: Dataset, rules: ParentRules) -> ParentRules:
    """Rule out the edges that the data says nothing about, unless they are required.

    These are the edges of a column with one level, and the edges into a variable that was set in every row.
    """
    varying = (data.levels > 1) | data.continuous
    observed = varying if data.intervened is None else varying & ~data.intervened.all(axis=1)
    return ParentRules(rules.allowed & varying & observed[:, None] | rules.required, rules.required)


def split_by_rows(request: ScoringRequest) -> Iterator[ScoringRequest]:
    """Yield a request without interventions for each group of children that have the same rows."""
    if (experiment := request.experiment) is None:
        yield request
        return
    groups = experiment.row_groups[request.children]
    for group in np.unique(groups):
        children = request.children[groups == group]
        own = experiment.for_child(children[0])
        score = request.score if own.rows else NoEvidence()
        forms = _data_forms(own if own.rows else experiment, score)
        if isinstance(forms.formula, Formula):
            check_varying(own, children[own.continuous[children]].tolist())
        yield request._replace(score=score, children=children, experiment=None, **forms._asdict())


class _DataForms(NamedTuple):
    """The fields of a `ScoringRequest` that depend on the rows, in the same order."""

    formula: Formula | NormalWishart | None
    columns: Columns
    measurements: Measurements | None
    data: Dataset | None


def _data_forms(data: Dataset, score: Score) -> _DataForms:
    formula, columns = score.formula(data), list_columns(data)
    if formula is None:
        return _DataForms(None, columns, None, data)
    return _DataForms(formula, columns, measure(data, formula) if data.continuous.any() else None, None)


class TooManyFamiliesError(OptionError):
    """The parent limit is too high for all families to be scored."""


def check_families(count: int) -> None:
    """Raise an OptionError if there are too many families to score."""
    if count > MAX_FAMILIES:
        raise TooManyFamiliesError(
            f"There are more than {MAX_FAMILIES:,} families to score, which is the limit. Lower max_parents, or rule "
            "out edges with constraints."
        )


def check_memory(context: RunContext, known_need: int, what: str, advice: str = MEMORY_ADVICE) -> None:
    """Raise a MemoryLimitError if the part of the need that is known so far is over the limit."""
    if known_need > context.memory_limit:
        raise MemoryLimitError(
            f"{what} needs more than {format_bytes(known_need)} of memory, and {format_bytes(context.memory_limit)} "
            f"may be used. The whole need depends on how much is pruned, and can be far larger. {advice}"
        )
