"""Enumeration for the score `glm`, one child at a time.

Two bounds save work. No set fits better than all candidates together, which prunes a set and its supersets. And a
logistic regression is given up as soon as its dual bound shows that it cannot beat its best subset (see `logistic`).
"""

import math
import threading
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import listed
from polybn._parent_sets.enumeration import Batch, BatchScores, Level, ParentSetEnumerator
from polybn._parent_sets.glm.design import Design, design_bytes, make_design
from polybn._parent_sets.glm.linear import fit_linear_sets, make_basis
from polybn._parent_sets.glm.logistic import (
    SLACK,
    Workspace,
    fit_logistic_sets,
    make_workspace,
    set_start,
    workspace_bytes,
)
from polybn._parent_sets.pruning import PRUNED
from polybn._parent_sets.request import Families, ScoringRequest
from polybn._runtime.context import RunContext
from polybn._scores.gaussian import check_varying, collinear, too_few_residual_df
from polybn._scores.glm import check_outliers
from polybn._scores.regression import TOLERANCE, TOLERANCE_PER_ROW

MEMORY_ADVICE = "Merge the levels of the columns that have many, exclude those columns, or raise memory_limit."
_SETS_PER_BATCH = 2048
_WORK_PER_BATCH = 10**8  # entries of the factor that the linear regressions read
_LINEAR_SLACK = 1e-6  # per row; it keeps the upper bound valid in spite of rounding
_MAX_BOUND_WORK = 10**9  # rows × coefficients², in the logistic regression on all candidates
_BYTES_PER_START = 400  # apart from its coefficients


def score_regressions(request: ScoringRequest, context: RunContext, found: list[Families]) -> None:
    """Score the families of `request.children`, which all have the same rows, and append those that are kept."""
    data, children = request.data, request.children
    assert data is not None
    continuous = data.continuous
    check_varying(data, children[continuous[children]].tolist())
    of_discrete = children[~continuous[children] & (request.limits[children] > 0)]
    regressors = np.flatnonzero(continuous & request.rules.allowed[of_discrete].any(axis=0)).tolist()
    check_outliers({data.names[variable]: data.values[variable] for variable in regressors})
    context.require_memory(design_bytes(data), "Coding the data for the score glm", MEMORY_ADVICE)
    design, exact_fits = make_design(data), list[tuple[int, list[int], int]]()
    for child in children.tolist():
        enumerator = (_Linear if continuous[child] else _Logistic)(request, child, context, found, design)
        enumerator.run()
        exact_fits += enumerator.exact_fits
    if exact_fits:
        _, parents, child = min(exact_fits)
        context.warn(
            "exact-fit",
            f"Column {data.names[child]!r} is fitted exactly by {listed(data.names[parent] for parent in parents)}. "
            "Such a family has no Gaussian score and is ruled out, so the network may lack these edges. State the "
            "column as discrete, or exclude it.",
        )


class _RegressionEnumerator(ParentSetEnumerator):
    """What the two kinds of child share. Parents are passed on in ascending order, as the definition takes them.

    Attributes:
        widths: The number of columns of each variable.
        candidates: All variables that may be parents.
        best_fit: An upper bound on the log-likelihood of every set.
        exact_fits: (number of parents, parents, child) for some families that were ruled out as exact.
    """

    def __init__(
        self, request: ScoringRequest, child: int, context: RunContext, found: list[Families], design: Design
    ) -> None:
        super().__init__(request, np.array([child]), context, found, np.arange(len(request.names)))
        self.child, self.design, self.widths = child, design, np.diff(design.first_column)
        self.candidates = np.union1d(self.required, self.pool)
        self.held += design.matrix.nbytes + design.factor.nbytes
        self.best_fit, self.exact_fits = math.inf, list[tuple[int, list[int], int]]()

    @abstractmethod
    def _penalties(self, regressors: Ints) -> Floats: ...

    def _width(self, parents: int) -> int:
        """Return the most columns that so many parents have, with the intercept."""
        optional = np.sort(self.widths[self.pool])[::-1][: parents - len(self.required)]
        return int(1 + self.widths[self.required].sum() + optional.sum())

    def _wants_bound(self) -> bool:
        """With one optional parent at most, the fit on all candidates costs more than it saves."""
        return bool(self.request.prune and self.design.is_independent and self.limits[0] > len(self.required) + 1)

    def _upper_bounds(self, regressors: Ints) -> Floats:
        """Return a bound on the scores of proper supersets. A parent in the pool has at least one regressor."""
        return self.best_fit - self._penalties(regressors + 1)


