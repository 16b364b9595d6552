"""The limit on the number of each variable's parents."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.errors import ConstraintError, OptionError, listed, whole_number
from polybn._graph.constraints import ParentRules
from polybn._graph.network import VariableIndex

MaxParents = int | Mapping[Any, int | None] | Literal["auto"] | None

# max_parents="auto" keeps families × distinct rows within this budget. Fewer rows count as _MIN_ROWS.
_AUTO_BUDGET = 2 * 10**10
_MIN_ROWS = 1000


def parent_limits(max_parents: MaxParents, names: Sequence[Hashable], rules: ParentRules, rows: int | None) -> Ints:
    """Return the largest number of parents for each of the n variables, where n - 1 means no limit.

    "auto", and a variable that a mapping leaves out, get the largest limit whose work on `rows` distinct rows fits the
    budget. If the families are scored already, `rows` is None and such variables get no limit.
    """
    variables, required = len(names), rules.required.sum(axis=1)
    if isinstance(max_parents, Mapping):
        numbers = VariableIndex(names)
        given = {numbers[name]: limit for name, limit in max_parents.items()}
    elif isinstance(max_parents, str):
        if max_parents != "auto":
            raise OptionError(f"max_parents must be a number, a mapping, None or 'auto', not {max_parents!r}.")
        given = {}
    else:
        given = dict.fromkeys(range(variables), max_parents)

    limits = np.full(variables, variables - 1)
    for variable, limit in given.items():
        if limit is not None:
            limits[variable] = min(whole_number("max_parents", limit, least=0), variables - 1)
        if required[variable] > limits[variable]:
            parents = listed(compress(names, rules.required[variable]))
            raise ConstraintError(
                f"The edges from {parents} to {names[variable]!r} are required, but its max_parents is {limit}."
            )
    free = np.setdiff1d(np.arange(variables), list(given))
    if rows is not None and len(free):
        free_rules = ParentRules(rules.allowed[free], rules.required[free])
        limits[free] = np.maximum(_largest_affordable(free_rules, max(rows, _MIN_ROWS)), required[free])
    return limits


def _largest_affordable(rules: ParentRules, rows: int) -> int:
    children, variables = rules.allowed.shape
    for limit in range(2, variables):
        if count_families(rules, np.full(children, limit)) * rows > _AUTO_BUDGET:
            return limit - 1
    return int(variables) - 1


def count_families(rules: ParentRules, limits: Ints) -> int:
    """Count the families within the rules and limits."""
    required = rules.required.sum(axis=1)
    kinds = Counter(zip((rules.allowed.sum(axis=1) - required).tolist(), (limits - required).tolist(), strict=True))
    return sum(times * math.comb(options, size) for (options, most), times in kinds.items() for size in range(most + 1))
