"""The data as integer codes and as numbers: the form in which the scores see it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.errors import PolybnWarning

TYPES = DISCRETE, CONTINUOUS = "discrete", "continuous"


@dataclass(frozen=True)
class Dataset:
    """Coded data, indexed by variable number.

    A continuous variable has one level, no labels, and the code 0 in every row.

    Attributes:
        names: The name of each variable.
        codes: Indexed by [variable, row]. Each code is from 0 to `levels[variable]` - 1.
        levels: The number of levels of each variable.
        warnings: The warnings about the file and its columns. They have not been issued yet.
        types: DISCRETE or CONTINUOUS for each variable.
        labels: The levels of each variable, in the order of their codes. None is the level for missing values.
        values: Indexed by [variable, row]. The numbers of the continuous variables. If all variables are discrete,
            its first dimension is 0.
        frame: The rows and columns that were coded.
    """

    names: tuple[Hashable, ...]
    codes: NDArray[np.int32]
    levels: Ints
    warnings: tuple[PolybnWarning, ...]
    types: tuple[str, ...]
    labels: tuple[tuple[Hashable, ...], ...]
    values: Floats
    frame: pd.DataFrame = field(repr=False)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return int(self.codes.shape[1])

    @property
    def continuous(self) -> Flags:
        """Whether each variable is continuous."""
        return np.array([kind == CONTINUOUS for kind in self.types])
