"""The number of edges to expect between independent columns, and the warning when that number is large.

For two independent columns, twice the gain in log-likelihood from an edge is asymptotically chi-square. Its degrees of
freedom are the parameters that the edge adds, counting only the levels that occur. The edge raises the score if the
gain exceeds `Score.edge_penalty`. The probability of that is small, but p columns have p (p - 1) / 2 pairs.
"""

import math
from collections import Counter
from itertools import combinations_with_replacement, count

import numpy as np

from polybn._core.bitset import Flags
from polybn._core.errors import PolybnWarning
from polybn._data.dataset import Dataset
from polybn._graph.constraints import ParentRules
from polybn._scores.base import Score
from polybn._scores.likelihood import BIC, edge_parameters
from polybn._scores.priors import Prior

# There is a warning if the expected number is at least _MIN_EDGES, and at least _MIN_FRACTION of the network's edges.
_MIN_EDGES, _MIN_FRACTION = 10, 0.1
# The advised penalty leaves at most one chance edge, or this fraction of the other edges if that is more.
_ADVISED_FRACTION = 0.02
_MAX_EXACT_DF = 200

# The number of pairs of columns for each (parent's levels, child's levels, degrees of freedom).
PairCounts = Counter[tuple[int, int, int]]


def chance_edge_warning(
    data: Dataset, score: Score, rules: ParentRules, prior: Prior, edges: int
) -> PolybnWarning | None:
    """Return a warning if chance can explain a noticeable part of a network with this many edges.

    Pairs that the user has decided about, by a ban, a required edge or an edge weight, do not count.
    """
    if edges < _MIN_EDGES:
        return None
    decided = rules.required | (prior.by_edge != 0) if prior.by_edge.size else rules.required
    pairs = count_pairs(data, (rules.allowed | rules.allowed.T) & ~(decided | decided.T))
    mean_parents = edges // len(data.names)
    prior_cost = float(prior.by_size[mean_parents] - prior.by_size[mean_parents + 1])
    expected = expected_chance_edges(pairs, data.sample_size, score, prior_cost)
    if expected is None or expected < max(_MIN_EDGES, _MIN_FRACTION * edges):
        return None
    target = max(1.0, _ADVISED_FRACTION * (edges - expected))
    for penalty in count(1, 0.5):
        remaining = expected_chance_edges(pairs, data.sample_size, BIC(penalty), prior_cost) or 0.0
        if remaining <= target:
            break
    message = (
        f"Many of the network's {edges:,} edges may be due to chance. If all {pairs.total():,} pairs of columns were "
        f"independent, about {expected:,.0f} would still gain from an edge under the score {score}. With "
        f"score=BIC(penalty={penalty:g}) (--score bic --penalty {penalty:g}) that number is about {remaining:.1f}, but "
        "weak true edges are lost too."
    )
    return PolybnWarning(message, code="chance-edges")


def count_pairs(data: Dataset, pairs: Flags) -> PairCounts:
    """Group the pairs of columns by their numbers of levels. `pairs` is symmetric, and false on its diagonal."""
    seen = np.array([np.count_nonzero(np.bincount(codes)) for codes in data.codes])
    shapes = np.where(data.continuous[:, None], 0, np.column_stack([data.levels, seen]))
    kinds, kind_of = np.unique(shapes, axis=0, return_inverse=True)
    kind_of = kind_of.ravel()
    between = [np.bincount(kind_of, weights=pairs[kind_of == kind].sum(axis=0)) for kind in range(len(kinds))]
    counts = PairCounts()
    for child, parent in combinations_with_replacement(range(len(kinds)), 2):  # a continuous kind sorts first
        (child_levels, child_seen), (parent_levels, parent_seen) = kinds[[child, parent]].tolist()
        number = int(between[child][parent]) // (2 if child == parent else 1)
        counts[parent_levels, child_levels, edge_parameters(parent_seen, child_seen)] += number
    return +counts


def expected_chance_edges(pairs: PairCounts, rows: float, score: Score, prior_cost: float = 0.0) -> float | None:
    """Return how many of the pairs are expected to gain from an edge if all are independent.

    `prior_cost` is the log weight that the prior on parent sets takes away for one more parent. The result is None for
    a score that has no `edge_penalty`.
    """
    total = 0.0
    for (parent_levels, child_levels, df), number in pairs.items():
        if (penalty := score.edge_penalty(rows, parent_levels, child_levels)) is None:
            return None
        if df > 0:
            total += number * chi_square_tail(2 * (penalty + prior_cost), df)
    return total


def chi_square_tail(x: float, df: int) -> float:
    """Return P(X > x) for a chi-square variable X. SciPy has this too, but importing it would slow down every run."""
    if x <= 0:
        return 1.0
    if df > _MAX_EXACT_DF:  # the cube root of X / df is nearly normal (Wilson and Hilferty, 1931)
        variance = 2 / (9 * df)
        return math.erfc((math.cbrt(x / df) - 1 + variance) / math.sqrt(2 * variance)) / 2
    half = x / 2
    terms = (math.exp((k / 2 - 1) * math.log(half) - half - math.lgamma(k / 2)) for k in range(df, 1, -2))
    return math.fsum(terms) + (math.erfc(math.sqrt(half)) if df % 2 else 0.0)
