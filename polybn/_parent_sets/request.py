"""What scoring is asked for, and what it gives back."""

from collections.abc import Hashable
from typing import NamedTuple

import pandas as pd

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import OptionError
from polybn._data.limits import MAX_FAMILIES
from polybn._graph.constraints import ParentRules
from polybn._parent_sets.discrete.partition import Columns
from polybn._parent_sets.gaussian.regression import Measurements
from polybn._parent_sets.max_parents import count_families
from polybn._scores.base import Score
from polybn._scores.priors import Prior

Families = tuple[Ints, Ints, Floats]  # children, masks, scores

MEMORY_ADVICE = "Lower max_parents, rule out edges with constraints, or raise memory_limit."


class ScoringRequest(NamedTuple):
    """All families of `children` within the rules and limits or, with `prune`, those that beat their allowed subsets.

    The data is there in the forms that the score needs: `columns` for discrete children, `measurements` for continuous
    ones, or `frame` for a user's function. A request can be pickled, if that function can.
    """

    names: tuple[Hashable, ...]
    score: Score
    columns: Columns
    measurements: Measurements | None
    frame: pd.DataFrame | None
    rules: ParentRules
    limits: Ints
    prior: Prior
    prune: bool
    children: Ints

    @property
    def rows(self) -> int:
        return int(self.columns.weights.sum())

    def families(self, limits: Ints | None = None) -> int:
        """How many families the children have within the rules."""
        own = ParentRules(self.rules.allowed[self.children], self.rules.required[self.children])
        return count_families(own, (self.limits if limits is None else limits)[self.children])


def check_families(count: int) -> None:
    if count > MAX_FAMILIES:
        raise OptionError(
            f"There are more than {MAX_FAMILIES:,} families to score, which is the limit. Lower max_parents, or rule "
            "out edges with constraints."
        )
