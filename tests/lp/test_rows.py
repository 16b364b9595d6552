import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive
from polybn._core.bitset import pack, unpack
from polybn.lp._ilp.cluster_cuts import ClusterCuts, lagrangian, sparser_forms
from polybn.lp._ilp.separation import Point
from support import as_table, random_scores

N = 4
SCORES = [
    {parents: -float(len(parents) + 3 * v) % 5 for parents in naive.subsets(set(range(N)) - {v})} for v in range(N)
]
TABLE = as_table(SCORES)
PAIRS = [(cluster, k) for cluster in naive.subsets(range(N)) for k in range(1, len(cluster))]
CUTS = ClusterCuts(
    pack(np.array([[v in cluster for v in range(N)] for cluster, _ in PAIRS])), np.array([k for _, k in PAIRS])
)


def members(mask, n):
    return frozenset(np.flatnonzero(unpack(mask, n)).tolist())


NUMBERS = {
    (child, members(mask, N)): f for f, (child, mask) in enumerate(zip(TABLE.children(), TABLE.masks, strict=True))
}
DAGS = np.array([[NUMBERS[family] for family in enumerate(dag)] for dag in naive.all_dags(N)])


def test_every_cut_is_valid_and_tight_in_either_form():
    terms, covering = sparser_forms(CUTS, TABLE.children(), TABLE.masks)
    totals = terms[:, DAGS].sum(axis=2)
    assert covering.any() and not covering.all()
    assert (np.where(covering, totals.min(axis=1) - CUTS.k, totals.max(axis=1) - CUTS.limits()) == 0).all()


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.floats(0, 5), min_size=len(PAIRS), max_size=len(PAIRS)))
def test_any_duals_bound_every_dag_by_its_reduced_costs(duals):
    _, _, bound, reduced_costs = lagrangian(TABLE, CUTS, np.array(duals))
    assert (TABLE.scores[DAGS].sum(axis=1) <= bound - reduced_costs[DAGS].sum(axis=1) + 1e-9).all()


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
