import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import naive
from laboratory import members
from polybn._core.bitset import pack
from polybn.lp._ilp.cuts import cluster_cuts, lagrangian, sparser_forms
from support import as_table

N = 4
SCORES = [
    {parents: -float(len(parents) + 3 * v) % 5 for parents in naive.subsets(set(range(N)) - {v})} for v in range(N)
]
TABLE = as_table(SCORES)
PAIRS = [(cluster, k) for cluster in naive.subsets(range(N)) for k in range(1, len(cluster))]
CUTS = cluster_cuts(
    pack(np.array([[v in cluster for v in range(N)] for cluster, _ in PAIRS])), np.array([k for _, k in PAIRS])
)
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
