"""The options that define a problem."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from polybn._data.encoding import Types
from polybn._data.study import Interventions, RowValues
from polybn._graph.constraints import Constraints
from polybn._parent_sets.max_parents import MaxParents
from polybn._scores.base import ScoreOption
from polybn._scores.priors import ParentPrior

Names = Iterable[Hashable]


@dataclass(frozen=True, kw_only=True)
class ProblemOptions:
    """The options that say what to solve, as the user gave them. `solve` documents each.

    Attributes:
        bayesian: Not a user's option. Whether `score=None` means BDeu or BGe, as for a posterior, rather than BIC.
        data_name: Not a user's option. The name of the file that the input came from, if it did.
    """

    score: ScoreOption = None
    max_parents: MaxParents = "auto"
    parent_prior: ParentPrior = "uniform"
    constraints: Constraints | None = None
    types: Types = None
    missing: str = "error"
    columns: Names | None = None
    exclude: Names = ()
    counts: RowValues = None
    weights: RowValues = None
    interventions: Interventions = None
    bayesian: bool = False
    data_name: str | None = None

    def __post_init__(self) -> None:
        """Store iterators as tuples, because the options are read more than once."""
        for option in ("parent_prior", "columns", "exclude"):
            if hasattr(getattr(self, option), "__next__"):
                vars(self)[option] = tuple(getattr(self, option))
