"""The walk over parent sets, one size at a time, for some children that share their required parents.

Only the sets that are still open for some child (see `pruning`) are extended. Subclasses supply the scores and bounds.
"""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, from_pairs
from polybn._parent_sets import pruning
from polybn._parent_sets.joining import Members, join, pair_starts
from polybn._parent_sets.pruning import CLOSED, TIE, SetPrior
from polybn._parent_sets.request import MEMORY_ADVICE, Families, ScoringRequest, check_families
from polybn._runtime.context import RunContext

_STEP_FAMILIES = 2**18


class Level(NamedTuple):
    """Sets of one size, in lexicographic order. Their members are positions in the walk's pool."""

    members: Members
    best: Floats  # [set, child]: the best score among the set and its subsets, or CLOSED
    parent_fit: Floats


class Batch(NamedTuple):
    """Some sets to score. Sets that follow each other start alike."""

    parents: Ints  # [set, member]: the required parents, and then the others in the order of the pool
    subsets: Ints  # [set, member that is not required]: the row of the smaller level that lacks that member
    best: Floats  # among the proper subsets, or CLOSED
    prior: SetPrior
    extended: bool  # whether larger sets follow


class Scored(NamedTuple):
    """By set and child, without the prior."""

    scores: Floats  # -inf where closed, or ruled out
    ceiling: Floats | float  # no proper superset scores higher
    parent_fit: Floats  # by set: what the subclass wants to find in the smaller level


class ParentSetEnumerator(ABC):
    """`order` lists all variables, those that change most slowly first. The kept families are appended to `found`."""

    def __init__(
        self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families], order: Ints
    ) -> None:
        self.request, self.children, self.context, self.found = request, children, context, found
        self.required = np.flatnonzero(request.rules.required[children[0]])
        optional: Flags = request.rules.allowed[children] & ~request.rules.required[children]
        self.pool = order[optional[:, order].any(axis=0)]
        self.start_best = np.where(optional[:, self.pool].T, -np.inf, CLOSED).copy()
        self.limits = request.limits[children]
        self.by_edge = request.prior.by_edge[children].T.copy() if request.prior.by_edge.size else None
        self.held = sum(map(_table_bytes, found))
        self.step = max(1, _STEP_FAMILIES // len(children))

    @abstractmethod
    def _score(self, batch: Batch, smaller: Level) -> Scored:
        """Runs on many threads at once."""

    def _scratch_bytes(self, parents: int) -> int:
        """What each thread needs for sets of this size."""
        return 0

    def _prepare(self, smaller: Level, size: int, spare_memory: int) -> None:  # noqa: B027
        """Called before each size."""

    def finish(self) -> None:
        level = Level(np.zeros((0, 0), dtype=np.int32), np.zeros((0, len(self.children))), np.zeros(0))
        for size in range(len(self.pool) + 1):
            level = self._next_level(level, size)
            if not len(level.members):
                break

    def _next_level(self, smaller: Level, size: int) -> Level:
        parents = len(self.required) + size
        need = self.context.threads * self._scratch_bytes(parents) + sum(part.nbytes for part in smaller)
        what = f"Scoring the sets of {parents} parents"
        self.context.require_memory(self.held + need, what, MEMORY_ADVICE)
        starts = pair_starts(smaller.members) if size > 1 else np.array([0, len(self.pool) if size else 1])
        candidates = range(int(starts[-1]))
        check_families(len(candidates) * len(self.children))
        self._prepare(smaller, size, self.context.memory_limit - self.held - need)
        steps = [candidates[first : first + self.step] for first in range(0, max(len(candidates), 1), self.step)]
        pieces = []
        for piece, families in self.context.map(partial(self._score_some, smaller, size, starts), steps):
            pieces.append(piece)
            self.found.append(families)
            self.held += _table_bytes(families)
            need += 2 * sum(part.nbytes for part in piece)
            self.context.require_memory(self.held + need, what, MEMORY_ADVICE)
            self.context.report(f"scoring sets of {parents} parents", len(pieces) / len(steps))
        return Level(*(np.concatenate(part) for part in zip(*pieces, strict=True)))

    def _score_some(self, smaller: Level, size: int, starts: Ints, step: range) -> tuple[Level, Families]:
        """Score a range of candidates. Return those that stay open, and the kept families."""
        members, subsets, best = self._candidates(smaller, size, starts, step)
        parents = np.hstack([np.tile(self.required, (len(members), 1)), self.pool[members]])
        prior = pruning.prior_at(self.request.prior.by_size[: self.limits.max() + 1], self.by_edge, parents)
        last, prune = parents.shape[1] >= self.limits, self.request.prune
        scored = self._score(Batch(parents, subsets, best, prior, not last.all()), smaller)

        scores = scored.scores + prior.value
        sets, children = np.divmod(np.flatnonzero(scores > (best + TIE if prune else -np.inf)), len(self.children))
        owners = np.repeat(np.arange(len(sets)), parents.shape[1])
        masks = from_pairs(owners, parents[sets].ravel(), len(sets), len(self.request.names))
        families = (self.children[children], masks, scores[sets, children])
        if last.all():
            return Level(members[:0].copy(), best[:0].copy(), np.zeros(0)), families

        if prune:  # without pruning `best` stays at -inf, and only a ceiling of -inf closes a set
            best[sets, children] = scores[sets, children]
        closed = (best == CLOSED) | last | pruning.beyond(scored.ceiling, best, prior)
        np.putmask(best, closed, CLOSED)
        still_open = ~closed.all(axis=1)
        return Level(members[still_open], best[still_open], scored.parent_fit[still_open]), families

    def _candidates(self, smaller: Level, size: int, starts: Ints, step: range) -> tuple[Members, Ints, Floats]:
        """Sets, the rows in `smaller` of their subsets, and the best score among those."""
        if size > 1:
            members, subsets = join(smaller.members, starts, step)
        else:
            members = np.array(step, dtype=np.int32)[:, None][:, :size]
            subsets = np.zeros(members.shape, dtype=np.int64)
        best = self.start_best[members[:, -1]] if size else np.full((1, len(self.children)), -np.inf)
        pruning.inherit(smaller.best, subsets, best)
        return members, subsets, best


def _table_bytes(families: Families) -> int:
    """Families are held twice more while the table is sorted."""
    return 3 * sum(part.nbytes for part in families)
