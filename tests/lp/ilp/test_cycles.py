import networkx as nx
import numpy as np
import pytest

from polybn._core.bitset import unpack
from polybn.lp._ilp.cycles import short_cycles


@pytest.mark.parametrize("seed", range(10))
def test_each_variable_gets_its_shortest_cycle(seed):
    rng = np.random.default_rng(seed)
    arrows = rng.random((8, 8)) ** 0.5 * (rng.random((8, 8)) < 0.35) * (1 - np.eye(8))
    cycles = [
        (sum(1 - arrows[cycle[i - 1], v] for i, v in enumerate(cycle)), sorted(cycle))
        for cycle in nx.simple_cycles(nx.DiGraph(arrows))
    ]
    shortest = [min((each for each in cycles if v in each[1]), default=(1, [])) for v in range(8)]
    found = [np.flatnonzero(flags).tolist() for flags in unpack(short_cycles(arrows, 0.9), 8)]
    assert found == [members for length, members in shortest if length < 0.9]


def test_a_long_cycle_of_an_integer_point():
    assert unpack(short_cycles(np.roll(np.eye(150), 1, axis=1), 0.999), 150).sum() == 150 * 150
