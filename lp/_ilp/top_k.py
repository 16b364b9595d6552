"""The k best equivalence classes.

A local search from the optimum fills a list of k. SCIP then looks for a better network than the list's last among those
whose c differs, on the sets of two and three, from that of every class listed. If there is none the list is proved;
else the local search goes on from what SCIP found.

A network that beats the last of the list cannot hold a family whose loss is more than the root's bound leads by, nor
one that a subset beats by more than the optimum leads by.
"""

import heapq
import math
from bisect import insort
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING, TOLERANCE, SearchState
from polybn._runtime.context import RunContext
from polybn.lp._ilp.class_members import as_integers, best_member, bits_of, gains_of, imset_terms
from polybn.lp._ilp.constrained import RestrictedTree, start
from polybn.lp._ilp.family_model import BYTES_PER_FAMILY
from polybn.lp._ilp.side_constraints import SideConstraints

_MEMBERS_PER_CLASS = 24  # whose neighbours the local search tries

Choice = tuple[int, ...]
Key = frozenset[tuple[int, int]]


class Entry(NamedTuple):
    score: float
    key: Key
    choice: Choice


def kth_gap(table: ScoreTable, best: Ints, k: int) -> float:
    """No less than the optimum's lead over the k-th class, from the classes that are one family away from it."""
    parents, shortfalls = as_integers(table.masks[best]), dict[Key, float]()
    for child, members in enumerate(_descendants(parents)):
        first, end = table.starts[child : child + 2]
        banned = pack(np.isin(np.arange(table.variables), list(bits_of(members))))
        others = first + np.flatnonzero(~(table.masks[first:end] & banned).any(axis=1))[:k]
        for other, score in zip(as_integers(table.masks[others]), table.scores[others].tolist(), strict=True):
            shortfalls[_key_of([*parents[:child], other, *parents[child + 1 :]])] = table.scores[best[child]] - score
    lead = sorted(shortfalls.values())[k - 1] if len(shortfalls) >= k else math.inf
    return lead + _slack(table, best)


