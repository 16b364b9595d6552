"""The one test of whether a score table lists all its parent sets.

Pruning keeps an optimal network and little else. So a pruned table gives wrong answers for sums over networks, for
runners-up, and under conditions that it was not pruned for. A score file does not say whether it was pruned.
"""

from typing import Literal

import numpy as np

from polybn._core.bitset import sizes
from polybn._core.errors import OptionError
from polybn._core.score_table import ScoreTable
from polybn._parent_sets.max_parents import count_families
from polybn._problem.problem import Problem
from polybn._runtime.context import RunContext

Completeness = Literal["complete", "incomplete", "looks pruned", "pruned"]

_FILE_ROUNDING = 1e-4
_MAX_COMPARED = 64
_ADVICE = "Give the data, or scores made with prune=False (--no-prune)."


def completeness(problem: Problem) -> Completeness:
    """Classify a score table.

    A file is complete if each variable has all its parent sets up to some size, which may differ between variables.
    Otherwise it looks pruned if no parent set is worse than one of its subsets.
    """
    if problem.pruned is not None:
        return "pruned" if problem.pruned else "complete"
    table = problem.table
    largest = np.maximum.reduceat(sizes(table.masks), table.starts[:-1])
    # Pruning leaves only the empty set to a variable that depends on nothing, so a size of 0 proves little.
    if table.families == count_families(problem.rules, largest) and (largest.min() > 0 or table.variables == 1):
        return "complete"
    if any(_has_dominated_set(table, variable) for variable in range(table.variables)):
        return "incomplete"
    return "looks pruned"


def require_unpruned(problem: Problem, purpose: str, context: RunContext, *, for_sums: bool = False) -> None:
    """Refuse a pruned table, and warn about a score file that lacks parent sets.

    A file that only looks pruned is refused too if it is `for_sums`, which would then be far off.
    """
    kind = completeness(problem)
    if kind == "pruned":
        raise OptionError(f"This table was pruned, so it may lack parent sets that matter for {purpose}. {_ADVICE}")
    if kind == "looks pruned" and for_sums:
        raise OptionError(
            "No parent set in this score file is worse than its subsets. It looks pruned, so sums over it would be "
            f"wrong. {_ADVICE}"
        )
    if kind != "complete":
        cause = "seems pruned" if kind == "looks pruned" else "does not list all parent sets up to some size"
        context.warn(
            "pruned-scores",
            f"The score file {cause}, so it may lack parent sets that matter for {purpose}. The answer holds only "
            "for the parent sets in the file.",
        )


def _has_dominated_set(table: ScoreTable, variable: int) -> bool:
    """Say whether some parent set scores below a subset. Only the variable's smallest sets are tried as subsets."""
    own = slice(*table.starts[variable : variable + 2])
    masks, scores = table.masks[own], table.scores[own]
    return any(
        (~(masks[small] & ~masks).any(axis=1) & (scores < scores[small] - _FILE_ROUNDING)).any()
        for small in np.argsort(sizes(masks), kind="stable")[:_MAX_COMPARED]
    )
