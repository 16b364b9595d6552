"""Choosing a scorer for each child, by its type, the score and the limits, and joining the results into a table."""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.errors import ConstraintError, listed
from polybn._core.score_table import ScoreTable, build_table
from polybn._parent_sets.columns import moved_rows
from polybn._parent_sets.custom import CustomEnumerator
from polybn._parent_sets.discrete.lattice import score_lattice, suits_lattice
from polybn._parent_sets.discrete.scorer import DiscreteEnumerator
from polybn._parent_sets.enumeration import ParentSetEnumerator
from polybn._parent_sets.gaussian.scorer import GaussianEnumerator
from polybn._parent_sets.glm.scorer import score_regressions
from polybn._parent_sets.request import MEMORY_ADVICE, Families, ScoringRequest, check_families, split_by_rows
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import TABLE_BYTES_PER_FAMILY, TABLE_COPIES


def find_families(request: ScoringRequest, context: RunContext) -> list[Families]:
    """Score the families of `request.children`, and return them in several pieces."""
    found: list[Families] = []
    if not request.prune:
        need = TABLE_COPIES * request.families() * (TABLE_BYTES_PER_FAMILY + len(request.names) // 8)
        context.require_memory(need, "A table without pruning", MEMORY_ADVICE)
    if request.formula is None and not request.by_regressions:
        check_families(request.families())
    for part in split_by_rows(request):
        _score_children(part, context, found)
    return found


def _score_children(request: ScoringRequest, context: RunContext, found: list[Families]) -> None:
    """Score children that all have the same rows."""
    children = request.children
    if request.by_regressions:
        score_regressions(request, context, found)
        return
    if request.formula is None:
        _enumerate(CustomEnumerator, request, children, context, found)
        return
    if request.measurements is not None:
        continuous = request.measurements.column_index[children] >= 0
        _enumerate(GaussianEnumerator, request, children[continuous], context, found)
        children = children[~continuous]
        request = request._replace(children=children)
    if len(children) and suits_lattice(request, context):
        found += score_lattice(request, context)
        return
    by_levels = np.lexsort((moved_rows(request.columns)[children], request.columns.levels[children]))
    _enumerate(DiscreteEnumerator, request, children[by_levels], context, found)


def table_of(request: ScoringRequest, found: Iterable[Families]) -> ScoreTable:
    """Join the pieces of all children into a table. Raise if the score rules out every acyclic network."""
    children, masks, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    table = build_table(len(request.names), children, masks, scores)
    if not request.counts_only and (stuck := table.any_acyclic_choice() < 0).any():
        is_function = request.formula is None and not request.by_regressions
        cause = "the score function gives -inf" if is_function else "a fit has too few rows or is exact"
        raise ConstraintError(
            f"No acyclic network has a score: {listed(compress(request.names, stuck))} has no usable parent set within "
            f"the constraints, because {cause}."
        )
    return table


def _enumerate(
    enumerator: Callable[[ScoringRequest, Ints, RunContext, list[Families]], ParentSetEnumerator],
    request: ScoringRequest,
    children: Ints,
    context: RunContext,
    found: list[Families],
) -> None:
    """Run one enumerator for each group of children that have the same required parents."""
    groups: dict[bytes, list[int]] = {}
    for child in children.tolist():
        groups.setdefault(request.rules.required[child].tobytes(), []).append(child)
    for group in groups.values():
        enumerator(request, np.array(group), context, found).run()
