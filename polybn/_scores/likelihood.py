"""BIC and AIC: the maximum log-likelihood, minus a penalty for each free parameter.

A discrete child with r levels, whose parents have q configurations, has q (r - 1) free parameters. A continuous child
with k continuous parents has q (k + 2): an intercept, k slopes and a variance for each configuration.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from polybn._core.errors import OptionError
from polybn._core.public import public
from polybn._data.dataset import CONTINUOUS, Dataset
from polybn._scores.base import LIKELIHOOD, Formula, Score, check_positive
from polybn._scores.gaussian import gaussian_fit
from polybn._scores.reference import count_family

_MAX_PENALTY = 10**6  # with a much larger one, rounding would hide the differences in likelihood


class _PenalizedLikelihood(Score):
    is_score_equivalent = True

    @abstractmethod
    def _penalty_per_parameter(self, rows: float) -> float: ...

    def local_score(self, data: Dataset, child: int, parents: Sequence[int]) -> float:
        if data.types[child] == CONTINUOUS:
            log_likelihood, parameters = gaussian_fit(data, child, parents)
        else:
            counts = count_family(data, child, parents)
            log_likelihood, parameters = counts.log_likelihood(), counts.configurations * (counts.levels - 1)
        return log_likelihood - self._penalty_per_parameter(data.sample_size) * parameters

    def formula(self, data: Dataset) -> Formula:
        return Formula(LIKELIHOOD, self._penalty_per_parameter(data.sample_size))

    def edge_penalty(self, rows: float, parent_levels: int, child_levels: int) -> float:
        return self._penalty_per_parameter(rows) * edge_parameters(parent_levels, child_levels)


@public("polybn")
@dataclass(frozen=True)
class BIC(_PenalizedLikelihood):
    """The Bayesian information criterion: the log-likelihood, minus ln(rows) / 2 for each free parameter.

    It takes discrete, continuous and mixed data, and is score equivalent. It is the default of `solve`.

    Args:
        penalty: A multiple of the usual penalty. A value above 1 gives fewer edges. Use one on data with hundreds of
            columns, where many pairs look dependent by chance.

    Raises:
        OptionError: `penalty` is not a positive number, or is above a million.

    Examples:
        >>> data, _ = polybn.datasets.asia(500)
        >>> polybn.solve(data, score=polybn.BIC(penalty=2)).settings["score"]
        'bic(penalty=2)'
    """

    penalty: float = 1.0

    def __post_init__(self) -> None:
        check_positive("penalty", self.penalty)
        if self.penalty > _MAX_PENALTY:
            raise OptionError(f"penalty must be at most {_MAX_PENALTY:,}, not {self.penalty!r}.")

    def _penalty_per_parameter(self, rows: float) -> float:
        return float(self.penalty) * math.log(max(rows, 1)) / 2

    def __repr__(self) -> str:
        return "BIC()" if self.penalty == 1 else f"BIC(penalty={self.penalty!r})"

    def __str__(self) -> str:
        return "bic" if self.penalty == 1 else f"bic(penalty={float(self.penalty):.15g})"


@public("polybn")
@dataclass(frozen=True)
class AIC(_PenalizedLikelihood):
    """The Akaike information criterion: the log-likelihood, minus 1 for each free parameter.

    It takes discrete, continuous and mixed data, and is score equivalent. Its penalty is lighter than BIC's, so it
    gives more edges.

    Examples:
        >>> data = {"coin": ["heads", "tails", "heads", "tails"]}
        >>> round(polybn.local_score(data, "coin", score=polybn.AIC()), 3)  # 4 ln(1/2) - 1
        -3.773
    """

    def _penalty_per_parameter(self, rows: float) -> float:
        return 1.0


def edge_parameters(parent_levels: int, child_levels: int) -> int:
    """Return the number of free parameters that a first parent adds. A continuous column has 0 levels."""
    if not child_levels:
        return 2 * (parent_levels - 1) if parent_levels else 1
    return (parent_levels - 1) * (child_levels - 1)
