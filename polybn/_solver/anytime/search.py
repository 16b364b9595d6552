"""The anytime search: its schedule, when it stalls, and the best network that it publishes."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, from_pairs, pack, unpack
from polybn._data.dataset import Dataset
from polybn._graph.constraints import ParentRules
from polybn._heuristics.dag_search.chain import DESCENDING, FITTING, PLAN, Rules
from polybn._heuristics.dag_search.dag import Dag, Records, family_type, make_dag
from polybn._heuristics.dag_search.scorer import NOBODY
from polybn._parent_sets.on_demand.scorers import OnDemandScores, ThreadScorers
from polybn._runtime.context import RunContext
from polybn._scores.base import Score
from polybn._scores.priors import Prior
from polybn._solver.anytime.first_order import pivoted_order, topological_order
from polybn._solver.anytime.team import Team

P = {"chains": 4, "extra": 1.0, "sparse": 0.5, "slice": 0.01, "plans": None, "descents": 1}


class Best(NamedTuple):
    """A network as a mask of parents for each variable, and its score with the log prior."""

    parents: Ints
    score: float


class AnytimeSearch:
    """A search for a good network that scores families on demand, and so needs no parent limit."""

    def __init__(
        self, dataset: Dataset, score: Score, rules: ParentRules, limits: Ints, prior: Prior, context: RunContext
    ) -> None:
        self.on_improvement: Callable[[], None] = lambda: None
        self._data, self._context, self._required, self._prior = dataset, context, rules.required, prior
        self._scores = OnDemandScores(dataset, score, context)
        self._scores.cache_bytes = context.memory_limit // 4
        self._rng, count = np.random.default_rng(context.seed), len(limits)
        most = np.minimum(self._scores.most_parents, 64)
        self._limits = np.minimum(limits, np.maximum(most, rules.required.sum(axis=1)))
        self._capacity = max(64, int(self._limits.max()))
        self._scorer, self._lock = ThreadScorers(self._scores, self._capacity), threading.Lock()
        self._allowed = pack(rules.allowed & ~np.eye(count, dtype=bool) | rules.required)
        self._published = self._families(rules.required)
        self.best = Best(pack(rules.required), math.fsum(self._published["score"]))
        self._offers: list[Dag] = []
        self._schedule = self._rounds()
        self._team: Team | None = None

    @property
    def work(self) -> float:
        """The deterministic seconds spent so far."""
        return self._team.work if self._team else 0.0

    def offer(self, parents: Ints) -> None:
        """Take a network that was found elsewhere. It must be acyclic, and keep the rules and the limits."""
        edges = unpack(parents, len(parents))
        with self._lock:
            families = self._families(edges)
            self._offers.append(make_dag(families, topological_order(edges, np.arange(len(edges)))))
        self._publish(families)

    def run(self, work: float = math.inf) -> bool:
        """Search for `work` deterministic seconds, or until the search stalls. Return whether it stalled."""
        end = self.work + work
        with ThreadPoolExecutor(self._context.threads) as pool:
            while self.work < end:
                self._context.check()
                if next(self._schedule):
                    return True
                assert self._team is not None
                seconds = min(P["slice"], 0.0005 + self.work / 50)
                self._team.play_round(seconds, pool.map if self._context.threads > 1 else map)
                self._publish(self._team.incumbent.families)
        return False

    def _rounds(self) -> Iterator[bool]:
        count, correlations = (
            len(self._limits),
            self._scores.samples[0].correlations
            if self._scores.samples[0] and self._scores.samples[0].is_gaussian
            else None,
        )
        order = self._rng.permutation(count)
        if correlations is not None:
            order = pivoted_order(correlations.matrix, self._data.rows)
        dag = make_dag(self._families(self._required), topological_order(self._required, order))
        extra = P["extra"] * math.log(count) if correlations is not None else 0.0
        by_size = np.append(self._prior.by_size, [0.0, 0.0]) - extra * np.arange(count + 2)
        dag.families["score"] -= extra * dag.families["size"]
        rules = Rules(self._allowed, by_size, np.array(self._prior.by_edge, dtype=float))
        seeds = self._rng.integers(2**62, size=P["chains"] if self._scores.is_compiled else 1).tolist()
        team = self._team = Team(dag, self._scores, rules, seeds)
        yield from self._sweep(team, FITTING, len(seeds))
        self.log = [("fit", team.work, dag.families["score"].sum())]
        yield from self._sweep(team, DESCENDING, 1)
        self.log += [("descent", team.work, dag.families["score"].sum())]
        if extra:
            yield from self._iterate(team, P["sparse"])
            self.log += [("sparse", team.work, dag.families["score"].sum())]
            by_size += extra * np.arange(count + 2)
            dag.families["score"] += extra * dag.families["size"]
            dag.families["scanned_key"] = 1
            yield from self._sweep(team, DESCENDING, 1)
            self.log += [("dense", team.work, dag.families["score"].sum())]
        effort = 1.0
        while True:
            yield from self._iterate(team, effort)
            yield True
            effort *= 2

    def _sweep(self, team: Team, phase: int, chains: int) -> Iterator[bool]:
        team.assign(phase, np.array_split(self._rng.permutation(len(self._limits)), chains))
        while not team.is_idle:
            yield False

    def _iterate(self, team: Team, effort: float) -> Iterator[bool]:
        plans = P["plans"] or [(1, 10, 0, 100, 10, 0.5), (1, 4, 2, 0, 1, 1)]
        if len(team.chains[0].plans) == 1:
            team.set_plans(np.array([(*plan, 0, 0, 0) for plan in plans], PLAN))
        patience = effort * min(0.02 * (len(self._limits) / 40) ** 3, P.get("cap", 20.0))
        score, improved = -math.inf, team.work
        while team.work - improved < max(patience, effort * improved):
            while self._offers:
                team.take(self._offers.pop(0))
            yield False
            if (total := team.incumbent.families["score"].sum()) > score + P.get("signif", 0.01):
                score, improved = total, team.work

    def _families(self, edges: Flags) -> Records:
        """Return the scored families of a network, whose edges are [child, parent]."""
        families = np.zeros(len(edges), family_type(self._capacity))
        families["child"], families["limit"], families["candidates"] = np.arange(len(edges)), self._limits, NOBODY
        families["size"], families["required"] = edges.sum(axis=1), self._required.sum(axis=1)
        children, parents = np.nonzero(edges)
        parents = parents[np.lexsort((~self._required[children, parents], children))]
        families["parents"][_used(families)] = parents
        self._rescore(families)
        return families

    def _rescore(self, families: Records) -> None:
        self._scorer.rescore(families)
        families["score"] += self._log_prior(families)

    def _log_prior(self, families: Records) -> Floats:
        logs: Floats = self._prior.by_size[families["size"]]
        if self._prior.by_edge.size:
            logs += self._prior.by_edge[families["child"][:, None], families["parents"]].sum(1, where=_used(families))
        return logs

    def _publish(self, families: Records) -> None:
        """Make a network the best one if, scored accurately, it is better."""
        with self._lock:
            changed = np.flatnonzero(families["key"] != self._published["key"])
            if not len(changed):
                return
            new = families[changed]
            self._rescore(new)
            self._published[changed] = new
            score = math.fsum(self._published["score"].tolist())
            if not score > self.best.score + 1e-7:
                return
            children, slots = np.nonzero(_used(self._published))
            parents = self._published["parents"][children, slots].astype(np.int64)
            self.best = Best(from_pairs(children, parents, len(families), len(families)), score)
        self.on_improvement()


def _used(families: Records) -> Flags:
    return np.arange(families["parents"].shape[1]) < families["size"][:, None]
