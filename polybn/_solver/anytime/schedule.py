"""What the team does in turn, and when the search has stalled. All amounts of work are deterministic seconds."""

import math
from collections.abc import Iterator
from enum import Enum

import numpy as np

from polybn._core.bitset import unpack
from polybn._heuristics.dag_search.chain import DESCENDING, FITTING
from polybn._heuristics.dag_search.dag import make_dag
from polybn._solver.anytime.families import parent_masks
from polybn._solver.anytime.first_order import topological_order
from polybn._solver.anytime.team import Team
from polybn._solver.anytime.windows import draw_window

_MAX_WORK, _MAX_WORK_PER_VARIABLE = 65.0, 0.03  # before the first stall. The larger amount holds.
_MAX_SPARSE_WORK, _MAX_DESCENT_WORK = 25.0, 20.0
_LEAST_GAIN = 0.01  # in nats. A smaller one does not put off a stall.
_WINDOW_SHARE = 0.05  # of the work, at most


Step = Enum("Step", ["ROUND", "WINDOW", "STALL"])


def patience(variables: int) -> float:
    """Return the least work without a gain after which a search has stalled. It is short on small problems."""
    return min(0.0006 * variables + 0.15 * max(variables - 40, 0), 12.0)


class Schedule:
    """The stages of the search.

    Args:
        team: The chains, with the first order and the required edges.
        rng: For the order of visits and for the windows.
        starts_sparse: Whether to search under a higher penalty first.
        window: The number of variables that are solved exactly at a time.
    """

    def __init__(self, team: Team, rng: np.random.Generator, starts_sparse: bool, window: int) -> None:
        self._team, self._rng, self._starts_sparse, self._window = team, rng, starts_sparse, window
        self._count, self._window_work = len(team.incumbent.order), 0.0

    def steps(self) -> Iterator[Step]:
        """Yield what to do next, without end. After each stall the effort doubles."""
        team, count = self._team, self._count
        # Among p²/2 pairs many pass BIC by chance, and ln p more for each parent keeps nearly all of them out. The
        # families are then small, and the search finds the strong edges sooner.
        extra = math.log(count) if self._starts_sparse else 0.0
        team.add_penalty(extra)
        yield from self._descend()
        if extra:
            yield from self._iterate(min(patience(count) / 8, count / 1000), 0.3, count / 50, _MAX_SPARSE_WORK)
            team.add_penalty(-extra)
            yield from self._descend()
        effort, most = 1.0, max(_MAX_WORK, _MAX_WORK_PER_VARIABLE * count)
        while True:
            yield from self._iterate(effort * patience(count), effort, _LEAST_GAIN, effort * most)
            yield Step.STALL
            effort *= 2

    def solve_window(self) -> None:
        """Solve a random window exactly."""
        team, before = self._team, self._team.work
        if (families := team.solve_window(draw_window(team.incumbent, self._window, self._rng))) is not None:
            edges = unpack(parent_masks(families), self._count)
            team.take(make_dag(families, topological_order(edges, team.incumbent.order)))
        self._window_work += team.work - before

    def _descend(self) -> Iterator[Step]:
        """Fit the families to the order on all chains, and then descend to a local optimum on one."""
        team = self._team
        for phase, chains in ((FITTING, len(team.chains)), (DESCENDING, 1)):
            team.assign(phase, np.array_split(self._rng.permutation(self._count), chains))
            end = team.work + _MAX_DESCENT_WORK if phase == DESCENDING else math.inf
            while not team.is_idle and team.work < end:
                yield Step.ROUND

    def _iterate(self, least: float, multiple: float, gain: float, end: float) -> Iterator[Step]:
        """Run episodes until `end`, or until they stall.

        That is when the last gain is `least` work ago, and `multiple` times the work before it, and enough episodes ago
        for each variable to have had its turn, and when one more window brings nothing.
        """
        team = self._team
        team.iterate()
        end = max(end, team.work + least)
        score, work, episodes = team.score, team.work, team.episodes
        while team.work < end:
            is_stale = team.work - work > max(least, multiple * work) and team.episodes - episodes > self._count
            yield Step.WINDOW if is_stale or self._window_work + 0.005 < _WINDOW_SHARE * team.work else Step.ROUND
            if team.score > score + gain:
                score, work, episodes = team.score, team.work, team.episodes
            elif is_stale:
                return
