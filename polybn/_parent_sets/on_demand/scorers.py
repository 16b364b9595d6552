"""Building the on-demand scorers of some data, one for each search, and scoring given families accurately."""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from polybn._core.binding import make_handle
from polybn._core.bitset import Floats, Ints
from polybn._core.jit import kernel
from polybn._data.dataset import Dataset
from polybn._heuristics.dag_search.dag import Records
from polybn._heuristics.dag_search.scorer import NOBODY, Record, bind, make_pool, make_record, score_families
from polybn._parent_sets.on_demand.cache import ENTRY, make_cache, move_entries
from polybn._parent_sets.on_demand.cached import CachedScorer
from polybn._parent_sets.on_demand.conditional import Measurements, make_conditional_scorer
from polybn._parent_sets.on_demand.counting import column_bytes, make_columns, make_counter
from polybn._parent_sets.on_demand.discrete import MEMO_SLOTS, DiscreteScorer, tabulate_n_log_n
from polybn._parent_sets.on_demand.gaussian import (
    Correlations,
    GaussianScorer,
    correlate,
    correlation_bytes,
    make_gaussian_scorer,
    scale_columns,
)
from polybn._runtime.context import RunContext
from polybn._scores.base import LIKELIHOOD, Formula, Score
from polybn._scores.gaussian import check_varying
from polybn._scores.reference import family_score

Scorer = GaussianScorer | CachedScorer

MEMORY_ADVICE = "Raise memory_limit, or use fewer columns."
_MAX_SHARED_ENTRIES = 2**23
_MAX_OWN_ENTRIES = 2**15
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)


@kernel
def bind_scorer(handle: Ints, scorer: Scorer, pool: Record, gains: Floats) -> None:
    """Compile a scorer and `bind` it. The kernel stands here, so that its cache key covers the scorers' modules."""
    bind(handle, scorer, pool, gains)


