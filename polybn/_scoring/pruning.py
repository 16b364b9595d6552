"""Which families to keep, and which sets to close.

A family is kept only if it beats all its allowed subsets. A set is *closed* for a child when no proper superset can be
kept. With `best` the highest score among the set and its subsets, each of these rules closes it:

1. Likelihood. It is at most 0, so no superset scores above minus its penalty.
2. Likelihood. A parent Y adds at most N·H(Y | S) to the fit of any superset of S, and at least (r_Y - 1) penalty(S) to
   its penalty. If the first is smaller, S ∪ {Y} and its supersets are not needed (de Campos and others, 2018).
3. Dirichlet. The first row of each non-empty cell of a family has a predictive probability of at most 1/r, and more
   parents never mean fewer cells. So no superset scores above -(non-empty cells) ln r.

Each rule allows for the most that the prior on sizes can give a larger set. Arrays are by [set, child].
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._base.bits import Flags, Floats, Ints
from polybn._base.jit import kernel

CLOSED = math.inf
# Scores this close are taken as tied, so that rounding does not keep a useless parent.
TIE = 1e-10


class SizePrior(NamedTuple):
    """The log prior of one size, the highest of this size or more, and the most that one more parent adds."""

    value: float
    ceiling: float
    rise: float


def prior_at(prior: Floats, size: int) -> SizePrior:
    return SizePrior(float(prior[size]), float(prior[size:].max()), float(np.diff(prior).max(initial=0.0)))


@kernel
def inherit(smaller_best: Floats, subsets: Ints, best: Floats) -> None:
    """Raise each set's `best` to that of its subsets, whose rows are given. So a set with a closed subset is closed."""
    for row in range(len(best)):
        for subset in subsets[row]:
            for child in range(best.shape[1]):
                best[row, child] = max(best[row, child], smaller_best[subset, child])


def beyond_penalty(best: Floats, penalties: Floats, prior: SizePrior) -> Flags:
    """Rule 1, for sets whose penalties are at least these."""
    return prior.ceiling - penalties < best


def has_idle_parent(entropies: Floats, parent_levels: Ints, penalties: Floats, prior: SizePrior) -> Flags:
    """Rule 2. `entropies` is N·H(Y | the other parents), by [set, member Y], and Y causes 1 - 1/r_Y of the penalty."""
    least: Floats = ((entropies + prior.rise) / (1 - 1 / parent_levels)).min(axis=1, initial=np.inf)
    return least[:, None] < penalties


def beyond_cells(best: Floats, occupied: Floats, levels: Ints, prior: SizePrior) -> Flags:
    """Rule 3."""
    closed: Flags = prior.ceiling - occupied * np.log(levels) <= best
    return closed
