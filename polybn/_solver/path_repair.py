"""Rules on single edges that imply the ancestral constraints, chosen to stay close to a given network.

A search that knows only required and allowed edges can then look for a network that meets the constraints.

- Each required path becomes the required edges of one cheap route.
- For each source of a forbidden path, one set of variables is closed: it holds the source and none of its targets, and
  no edge may leave it. The set is the source's descendants along the network's edges, of which the weakest are left
  out where they would complete a forbidden path or a cycle.
"""

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._graph.ancestral import Ancestry, Pair, Paths, descendants
from polybn._graph.constraints import ParentRules

_COST_PER_EDGE = 0.05  # nats; among routes that cost nothing else, a short one constrains the search least
_ROUTES_PER_PATH = 20


def implying_rules(
    paths: Paths, rules: ParentRules, limits: Ints, edges: Flags, values: Floats, rng: np.random.Generator, noise: float
) -> tuple[ParentRules, Flags] | None:
    """Return stricter rules, and a DAG within them that keeps much of the network. None if no routes were found.

    Args:
        paths: The ancestral constraints.
        rules: The rules that hold already.
        limits: The most parents of each variable.
        edges: The network, as [child, parent]. It must be within the rules and limits.
        values: By how much the child's score is higher with that parent than without it. It may be -inf.
        rng: The source of the noise, and of the order in which the required paths are routed.
        noise: The standard deviation of the logarithm of a random factor on each cost.
    """
    factors = rng.lognormal(0.0, noise, edges.shape)
    strengths = np.where(edges, np.maximum(values, 0.0), 0.0)
    costs = factors * (_COST_PER_EDGE + np.where(edges, 0.0, np.maximum(strengths.T - values, _COST_PER_EDGE)))
    costs[~rules.allowed] = np.inf
    required = rules.required
    for pair in rng.permutation(len(paths.required)):
        routed = _with_route(paths, paths.required[pair], required, limits, costs)
        if routed is None:
            return None
        required = routed

    ancestry, kept = Ancestry(paths, required), required.copy()
    optional = edges & ~required
    for child, parent in np.argwhere(optional)[np.argsort(-(factors * strengths)[optional], kind="stable")].tolist():
        if kept[child].sum() < limits[child] and ancestry.allows(parent, child):
            kept[child, parent] = True
            ancestry.add(parent, child)
    allowed = rules.allowed.copy()
    for source in {source for source, _ in paths.forbidden}:
        closed = ancestry.known[:, source]
        allowed &= ~np.outer(~closed, closed)
    return ParentRules(allowed, required), kept


def _with_route(paths: Paths, pair: Pair, required: Flags, limits: Ints, costs: Floats) -> Flags | None:
    """Add a cheapest route. If one of its edges does not go with the earlier ones, try again without that edge."""
    from scipy.sparse import csr_array  # every solve imports this module, and a small one must not load SciPy's
    from scipy.sparse.csgraph import shortest_path

    source, target = pair
    if descendants(required, source)[target]:
        return required
    ancestry = Ancestry(paths, required)
    unusable = ancestry.cyclic_edges() | ancestry.completing_edges() | (required.sum(axis=1) >= limits)[:, None]
    costs = np.where(required, _COST_PER_EDGE / 10, np.where(unusable, np.inf, costs))
    for _ in range(_ROUTES_PER_PATH):
        graph = csr_array(np.where(np.isfinite(costs), costs, 0.0).T)
        previous = shortest_path(graph, "D", indices=source, return_predecessors=True)[1]
        if previous[target] < 0:
            return None
        routed, ancestry, child = required.copy(), Ancestry(paths, required), target
        while child != source and ancestry.allows(parent := int(previous[child]), child):
            routed[child, parent] = True
            ancestry.add(parent, child)
            child = parent
        if child == source:
            return routed
        costs[child, previous[child]] = np.inf
    return None
