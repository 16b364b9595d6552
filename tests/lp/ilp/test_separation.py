import itertools

import numpy as np
import pytest

import naive
from laboratory import members
from polybn.lp._ilp.separation import Point
from support import as_table, random_scores


@pytest.mark.parametrize("seed", range(30))
def test_separation_against_all_sets(seed):
    n, rng = 7, np.random.default_rng(seed)
    table = as_table(random_scores(seed, n, families=3, most=4))
    weights = rng.random(table.families) ** 2
    weights /= np.bincount(table.children(), weights)[table.children()]
    families = [(c, members(mask, n), w) for c, mask, w in zip(table.children(), table.masks, weights, strict=True)]
    point = Point(table, np.arange(table.families), weights)

    escape = {
        C: sum(w for c, parents, w in families if c in C and not parents & C) for C in naive.subsets(range(n))[1:]
    }
    found = [escape[members(mask, n)] for mask in point.violated_clusters().sets]
    assert all(value < 1 for value in found)
    assert min(found, default=1) <= min(escape.values()) + 2e-3

    sets = map(frozenset, itertools.chain(*(itertools.combinations(range(n), size) for size in (3, 4))))
    violated = {T for T in sets if sum(w for c, parents, w in families if c in T and T - {c} <= parents) > 1.001}
    assert {members(mask, n) for mask in point.violated_imset_bounds().sets} == violated
