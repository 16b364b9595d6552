"""Solving a window of related variables exactly, while the rest of the network stands still.

Each variable of the window keeps its parents outside it, and may take any parents inside. A path that leaves the window
and comes back orders two of its variables. So a family also lists, as parents for the DP, the variables of the window
from which its outside parents descend. Then every acyclic choice for the window is acyclic in the whole network.

This finds what no single move does, such as a variable that depends on several others together and on none alone.
"""

import numpy as np

from polybn._core.bitset import Ints, unpack
from polybn._core.score_table import build_table
from polybn._core.search_state import SearchState
from polybn._heuristics.dag_search.chain import Chain
from polybn._heuristics.dag_search.dag import ASSOCIATES, LISTED, TIE, Dag, Records
from polybn._heuristics.dag_search.scorer import NOBODY, score_families
from polybn._runtime.context import RunContext
from polybn._solver.anytime.families import log_priors
from polybn.dp._dense.maximize import maximize_dense


def draw_window(dag: Dag, size: int, rng: np.random.Generator) -> Ints:
    """Grow a set of variables from a random one, by parents, children and associates."""
    count = len(dag.order)
    window, chances = [int(rng.integers(count))], np.full(count, 1e-3 / count)
    while len(window) < min(size, count):
        family = dag.families[window[-1]]
        associates = family["candidates"][ASSOCIATES : ASSOCIATES + LISTED]
        chances[associates[associates != NOBODY]] += 0.05
        chances[family["parents"][: family["size"]]] += 1
        chances += unpack(dag.children[window[-1]], count)
        chances[window] = 0
        window.append(int(rng.choice(count, p=chances / chances.sum())))
    return np.array(window)


def solve_window(dag: Dag, window: Ints, chain: Chain, context: RunContext) -> Records | None:
    """Return the best families of the window, or None if they are no better. The chain's scorers do the work."""
    ancestors, options, masks = _window_ancestors(dag, window), [], []
    for child in window.tolist():
        own, needed = _list_families(dag.families[child], window, ancestors, chain)
        context.check()
        score_families(chain.scorers, chain.pool, own, np.zeros(len(own)))
        own["score"] += log_priors(own, chain.rules.by_size, chain.rules.by_edge)
        ranked = np.argsort(-own["score"], kind="stable")
        ranked = ranked[(own["score"][ranked] >= own["score"][0]) & (own["score"][ranked] > -np.inf)]
        kept = np.sort(np.unique(needed[ranked], return_index=True)[1])  # the best family of each mask
        options.append(own[ranked[kept]])
        masks.append(needed[ranked[kept]])
    families = np.concatenate(options, dtype=dag.families.dtype)
    children = np.repeat(np.arange(len(window)), list(map(len, options)))
    table = build_table(len(window), children, np.concatenate(masks)[:, None], families["score"])
    if (table.any_acyclic_choice() < 0).any():
        return None
    maximize_dense(state := SearchState(table), RunContext(threads=1, memory_limit=context.memory_limit))
    if not state.score > dag.families["score"][window].sum() + 10 * TIE:
        return None
    chosen = (np.argmax(masks[child] == mask) for child, mask in enumerate(table.masks[state.incumbent, 0]))
    return np.array([own[index] for own, index in zip(options, chosen, strict=True)], dag.families.dtype)


def _window_ancestors(dag: Dag, window: Ints) -> Ints:
    """For each variable, a mask over the window: itself if it is inside, else the union of its parents' masks."""
    masks, places = np.zeros(len(dag.order), np.int64), dag.position[window]
    masks[window] = 1 << np.arange(len(window))
    parents, sizes = dag.families["parents"], dag.families["size"]
    for variable in dag.order[places.min() : places.max()].tolist():
        if not masks[variable]:
            masks[variable] = np.bitwise_or.reduce(masks[parents[variable, : sizes[variable]]])
    return masks


def _list_families(family: np.void, window: Ints, ancestors: Ints, chain: Chain) -> tuple[Records, Ints]:
    """Return the families that a variable may take, the smallest first, and the mask of each for the DP."""
    parents = family["parents"][: family["size"]]
    staying = parents[(np.arange(len(parents)) < family["required"]) | (parents[:, None] != window).all(axis=1)]
    allowed = unpack(chain.rules.allowed[family["child"]], len(ancestors))
    allowed[staying] = False
    free = window[allowed[window]]
    subsets = (np.arange(2 ** len(free))[:, None] >> np.arange(len(free)) & 1).astype(bool)
    subsets = subsets[len(staying) + subsets.sum(axis=1) <= family["limit"]]
    families = np.full(len(subsets), family, family.dtype)
    families["size"], families["parents"][:, : len(staying)] = len(staying) + subsets.sum(axis=1), staying
    rows, members = np.nonzero(subsets)
    families["parents"][rows, len(staying) - 1 + subsets.cumsum(axis=1)[rows, members]] = free[members]
    return families, subsets @ ancestors[free] | np.bitwise_or.reduce(ancestors[staying])
