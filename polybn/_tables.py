"""Tables of local scores by name: making them from data or from a file, and narrowing one that exists."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from typing import Any

import numpy as np

from polybn._base.bits import Floats, Ints, pack, sizes, unpack
from polybn._base.errors import ConstraintError, OptionError, listed
from polybn._base.run import Run
from polybn._base.table import Table, build_table
from polybn._constraints import Constraints, ParentRules, combined, parent_rules
from polybn._data.coding import CodedData, Data, as_frame, code_data
from polybn._data.files import FilePath, format_suffix
from polybn._data.jkl import read_jkl, write_jkl
from polybn._scoring.cells import list_columns
from polybn._scoring.families import score_families
from polybn._scoring.limits import MaxParents, parent_limits, size_prior
from polybn._scoring.request import Request
from polybn._scoring.scores import Score, as_score

Names = Iterable[Hashable]
ParentPrior = str
Types = str | Mapping[Any, str] | None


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
    _table: Table
    _limits: Ints
    _score: Score | None = None
    _parent_prior: str = "uniform"
    _constraints: Constraints = field(default_factory=Constraints)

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


@dataclass(frozen=True)
class ScoreOptions:
    score: str | Score | None
    max_parents: MaxParents
    parent_prior: str
    constraints: Constraints | None
    missing: str
    types: Types = None
    columns: Names | None = None
    exclude: Names = ()


def read_scores(path: FilePath) -> LocalScores:
    """Read a .jkl file with named or numbered variables, which may be compressed (.gz, .bz2, .xz)."""
    names, table = read_jkl(path)
    return LocalScores(names, None, table, np.full(len(names), len(names) - 1))


def read_input(data: Data | LocalScores, options: ScoreOptions, run: Run) -> CodedData | LocalScores:
    with run.stage("reading"):
        if isinstance(data, LocalScores):
            return data
        if isinstance(data, str | PathLike) and format_suffix(data) == ".jkl":
            return read_scores(data)
        coded = code_data(as_frame(data), options.missing)
        run.warnings.extend(coded.warnings)
        return coded


def make_scores(source: CodedData | LocalScores, options: ScoreOptions, run: Run, *, prune: bool = True) -> LocalScores:
    with run.stage("scoring"):
        if isinstance(source, LocalScores):
            return _narrow(source, options, run)
        return _score(source, options, run, prune)


def _score(data: CodedData, options: ScoreOptions, run: Run, prune: bool) -> LocalScores:
    score, constraints = as_score(options.score), combined(Constraints(), options.constraints)
    prior, rules = size_prior(options.parent_prior, len(data.names)), parent_rules(constraints, data.names)
    varying = data.levels > 1
    rules = ParentRules(rules.allowed & varying & varying[:, None] | rules.required, rules.required)
    columns = list_columns(data)
    limits = parent_limits(options.max_parents, data.names, rules, len(columns.weights))
    table = score_families(Request(columns, score._formula(data.rows), rules, limits, prior, prune), run)
    return LocalScores(data.names, prune, table, limits, score, options.parent_prior, constraints)


def _narrow(scores: LocalScores, options: ScoreOptions, run: Run) -> LocalScores:
    """Apply options to a table that exists. It keeps those that it was made with."""
    names, table = scores.variables, scores._table
    if options.score is not None and as_score(options.score) != scores._score:
        raise OptionError(
            f"The input holds local scores already, so score={options.score!r} cannot apply. Leave it out."
        )
    constraints = combined(scores._constraints, options.constraints)
    rules, prior = parent_rules(constraints, names), size_prior(options.parent_prior, len(names))
    limits = np.minimum(parent_limits(options.max_parents, names, rules, None), scores._limits)
    if options.parent_prior in ("uniform", scores._parent_prior):
        prior = np.zeros_like(prior)
    else:
        scores = replace(scores, _parent_prior=options.parent_prior)
    _check_pruning(scores, constraints, prior, run)
    if constraints == scores._constraints and not prior.any() and (limits == scores._limits).all():
        return scores

    children, counts = table.children(), sizes(table.masks)
    broken = table.masks & ~pack(rules.allowed)[children] | pack(rules.required)[children] & ~table.masks
    kept = np.flatnonzero(~broken.any(axis=1) & (counts <= limits[children]))
    table = build_table(len(names), children[kept], table.masks[kept], table.scores[kept] + prior[counts[kept]])
    if (stuck := table.first_choice() < 0).any():
        raise ConstraintError(
            f"No acyclic network meets the constraints and max_parents: the table has no usable parent set for "
            f"{listed(compress(names, stuck))}."
        )
    return replace(scores, _table=table, _limits=limits, _constraints=constraints)


def _check_pruning(scores: LocalScores, constraints: Constraints, prior: Floats, run: Run) -> None:
    """Pruning drops a set for a better subset. That stays right when edges are banned, but not when they are required,
    nor under a prior that favours some larger sets."""
    if scores.pruned is False or (set(constraints.required) <= set(scores._constraints.required) and not prior.any()):
        return
    if scores.pruned:
        raise OptionError(
            "This table was pruned without these required edges or this parent_prior, and may lack the best network "
            "under them. Give them to local_scores, or pass prune=False."
        )
    table = scores._table
    largest = int(sizes(table.masks).max())
    if table.families < table.variables * sum(math.comb(table.variables - 1, size) for size in range(largest + 1)):
        run.warnings.append(
            "The score file seems pruned. With required edges or a parent_prior the result is the best among the "
            "parent sets in the file, which may lack the best network for the data."
        )
