"""Several searches that share one incumbent, and meet at counted work so that threads cannot change the result."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from polybn._core.bitset import Ints
from polybn._heuristics.dag_search.chain import IDLE, PLAN, Chain, Rules, make_chain
from polybn._heuristics.dag_search.dag import Dag, Records, take_over
from polybn._heuristics.dag_search.episodes import advance
from polybn._parent_sets.on_demand.scorers import OnDemandScores, ThreadScorers

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
TUNE = np.array([0.45, 0.5, 0.35, 0.5, 0.3, 0.25, 1e9, 30, 0, 3, 0.2])


class Team:
    """The chains, and the best network that they have found.

    Attributes:
        incumbent: That network. Its scores include the prior of `rules`.
        work: The deterministic seconds that all chains together have spent.
    """

    def __init__(self, incumbent: Dag, scores: OnDemandScores, rules: Rules, seeds: Sequence[int]) -> None:
        self.incumbent, self.scores, self.rules, self.work = incumbent, scores, rules, 0.0
        capacity = incumbent.families["parents"].shape[1]
        self._scorers = [ThreadScorers(scores, capacity) for _ in seeds]
        self.chains = [
            make_chain(incumbent, own.handles, rules, seed, TUNE)
            for own, seed in zip(self._scorers, seeds, strict=True)
        ]

    @property
    def is_idle(self) -> bool:
        """Whether no episode is under way."""
        return all(chain.state["phase"] == IDLE for chain in self.chains)

    def assign(self, phase: int, queues: Sequence[Ints]) -> None:
        """End all episodes, and have each of the first chains visit some variables of the incumbent, and then rest."""
        self.set_plans(np.zeros(1, PLAN))
        for chain, queue in zip(self.chains, queues, strict=False):
            for dag in (chain.dag, chain.best):
                for target, source in zip(dag, self.incumbent, strict=True):
                    target[...] = source
            chain.queue[: len(queue)], chain.queued[queue] = queue, True
            chain.state["phase"], chain.state["queue_size"] = phase, len(queue)

    def set_plans(self, plans: Records) -> None:
        """End all episodes, and have every chain draw its next ones from these plans."""
        for index, chain in enumerate(self.chains):
            chain.queued[:] = False
            for field in ("phase", "plan", "queue_start", "queue_size"):
                chain.state[field] = 0
            self.chains[index] = chain._replace(plans=plans.copy())

    def take(self, source: Dag) -> None:
        """Merge the good parts of a network into the incumbent."""
        take_over(self.incumbent, source, self.chains[0].editor, False)

    def play_round(self, seconds: float, mapper: Mapper) -> None:
        """Let each chain search for some deterministic time, and then merge what they found."""
        work, active = 1e9 * seconds, []
        for index, chain in enumerate(self.chains):
            if chain.state["phase"] != IDLE or chain.plans["weight"].any():
                self._scorers[index].prepare(int(work / 500))
                active.append(chain)

        def play(chain: Chain) -> float:
            before = float(chain.pool["work"])
            take_over(chain.best, self.incumbent, chain.editor, True)
            advance(chain, before + work)
            return float(chain.pool["work"]) - before

        self.work += sum((mapper if len(active) > 1 else map)(play, active)) / 1e9
        for scorer in self._scorers:
            scorer.share()
        for chain in active:
            self.take(chain.best if chain.plans["weight"].any() else chain.dag)
