"""The table of families, by whichever way of counting is cheaper."""

import numpy as np

from polybn._base.run import Run
from polybn._base.table import Table, build_table
from polybn._scoring.cells import moved_rows
from polybn._scoring.lattice import score_lattice, suits_lattice
from polybn._scoring.limits import count_families
from polybn._scoring.request import WAYS_OUT, Families, Request
from polybn._scoring.walk import Walk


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
