"""Enumeration for discrete children, whose scores come from counts."""

import math

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._parent_sets import pruning
from polybn._parent_sets.columns import moved_rows
from polybn._parent_sets.discrete import bitmap_counts, shared_counts
from polybn._parent_sets.discrete.partition import count_column_starts, make_layout, max_cells, padded_width
from polybn._parent_sets.discrete.partition_counts import Counter
from polybn._parent_sets.discrete.shared_counts import SharedCounter
from polybn._parent_sets.discrete.weighted_counts import WeightedCounter
from polybn._parent_sets.enumeration import Batch, BatchScores, Level, ParentSetEnumerator
from polybn._parent_sets.pruning import PRUNED
from polybn._parent_sets.request import Families, ScoringRequest, check_memory
from polybn._runtime.context import RunContext
from polybn._scores.base import LIKELIHOOD, QUOTIENT_NML, Formula
from polybn._scores.regret import regret

_WORK_PER_BATCH = 3e8  # rows × count columns × sets in one call of the kernel: about 20 ms
_WEIGHTED_ROW_WORK = 16  # the most that a row costs in `WeightedCounter`, relative to `Counter`
_MIN_SHARING_GAIN = 1.5


class DiscreteEnumerator(ParentSetEnumerator):
    """Scores discrete children, which must be sorted by their number of levels."""

    def __init__(self, request: ScoringRequest, children: Ints, context: RunContext, found: list[Families]) -> None:
        assert isinstance(request.formula, Formula)
        self.formula, columns = request.formula, request.columns
        # The last member of a set changes most often, so the cheapest columns to split by come last.
        super().__init__(request, children, context, found, np.argsort(-moved_rows(columns), kind="stable"))
        self.columns, self.rows, self.levels = columns, request.rows, columns.levels[children]

        layout_bytes = columns.weights.nbytes * padded_width(count_column_starts(columns, children))
        self.held += layout_bytes
        check_memory(context, self.held + layout_bytes, "Counting", "Use fewer rows or columns, or raise memory_limit.")
        self.layout = make_layout(columns, children)
        self.max_batch_size = self.batch_size
        self.counter: Counter | SharedCounter
        self.bitmaps: bitmap_counts.Bitmaps | None = None

    def _batch_size_for(self, rows: int) -> int:
        """Return the number of sets in a batch, if each set costs as much as a pass over this many rows."""
        row_work = self.layout.of_row.shape[1] + 50 * int((np.diff(self.layout.starts) == 0).sum())
        return max(1, min(int(_WORK_PER_BATCH / (rows * row_work)), self.max_batch_size))

    def _scratch_bytes(self, parents: int) -> int:
        return max_cells(self.columns, parents) * self.layout.totals.nbytes

    def _prepare(self, smaller: Level, size: int, spare_memory: int) -> None:
        """Choose the counter. Bitmaps and shared counts also count pruned sets, so they help only if most are open."""
        formula = Formula(LIKELIHOOD, 0.0) if self.formula.form == QUOTIENT_NML else self.formula
        parents = len(self.required) + size
        if not self.columns.has_byte_weights:
            self.counter = WeightedCounter(formula, self.columns, self.layout, parents)
            self.batch_size = self._batch_size_for(_WEIGHTED_ROW_WORK * len(self.columns.weights))
            return
        sets = len(smaller.members) * (len(self.pool) - size + 1) / max(size, 1)
        if bitmap_counts.is_faster(self.columns, self.layout, parents, sets, spare_memory):
            self.bitmaps = self.bitmaps or bitmap_counts.make_bitmaps(self.columns, self.context)
            self.counter = bitmap_counts.BitmapCounter(
                formula, self.columns, self.layout, parents, self.bitmaps, self.context
            )
            self.batch_size = self._batch_size_for(16 * max_cells(self.columns, parents))
            return
        self.counter = Counter(formula, self.columns, self.layout, parents)
        self.batch_size = self._batch_size_for(len(self.columns.weights))
        variables = len(self.columns.levels)
        possible = self.request.score.is_score_equivalent and len(self.children) == variables
        if possible and 1 < size == self.limits.max() and shared_counts.memory_need(variables, size) <= spare_memory:
            open_fraction = int((smaller.best != PRUNED).sum()) / (size * math.comb(variables, size))
            if open_fraction**2 * (size + 1) > _MIN_SHARING_GAIN:
                self.counter = SharedCounter(formula, self.columns, self.layout, size, self.batch_size, self.context)

    def _score(self, batch: Batch, smaller: Level) -> BatchScores:
        parents, best, form = batch.parents, batch.best, self.formula.form
        bounded = self.request.prune and batch.extended
        if form not in (LIKELIHOOD, QUOTIENT_NML):
            counted = self.counter.count(parents, best != PRUNED, bounded)
            return BatchScores(counted.scores, counted.upper_bound if bounded else math.inf, counted.parent_fit)

        penalties = self._penalties(self.columns.levels[parents].prod(axis=1, dtype=float))
        np.putmask(best, pruning.cannot_improve(-penalties, best, batch.prior), PRUNED)
        counted = self.counter.count(parents, best != PRUNED, False)
        if form == QUOTIENT_NML:
            return BatchScores(counted.scores - penalties, -penalties, counted.parent_fit)
        if not bounded:
            return BatchScores(counted.scores, math.inf, counted.parent_fit)
        entropies = smaller.parent_fit[batch.subsets] - counted.parent_fit[:, None]
        levels = self.columns.levels[parents[:, len(self.required) :]]
        useless = pruning.has_useless_parent(entropies, levels, penalties, batch.prior)
        # One more parent at least doubles the configurations, and so the penalty.
        return BatchScores(counted.scores, np.where(useless, -np.inf, -2 * penalties), counted.parent_fit)

    def _penalties(self, configurations: Floats) -> Floats:
        """Return the penalty of BIC, AIC or qNML by [set, child], given each set's number of configurations."""
        if self.formula.form == LIKELIHOOD:
            return np.outer(configurations, self.formula.weight * (self.levels - 1))
        (outer, of_set), (inner, of_child) = (np.unique(x, return_inverse=True) for x in (configurations, self.levels))
        table = np.empty((len(outer), len(inner)))
        for row, count in enumerate(outer.tolist()):
            self.context.check()
            table[row] = [regret(self.rows, count * levels) - regret(self.rows, count) for levels in inner.tolist()]
        return table[np.ix_(of_set, of_child)]
