"""The largest inputs that are taken. Past these, a run is refused before its memory is."""

from polybn._core.errors import DataError

MAX_VARIABLES = 5_000
MAX_LEVELS = 100_000
MAX_FAMILIES = 10**11
LARGEST_SCORE = 1e100  # sums of scores stay finite


def check_variables(count: int, holder: str, advice: str = "") -> None:
    if count > MAX_VARIABLES:
        raise DataError(f"{holder} has {count:,} variables, and the limit is {MAX_VARIABLES:,}. {advice}".rstrip())
