"""BDeu, BDs and K2: the log marginal likelihood of a discrete child under a Dirichlet prior.

They differ only in the pseudo-count a that each cell gets. With the counts n_j and n_jk as in `reference`, the score is

    Σ_j [ ln Γ(r a) - ln Γ(r a + n_j) + Σ_k ( ln Γ(a + n_jk) - ln Γ(a) ) ]
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from polybn._core.public import public
from polybn._data.dataset import DISCRETE, Dataset
from polybn._scores.base import BDEU_FORM, BDS_FORM, K2_FORM, Formula, Score, check_positive
from polybn._scores.reference import FamilyCounts, count_family, sum_terms


class _Dirichlet(Score):
    column_type = DISCRETE

    @abstractmethod
    def _pseudo_count(self, counts: FamilyCounts) -> float: ...

    def local_score(self, data: Dataset, child: int, parents: Sequence[int]) -> float:
        counts = count_family(data, child, parents)
        pseudo_count = self._pseudo_count(counts)
        cells = sum_terms(counts.of_cells, _log_rising_factorial(pseudo_count))
        return cells - sum_terms(counts.of_configurations, _log_rising_factorial(pseudo_count * counts.levels))


@dataclass(frozen=True)
class _DirichletWithEss(_Dirichlet):
    ess: float = 1.0

    def __post_init__(self) -> None:
        check_positive("ess", self.ess)

    def __str__(self) -> str:
        return f"{super().__str__()}(ess={float(self.ess):.15g})"


@public("polybn")
class BDeu(_DirichletWithEss):
    """The log marginal likelihood under a Dirichlet prior that gives all cells of a family the same pseudo-count.

    It takes discrete data, and is score equivalent. With `ess=1` it is the default of `posterior` for such data.

    Args:
        ess: The equivalent sample size, which is the sum of a family's pseudo-counts. A larger value usually gives
            more edges.

    Raises:
        OptionError: `ess` is not a positive number.

    Examples:
        >>> data, _ = polybn.datasets.asia(500)
        >>> polybn.solve(data, score=polybn.BDeu(ess=10)).settings["score"]
        'bdeu(ess=10)'
    """

    is_score_equivalent = True

    def _pseudo_count(self, counts: FamilyCounts) -> float:
        return float(self.ess) / (counts.configurations * counts.levels)

    def formula(self, data: Dataset) -> Formula:
        return Formula(BDEU_FORM, float(self.ess))


@public("polybn")
class BDs(_DirichletWithEss):
    """A variant of BDeu for sparse data: only the parent configurations that occur get pseudo-counts.

    It takes discrete data, and is not score equivalent.

    Args:
        ess: The equivalent sample size, which is the sum of a family's pseudo-counts.

    Raises:
        OptionError: `ess` is not a positive number.

    Examples:
        >>> data = {"a": ["x", "x", "y", "y"], "b": ["x", "x", "y", "y"], "c": ["x", "y", "y", "y"]}
        >>> round(polybn.local_score(data, "c", ["a", "b"], score=polybn.BDs(ess=1)), 3)
        -3.36
    """

    def _pseudo_count(self, counts: FamilyCounts) -> float:
        return float(self.ess) / (int(np.count_nonzero(counts.of_configurations)) * counts.levels)

    def formula(self, data: Dataset) -> Formula:
        return Formula(BDS_FORM, float(self.ess))


@public("polybn")
@dataclass(frozen=True)
class K2(_Dirichlet):
    """The log marginal likelihood under a Dirichlet prior that gives every cell the pseudo-count 1.

    It takes discrete data, and is not score equivalent.

    Examples:
        >>> data = {"coin": ["heads", "tails", "heads", "tails"]}
        >>> round(polybn.local_score(data, "coin", score=polybn.K2()), 3)  # ln(1/30)
        -3.401
    """

    def _pseudo_count(self, counts: FamilyCounts) -> float:
        return 1.0

    def formula(self, data: Dataset) -> Formula:
        return Formula(K2_FORM, 1.0)


def _log_rising_factorial(start: float) -> Callable[[float], float]:
    return lambda count: math.lgamma(start + count) - math.lgamma(start)
