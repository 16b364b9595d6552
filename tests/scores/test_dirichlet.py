"""The Dirichlet scores, against known values and their definitions."""

import pandas as pd
import pytest

import polybn
from score_twins import all_families, assert_both_paths_give, from_counts
from support import random_frame


def test_known_values():
    frame = pd.DataFrame({"A": list("0011"), "B": list("0011"), "C": list("xyzx")})
    assert polybn.local_score(frame, "A") == pytest.approx(-3.465736, abs=1e-6)
    assert polybn.score_dag(frame[["A", "B"]], [("A", "B")], score="bdeu") == pytest.approx(-5.504355, abs=1e-6)
    assert polybn.local_score(frame, "C", ["A", "B"], score="k2") == pytest.approx(-4.969813, abs=1e-6)
    assert polybn.local_score(frame, "C", ["A", "B"], score="bdeu") == pytest.approx(-7.613325, abs=1e-6)


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize(("rows", "levels"), [(7, 3), (90, 40), (4500, 2)])
def test_bds(rows, levels):
    frame = random_frame(rows, 3, rows, levels)
    assert_both_paths_give({family: from_counts(frame, *family, "bds") for family in all_families(3)}, frame, "bds")
