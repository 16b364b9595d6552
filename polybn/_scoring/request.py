"""What scoring is asked for, and what it gives back."""

from typing import NamedTuple

from polybn._base.bits import Floats, Ints
from polybn._constraints import ParentRules
from polybn._scoring.cells import Columns
from polybn._scoring.scores import Formula

Families = tuple[Ints, Ints, Floats]  # children, masks, scores

WAYS_OUT = "Lower max_parents, rule out edges with constraints, or raise memory_limit."


class Request(NamedTuple):
    """All families within the rules and limits or, with `prune`, those that beat their allowed subsets."""

    columns: Columns
    formula: Formula
    rules: ParentRules
    limits: Ints
    prior: Floats  # by number of parents
    prune: bool
