"""The inequalities that bound the search: at least k members of a cluster are *free*.

In the k-cluster inequality, a member is free if it has fewer than k parents in the cluster. That holds for the first k
members in any order of a DAG.

A cluster may also have two *twins*, which together count as one parent. A twin that has the other as a parent is not
free. The first k members, without the later twin, are still free. With four members and k = 2 this is the facet 4B of
Cussens, Järvisalo, Korhonen and Bartlett (2017), which closes most of the gap that k-clusters leave on sparse tables.
"""

from typing import NamedTuple

from polybn._core.jit import inlined
from polybn.dp._bounded.sets import Set, common, has, size, without


class Inequality(NamedTuple):
    """A cluster with its k. `twins` is empty, or has two of the members."""

    cluster: Set
    k: int
    twins: Set


@inlined
def is_free(inequality: Inequality, variable: int, parents: Set) -> bool:
    """Test whether a member with these parents is free."""
    cluster, k, twins = inequality
    twin_parents = size(common(parents, twins))
    return size(common(parents, cluster)) - (twin_parents >> 1) + k * twin_parents * has(twins, variable) < k


@inlined
def still_needed(inequality: Inequality, left: Set) -> int:
    """Return how many members in `left` must be free, if all other variables come before them."""
    cluster, k, twins = inequality
    return k - size(without(cluster, left)) + (size(without(twins, left)) >> 1)
