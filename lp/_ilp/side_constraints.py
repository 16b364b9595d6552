"""Inequalities by name, as rows over a table's families; and the pruning that stays sound under them.

Ordinary pruning drops a family for a subset that scores no less. Under inequalities the subset must also weigh no more
in any of them. Then the exchange keeps every network, and every fractional point, feasible and no worse.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, is_subset, pack, sizes
from polybn._core.errors import OptionError
from polybn._core.jit import kernel
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn.lp._imsets.exact_arithmetic import primitive
from polybn.lp._imsets.inequality import Cluster, Inequality
from polybn.lp._imsets.vectors import Members, Names

# A family is compared with this many others at most. Keeping one too many costs only time.
_RIVALS = 1024
_FAMILIES_PER_STEP = 2**16


class SideConstraints(NamedTuple):
    """Rows weights · η ≤ limit in whole numbers, and whether they treat equivalent networks alike."""

    weights: Ints
    limits: list[int]
    by_class: bool

    def admits(self, choice: Ints) -> bool:
        totals = map(sum, self.weights[:, choice].tolist())
        return all(total <= limit for total, limit in zip(totals, self.limits, strict=True))


class LinearConstraint:
    """One side of an inequality, as Σ weight(family) η(family) ≤ limit. `monotone` says that a subset is known to
    weigh no more than its superset, so that ordinary pruning is sound."""

    def __init__(self, inequality: Inequality, names: Names, sign: int) -> None:
        self.inequality, self.names, self.sign = inequality, names, sign
        self._numbers = {name: number for number, name in enumerate(names)}
        # By child: parents, and the weight of the family with these parents or, in c, of each that has them all.
        self._terms: dict[int, list[tuple[Members, int]]] = defaultdict(list)
        if isinstance(inequality, Cluster):
            self.limit, self.monotone = -inequality.k, True
            return
        self.limit, *factors = (sign * value for value in primitive([inequality.bound, *inequality._terms.values()]))
        self.monotone = inequality.space == "characteristic" and min(factors, default=0) >= 0
        if 2 * sum(map(abs, factors)) >= 2**63:
            raise OptionError(f"The coefficients of {inequality} have too many digits. Round them.")
        for key, factor in zip(inequality._terms, factors, strict=True):
            if inequality.space == "family":
                self._terms[self._numbers[key[0]]].append((key[1], factor))
            elif inequality.space == "characteristic":
                for name in key:
                    self._terms[self._numbers[name]].append((key - {name}, factor))
            else:
                self.limit -= factor * ((len(key) == len(names)) - (not key))
                for child, name in enumerate(names):
                    self._terms[child].append((key - {name}, -factor if name in key else factor))

    def weights(self, child: int, masks: Ints) -> Ints:
        """Of some parent sets of one child."""
        inequality, total = self.inequality, np.zeros(len(masks), dtype=np.int64)
        if isinstance(inequality, Cluster) and self.names[child] in inequality.members:
            total -= sizes(masks & self._mask(inequality.members)) < inequality.k
        for parents, factor in self._terms.get(child, ()):
            mask = self._mask(parents)
            total[((masks & mask if inequality.space == "characteristic" else masks) == mask).all(axis=1)] += factor
        return total

    def _mask(self, members: Members) -> Ints:
        return pack(np.array([name in members for name in self.names]))


def linear_rows(inequalities: Sequence[Inequality], names: Names) -> list[LinearConstraint]:
    signs = {"<=": (1,), ">=": (-1,), "=": (1, -1)}
    return [LinearConstraint(given._over(names), names, sign) for given in inequalities for sign in signs[given.sense]]


def side_of(rows: Sequence[LinearConstraint], table: ScoreTable, context: RunContext) -> SideConstraints:
    context.require_memory(8 * len(rows) * table.families, "The inequalities' table", "Lower max_parents.")
    weights = np.zeros((len(rows), table.families), dtype=np.int64)
    for own, row in zip(weights, rows, strict=True):
        context.check()
        own[:] = np.concatenate([row.weights(*each) for each in enumerate(np.split(table.masks, table.starts[1:-1]))])
    by_class = all(row.inequality.space != "family" or isinstance(row.inequality, Cluster) for row in rows)
    return SideConstraints(weights, [row.limit for row in rows], by_class)


def dominance_margins(table: ScoreTable, rows: Sequence[LinearConstraint], context: RunContext) -> Floats:
    """For each family, how much higher a subset scores that weighs no more in any row; -1 if none is as good."""
    found, rivals = np.empty(table.families), np.empty(_RIVALS, dtype=np.int64)
    for child, (first, end) in enumerate(zip(table.starts[:-1].tolist(), table.starts[1:].tolist(), strict=True)):
        masks, count = table.masks[first:end], 0
        used = [weights for row in rows if (weights := row.weights(child, masks)).any()]
        weights = np.array(used, dtype=np.int64).reshape(-1, len(masks)).T.copy()
        for start in range(0, len(masks), _FAMILIES_PER_STEP):
            context.report("pruning", (first + start) / table.families)
            stop = min(start + _FAMILIES_PER_STEP, len(masks))
            count = _compare(masks, table.scores[first:end], weights, start, stop, rivals, count, found[first:end])
    return found


@kernel
def _compare(
    masks: Ints, scores: Floats, weights: Ints, start: int, stop: int, rivals: Ints, count: int, found: Floats
) -> int:
    """Families come best first, and those that no rival beats become rivals. Return how many there are now."""
    for family in range(start, stop):
        found[family] = -1.0
        for rival in rivals[:count]:
            if is_subset(masks, rival, masks, family):
                row = 0
                while row < weights.shape[1] and weights[rival, row] <= weights[family, row]:
                    row += 1
                if row == weights.shape[1]:
                    found[family] = scores[rival] - scores[family]
                    break
        if found[family] < 0 and count < len(rivals):
            rivals[count] = family
            count += 1
    return count
