"""The rules that decide which families are kept, and which sets need not be extended.

A family is kept only if it scores higher than all its allowed subsets. A set S is *pruned* for a child when no proper
superset of S can be kept. Let `best` be the highest score among S and its subsets. Rules 1, 3 and 4 give an upper bound
on the supersets' scores, and prune S if that bound is at most `best`.

1. Likelihood. A discrete log-likelihood is at most 0, so no superset scores above minus its penalty. More parents never
   lower the penalty. For fNML that is because regret is subadditive in the rows, and for qNML because it is convex in
   the log of the levels.
2. Likelihood. A parent Y adds at most N·H(Y | S) to the log-likelihood of any superset of S, and at least
   (r_Y - 1) penalty(S) to its penalty. If the first is smaller, S ∪ {Y} is pruned (de Campos and others, 2018).
3. Dirichlet. The first row of each non-empty cell of a family has a predictive probability of at most 1/r, and more
   parents never mean fewer cells. So no superset scores above -(non-empty cells) ln r. With fractional counts a cell
   counts as m = min(n_jk, 1): a configuration's likelihood is at most the mean of Π_k θ_k^m, which is at most Π_k r^-m
   because the θ_k are negatively associated and x^m is concave. Splitting a cell does not lower the sum of the m.
4. Gaussian likelihood. No set of continuous parents fits better than all continuous columns together. Also, a
   configuration with too few rows for a fit has too few in every superset.

The rules hold for any positive penalty per parameter, and for any positive weights of the rows. Each adds the most that
the prior can give to a larger set. Arrays are indexed by [set, child].
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import kernel

# The value of `best` for a pruned set. No score exceeds it, and supersets inherit it as a maximum.
PRUNED = math.inf
# Scores this close are taken as tied, so that rounding does not keep a useless parent.
TIE = 1e-10


class SetPrior(NamedTuple):
    """The log prior of some parent sets, with bounds for their supersets."""

    value: Floats | float
    upper_bound: Floats | float  # the highest value among the set and its supersets
    max_increase: float  # the most that one more parent adds


def prior_at(by_size: Floats, by_edge: Floats | None, parents: Ints) -> SetPrior:
    """Evaluate the prior for each row of `parents`. Here `by_edge` is indexed by [parent, child]."""
    size, max_increase = parents.shape[1], float(np.diff(by_size).max(initial=0.0))
    value, upper_bound = float(by_size[size]), float(by_size[size:].max())
    if by_edge is None:
        return SetPrior(value, upper_bound, max_increase)
    own, all_gains = by_edge[parents], np.maximum(by_edge, 0).sum(axis=0)
    upper_bounds = upper_bound + all_gains + np.minimum(own, 0).sum(axis=1)
    return SetPrior(value + own.sum(axis=1), upper_bounds, max_increase + float(by_edge.max(initial=0.0)))


@kernel
def inherit(smaller_best: Floats, subsets: Ints, best: Floats) -> None:
    """Raise each set's `best` to that of its subsets, whose rows are given. A pruned subset prunes the set too."""
    for row in range(len(best)):
        for subset in subsets[row]:
            for child in range(best.shape[1]):
                best[row, child] = max(best[row, child], smaller_best[subset, child])


def cannot_improve(upper_bound: Floats | float, best: Floats, prior: SetPrior) -> Flags:
    """Apply rules 1, 3 and 4, given an upper bound on the supersets' scores without the prior."""
    pruned: Flags = upper_bound + prior.upper_bound <= best
    return pruned


def has_useless_parent(entropies: Floats, parent_levels: Ints, penalties: Floats, prior: SetPrior) -> Flags:
    """Apply rule 2: tell whether a set has a member Y that cannot add as much likelihood as it adds penalty.

    `entropies` is N·H(Y | the other parents), by [set, member Y]. The fraction 1 - 1/r_Y of the penalty is due to Y.
    """
    least: Floats = ((entropies + prior.max_increase) / (1 - 1 / parent_levels)).min(axis=1, initial=np.inf)
    return least[:, None] < penalties
