"""qNML and fNML: the log-likelihood of a discrete child, minus a penalty that is made of multinomial regrets."""

from collections.abc import Sequence
from dataclasses import dataclass

from polybn._core.public import public
from polybn._data.dataset import DISCRETE, Dataset
from polybn._scores.base import FACTORED_NML, QUOTIENT_NML, Formula, Score
from polybn._scores.reference import count_family, sum_terms
from polybn._scores.regret import regret


@public("polybn")
@dataclass(frozen=True)
class QNML(Score):
    """The quotient normalised maximum likelihood (NML) score.

    It is the log NML of the child and its parents, taken as one variable, minus that of the parents alone. It takes
    discrete data, is score equivalent, and has no parameter to choose.

    Examples:
        >>> data = {"coin": ["heads", "tails"]}
        >>> round(polybn.local_score(data, "coin", score=polybn.QNML()), 3)  # ln(0.25 / 2.5)
        -2.303
    """

    column_type = DISCRETE
    is_score_equivalent = True

    def local_score(self, data: Dataset, child: int, parents: Sequence[int]) -> float:
        counts = count_family(data, child, parents)
        cells = counts.configurations * counts.levels
        penalty = regret(data.sample_size, cells) - regret(data.sample_size, counts.configurations)
        return counts.log_likelihood() - penalty

    def formula(self, data: Dataset) -> Formula:
        return Formula(QUOTIENT_NML, 0.0)

    def edge_penalty(self, rows: float, parent_levels: int, child_levels: int) -> float:
        return regret(rows, parent_levels * child_levels) - regret(rows, parent_levels) - regret(rows, child_levels)


@public("polybn")
@dataclass(frozen=True)
class FNML(Score):
    """The factorised normalised maximum likelihood (NML) score.

    It is the sum, over the configurations of the parents, of the child's log NML in that configuration's rows. It takes
    discrete data, is not score equivalent, and has no parameter to choose.

    Examples:
        >>> data = {"coin": ["heads", "tails", "heads", "tails"], "hand": ["left", "left", "right", "right"]}
        >>> round(polybn.local_score(data, "coin", ["hand"], score=polybn.FNML()), 3)  # 2 ln(0.25 / 2.5)
        -4.605
    """

    column_type = DISCRETE

    def local_score(self, data: Dataset, child: int, parents: Sequence[int]) -> float:
        counts = count_family(data, child, parents)
        return counts.log_likelihood() - sum_terms(counts.of_configurations, lambda rows: regret(rows, counts.levels))

    def formula(self, data: Dataset) -> Formula:
        return Formula(FACTORED_NML, 0.0)