class OnDemandScores:
    """What the scorers of one data set and one score share.

    Attributes:
        is_compiled: False if scorers call the score's Python code. Then only one of them may run at a time.
        correlations: The correlation matrix and more, if all columns are continuous and the score is compiled.
        shared_bytes: The memory that this object takes, without the cache.
        cache_bytes: The memory that the shared cache may take. The owner may set it.
    """

    def __init__(self, data: Dataset, score: Score, context: RunContext) -> None:
        self.data, self.score, self._context = data, score, context
        formula, continuous = score.formula(data), np.flatnonzero(data.continuous)
        self.is_compiled, self.cache_bytes = formula is not None, 0
        self.correlations: Correlations | None = None
        self._shared, self._entries = make_cache(2**12), 0
        self._functions: list[object] = []  # they must outlive the scorers that hold their addresses
        self._failure: BaseException | None = None
        if formula is None:
            formula, continuous = Formula(LIKELIHOOD, 0.0), continuous[:0]
        self.shared_bytes = correlation_bytes(len(continuous), data.rows) + column_bytes(data.levels, data.rows)
        context.require_memory(self.shared_bytes, "Scoring families on demand", MEMORY_ADVICE)
        check_varying(data, continuous.tolist())
        values = data.values[continuous] if len(continuous) else np.zeros((0, 1))
        correlations = correlate(values, formula)
        if len(continuous) == len(data.names):
            self.correlations = correlations
            return
        assert isinstance(formula, Formula)
        index = np.full(len(data.names), NOBODY)
        index[continuous] = np.arange(len(continuous))
        self._formula = Formula(int(formula.form), float(formula.weight))
        self._measurements = Measurements(index, *scale_columns(values), correlations, self._formula.weight)
        self._columns, self._n_log_n = make_columns(data.codes, data.levels), tabulate_n_log_n(data.rows)

    def make_scorer(self, capacity: int) -> Scorer:
        """Return a scorer for one thread, for pools of families with up to `capacity` parents."""
        pool = make_pool(capacity)
        if self.correlations is not None:
            return make_gaussian_scorer(self.correlations, pool)
        parents = np.zeros(len(pool["members"]) + 1, np.int64)
        memo = np.zeros((1 if self._formula.form == LIKELIHOOD else MEMO_SLOTS, 3))
        scorer = CachedScorer(
            shared=self._shared,
            own=make_cache(0),
            state=make_record([("key", np.int64), ("look_up_work", np.float64)]),
            parents=parents,
            discrete=DiscreteScorer(*self._formula, self._n_log_n, make_counter(self._columns), memo),
            conditional=make_conditional_scorer(self._measurements, pool),
            function=0 if self.is_compiled else self._wrap_score(parents),
        )
        return self.renew(scorer, 0.0)

    def share(self, scorer: Scorer) -> None:
        """Move what a scorer has computed into the shared cache. No scorer may be running."""
        if isinstance(scorer, GaussianScorer):
            return
        self._entries += move_entries(self._shared, scorer.own)
        larger = min(4 * len(self._shared), _MAX_SHARED_ENTRIES)
        fits = (larger + len(self._shared)) * ENTRY.itemsize <= self.cache_bytes
        if 3 * self._entries > len(self._shared) and larger > len(self._shared) and fits:
            old, self._shared = self._shared, make_cache(larger)
            self._entries = move_entries(self._shared, old)

    def renew(self, scorer: Scorer, work: float) -> Scorer:
        """Return the scorer with the current shared cache, and an own cache that suits `work` nanoseconds."""
        if isinstance(scorer, GaussianScorer):
            return scorer
        wanted = min(work / 400, _MAX_OWN_ENTRIES, self.cache_bytes / ENTRY.itemsize / 64)
        entries = 1 << int(max(wanted, 2**8)).bit_length() - 1
        scorer.state["look_up_work"] = 20 + min(len(self._shared) / 2**15, 60)
        return scorer._replace(
            shared=self._shared, own=scorer.own if len(scorer.own) >= entries else make_cache(entries)
        )

    def raise_failure(self, scorer: Scorer) -> None:
        """Raise what a scorer could not: an error of the score's Python code, or that of a collinear column."""
        if self._failure is not None:
            raise self._failure
        exact_fit = scorer.exact_fit if isinstance(scorer, GaussianScorer) else scorer.conditional.exact_fit
        if size := int(exact_fit[0]):
            exact_fit[0] = 0
            family_score(self.data, int(exact_fit[1]), sorted(exact_fit[2 : size + 1].tolist()), self.score)

    def rescore(self, scorer: Scorer, families: Records) -> None:
        """Set each family's key, and its local score to within the checker's tolerance.

        The compiled score of a nearly collinear family is not accurate enough, so the definition scores that family.
        """
        errors = np.zeros(len(families))
        if isinstance(scorer, CachedScorer):
            scorer = scorer._replace(shared=make_cache(0) if self.is_compiled else self._shared, own=make_cache(0))
        handle, pool = make_handle(), make_pool(families["parents"].shape[1])
        bind_scorer(handle, scorer, pool, errors)
        score_families(handle, pool, families, errors)
        self.raise_failure(scorer)
        tolerances = 2e-11 * np.abs(families["score"]) + 2e-7 / len(self.data.names)
        for index in np.flatnonzero(~(errors <= tolerances)).tolist():
            family = families[index]
            parents = sorted(family["parents"][: family["size"]].tolist())
            family["score"] = family_score(self.data, int(family["child"]), parents, self.score)

    def _wrap_score(self, family: Ints) -> int:
        """Return the address of a C function that calls the score. After a failure it returns -inf at once."""

        def call(size: int) -> float:
            if self._failure is None:
                try:
                    return self.score.local_score(self.data, int(family[size]), sorted(family[:size].tolist()))
                except BaseException as error:
                    self._failure = error
            return -math.inf

        function: Callable[[int], float] = _FUNCTION(call)
        self._functions.append(function)
        return ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
