import pytest

import polybn
from support import as_local_scores


@pytest.mark.parametrize("method", ["auto", "dp", "ilp"])
def test_a_huge_score_that_no_network_can_use_gives_no_false_proof(method):
    """Variable 1 needs the parent 0, so 0 cannot have its best family. The optimum is -3, with 2 -> 0."""
    tables = [{(1,): 1e20, (2,): -1.0, (): -9.0}, {(0,): -1.0}, {(0,): 0.0, (): -1.0}]
    scores = [{frozenset(parents): score for parents, score in own.items()} for own in tables]
    with pytest.raises(polybn.DataError, match=r"about 1e\+20 higher .* rounding"):
        polybn.solve(as_local_scores(scores), method=method)
    scores[0][frozenset([1])] = 1e6
    assert polybn.solve(as_local_scores(scores), method=method).score == -3
