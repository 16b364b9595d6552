"""The walk over parent sets, one size at a time, for some children that share their required parents.

Only the sets that are still open for some child (see `pruning`) are extended.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from polybn._base.bits import Flags, Floats, Ints, from_pairs
from polybn._base.run import Run
from polybn._scoring import pruning, sharing
from polybn._scoring.cells import lane_starts, lane_width, make_lanes, most_cells, moved_rows
from polybn._scoring.counting import Counter
from polybn._scoring.joining import Members, join, pair_starts
from polybn._scoring.pruning import CLOSED, TIE
from polybn._scoring.request import WAYS_OUT, Families, Request
from polybn._scoring.scores import FIXED_PRIOR, LIKELIHOOD
from polybn._scoring.sharing import SharedCounter

_STEP_WORK = 3e8  # rows × lanes × sets in one call of the kernel: some 20 ms
_STEP_FAMILIES = 2**18
_SHARING_GAIN = 1.5


class Level(NamedTuple):
    """Sets of one size, in lexicographic order. Their members are positions in the walk's pool."""

    members: Members
    best: Floats  # [set, child]: the best score among the set and its subsets, or CLOSED
    parent_fit: Floats


class Walk:
    """`children` come sorted by their levels. The kept families are appended to `found`."""

    def __init__(self, request: Request, children: Ints, run: Run, found: list[Families]) -> None:
        self.request, self.children, self.run, self.found = request, children, run, found
        self.columns = columns = request.columns
        self.required = np.flatnonzero(request.rules.required[children[0]])
        optional: Flags = request.rules.allowed[children] & ~request.rules.required[children]
        # The last member of a set changes most often, so the cheapest columns to split by come last.
        pool = np.argsort(-moved_rows(columns), kind="stable")
        self.pool = pool[optional[:, pool].any(axis=0)]
        self.start_best = np.where(optional[:, self.pool].T, -np.inf, CLOSED).copy()
        self.limits, self.levels = request.limits[children], columns.levels[children]

        lane_bytes = len(columns.weights) * lane_width(lane_starts(columns, children))
        self.held = lane_bytes + sum(map(_table_bytes, found))
        run.require_memory(self.held, "Counting", "Use fewer rows or columns, or raise memory_limit.")
        self.lanes = make_lanes(columns, children)
        set_work = lane_bytes + 50 * int((np.diff(self.lanes.starts) == 0).sum()) * len(columns.weights)
        self.step = max(1, min(int(_STEP_WORK / set_work), _STEP_FAMILIES // len(children)))

    def finish(self) -> None:
        level = Level(np.zeros((0, 0), dtype=np.int32), np.zeros((0, len(self.children))), np.zeros(0))
        for size in range(len(self.pool) + 1):
            level = self._next_level(level, size)
            if not len(level.members):
                break

    def _next_level(self, smaller: Level, size: int) -> Level:
        parents = len(self.required) + size
        need = self.run.threads * most_cells(self.columns, parents) * 4 * self.lanes.of_row.shape[1]
        need += sum(part.nbytes for part in smaller)
        what = f"Scoring the sets of {parents} parents"
        self.run.require_memory(self.held + need, what, WAYS_OUT)
        starts = pair_starts(smaller.members) if size > 1 else np.array([0, len(self.pool) if size else 1])
        candidates = range(int(starts[-1]))
        steps = [candidates[first : first + self.step] for first in range(0, max(len(candidates), 1), self.step)]
        counter, pieces = self._counter(smaller, size, self.run.memory_limit - self.held - need), []
        for piece, families in self.run.map(partial(self._score_some, smaller, size, starts, counter), steps):
            pieces.append(piece)
            self.found.append(families)
            self.held += _table_bytes(families)
            need += 2 * sum(part.nbytes for part in piece)
            self.run.require_memory(self.held + need, what, WAYS_OUT)
            self.run.report(f"scoring sets of {parents} parents", len(pieces) / len(steps))
        return Level(*(np.concatenate(part) for part in zip(*pieces, strict=True)))

    def _score_some(
        self, smaller: Level, size: int, starts: Ints, counter: Counter | SharedCounter, step: range
    ) -> tuple[Level, Families]:
        """Score a range of candidates. Return those that stay open, and the kept families."""
        members, subsets, best = self._candidates(smaller, size, starts, step)
        (form, weight), prune = self.request.formula, self.request.prune
        parents = np.hstack([np.tile(self.required, (len(members), 1)), self.pool[members]])
        prior = pruning.prior_at(self.request.prior[: self.limits.max() + 1], parents.shape[1])
        last = parents.shape[1] >= self.limits
        if prune and form == LIKELIHOOD:
            penalties = np.outer(self.columns.levels[parents].prod(axis=1, dtype=float), weight * (self.levels - 1))
            np.putmask(best, pruning.beyond_penalty(best, penalties, prior), CLOSED)

        counted = counter.count(parents, best != CLOSED, prune and form != LIKELIHOOD and not last.all())
        scores = counted.scores + prior.value
        sets, children = np.divmod(np.flatnonzero(scores > best + TIE if prune else best != CLOSED), len(self.children))
        masks = from_pairs(
            np.repeat(np.arange(len(sets)), parents.shape[1]),
            parents[sets].ravel(),
            len(sets),
            len(self.columns.levels),
        )
        families = (self.children[children], masks, scores[sets, children])
        if last.all():
            return Level(members[:0].copy(), best[:0].copy(), np.zeros(0)), families

        best[sets, children] = scores[sets, children]
        closed = (best == CLOSED) | last
        if prune and form == LIKELIHOOD:
            entropies = smaller.parent_fit[subsets] - counted.parent_fit[:, None]
            closed |= pruning.has_idle_parent(entropies, self.columns.levels[self.pool[members]], penalties, prior)
            closed |= pruning.beyond_penalty(best, 2 * penalties, prior)
        elif prune:
            closed |= pruning.beyond_cells(best, counted.occupied, self.levels, prior)
        np.putmask(best, closed, CLOSED)
        still_open = ~closed.all(axis=1)
        return Level(members[still_open], best[still_open], counted.parent_fit[still_open]), families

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

    def _counter(self, smaller: Level, size: int, spare_memory: int) -> Counter | SharedCounter:
        """Sharing counts every set, open or not, so it pays only while most families are still open."""
        formula, variables = self.request.formula, len(self.columns.levels)
        possible = formula.form != FIXED_PRIOR and len(self.children) == variables and 1 < size == self.limits.max()
        if possible and sharing.memory_need(variables, size) <= spare_memory:
            open_share = int((smaller.best != CLOSED).sum()) / (size * math.comb(variables, size))
            if open_share**2 * (size + 1) > _SHARING_GAIN:
                return SharedCounter(formula, self.columns, self.lanes, size, self.step, self.run)
        return Counter(formula, self.columns, self.lanes, len(self.required) + size)


def _table_bytes(families: Families) -> int:
    """Families are held twice more while the table is sorted."""
    return 3 * sum(part.nbytes for part in families)
