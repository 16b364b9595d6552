"""Keeping huge scores, such as a penalty of -1e30, within the range that SCIP and its LP solver handle.

Most of them are removed, because a family that alone costs more than the incumbent cannot be in a better network. If
some remain, the objective is divided by a power of two. That hides the small scores, so the solver's answer counts only
to its precision times the scale, and the caller solves again if a better network allows a smaller scale.
"""

import math

import numpy as np

from polybn._core.bitset import Flags, Floats
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING

# At this size, the solver's absolute precision is as fine as the relative precision `ROUNDING` of a proof.
MAX_COEFFICIENT = 2.0**26


def objective_scale(scores: Floats) -> float:
    """Return the power of two, at least 1, that brings the scores below `MAX_COEFFICIENT`."""
    exponent = math.frexp(np.abs(scores).max(initial=0) / MAX_COEFFICIENT)[1]
    return math.ldexp(1.0, max(exponent, 0))


def can_reach(table: ScoreTable, score: float) -> Flags:
    """Mark the families that reach `score` if every other variable takes its best family."""
    best = table.scores[table.starts[:-1]]
    reachable: Flags = best.sum() + (table.scores - best[table.children()]) >= score - ROUNDING * abs(score)
    return reachable