class Ranking(SearchState):
    """`entries` are the best classes so far. `score` is that of the k-th, and `bound` is on every class not listed."""

    def __init__(self, table: ScoreTable, dominance_margins: Floats, best: Ints, k: int) -> None:
        super().__init__(table)
        self.dominance_margins, self.k, self.incumbent, self.parents = (
            dominance_margins,
            k,
            best,
            as_integers(table.masks),
        )
        self.entries: list[Entry] = []
        self._bound = self.optimum = float(table.scores[best].sum())
        self._scores, self._children = table.scores.tolist(), table.children().tolist()
        self._family_of = {pair: family for family, pair in enumerate(zip(self._children, self.parents, strict=True))}
        self._listed: dict[Key, Entry] = {}
        self._seen: set[Choice] = set()
        self._waiting: list[tuple[float, Choice, Key]] = []
        self._tried: Counter[Key] = Counter()
        self.update_incumbent(best)

    @property
    def score(self) -> float:
        return self.entries[-1].score if len(self.entries) == self.k else -math.inf

    def update_incumbent(self, choice: Ints) -> bool:
        self._note(tuple(choice.tolist()))
        return False

    def solve(self, context: RunContext) -> None:
        """Return at a proof or at the memory limit."""
        self._explore(context)
        self.report_bound(self._bound, "ilp")
        if self.proved_by:
            return
        relaxation, annealer = start(self, context)
        excluded: dict[Key, Choice] = {}
        while not self.proved_by:
            self._explore(context)
            for entry in self.entries:
                if entry.key not in excluded:
                    excluded[entry.key] = self._settle(entry.choice)
            slack = _slack(self.table, self.incumbent) - self.score
            kept = (relaxation.reduced_costs <= relaxation.bound + slack) & (
                self.dominance_margins <= self.optimum + slack
            )
            families = np.union1d(np.flatnonzero(kept), self.incumbent)
            if len(families) * (BYTES_PER_FAMILY + 100 * len(excluded)) > context.memory_limit:
                return
            context.report(f"proving the {self.k} best classes")
            side = _different_from(self.table, families, list(excluded.values()))
            tree = RestrictedTree(self, families, relaxation, side, -math.inf, annealer)
            tree.solve()
            if tree.status == "memlimit":
                return
            if tree.best is None:
                self.proved_by = "ilp"
            else:
                choice = tuple(tree.best.tolist())
                excluded[self._key(choice)] = self._settle(choice)
                self.report_bound(self._bound, "ilp")

    def _key(self, choice: Choice) -> Key:
        return _key_of([self.parents[family] for family in choice])

    def _note(self, choice: Choice) -> None:
        if choice in self._seen:
            return
        self._seen.add(choice)
        score, key = math.fsum(self._scores[family] for family in choice), self._key(choice)
        known = self._listed.get(key)
        if score > (known.score if known else self.score) + 1e-9:
            # Another thread may read the list, so it is replaced in one step.
            entries = [entry for entry in self.entries if entry is not known] if known else self.entries.copy()
            self._listed[key] = Entry(score, key, choice)
            insort(entries, self._listed[key], key=lambda entry: -entry.score)
            if len(entries) > self.k:
                del self._listed[entries.pop().key]
            self.entries = entries
        if key in self._listed:
            heapq.heappush(self._waiting, (-score, choice, key))

    def _explore(self, context: RunContext) -> None:
        while self._waiting:
            context.check()
            negated, choice, key = heapq.heappop(self._waiting)
            self._tried[key] += 1
            if key in self._listed and self._tried[key] <= _MEMBERS_PER_CLASS:
                for neighbour in self._neighbours(choice, -negated):
                    self._note(neighbour)

    def _neighbours(self, choice: Choice, score: float) -> Iterator[Choice]:
        """With another family for one variable, while that can make the list; or with one covered edge reversed."""
        parents = [self.parents[family] for family in choice]
        for child, banned in enumerate(_descendants(parents)):
            rest = score - self._scores[choice[child]]
            for family in range(self.table.starts[child], self.table.starts[child + 1]):
                if rest + self._scores[family] <= self.score:
                    break
                if not self.parents[family] & banned:
                    yield (*choice[:child], family, *choice[child + 1 :])
            for parent in bits_of(parents[child]):
                turned = [(child, parents[parent]), (parent, parents[parent] | 1 << child)]
                if parents[child] == parents[parent] | 1 << parent and all(pair in self._family_of for pair in turned):
                    new = {pair[0]: self._family_of[pair] for pair in turned}
                    yield tuple(new.get(variable, family) for variable, family in enumerate(choice))

    def _settle(self, choice: Choice) -> Choice:
        """Note the best member of a class. Members can differ under a prior on edges, or a score such as K2."""
        arrows = unpack(self.table.masks[list(choice)], self.table.variables)
        strangers = ~pack(arrows | arrows.T)[self._children]
        candidates = np.flatnonzero(~(self.table.masks & strangers).any(axis=1))
        member = best_member(self.table, candidates, dict(self._key(choice)))
        assert member is not None
        self._note(choice)
        self.update_incumbent(member)
        return choice


def _key_of(parents: list[int]) -> Key:
    """The same exactly for equivalent DAGs."""
    return frozenset(gains_of(parents).items())


def _slack(table: ScoreTable, best: Ints) -> float:
    return 2 * (TOLERANCE + ROUNDING * abs(float(table.scores[best].sum())))


def _descendants(parents: list[int]) -> list[int]:
    """Of each variable of a DAG, with itself."""
    reach, pending = [1 << variable for variable in range(len(parents))], set(range(len(parents)))
    while pending:
        with_children = 0
        for variable in pending:
            with_children |= parents[variable]
        for sink in [variable for variable in pending if not with_children >> variable & 1]:
            pending.remove(sink)
            for parent in bits_of(parents[sink]):
                reach[parent] |= reach[sink]
    return reach


def _different_from(table: ScoreTable, families: Ints, choices: list[Choice]) -> SideConstraints:
    """For each class with imset d, the row Σ_{d(T) = 1} c(T) - Σ_{d(T) = 0} c(T) ≤ |d| - 1 over the sets of 2 and 3."""
    terms = imset_terms(table.subset(families), 3)
    weights, limits = np.zeros((len(choices), len(families)), dtype=np.int64), []
    for own in terms.values():
        weights[:, own] -= 1
    for row, choice in zip(weights, choices, strict=True):
        ones = imset_terms(table.subset(np.array(choice)), 3)
        for members in ones.keys() & terms.keys():
            row[terms[members]] += 2
        limits.append(len(ones) - 1)
    return SideConstraints(weights, limits, True)
