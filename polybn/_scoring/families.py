"""The table of families: each child is scored in the way that suits its type, the score and the limits."""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np

from polybn._base.bits import Ints
from polybn._base.errors import ConstraintError, listed
from polybn._base.run import Run
from polybn._base.table import Table, build_table
from polybn._constraints import Constraints, ParentRules, combined, parent_rules
from polybn._data.coding import CodedData
from polybn._scoring.cells import list_columns, moved_rows
from polybn._scoring.continuous import ContinuousWalk
from polybn._scoring.discrete import DiscreteWalk
from polybn._scoring.function import FunctionWalk
from polybn._scoring.lattice import score_lattice, suits_lattice
from polybn._scoring.limits import parent_limits
from polybn._scoring.options import ScoreOptions, binding_types, choose_score
from polybn._scoring.priors import log_prior, stated_prior
from polybn._scoring.regression import measure
from polybn._scoring.request import WAYS_OUT, Families, Request, check_families
from polybn._scoring.scores import UserScore
from polybn._scoring.walk import Walk

_ROWS_A_CALL = 10**6  # for max_parents="auto", a call of a user's function costs as much as counting this many rows


def make_request(data: CodedData, options: ScoreOptions, prune: bool) -> Request:
    score, constraints = choose_score(data, options), combined(Constraints(), options.constraints)
    prior = log_prior(stated_prior(options.parent_prior), data.names)
    rules = parent_rules(constraints, data.names, binding_types(score, data.types))
    varying = (data.levels > 1) | data.continuous
    rules = ParentRules(rules.allowed & varying & varying[:, None] | rules.required, rules.required)

    columns, measurements, frame = list_columns(data), None, None
    if isinstance(score, UserScore):
        frame, rows = data.frame, _ROWS_A_CALL
    elif data.continuous.any():
        measurements = measure(data, score)
        rows = len(measurements.factor) if data.continuous.all() else data.rows
    else:
        rows = len(columns.weights)
    limits = parent_limits(options.max_parents, data.names, rules, rows)
    return Request(data.names, score, columns, measurements, frame, rules, limits, prior, prune, np.arange(len(limits)))


def find_families(request: Request, run: Run) -> list[Families]:
    """The families of `request.children`, in pieces."""
    children, found = request.children, list[Families]()
    if not request.prune:
        need = 3 * request.families() * (24 + len(request.names) // 8)
        run.require_memory(need, "A table without pruning", WAYS_OUT)
    if request.frame is not None:
        check_families(request.families())
        _walk(FunctionWalk, request, children, run, found)
        return found
    if request.measurements is not None:
        continuous = request.measurements.places[children] >= 0
        _walk(ContinuousWalk, request, children[continuous], run, found)
        request = request._replace(children=(children := children[~continuous]))
    if len(children) and suits_lattice(request, run):
        return found + score_lattice(request, run)
    by_levels = np.lexsort((moved_rows(request.columns)[children], request.columns.levels[children]))
    _walk(DiscreteWalk, request, children[by_levels], run, found)
    return found


def table_of(request: Request, found: Iterable[Families]) -> Table:
    """The table from the pieces of all children."""
    children, masks, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    table = build_table(len(request.names), children, masks, scores)
    rules_out = request.frame is not None or request.measurements is not None
    if rules_out and (stuck := table.first_choice() < 0).any():
        cause = (
            "the score function gives -inf" if request.measurements is None else "a fit has too few rows or is exact"
        )
        raise ConstraintError(
            f"No acyclic network has a score: {listed(compress(request.names, stuck))} has no usable parent set within "
            f"the constraints, because {cause}."
        )
    return table


def _walk(
    kind: Callable[[Request, Ints, Run, list[Families]], Walk],
    request: Request,
    children: Ints,
    run: Run,
    found: list[Families],
) -> None:
    groups: dict[bytes, list[int]] = {}
    for child in children.tolist():
        groups.setdefault(request.rules.required[child].tobytes(), []).append(child)
    for group in groups.values():
        kind(request, np.array(group), run, found).finish()
