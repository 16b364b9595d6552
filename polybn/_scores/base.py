"""The scores. All are natural logarithms, and higher is better.

For a discrete child with r levels whose parents have q configurations, let n_jk count the rows with configuration j
and level k, and n_j = Σ_k n_jk. Every discrete score has one of two forms:

    penalised likelihood   Σ_jk n_jk ln(n_jk / n_j) - a penalty, which for BIC and AIC is weight · q (r - 1)
    Dirichlet              Σ_j [ ln Γ(r a) - ln Γ(r a + n_j) + Σ_k ( ln Γ(a + n_jk) - ln Γ(a) ) ]

The scores of a continuous child are in `continuous`.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

from polybn._core.errors import OptionError, unknown
from polybn._core.public import public
from polybn._data.limits import LARGEST_SCORE

LIKELIHOOD, BDEU_FORM, K2_FORM, BDS_FORM, QUOTIENT_NML, FACTORED_NML = range(6)

# (data frame, child, parents) -> the family's score
ScoreFunction = Callable[[Any, Any, tuple[Any, ...]], float]


class Formula(NamedTuple):
    """A discrete score as kernels take it. `weight` is the penalty of a parameter (LIKELIHOOD), a (K2_FORM), a q r
    (BDEU_FORM), or that with q counting only the configurations that occur (BDS_FORM)."""

    form: int
    weight: float


class Score:
    _takes: ClassVar[str | None] = "discrete"  # the type that all columns must have, if any
    _equivalent: ClassVar[bool] = True  # whether equivalent networks score the same

    def _formula(self, rows: int) -> Formula:
        raise TypeError(f"{self} has no formula for counts.")

    def __str__(self) -> str:
        return type(self).__name__.lower()


@public("polybn")
@dataclass(frozen=True)
class BIC(Score):
    """The log-likelihood, less ln(rows) / 2 for each free parameter. For discrete, continuous and mixed data."""

    _takes = None

    def _formula(self, rows: int) -> Formula:
        return Formula(LIKELIHOOD, math.log(rows) / 2)


@public("polybn")
@dataclass(frozen=True)
class AIC(Score):
    """The log-likelihood, less 1 for each free parameter. For discrete, continuous and mixed data."""

    _takes = None

    def _formula(self, rows: int) -> Formula:
        return Formula(LIKELIHOOD, 1.0)


@dataclass(frozen=True)
class _SampleSizeScore(Score):
    ess: float = 1.0

    def __post_init__(self) -> None:
        _check_positive("ess", self.ess)

    def __str__(self) -> str:
        return f"{super().__str__()}(ess={float(self.ess):.15g})"


@public("polybn")
class BDeu(_SampleSizeScore):
    """The log marginal likelihood under a Dirichlet prior that spreads `ess` imaginary rows evenly over a family."""

    def _formula(self, rows: int) -> Formula:
        return Formula(BDEU_FORM, float(self.ess))


@public("polybn")
class BDs(_SampleSizeScore):
    """BDeu with the `ess` imaginary rows spread over the parent configurations that occur. Not score equivalent."""

    _equivalent = False

    def _formula(self, rows: int) -> Formula:
        return Formula(BDS_FORM, float(self.ess))


@public("polybn")
@dataclass(frozen=True)
class K2(Score):
    """The log marginal likelihood under a Dirichlet prior with all hyperparameters 1. Not score equivalent."""

    _equivalent = False

    def _formula(self, rows: int) -> Formula:
        return Formula(K2_FORM, 1.0)


@public("polybn")
@dataclass(frozen=True)
class QNML(Score):
    """Quotient normalised maximum likelihood: that of the family over that of the parents, each as one variable."""

    def _formula(self, rows: int) -> Formula:
        return Formula(QUOTIENT_NML, 0.0)


@public("polybn")
@dataclass(frozen=True)
class FNML(Score):
    """Factorised normalised maximum likelihood: the child's in each parent configuration. Not score equivalent."""

    _equivalent = False

    def _formula(self, rows: int) -> Formula:
        return Formula(FACTORED_NML, 0.0)


@public("polybn")
@dataclass(frozen=True, kw_only=True)
class BGe(Score):
    """The log marginal likelihood of continuous data under a normal-Wishart prior centred on the column means.

    Args:
        ess_mean: The prior's imaginary rows for the mean.
        ess_precision: Its degrees of freedom, more than the number of variables plus 1. By default that number plus 2.
    """

    ess_mean: float = 1.0
    ess_precision: float | None = None
    _takes = "continuous"

    def __post_init__(self) -> None:
        _check_positive("ess_mean", self.ess_mean)
        if self.ess_precision is not None:
            _check_positive("ess_precision", self.ess_precision)

    def _prior(self, variables: int) -> tuple[float, float]:
        """The degrees of freedom beyond the number of variables, and the t of the prior's matrix t·I."""
        spare = 2.0 if self.ess_precision is None else float(self.ess_precision) - variables
        if spare <= 1:
            raise OptionError(f"ess_precision must be more than {variables + 1}, the number of variables plus 1.")
        return spare, float(self.ess_mean) * (spare - 1) / (float(self.ess_mean) + 1)

    def __str__(self) -> str:
        stated = [f"{name}={float(value):.15g}" for name, value in vars(self).items() if value is not None]
        return "bge" if self == BGe() else f"bge({', '.join(stated)})"


@dataclass(frozen=True)
class UserScore(Score):
    """A function of the user's. Nothing is assumed of it."""

    function: ScoreFunction
    _takes = None
    _equivalent = False

    def _of(self, frame: Any, child: Hashable, parents: tuple[Hashable, ...]) -> float:
        try:
            value: Any = self.function(frame, child, parents)
        except Exception as error:
            error.add_note(f"polybn called the score function as (data, {child!r}, {parents!r}).")
            raise
        if not isinstance(value, Real) or not (abs(float(value)) <= LARGEST_SCORE or value == -math.inf):
            raise OptionError(
                f"The score function gave {value!r} for {child!r} with the parents {parents!r}. It must give a finite "
                "number, or -inf to rule the family out."
            )
        return float(value)

    def __str__(self) -> str:
        return f"function {getattr(self.function, '__name__', type(self.function).__name__)}"


def _check_positive(option: str, value: float) -> None:
    if not isinstance(value, Real) or not 0 < value < math.inf:
        raise OptionError(f"{option} must be a positive number, not {value!r}.")


ScoreOption = str | Score | ScoreFunction | None
SCORES: dict[str, Score] = {
    type(score).__name__.lower(): score for score in (BIC(), AIC(), BDeu(), BDs(), K2(), QNML(), FNML(), BGe())
}


def as_score(score: ScoreOption) -> Score:
    if isinstance(score, type):
        raise OptionError(f"score takes an object and not a class: write {score.__name__}().")
    if isinstance(score, Score):
        return score
    if callable(score):
        return UserScore(score)
    name = "bic" if score is None else str(score).lower()
    if name not in SCORES:
        raise unknown("score", score, SCORES)
    return SCORES[name]
