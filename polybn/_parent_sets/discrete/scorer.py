"""The walk for discrete children, whose scores come from counts."""

import math

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._parent_sets import pruning
from polybn._parent_sets.discrete import bitmap_counts, shared_counts
from polybn._parent_sets.discrete.partition import lane_starts, lane_width, make_lanes, most_cells, moved_rows
from polybn._parent_sets.discrete.partition_counts import Counter
from polybn._parent_sets.discrete.shared_counts import SharedCounter
from polybn._parent_sets.enumeration import Batch, Level, ParentSetEnumerator, Scored
from polybn._parent_sets.pruning import CLOSED
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext
from polybn._scores.base import LIKELIHOOD, QUOTIENT_NML, Formula
from polybn._scores.nml import regret

_STEP_WORK = 3e8  # rows × lanes × sets in one call of the kernel: some 20 ms
_SHARING_GAIN = 1.5


class DiscreteWalk(ParentSetEnumerator):
    """`children` come sorted by their levels."""

    def __init__(self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families]) -> None:
        self.columns = columns = request.columns
        # The last member of a set changes most often, so the cheapest columns to split by come last.
        super().__init__(request, children, context, found, np.argsort(-moved_rows(columns), kind="stable"))
        self.rows, self.levels = request.rows, columns.levels[children]
        self.formula = request.score._formula(self.rows)

        lane_bytes = len(columns.weights) * lane_width(lane_starts(columns, children))
        self.held += lane_bytes
        context.require_memory(self.held + lane_bytes, "Counting", "Use fewer rows or columns, or raise memory_limit.")
        self.lanes = make_lanes(columns, children)
        self.longest_step = self.step
        self.counter: Counter | SharedCounter
        self.bitmaps: bitmap_counts.Bitmaps | None = None

    def _step_for(self, rows: int) -> int:
        """The sets of one step, if each costs as much as a pass over so many rows."""
        row_work = self.lanes.of_row.shape[1] + 50 * int((np.diff(self.lanes.starts) == 0).sum())
        return max(1, min(int(_STEP_WORK / (rows * row_work)), self.longest_step))

    def _scratch_bytes(self, parents: int) -> int:
        return most_cells(self.columns, parents) * 4 * int(self.lanes.of_row.shape[1])

    def _prepare(self, smaller: Level, size: int, spare_memory: int) -> None:
        """Choose the way to count. Bitmaps and sharing take every set, open or not, so they pay while most are open."""
        formula = Formula(LIKELIHOOD, 0.0) if self.formula.form == QUOTIENT_NML else self.formula
        parents = len(self.required) + size
        sets = len(smaller.members) * (len(self.pool) - size + 1) / max(size, 1)
        if bitmap_counts.pays(self.columns, self.lanes, parents, sets, spare_memory):
            self.bitmaps = self.bitmaps or bitmap_counts.make_bitmaps(self.columns, self.context)
            self.counter = bitmap_counts.BitmapCounter(
                formula, self.columns, self.lanes, parents, self.bitmaps, self.context
            )
            self.step = self._step_for(16 * most_cells(self.columns, parents))
            return
        self.counter = Counter(formula, self.columns, self.lanes, parents)
        self.step = self._step_for(len(self.columns.weights))
        variables = len(self.columns.levels)
        possible = self.request.score._equivalent and len(self.children) == variables and 1 < size == self.limits.max()
        if possible and shared_counts.memory_need(variables, size) <= spare_memory:
            open_share = int((smaller.best != CLOSED).sum()) / (size * math.comb(variables, size))
            if open_share**2 * (size + 1) > _SHARING_GAIN:
                self.counter = SharedCounter(formula, self.columns, self.lanes, size, self.step, self.context)

    def _score(self, batch: Batch, smaller: Level) -> Scored:
        parents, best, form = batch.parents, batch.best, self.formula.form
        bounded = self.request.prune and batch.extended
        if form not in (LIKELIHOOD, QUOTIENT_NML):
            counted = self.counter.count(parents, best != CLOSED, bounded)
            return Scored(counted.scores, counted.ceiling if bounded else math.inf, counted.parent_fit)

        penalties = self._penalties(self.columns.levels[parents].prod(axis=1, dtype=float))
        np.putmask(best, pruning.beyond(-penalties, best, batch.prior), CLOSED)
        counted = self.counter.count(parents, best != CLOSED, False)
        if form == QUOTIENT_NML:
            return Scored(counted.scores - penalties, -penalties, counted.parent_fit)
        if not bounded:
            return Scored(counted.scores, math.inf, counted.parent_fit)
        entropies = smaller.parent_fit[batch.subsets] - counted.parent_fit[:, None]
        levels = self.columns.levels[parents[:, len(self.required) :]]
        idle = pruning.has_idle_parent(entropies, levels, penalties, batch.prior)
        return Scored(counted.scores, np.where(idle, -np.inf, -2 * penalties), counted.parent_fit)

    def _penalties(self, configurations: Floats) -> Floats:
        if self.formula.form == LIKELIHOOD:
            return np.outer(configurations, self.formula.weight * (self.levels - 1))
        (outer, of_set), (inner, of_child) = (np.unique(x, return_inverse=True) for x in (configurations, self.levels))
        table = np.empty((len(outer), len(inner)))
        for row, count in enumerate(outer.tolist()):
            self.context.check()
            table[row] = [regret(self.rows, count * levels) - regret(self.rows, count) for levels in inner.tolist()]
        return table[np.ix_(of_set, of_child)]
