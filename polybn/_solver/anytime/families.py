"""Between the families that the kernels take and the arrays that the rest of polybn uses."""

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, from_pairs
from polybn._heuristics.dag_search.dag import Records, family_type
from polybn._heuristics.dag_search.scorer import NOBODY


def make_families(edges: Flags, required: Flags, limits: Ints, capacity: int) -> Records:
    """Return the families of a network, not yet scored. The flags are [child, parent]."""
    families = np.zeros(len(edges), family_type(capacity))
    families["child"], families["limit"], families["candidates"] = np.arange(len(edges)), limits, NOBODY
    families["size"], families["required"] = edges.sum(axis=1), required.sum(axis=1)
    children, parents = np.nonzero(edges)
    families["parents"][used_slots(families)] = parents[np.lexsort((~required[children, parents], children))]
    return families


def used_slots(families: Records) -> Flags:
    """Return which entries of `families["parents"]` are parents."""
    used: Flags = np.arange(families["parents"].shape[1]) < families["size"][:, None]
    return used


def parent_masks(families: Records) -> Ints:
    """Return the masks of a network that has one family for each variable."""
    children, slots = np.nonzero(used_slots(families))
    return from_pairs(children, families["parents"][children, slots].astype(np.int64), len(families), len(families))


def log_priors(families: Records, by_size: Floats, by_edge: Floats) -> Floats:
    """Return the log prior of each family."""
    logs: Floats = by_size[families["size"]]
    if by_edge.size:
        logs += by_edge[families["child"][:, None], families["parents"]].sum(axis=1, where=used_slots(families))
    return logs
