import numpy as np
import pytest

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._bounded.beam import DualSolution, beam_search
from support import assert_acyclic, optimum, random_table


def no_duals(table):
    return DualSolution(table.masks[:0], np.zeros(0, dtype=np.int64), table.masks[:0], np.zeros(0), table.starts[:-1])


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_wide_enough_for_all_subsets_is_exact(seed):
    table = random_table(seed, 7)
    assert table.scores[beam_search(table, no_duals(table), 64, RunContext())].sum() == pytest.approx(optimum(table))


def test_beam_beyond_64_variables():
    table = random_table(0, 150, families=4)
    choice = beam_search(table, no_duals(table), 8, RunContext())
    assert_acyclic(table, choice)
    assert table.scores[choice].sum() > SearchState(table).score
