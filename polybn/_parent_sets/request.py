"""The input and the output of scoring."""

from collections.abc import Hashable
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
from polybn._runtime.context import RunContext
from polybn._scores.base import Formula, NormalWishart, Score
from polybn._scores.priors import Prior

Families = tuple[Ints, Ints, Floats]  # children, parent masks, scores

MEMORY_ADVICE = "Lower max_parents, rule out edges with constraints, or raise memory_limit."
_ROWS_PER_CALL = 10**6  # for max_parents="auto", an uncompiled local score costs as much as counting this many rows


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

    @property
    def rows(self) -> int:
        """The number of rows in the data."""
        return int(self.columns.weights.sum())

    @property
    def counts_only(self) -> bool:
        """Whether the counting kernels score every family."""
        return self.data is None and self.measurements is None

    def families(self, limits: Ints | None = None) -> int:
        """Count the children's families within the rules and limits, before pruning."""
        own = ParentRules(self.rules.allowed[self.children], self.rules.required[self.children])
        return count_families(own, (self.limits if limits is None else limits)[self.children])


def build_request(
    data: Dataset, score: Score, rules: ParentRules, max_parents: MaxParents, prior: Prior, prune: bool
) -> ScoringRequest:
    """Make the request for all variables. A column with one level gets no edges except those that are required."""
    varying = (data.levels > 1) | data.continuous
    rules = ParentRules(rules.allowed & varying & varying[:, None] | rules.required, rules.required)
    formula, columns, measurements = score.formula(data), list_columns(data), None
    if formula is None:
        work_per_family = _ROWS_PER_CALL
    elif data.continuous.any():
        measurements = measure(data, formula)
        work_per_family = len(measurements.factor) if data.continuous.all() else data.rows
    else:
        work_per_family = len(columns.weights)
    limits = parent_limits(max_parents, data.names, rules, work_per_family)
    kept, children = data if formula is None else None, np.arange(len(limits))
    return ScoringRequest(
        data.names, score, formula, columns, measurements, kept, rules, limits, prior, prune, children
    )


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
