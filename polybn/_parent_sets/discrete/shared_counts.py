"""Counting each set once for the families of the last size, which are most of the work.

A score-equivalent score is F(parents ∪ child) - F(parents) (see `lattice`), so the k + 1 families on one set of k + 1
variables can share a count. A set is counted as the family of its lowest member. That needs only the lanes before its
parents', and it lists the sets in colexicographic order, where {x_1 < x_2 < …} has the rank Σ C(x_i, i).
"""

import math

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import kernel
from polybn._parent_sets.discrete.partition import Columns, Lanes, whole_vectors
from polybn._parent_sets.discrete.partition_counts import Counted, Counter
from polybn._runtime.context import RunContext
from polybn._scores.base import LIKELIHOOD, Formula


def memory_need(variables: int, size: int) -> int:
    return 16 * (math.comb(variables, size) + math.comb(variables, size + 1))


class SharedCounter:
    """Scores the families of `size` parents, which is at least 1. Every column must be a child in `lanes`."""

    def __init__(
        self, formula: Formula, columns: Columns, lanes: Lanes, size: int, step: int, context: RunContext
    ) -> None:
        self.formula, self.columns, self.positions = formula, columns, np.argsort(lanes.children)
        self.lanes = lanes._replace(widths=whole_vectors(lanes.starts[self.positions]))
        self.binomials = binomial_table(len(self.positions), size + 1)
        self.of_parents, self.of_families = (self._set_scores(count, step, context) for count in (size - 1, size))

    def count(self, parents: Ints, wanted: Flags, with_cells: bool) -> Counted:
        scores = np.full(wanted.shape, -np.inf)
        _look_up(np.sort(self.positions[parents]), self.binomials, self.of_parents, self.of_families, wanted, scores)
        return Counted(scores, np.zeros(0), np.zeros((0, 0)))

    def _set_scores(self, size: int, step: int, context: RunContext) -> Floats:
        """F of all sets of size + 1 variables, by rank."""
        counter, variables = Counter(self.formula, self.columns, self.lanes, size), len(self.positions)
        ranks = range(math.comb(variables, size))

        def extend(first: int) -> Floats:
            context.activity, context.fraction = f"counting sets of {size + 1} variables", first / len(ranks)
            members = unrank(self.binomials, np.array(ranks[first : first + step]), size)
            lowest, parents = members.min(axis=1, initial=variables), self.lanes.children[members]
            wanted = np.arange(lowest.max(initial=1)) < lowest[:, None]
            counted = counter.count(parents, wanted, False)
            own = counted.parent_fit
            if self.formula.form == LIKELIHOOD:
                own = own - self.formula.weight * self.columns.levels[parents].prod(axis=1, dtype=float)
            extended: Floats = counted.scores[wanted] + np.repeat(own, lowest)
            return extended

        return np.concatenate(list(context.map(extend, ranks[::step])))


def binomial_table(count: int, size: int) -> Ints:
    """Entry [i, x] is C(x, i), for x below `count` and i up to `size`."""
    return np.array([[math.comb(x, i) for x in range(count)] for i in range(size + 1)], dtype=np.int64)


def unrank(binomials: Ints, ranks: Ints, size: int) -> Ints:
    """The members of each set, highest first."""
    members = np.empty((len(ranks), size), dtype=np.int64)
    for place, row in enumerate(binomials[size:0:-1]):
        members[:, place] = np.searchsorted(row, ranks, side="right") - 1
        ranks = ranks - row[members[:, place]]
    return members


@kernel
def _look_up(
    sets: Ints, binomials: Ints, of_parents: Floats, of_families: Floats, wanted: Flags, scores: Floats
) -> None:
    """As the child moves up past a set's members, each in turn drops one place in the family's rank."""
    size = sets.shape[1]
    for row in range(len(sets)):
        own_rank = others = below = 0
        for place in range(size):
            own_rank += binomials[place + 1, sets[row, place]]
            others += binomials[place + 2, sets[row, place]]
        for child in range(wanted.shape[1]):
            if below < size and child == sets[row, below]:
                others += binomials[below + 1, child] - binomials[below + 2, child]
                below += 1
            elif wanted[row, child]:
                scores[row, child] = of_families[others + binomials[below + 1, child]] - of_parents[own_rank]
