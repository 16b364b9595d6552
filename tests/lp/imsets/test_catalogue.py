import pytest

import naive
from laboratory import GRAPHS
from polybn import lp


@pytest.mark.parametrize(
    ("family", "counts"),
    [
        ("non-negativity", [4, 12, 32]),
        ("convexity", [2, 3, 4]),
        ("cluster", [1, 4, 11]),
        ("k-cluster", [1, 5, 17]),
        ("imset-bound", [1, 4, 11]),
        ("equalities", [3, 4, 5]),
        ("specific", [4, 18, 166, 7579]),
        ("non-specific", [1, 5, 37]),
    ],
)
def test_the_families_have_the_published_sizes_and_are_valid(family, counts):
    assert [len(lp.inequalities(family, n)) for n in range(2, 2 + len(counts))] == counts
    assert len(set(lp.inequalities(family, 4))) == counts[2]
    assert all(each.holds(graph) for each in lp.inequalities(family, 4) for graph in GRAPHS[::6])


def test_non_specific_inequalities_are_supermodular():
    sets = naive.subsets("abcd")
    for inequality in lp.inequalities("non-specific", 4):
        m = dict.fromkeys(sets, 0) | dict(inequality.coefficients)
        assert all(m[c | d] + m[c & d] >= m[c] + m[d] for c in sets for d in sets)
