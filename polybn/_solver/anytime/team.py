"""Several chains that share one incumbent. They meet at counted work, so that threads cannot change the result."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from polybn._core.bitset import Ints
from polybn._heuristics.dag_search.chain import IDLE, PLAN, Chain, Rules, make_chain
from polybn._heuristics.dag_search.dag import Dag, Records, take_over
from polybn._heuristics.dag_search.episodes import advance
from polybn._parent_sets.on_demand.scorers import OnDemandScores, ThreadScorers
from polybn._runtime.context import RunContext
from polybn._solver.anytime.windows import solve_window

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# The window, kicks, steps, and first and last temperature of each `PLAN`.
_PLANS = [
    (10, 0, 100, 10, 0.5),
    (4, 2, 0, 1, 1),
    (6, 0, 60, 3, 0.2),
    (25, 0, 200, 20, 0.5),
    (8, 0, 80, 100, 1),
    (8, 6, 0, 1, 1),
]
_EVEN_SHARE = 0.5  # of the work. The rest goes to the plans in proportion to their recent gain per work.
_FORGETTING = 0.9

_MAX_ROUND = 0.01  # deterministic seconds for each chain
_WORK_PER_CACHE_ENTRY = 5e-7
_WINDOW_WORK, _WINDOW_WORK_PER_VARIABLE = 0.003, 1.5e-6  # outside the scorer
_MAX_OWN_ENTRIES = 2**14


class Team:
    """The chains, and the best network that they have found.

    Attributes:
        incumbent: That network. Its scores include the prior of `rules`.
        work: The deterministic seconds that all chains together have spent.
        episodes: The number of episodes that have ended.
        is_iterating: Whether the chains run episodes, and not the visits of `assign`.
        penalty: What `add_penalty` has added.
    """

    def __init__(
        self, incumbent: Dag, scores: OnDemandScores, rules: Rules, seeds: Sequence[int], context: RunContext
    ) -> None:
        self.incumbent, self.rules, self.work, self.episodes, self._context = incumbent, rules, 0.0, 0, context
        self._scores, self._plans = scores, np.array([(0, *plan, 0, 0, 0) for plan in _PLANS], PLAN)
        self._scorers = [ThreadScorers(scores, incumbent.families["parents"].shape[1]) for _ in seeds]
        self.chains = [
            make_chain(incumbent, own.handles, rules, self._plans, seed)
            for own, seed in zip(self._scorers, seeds, strict=True)
        ]
        # For each plan: its episodes, their gain and their work, with less weight on old ones. The start is a guess.
        guess = 1e3 * (self._plans["window"] * self._plans["steps"] + 50 * self._plans["kicks"])
        self._totals = np.array([np.ones(len(guess)), np.zeros(len(guess)), guess])
        self.is_iterating, self.penalty = False, 0.0

    @property
    def is_idle(self) -> bool:
        """Whether no episode is under way."""
        return all(chain.state["phase"] == IDLE for chain in self.chains)

    @property
    def score(self) -> float:
        """The incumbent's score."""
        return float(self.incumbent.families["score"].sum())

    def assign(self, phase: int, queues: Sequence[Ints]) -> None:
        """End all episodes, and have each of the first chains visit some variables of the incumbent, and then rest."""
        self._restart(iterating=False)
        for chain, queue in zip(self.chains, queues, strict=False):
            chain.queue[: len(queue)], chain.queued[queue] = queue, True
            chain.state["phase"], chain.state["queue_size"] = phase, len(queue)

    def iterate(self) -> None:
        """Have every chain run one episode after another."""
        if not self.is_iterating:
            self._restart(iterating=True)

    def add_penalty(self, per_parent: float) -> None:
        """Lower the log prior by so much for each parent. `assign` must follow."""
        self.rules.by_size[:] -= per_parent * np.arange(len(self.rules.by_size))
        families, self.penalty = self.incumbent.families, self.penalty + per_parent
        families["score"] -= per_parent * families["size"]
        families["scanned_key"] = np.sign(families["scanned_key"])  # no longer the family's key, and 0 only if it was

    def take(self, source: Dag) -> None:
        """Merge the good parts of a network into the incumbent."""
        take_over(self.incumbent, source, self.chains[0].editor, False)

    def play_round(self, mapper: Mapper) -> None:
        """Let each chain search for a while, and then merge what they found. Later rounds are longer."""
        seconds = min(_MAX_ROUND, 0.0005 + self.work / (16 * len(self.chains)))
        if self.is_iterating:
            self._weigh_plans()
        active = [chain for chain in self.chains if self.is_iterating or chain.state["phase"] != IDLE]
        self._prepare_scorers(seconds)

        def play(chain: Chain) -> float:
            self._context.check()
            before = float(chain.pool["work"])
            take_over(chain.best, self.incumbent, chain.editor, True)
            advance(chain, before + 1e9 * seconds)
            return float(chain.pool["work"]) - before

        self.work += sum((mapper if len(active) > 1 else map)(play, active)) / 1e9
        for scorers in self._scorers:
            scorers.share()
        for chain in active:
            self.take(chain.best if self.is_iterating else chain.dag)

    def solve_window(self, window: Ints) -> Records | None:
        """Return the incumbent's families with those of the window solved exactly, or None if that gains nothing."""
        chain, before = self.chains[0], float(self.chains[0].pool["work"])
        self._prepare_scorers(0.0)
        better = solve_window(self.incumbent, window, chain, self._context)
        self._scorers[0].share()
        self.work += (chain.pool["work"] - before) / 1e9 + _WINDOW_WORK + _WINDOW_WORK_PER_VARIABLE * len(chain.queue)
        chain.pool["work"] = before  # an episode may be under way, and this is not its work
        if better is None:
            return None
        families = self.incumbent.families.copy()
        families[window] = better
        return families

    def _prepare_scorers(self, seconds: float) -> None:
        affordable = self._scores.cache_bytes / (64 * len(self.chains))
        for scorers in self._scorers:
            scorers.prepare(int(max(256, min(seconds / _WORK_PER_CACHE_ENTRY, _MAX_OWN_ENTRIES, affordable))))

    def _restart(self, iterating: bool) -> None:
        self.is_iterating = iterating
        for chain in self.chains:
            for dag in (chain.dag, chain.best):
                for target, source in zip(dag, self.incumbent, strict=True):
                    target.view(np.uint8)[...] = source.view(np.uint8)
            chain.queued[:], chain.plans[:] = False, self._plans
            for field in ("phase", "plan", "queue_start", "queue_size"):
                chain.state[field] = 0

    def _weigh_plans(self) -> None:
        plans = np.array([chain.plans for chain in self.chains], PLAN)
        new = np.array([plans[field].sum(axis=0) for field in ("episodes", "gain", "work")])
        self.episodes += int(new[0].sum())
        self._totals = self._totals * _FORGETTING ** np.minimum(new[0], 3) + np.where(np.isfinite(new), new, 0.0)
        episodes, gains, work = self._totals
        rates = np.maximum(gains, 0.0) / work + 1e-12
        shares = _EVEN_SHARE / len(rates) + (1 - _EVEN_SHARE) * rates / rates.sum()
        weighted = self._plans.copy()
        weighted["weight"] = shares * episodes / work
        for chain in self.chains:
            chain.plans[:] = weighted
