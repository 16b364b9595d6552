"""The table of families, by whichever way of counting is cheaper."""

import numpy as np

from polybn._base.run import Run
from polybn._base.table import Table, build_table
from polybn._constraints import Constraints, ParentRules, combined, parent_rules
from polybn._data.coding import CodedData
from polybn._scoring.cells import list_columns, moved_rows
from polybn._scoring.lattice import score_lattice, suits_lattice
from polybn._scoring.limits import count_families, parent_limits
from polybn._scoring.options import ScoreOptions, choose_score
from polybn._scoring.priors import log_prior, stated_prior
from polybn._scoring.request import WAYS_OUT, Families, Request
from polybn._scoring.walk import Walk


def make_request(data: CodedData, options: ScoreOptions, prune: bool) -> Request:
    score, constraints = choose_score(data, options), combined(Constraints(), options.constraints)
    prior, rules = log_prior(stated_prior(options.parent_prior), data.names), parent_rules(constraints, data.names)
    if data.continuous.any() or str(score)[:3] not in ("bic", "aic", "bde", "k2") or prior.by_edge.size:
        raise NotImplementedError("This score, column type or prior is not built yet.")
    varying = data.levels > 1
    rules = ParentRules(rules.allowed & varying & varying[:, None] | rules.required, rules.required)
    columns = list_columns(data)
    limits = parent_limits(options.max_parents, data.names, rules, len(columns.weights))
    return Request(columns, score._formula(data.rows), rules, limits, prior.by_size, prune)


def score_families(request: Request, run: Run) -> Table:
    variables = len(request.limits)
    if not request.prune:
        need = 3 * count_families(request.rules, request.limits) * (24 + variables // 8)
        run.require_memory(need, "A table without pruning", WAYS_OUT)
    found = score_lattice(request, run) if suits_lattice(request, run) else _walk_all(request, run)
    children, masks, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    return build_table(variables, children, masks, scores)


def _walk_all(request: Request, run: Run) -> list[Families]:
    groups: dict[bytes, list[int]] = {}
    for child in np.lexsort((moved_rows(request.columns), request.columns.levels)).tolist():
        groups.setdefault(request.rules.required[child].tobytes(), []).append(child)
    found: list[Families] = []
    for children in groups.values():
        Walk(request, np.array(children), run, found).finish()
    return found
