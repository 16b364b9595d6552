"""A function of the user's as a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from polybn._core.errors import OptionError
from polybn._data.dataset import Dataset
from polybn._data.limits import LARGEST_SCORE
from polybn._scores.base import Score, ScoreFunction


@dataclass(frozen=True)
class UserScore(Score):
    """Calls `function(frame, child, parents)` with column names. Any column may be a parent of any other."""

    function: ScoreFunction

    def local_score(self, data: Dataset, child: int, parents: Sequence[int]) -> float:
        if data.weights is not None:
            raise OptionError(
                "A score function gets rows without weights, so it cannot take counts, weights or a Covariance. Keep "
                "the weights in the function itself, or use a built-in score."
            )
        name, parent_names = data.names[child], tuple(data.names[parent] for parent in parents)
        try:
            value: Any = self.function(data.frame, name, parent_names)
        except Exception as error:
            error.add_note(f"polybn called the score function as (data, {name!r}, {parent_names!r}).")
            raise
        if not isinstance(value, Real) or not (abs(float(value)) <= LARGEST_SCORE or value == -math.inf):
            raise OptionError(
                f"The score function gave {value!r} for {name!r} with the parents {parent_names!r}. It must give a "
                "finite number, or -inf to rule the family out."
            )
        return float(value)

    def allows_edge(self, parent_type: str, child_type: str) -> bool:
        return True

    def __str__(self) -> str:
        return f"function {getattr(self.function, '__name__', type(self.function).__name__)}"
