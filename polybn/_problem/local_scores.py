"""Tables of local scores by name: making them from data or from a file, and narrowing one that exists."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike

import numpy as np

from polybn._core.bitset import Floats, Ints, pack, sizes, unpack
from polybn._core.errors import ConstraintError, OptionError, listed
from polybn._core.files import FilePath, format_suffix
from polybn._core.public import public
from polybn._core.score_table import ScoreTable, build_table
from polybn._data.encoding import Data, Dataset
from polybn._formats.jkl import read_jkl, write_jkl
from polybn._graph.constraints import Constraints, ParentRules, as_names, combined, parent_rules
from polybn._parent_sets.distributed import score_anywhere
from polybn._parent_sets.max_parents import parent_limits
from polybn._problem.build import make_request
from polybn._problem.options import Names, ScoreOptions, Types, binding_types, choose_score, prepare
from polybn._runtime.context import RunContext
from polybn._scores.base import Score, as_score
from polybn._scores.priors import ParentPrior, StatedPrior, log_prior, stated_prior

__all__ = ["LocalScores", "Names", "ParentPrior", "ScoreOptions", "Types", "make_scores", "read_input", "read_scores"]


@public("polybn")
@dataclass(frozen=True, eq=False, repr=False)
class LocalScores:
    """Each variable's candidate parent sets with their scores. `len` counts them; iterating yields
    (child, parents, score), best first for each child.

    Attributes:
        variables: The names.
        pruned: Whether sets that cannot be in a best network were left out. None for a file, which does not say.
    """

    variables: tuple[Hashable, ...]
    pruned: bool | None
    _table: ScoreTable
    _limits: Ints
    _score: Score | None = None
    _parent_prior: StatedPrior = "uniform"
    _constraints: Constraints = field(default_factory=Constraints)
    _types: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self._table.families

    def __iter__(self) -> Iterator[tuple[Hashable, tuple[Hashable, ...], float]]:
        for child, mask, score in zip(self._table.children(), self._table.masks, self._table.scores, strict=True):
            yield (
                self.variables[child],
                tuple(compress(self.variables, unpack(mask, len(self.variables)))),
                float(score),
            )

    def __repr__(self) -> str:
        pruning = {True: ", pruned", False: ", not pruned", None: ""}[self.pruned]
        return f"<LocalScores: {len(self):,} families of {len(self.variables)} variables{pruning}>"

    def write(self, path: FilePath, *, numbered: bool = False) -> None:
        """Write a .jkl file, compressed if the name ends in .gz, .bz2 or .xz. `numbered` puts 0, 1, … for the names."""
        write_jkl(path, range(len(self.variables)) if numbered else self.variables, self._table)

    def _rules(self) -> ParentRules:
        """The edges that the constraints and the column types allow, and those that are required."""
        return parent_rules(self._constraints, self.variables, binding_types(self._score, self._types))

    def _log_priors(self) -> Floats:
        """The part of each family's score that is due to `parent_prior`."""
        return log_prior(self._parent_prior, self.variables).of_families(self._table.children(), self._table.masks)


def read_scores(path: FilePath) -> LocalScores:
    """Read a .jkl file with named or numbered variables, which may be compressed (.gz, .bz2, .xz)."""
    names, table = read_jkl(path)
    return LocalScores(names, None, table, np.full(len(names), len(names) - 1))


def read_input(data: Data | LocalScores, options: ScoreOptions, context: RunContext) -> Dataset | LocalScores:
    with context.stage("reading"):
        if isinstance(data, LocalScores):
            return data
        if isinstance(data, str | PathLike) and format_suffix(data) == ".jkl":
            return read_scores(data)
        coded = prepare(data, options)
        context.add_warnings(coded.warnings)
        return coded


def make_scores(
    source: Dataset | LocalScores, options: ScoreOptions, context: RunContext, *, prune: bool = True
) -> LocalScores:
    with context.stage("scoring"):
        if isinstance(source, LocalScores):
            return _narrow(source, options, context)
        return _score(source, options, context, prune)


def _score(data: Dataset, options: ScoreOptions, context: RunContext, prune: bool) -> LocalScores:
    score, constraints = choose_score(data, options), combined(Constraints(), options.constraints)
    request = make_request(data, options, prune)
    table, prior = score_anywhere(request, context), stated_prior(options.parent_prior)
    return LocalScores(data.names, prune, table, request.limits, score, prior, constraints, data.types)


def _narrow(scores: LocalScores, options: ScoreOptions, context: RunContext) -> LocalScores:
    """Apply options to a table that exists. It keeps those that it was made with."""
    names, table, stated = scores.variables, scores._table, stated_prior(options.parent_prior)
    fixed = {
        "score": options.score is not None and as_score(options.score) != scores._score,
        "parent_prior": "uniform" != stated != scores._parent_prior != "uniform",
        "types": options.types is not None,
        "columns": options.columns is not None,
        "exclude": bool(as_names(options.exclude)),
    }
    for option in compress(fixed, fixed.values()):
        raise OptionError(f"The input holds local scores already, so this {option} cannot apply. Leave it out.")
    added: StatedPrior = "uniform" if stated == scores._parent_prior else stated
    constraints = combined(scores._constraints, options.constraints)
    narrowed = replace(
        scores, _constraints=constraints, _parent_prior=scores._parent_prior if added == "uniform" else added
    )
    rules, prior = narrowed._rules(), log_prior(added, names)
    limits = np.minimum(parent_limits(options.max_parents, names, rules, None), scores._limits)
    _check_pruning(scores, constraints, prior.can_rise, context)
    if constraints == scores._constraints and added == "uniform" and (limits == scores._limits).all():
        return scores

    children = table.children()
    broken = table.masks & ~pack(rules.allowed)[children] | pack(rules.required)[children] & ~table.masks
    kept = np.flatnonzero(~broken.any(axis=1) & (sizes(table.masks) <= limits[children]))
    children, masks = children[kept], table.masks[kept]
    table = build_table(len(names), children, masks, table.scores[kept] + prior.of_families(children, masks))
    if (stuck := table.any_acyclic_choice() < 0).any():
        raise ConstraintError(
            f"No acyclic network meets the constraints and max_parents: the table has no usable parent set for "
            f"{listed(compress(names, stuck))}."
        )
    return replace(narrowed, _table=table, _limits=limits)


def _check_pruning(scores: LocalScores, constraints: Constraints, prior_can_rise: bool, context: RunContext) -> None:
    """Pruning drops a set for a better subset. That stays right when edges are banned, but not when they are required,
    nor under a prior that favours some larger sets."""
    if scores.pruned is False or (
        set(constraints.required) <= set(scores._constraints.required) and not prior_can_rise
    ):
        return
    if scores.pruned:
        raise OptionError(
            "This table was pruned without these required edges or this parent_prior, and may lack the best network "
            "under them. Give them to local_scores, or pass prune=False."
        )
    table = scores._table
    largest = int(sizes(table.masks).max())
    if table.families < table.variables * sum(math.comb(table.variables - 1, size) for size in range(largest + 1)):
        context.warn(
            "pruned-scores",
            "The score file seems pruned. With required edges or a parent_prior the result is the best among the "
            "parent sets in the file, which may lack the best network for the data.",
        )
