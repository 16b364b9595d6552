"""The k best equivalence classes found so far, and a local search that improves that list."""

import heapq
import math
from bisect import insort
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING, TOLERANCE
from polybn._runtime.context import RunContext
from polybn.lp._ilp.class_members import as_integers, bits_of, net_flows

_MEMBERS_PER_CLASS = 24  # the local search tries the neighbours of this many DAGs in each class

Choice = tuple[int, ...]  # one family for each variable
ClassKey = frozenset[tuple[int, int]]


class Entry(NamedTuple):
    """An equivalence class, with the best DAG that is known in it."""

    score: float
    key: ClassKey
    choice: Choice


class SolutionPool:
    """The best k classes among all networks added, starting with the optimum. Other threads may read the attributes.

    Attributes:
        entries: At most k classes, best first.
        bound: No class outside the list scores more than both this and `kth_score`.
        proved: Whether the list is proved to hold the k best classes.
    """

    def __init__(self, table: ScoreTable, optimum: Ints, k: int) -> None:
        self.table, self.k = table, k
        self.entries: list[Entry] = []
        self.bound, self.proved = float(table.scores[optimum].sum()), False
        self._scores, self._parents = table.scores.tolist(), as_integers(table.masks)
        pairs = zip(table.children().tolist(), self._parents, strict=True)
        self._family_of = {pair: family for family, pair in enumerate(pairs)}
        self._listed: dict[ClassKey, Entry] = {}
        self._seen: set[Choice] = set()
        self._queue: list[tuple[float, Choice, ClassKey]] = []
        self._expanded: Counter[ClassKey] = Counter()
        self.add(optimum)

    @property
    def kth_score(self) -> float:
        """The score that a class must beat to enter the list. It is -inf while the list is not full."""
        return self.entries[-1].score if len(self.entries) == self.k else -math.inf

    def add(self, network: Ints) -> None:
        """List a network if its class is among the best k, or if it is better than the known DAG of its class."""
        self._add(tuple(network.tolist()))

    def update_bound(self, bound: float) -> None:
        """Record an upper bound on the classes that are not listed."""
        self.bound = min(self.bound, bound)
        if self.bound <= self.kth_score + TOLERANCE + ROUNDING * abs(self.kth_score):
            self.proved = True

    def key_of(self, choice: Choice | Ints) -> ClassKey:
        """Return the key of a network's class."""
        return class_key([self._parents[family] for family in choice])

    def local_search(self, context: RunContext) -> None:
        """Add the neighbours of the listed networks, best first, until no new one enters the list."""
        while self._queue:
            context.check()
            negated_score, choice, key = heapq.heappop(self._queue)
            self._expanded[key] += 1
            if key in self._listed and self._expanded[key] <= _MEMBERS_PER_CLASS:
                for neighbour in self._neighbours(choice, -negated_score):
                    self._add(neighbour)

    def _add(self, choice: Choice) -> None:
        if choice in self._seen:
            return
        self._seen.add(choice)
        score, key = math.fsum(self._scores[family] for family in choice), self.key_of(choice)
        known = self._listed.get(key)
        if score > (known.score if known else self.kth_score) + 1e-9:
            # Another thread may read the list, so it is replaced in one step.
            entries = [entry for entry in self.entries if entry is not known] if known else self.entries.copy()
            self._listed[key] = Entry(score, key, choice)
            insort(entries, self._listed[key], key=lambda entry: -entry.score)
            if len(entries) > self.k:
                del self._listed[entries.pop().key]
            self.entries = entries
        if key in self._listed:
            heapq.heappush(self._queue, (-score, choice, key))

    def _neighbours(self, choice: Choice, score: float) -> Iterator[Choice]:
        """Yield the DAGs that differ in one family and could enter the list, or that have one covered edge reversed."""
        parents = [self._parents[family] for family in choice]
        for child, descendants in enumerate(descendant_sets(parents)):
            rest = score - self._scores[choice[child]]
            for family in range(self.table.starts[child], self.table.starts[child + 1]):
                if rest + self._scores[family] <= self.kth_score:
                    break
                if not self._parents[family] & descendants:
                    yield (*choice[:child], family, *choice[child + 1 :])
            for parent in bits_of(parents[child]):
                is_covered = parents[child] == parents[parent] | 1 << parent
                reversal = [(child, parents[parent]), (parent, parents[parent] | 1 << child)]
                if is_covered and all(pair in self._family_of for pair in reversal):
                    changed = {pair[0]: self._family_of[pair] for pair in reversal}
                    yield tuple(changed.get(variable, family) for variable, family in enumerate(choice))


def class_key(parents: list[int]) -> ClassKey:
    """Return a key that two DAGs share exactly when they are equivalent."""
    return frozenset(net_flows(parents).items())


def descendant_sets(parents: list[int]) -> list[int]:
    """Return for each variable of a DAG the bit mask of itself and its descendants."""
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
