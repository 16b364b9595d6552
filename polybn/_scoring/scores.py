"""The scores. All are natural logarithms, and higher is better.

For a child with r levels whose parents have q configurations, let n_jk count the rows with configuration j and level
k, and n_j = Σ_k n_jk. Every score here has one of two forms:

    penalised likelihood   Σ_jk n_jk ln(n_jk / n_j) - penalty · q (r - 1)
    Dirichlet              Σ_j [ ln Γ(r a) - ln Γ(r a + n_j) + Σ_k ( ln Γ(a + n_jk) - ln Γ(a) ) ]
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from polybn._base.errors import OptionError, unknown

LIKELIHOOD, SHARED_PRIOR, FIXED_PRIOR = range(3)


class Formula(NamedTuple):
    """A score as kernels take it. `weight` is the penalty, or a q r (SHARED_PRIOR), or a (FIXED_PRIOR)."""

    form: int
    weight: float


class Score(ABC):
    @abstractmethod
    def _formula(self, rows: int) -> Formula: ...

    def __str__(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True)
class BIC(Score):
    """The log-likelihood, less ln(rows) / 2 for each free parameter."""

    def _formula(self, rows: int) -> Formula:
        return Formula(LIKELIHOOD, math.log(rows) / 2)


@dataclass(frozen=True)
class AIC(Score):
    """The log-likelihood, less 1 for each free parameter."""

    def _formula(self, rows: int) -> Formula:
        return Formula(LIKELIHOOD, 1.0)


@dataclass(frozen=True)
class BDeu(Score):
    """The log marginal likelihood under a Dirichlet prior that spreads `ess` imaginary rows evenly over a family."""

    ess: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.ess, Real) or not 0 < self.ess < math.inf:
            raise OptionError(f"ess must be a positive number, not {self.ess!r}.")

    def _formula(self, rows: int) -> Formula:
        return Formula(SHARED_PRIOR, float(self.ess))

    def __str__(self) -> str:
        return f"bdeu(ess={self.ess:.15g})"


@dataclass(frozen=True)
class K2(Score):
    """The log marginal likelihood under a Dirichlet prior with all hyperparameters 1. It is not score equivalent."""

    def _formula(self, rows: int) -> Formula:
        return Formula(FIXED_PRIOR, 1.0)


SCORES: dict[str, Score] = {"bic": BIC(), "aic": AIC(), "bdeu": BDeu(), "k2": K2()}


def as_score(score: str | Score | None) -> Score:
    if isinstance(score, Score):
        return score
    name = "bic" if score is None else str(score).lower()
    if name not in SCORES:
        raise unknown("score", score, SCORES)
    return SCORES[name]
