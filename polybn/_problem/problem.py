"""The problem that an engine solves."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.score_table import ScoreTable
from polybn._data.dataset import Dataset
from polybn._data.study import StudyRecord
from polybn._graph.ancestral import Paths
from polybn._graph.constraints import Constraints, ParentRules, parent_rules, paths_of
from polybn._scores.base import Score, banned_types
from polybn._scores.priors import Prior, StatedPrior, log_prior


@dataclass(frozen=True, eq=False, kw_only=True)
class Specification:
    """Which networks are allowed and how they are scored. It is known before any parent set is scored.

    Attributes:
        names: The variables.
        limits: The most parents of each variable. One less than the number of variables means no limit.
        score: None if the input was a score file.
        types: Each variable's type. Empty if the input was a score file.
        missing: How missing values were treated.
        data_name: The name of the input file, if there was one.
        rows: The number of rows that were scored, if known.
        study: The counts, weights and interventions of those rows.
        source: What the user gave: the data, or a problem that this one restricts. The checker rescores from it.
    """

    names: tuple[Hashable, ...]
    limits: Ints
    score: Score | None = None
    parent_prior: StatedPrior = "uniform"
    constraints: Constraints = field(default_factory=Constraints)
    types: tuple[str, ...] = ()
    missing: str = "error"
    data_name: str | None = None
    rows: int | None = None
    study: StudyRecord = field(default_factory=StudyRecord)
    source: "Dataset | Problem | None" = None

    @property
    def dataset(self) -> Dataset | None:
        """The data, unless the input was local scores."""
        return self.source if isinstance(self.source, Dataset) else None

    @cached_property
    def rules(self) -> ParentRules:
        """The edges that the constraints and the column types allow, and those that are required."""
        return parent_rules(self.constraints, self.names, self.types, banned_types(self.score))

    @cached_property
    def paths(self) -> Paths:
        """The ancestral constraints. No score table holds them, so each search has to."""
        return paths_of(self.constraints, self.names)

    @cached_property
    def may_reverse(self) -> Flags:
        """By [parent, child], whether an equivalent network may have that edge turned round.

        The rules must allow the reverse. Also, an experiment that set exactly one end tells the direction (Hauser and
        Bühlmann, 2012).
        """
        groups = np.array(self.study.row_groups or [0])
        reversible: Flags = self.rules.allowed & ~self.rules.required.T & (groups == groups[:, None])
        return reversible

    @cached_property
    def prior(self) -> Prior:
        """The log weights that `parent_prior` stands for."""
        return log_prior(self.parent_prior, self.names)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Specification):
    """A specification with its score table.

    Attributes:
        pruned: Whether parent sets that no optimal network needs were left out. None for a file, which does not say.
    """

    table: ScoreTable
    pruned: bool | None

    def log_priors(self) -> Floats:
        """Return the part of each family's score that is due to `parent_prior`."""
        return self.prior.of_families(self.table.children(), self.table.masks)
