"""Which families to keep, and which sets to close.

A family is kept only if it beats all its allowed subsets. A set is *closed* for a child when no proper superset can be
kept. With `best` the highest score among the set and its subsets, each of these rules closes it:

1. Likelihood. It is at most 0, so no superset scores above minus its penalty, which more parents never lower. For
   fNML that is because regret is subadditive in the rows, and for qNML because it is convex in the log of the levels.
2. Likelihood. A parent Y adds at most N·H(Y | S) to the fit of any superset of S, and at least (r_Y - 1) penalty(S) to
   its penalty. If the first is smaller, S ∪ {Y} and its supersets are not needed (de Campos and others, 2018).
3. Dirichlet. The first row of each non-empty cell of a family has a predictive probability of at most 1/r, and more
   parents never mean fewer cells. So no superset scores above -(non-empty cells) ln r.
4. Gaussian likelihood. No set of continuous parents fits better than all continuous columns together; and a
   configuration with too few rows for a fit has too few in every superset.

Each rule allows for the most that the prior can give a larger set. Arrays are by [set, child].
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import kernel

CLOSED = math.inf
# Scores this close are taken as tied, so that rounding does not keep a useless parent.
TIE = 1e-10


class SetPrior(NamedTuple):
    """The log prior of some sets, the highest of these and their supersets, and the most that one more parent adds."""

    value: Floats | float
    ceiling: Floats | float
    rise: float


def prior_at(by_size: Floats, by_edge: Floats | None, parents: Ints) -> SetPrior:
    """`by_edge` is [parent, child]."""
    size = parents.shape[1]
    value, ceiling, rise = float(by_size[size]), float(by_size[size:].max()), float(np.diff(by_size).max(initial=0.0))
    if by_edge is None:
        return SetPrior(value, ceiling, rise)
    own, all_gains = by_edge[parents], np.maximum(by_edge, 0).sum(axis=0)
    ceilings = ceiling + all_gains + np.minimum(own, 0).sum(axis=1)
    return SetPrior(value + own.sum(axis=1), ceilings, rise + float(by_edge.max(initial=0.0)))


@kernel
def inherit(smaller_best: Floats, subsets: Ints, best: Floats) -> None:
    """Raise each set's `best` to that of its subsets, whose rows are given. So a set with a closed subset is closed."""
    for row in range(len(best)):
        for subset in subsets[row]:
            for child in range(best.shape[1]):
                best[row, child] = max(best[row, child], smaller_best[subset, child])


def beyond(ceiling: Floats | float, best: Floats, prior: SetPrior) -> Flags:
    """Rules 1, 3 and 4, given the most that the data can give a superset."""
    closed: Flags = ceiling + prior.ceiling <= best
    return closed


def has_idle_parent(entropies: Floats, parent_levels: Ints, penalties: Floats, prior: SetPrior) -> Flags:
    """Rule 2. `entropies` is N·H(Y | the other parents), by [set, member Y], and Y causes 1 - 1/r_Y of the penalty."""
    least: Floats = ((entropies + prior.rise) / (1 - 1 / parent_levels)).min(axis=1, initial=np.inf)
    return least[:, None] < penalties
