"""Whether a table of local scores can be summed. Pruning for the best network leaves out most of the weight."""

import math

import numpy as np

from polybn._core.bitset import sizes
from polybn._core.errors import OptionError
from polybn._core.score_table import ScoreTable
from polybn._problem.local_scores import LocalScores
from polybn._runtime.context import RunContext

_ROUNDING = 1e-4  # of the numbers in a score file
_MAX_COMPARED = 64
_MEND = "so sums over it would be wrong. Give the data, or scores made with prune=False (--no-prune)."


def check_unpruned(scores: LocalScores, context: RunContext) -> None:
    """A file does not say. If it lacks some sets, and none of its sets is worse than a subset, it counts as pruned."""
    if scores.pruned:
        raise OptionError(f"This table was pruned for the best network, {_MEND}")
    table = scores._table
    if scores.pruned is False or _lists_all_sets(table):
        return
    if not any(_has_needless_set(table, variable) for variable in range(table.variables)):
        raise OptionError(f"No parent set in this score file is worse than its subsets. It looks pruned, {_MEND}")
    context.warn(
        "pruned-scores", "The score file does not list all parent sets up to some size. The others count as impossible."
    )


def _lists_all_sets(table: ScoreTable) -> bool:
    """Empty sets alone are what pruning leaves of independent variables."""
    largest = np.maximum.reduceat(sizes(table.masks), table.starts[:-1]).tolist()
    full = [sum(math.comb(table.variables - 1, size) for size in range(most + 1)) for most in largest]
    return full == np.diff(table.starts).tolist() and (min(largest) > 0 or table.variables == 1)


def _has_needless_set(table: ScoreTable, variable: int) -> bool:
    """Whether a set is worse than one of the variable's smallest sets within it."""
    own = slice(*table.starts[variable : variable + 2])
    masks, scores = table.masks[own], table.scores[own]
    return any(
        (~(masks[small] & ~masks).any(axis=1) & (scores < scores[small] - _ROUNDING)).any()
        for small in np.argsort(sizes(masks), kind="stable")[:_MAX_COMPARED]
    )
