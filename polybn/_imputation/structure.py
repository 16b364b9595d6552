"""A quick search for a better network near a given one: the structural step of structural EM.

Each variable gets a few candidate parents: its neighbours, those of the variables nearby that a reversed edge would
bring along, and those that improve its family most. All sets of candidates are scored, and annealing over orders
chooses among them.
"""

import math

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import SearchState
from polybn._data.dataset import Dataset
from polybn._graph.constraints import Constraints, ParentRules, parent_rules
from polybn._heuristics.annealing import Annealer
from polybn._parent_sets.dispatch import find_families
from polybn._parent_sets.distributed import score_anywhere
from polybn._parent_sets.request import ScoringRequest, build_request
from polybn._runtime.context import RunContext
from polybn._scores.base import Score, banned_types
from polybn._scores.priors import log_prior

_CANDIDATES, _ADDITIONS = 8, 2  # of each variable, and how many of them are there for their gain alone
_MIN_LIMIT = 3  # a variable may get this many parents at once, and otherwise one more in each round
_ANNEALING_RUNS = 3


def improve_network(data: Dataset, score: Score, edges: Flags, context: RunContext) -> Flags:
    """Return a network that scores at least as high as `edges`. Both are by [child, parent]."""
    rules = parent_rules(Constraints(), data.names, data.types, banned_types(score))
    request = build_request(data, score, rules, 1, log_prior("uniform", data.names), prune=False)
    sizes = edges.sum(axis=1)
    candidates = _candidates(edges, _gains(request, edges, context), request.rules.allowed)
    limits = np.minimum(np.maximum(sizes + 1, _MIN_LIMIT), len(edges) - 1)
    request = request._replace(rules=ParentRules(candidates, np.zeros_like(edges)), limits=limits, prune=True)
    state = SearchState(score_anywhere(request, context))
    state.update_incumbent(_best_subsets(state.table, edges))
    annealer = Annealer(state, context)
    annealer.rng = np.random.default_rng(0)  # the completed data must not depend on the seed
    for _ in range(_ANNEALING_RUNS):
        annealer.run_once()
    return unpack(state.table.masks[state.incumbent], len(edges))


def _gains(request: ScoringRequest, edges: Flags, context: RunContext) -> Floats:
    """Return by [child, parent] how much a further parent changes the child's score."""
    limits = np.minimum(edges.sum(axis=1) + 1, len(edges) - 1)
    request = request._replace(rules=ParentRules(request.rules.allowed, edges), limits=limits)
    gains, present = np.full(edges.shape, -math.inf), np.zeros(len(edges))
    for children, masks, scores in find_families(request, context):
        added = unpack(masks, len(edges)) & ~edges[children]
        is_larger = added.any(axis=1)
        gains[children[is_larger], added[is_larger].argmax(axis=1)] = scores[is_larger]
        present[children[~is_larger]] = scores[~is_larger]
    gains -= present[:, None]
    return gains


def _candidates(edges: Flags, gains: Floats, allowed: Flags) -> Flags:
    """Rank the parents first, then the children and the best additions, then the variables two edges away."""
    gains = np.maximum(gains, gains.T)
    ranks = np.argsort(np.argsort(np.where(allowed, -gains, math.inf), axis=1, kind="stable"), axis=1)
    steps = (edges | edges.T).astype(np.float32)
    spouses = edges.T.astype(np.float32) @ edges.astype(np.float32) > 0
    tiers = np.select([~allowed, edges, ranks < _ADDITIONS, edges.T, spouses, steps @ steps > 0], [6, 0, 1, 2, 3, 4], 5)
    places = np.argsort(np.argsort(tiers * len(edges) + ranks, axis=1), axis=1)
    candidates: Flags = allowed & (places < np.maximum(_CANDIDATES, edges.sum(axis=1) + _ADDITIONS)[:, None])
    return candidates


def _best_subsets(table: ScoreTable, edges: Flags) -> Ints:
    """Choose for each variable its best family among the subsets of its parents."""
    children = table.children()
    within = np.flatnonzero(~(table.masks & ~pack(edges)[children]).any(axis=1))
    return within[np.unique(children[within], return_index=True)[1]]
