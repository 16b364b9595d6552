"""The largest inputs that are accepted. A larger one is refused at once, before it uses up the memory."""

from polybn._core.errors import DataError

MAX_VARIABLES = 5_000
MAX_LEVELS = 100_000
MAX_SAMPLE_SIZE = 10**13  # beyond this, rounding hides differences of a tenth of a nat
MAX_FAMILIES = 10**11
LARGEST_SCORE = 1e100  # sums of scores stay finite


def check_variables(count: int, holder: str, advice: str = "") -> None:
    """Raise if there are too many variables. `holder` names the data or the file in the message."""
    if count > MAX_VARIABLES:
        raise DataError(f"{holder} has {count:,} variables, and the limit is {MAX_VARIABLES:,}. {advice}".rstrip())