class _Linear(_RegressionEnumerator):
    def run(self) -> None:
        if self._wants_bound():
            fit = float(self._fit(self.candidates[None])[0])
            self.best_fit = fit + _LINEAR_SLACK * self.design.sample_size if math.isfinite(fit) else math.inf
        super().run()
        rows, size = self.design.supporting_rows, min(int(self.limits[0]), len(self.candidates))
        if 2 * (self._width(size) - 1) > rows:
            self.context.warn(
                "too-few-rows",
                f"There are only {rows} rows, and a Gaussian likelihood favours useless parents when there are nearly "
                "as many regressors as rows. Lower max_parents, or merge the levels of the columns that have many.",
            )

    def _penalties(self, regressors: Ints) -> Floats:
        return self.design.penalty * (regressors + 2.0)

    def _scratch_bytes(self, parents: int) -> int:
        return 8 * (self._width(parents) + 1) * int(self.design.factor.shape[1])

    def _prepare(self, smaller: Level, size: int, spare_memory: int) -> None:
        work = self._width(len(self.required) + size) ** 2 * (self.design.factor.shape[1] + 10)
        self.batch_size = max(1, _WORK_PER_BATCH // work)

    def _fit(self, parents: Ints) -> Floats:
        fits = np.zeros(len(parents))
        fit_linear_sets(self.design, make_basis(self.design, self._width(parents.shape[1])), self.child, parents, fits)
        return fits

    def _score(self, batch: Batch, smaller: Level) -> BatchScores:
        parents, names = np.sort(batch.parents, axis=1), self.request.names
        fits, regressors = self._fit(parents), self.design.regressors[parents].sum(axis=1)
        for row in np.flatnonzero(fits == np.inf).tolist():
            if not too_few_residual_df(self.design.supporting_rows, int(regressors[row])):
                if not np.isnan(self.design.log_units[parents[row]]).any():
                    raise collinear(names[self.child], (names[parent] for parent in parents[row].tolist()))
                self.exact_fits.append((parents.shape[1], parents[row].tolist(), self.child))
        # The supersets of a set that is ruled out are ruled out too.
        scores = np.where(np.isfinite(fits), fits - self._penalties(regressors), -np.inf)
        upper_bounds = np.where(np.isfinite(fits), self._upper_bounds(regressors), -np.inf)
        return BatchScores(scores[:, None], upper_bounds[:, None], np.zeros(len(parents)))


class _Start(NamedTuple):
    parents: Ints
    coefficients: Floats


class _Logistic(_RegressionEnumerator):
    """A set's `parent_fit` is the score of its start, and the start's index in `starts`.

    With pruning, the start is the best of the set and its subsets. Without, it is the set itself.
    """

    def run(self) -> None:
        self.levels, self.best_fit, self.lock = int(self.widths[self.child]), 0.0, threading.Lock()
        self.batch_size = _SETS_PER_BATCH
        self.starts = [_Start(np.zeros(0, dtype=np.int64), np.zeros(self.levels))]
        size = self.levels * self._width(len(self.candidates))
        is_affordable = self._scratch_bytes(len(self.candidates)) < (self.context.memory_limit - self.held) // 2
        if self._wants_bound() and is_affordable and len(self.design.weights) * size**2 <= _MAX_BOUND_WORK:
            space = self._workspace(len(self.candidates))
            fit = float(self._fit(space, self.starts[0], self.candidates[None], np.full(1, -np.inf))[0][0])
            if math.isfinite(fit):
                self.best_fit = min(0.0, fit + SLACK * (TOLERANCE + TOLERANCE_PER_ROW * self.design.sample_size))
        super().run()

    def _penalties(self, regressors: Ints) -> Floats:
        penalties: Floats = self.design.penalty * self.design.regressors[self.child] * (regressors + 1.0)
        return penalties

    def _scratch_bytes(self, parents: int) -> int:
        width = self._width(parents)
        return (
            workspace_bytes(self.levels, width, len(self.design.weights)) + 16 * _SETS_PER_BATCH * self.levels * width
        )

    def _workspace(self, parents: int) -> Workspace:
        return make_workspace(self.design, self.levels, self._width(parents))

    def _fit(self, space: Workspace, start: _Start, parents: Ints, needed: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihoods and the coefficients of some sets that have the same start."""
        fits, coefficients, done = np.zeros(len(parents)), np.zeros((len(parents), len(space.step))), 0
        set_start(self.design, space, self.child, *start)
        while done < len(parents):
            self.context.check()
            rest = parents[done:], needed[done:], fits[done:], coefficients[done:]
            done += fit_logistic_sets(self.design, space, self.child, *rest)
        return fits, coefficients

    def _score(self, batch: Batch, smaller: Level) -> BatchScores:
        parents, best, prior = np.sort(batch.parents, axis=1), batch.best[:, 0], np.ravel(batch.prior.value)
        regressors = self.design.regressors[parents].sum(axis=1)
        penalties, starts = self._penalties(regressors), np.tile([-np.inf, 0.0], (len(parents), 1))
        if batch.subsets.shape[1]:
            inherited = smaller.parent_fit[batch.subsets]
            starts = inherited[np.arange(len(parents)), inherited[:, :, 0].argmax(axis=1)]
        needed, scores = best - prior + penalties, np.full(len(parents), -np.inf)
        wanted = np.flatnonzero((best != PRUNED) & (needed < self.best_fit))
        wanted = wanted[np.argsort(starts[wanted, 1], kind="stable")]
        indexes, firsts = np.unique(starts[wanted, 1], return_index=True)
        space = self._workspace(parents.shape[1])
        for index, rows in zip(indexes.tolist(), np.split(wanted, firsts)[1:], strict=True):
            fits, coefficients = self._fit(space, self.starts[int(index)], parents[rows], needed[rows])
            for failed in np.flatnonzero(np.isnan(fits)).tolist():  # the definition has another start, and may succeed
                fits[failed], coefficients[failed] = (
                    self._plain_score(parents[rows[failed]]) + penalties[rows[failed]],
                    0,
                )
            scores[rows] = fits - penalties[rows]
            if batch.extended:
                better = fits > needed[rows]
                starts[rows[better], 0] = scores[rows[better]]
                starts[rows[better], 1] = self._add_starts(parents[rows[better]], coefficients[better])
        return BatchScores(scores[:, None], self._upper_bounds(regressors)[:, None], starts)

    def _plain_score(self, parents: Ints) -> float:
        assert self.request.data is not None
        return self.request.score.local_score(self.request.data, self.child, parents.tolist())

    def _add_starts(self, parents: Ints, coefficients: Floats) -> Ints:
        with self.lock:
            self.starts += map(_Start, parents, coefficients)
            self.held += coefficients.nbytes + _BYTES_PER_START * len(parents)
            return np.arange(len(self.starts) - len(parents), len(self.starts))
