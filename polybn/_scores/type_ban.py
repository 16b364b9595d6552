"""The warning that a score for mixed data lets no continuous variable be a parent of a discrete one."""

import numpy as np

from polybn._core.errors import PolybnWarning, listed
from polybn._data.dataset import CONTINUOUS, DISCRETE, Dataset
from polybn._graph.constraints import Constraints, parent_rules
from polybn._scores.base import Score


def type_ban_warnings(data: Dataset, score: Score, constraints: Constraints) -> list[PolybnWarning]:
    """Return a warning if the score rules out an edge that the constraints allow. Constant columns have no edges."""
    if score.allows_edge(CONTINUOUS, DISCRETE) or len(set(data.types)) < 2:
        return []
    continuous, discrete = data.continuous, ~data.continuous & (data.levels > 1)
    banned = parent_rules(constraints, data.names).allowed & discrete[:, None] & continuous
    if not banned.any():
        return []
    parents, children = ([data.names[v] for v in np.flatnonzero(banned.any(axis=axis))] for axis in (0, 1))
    message = (
        f"Under the score {score}, no continuous column ({listed(parents)}) may be a parent of a discrete one "
        f"({listed(children)}). An edge between the two types points to the continuous column, whichever is the cause. "
        "Use score='glm' (--score glm), under which any column may be a parent of any other. To keep the ban without "
        "this warning, state it as constraints."
    )
    return [PolybnWarning(message, code="no-continuous-parents")]
