"""qNML and fNML, against their definitions."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import polybn
from score_twins import all_families, assert_both_paths_give, from_counts, nml_sum
from support import random_frame


def test_the_reference_for_the_nml_sum_is_its_definition():
    samples = itertools.product(range(3), repeat=4)
    assert nml_sum(4, 3) == pytest.approx(sum(math.prod(sample.count(x) / 4 for x in sample) for sample in samples))


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
@pytest.mark.parametrize("score", ["qnml", "fnml"])
@pytest.mark.parametrize(("rows", "levels"), [(7, 3), (90, 40), (4500, 2)])
def test_the_nml_scores(score, rows, levels):
    frame = random_frame(rows, 3, rows, levels)
    assert_both_paths_give({family: from_counts(frame, *family, score) for family in all_families(3)}, frame, score)


@pytest.mark.filterwarnings("ignore:Column .* distinct values")
def test_a_regret_too_large_for_a_float():
    frame = pd.DataFrame({"A": np.arange(3000) % 1500})
    (_, _, compiled), plain = *polybn.local_scores(frame, score="fnml"), polybn.local_score(frame, "A", score="qnml")
    assert compiled == pytest.approx(plain, abs=1e-7)
    assert plain < -3000 * math.log(1500) - 710
