"""Counting each set of variables only once for the largest families, which are most of the work.

A score-equivalent score is F(parents ∪ child) - F(parents) (see `lattice`). So the k + 1 families on one set of k + 1
variables can share F of that set. It is counted as the family whose child is the set's lowest member, which needs only
the count columns before those of the parents. Sets are stored in colexicographic order, where {x_1 < x_2 < …} has the
rank Σ C(x_i, i).
"""

import math

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import kernel
from polybn._parent_sets.columns import Columns
from polybn._parent_sets.discrete.partition import CountLayout, whole_vectors
from polybn._parent_sets.discrete.partition_counts import CountedScores, Counter
from polybn._runtime.context import RunContext
from polybn._scores.base import LIKELIHOOD, Formula


def memory_need(variables: int, size: int) -> int:
    """Return the bytes that a `SharedCounter` needs."""
    return 16 * (math.comb(variables, size) + math.comb(variables, size + 1))


class SharedCounter:
    """Scores the families of `size` parents, which is at least 1. Every column must be a child in `layout`."""

    def __init__(
        self, formula: Formula, columns: Columns, layout: CountLayout, size: int, batch_size: int, context: RunContext
    ) -> None:
        self.formula, self.columns, self.positions = formula, columns, np.argsort(layout.children)
        self.layout = layout._replace(widths=whole_vectors(layout.starts[self.positions]))
        self.binomials = binomial_table(len(self.positions), size + 1)
        self.of_parents, self.of_families = (self._set_scores(count, batch_size, context) for count in (size - 1, size))

    def count(self, parents: Ints, wanted: Flags, with_bounds: bool) -> CountedScores:
        """Score as `Counter.count` does, but give no bounds, since these sets are not extended."""
        scores = np.full(wanted.shape, -np.inf)
        _look_up(np.sort(self.positions[parents]), self.binomials, self.of_parents, self.of_families, wanted, scores)
        return CountedScores(scores, np.zeros(0), np.zeros((0, 0)))

    def _set_scores(self, size: int, batch_size: int, context: RunContext) -> Floats:
        """Compute F of all sets of size + 1 variables, by rank."""
        counter, variables = Counter(self.formula, self.columns, self.layout, size), len(self.positions)
        ranks = range(math.comb(variables, size))

        def extend(first: int) -> Floats:
            context.activity, context.fraction = f"counting sets of {size + 1} variables", first / len(ranks)
            members = unrank(self.binomials, np.array(ranks[first : first + batch_size]), size)
            lowest, parents = members.min(axis=1, initial=variables), self.layout.children[members]
            wanted = np.arange(lowest.max(initial=1)) < lowest[:, None]
            counted = counter.count(parents, wanted, False)
            own = counted.parent_fit
            if self.formula.form == LIKELIHOOD:
                own = own - self.formula.weight * self.columns.levels[parents].prod(axis=1, dtype=float)
            extended: Floats = counted.scores[wanted] + np.repeat(own, lowest)
            return extended

        return np.concatenate(list(context.map(extend, ranks[::batch_size])))


def binomial_table(count: int, size: int) -> Ints:
    """Tabulate C(x, i) at [i, x], for x below `count` and i up to `size`."""
    return np.array([[math.comb(x, i) for x in range(count)] for i in range(size + 1)], dtype=np.int64)


def unrank(binomials: Ints, ranks: Ints, size: int) -> Ints:
    """Return the members of the sets with these ranks, highest first."""
    members = np.empty((len(ranks), size), dtype=np.int64)
    for position, row in enumerate(binomials[size:0:-1]):
        members[:, position] = np.searchsorted(row, ranks, side="right") - 1
        ranks = ranks - row[members[:, position]]
    return members


@kernel
def _look_up(
    sets: Ints, binomials: Ints, of_parents: Floats, of_families: Floats, wanted: Flags, scores: Floats
) -> None:
    """Look up F(parents ∪ child) - F(parents) for each set and each wanted child.

    `others` is the parents' part of the family's rank. A parent's position in the family is one lower when the child is
    above it, so `others` is corrected whenever the ascending child passes a parent.
    """
    size = sets.shape[1]
    for row in range(len(sets)):
        own_rank = others = below = 0
        for position in range(size):
            own_rank += binomials[position + 1, sets[row, position]]
            others += binomials[position + 2, sets[row, position]]
        for child in range(wanted.shape[1]):
            if below < size and child == sets[row, below]:
                others += binomials[below + 1, child] - binomials[below + 2, child]
                below += 1
            elif wanted[row, child]:
                scores[row, child] = of_families[others + binomials[below + 1, child]] - of_parents[own_rank]
