"""When a linear fit has no likelihood. The compiled scoring and the definition keep to the same rules.

A fit on k continuous parents needs k + 2 rows, and must leave a residual: else its likelihood is unbounded.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from polybn._core.errors import DataError, listed
from polybn._data.encoding import Dataset

# A sum of squared residuals counts as 0 up to EXACT · (that without parents) + rows · (ROUNDING · mean)².
EXACT, ROUNDING = 1e-10, 1e-15
# With this many rows to spare, an exact fit is a property of the variables and not luck.
AMPLE_ROWS = 5


def too_few_residual_df(rows: int, parents: int) -> bool:
    """Whether an exact fit on all rows says nothing about the variables."""
    return rows - parents - 1 < min(parents, AMPLE_ROWS)


def collinear(child: Hashable, parents: Iterable[Hashable]) -> DataError:
    return DataError(
        f"Column {child!r} is a linear function of {listed(parents)}, so its Gaussian likelihood is infinite. Exclude "
        "one of these columns, or use the score 'bge' if all columns are continuous."
    )


def check_varying(data: Dataset, variables: Iterable[int]) -> None:
    scaled = {data.names[v]: data.values[v] / (np.abs(data.values[v]).max() or 1.0) for v in variables}
    if constant := [name for name, column in scaled.items() if column.std() <= 2 * ROUNDING]:
        raise DataError(
            f"Column {listed(constant)} is continuous and has one value only, so it has no Gaussian score. Exclude it."
        )
