"""The largest inputs that are taken. Past these, a run is refused before its memory is."""

from polybn._base.errors import DataError

MOST_VARIABLES = 5_000
MOST_LEVELS = 100_000
MOST_FAMILIES = 10**11
LARGEST_SCORE = 1e100  # sums of scores stay finite


def check_variables(count: int, holder: str, advice: str = "") -> None:
    if count > MOST_VARIABLES:
        raise DataError(f"{holder} has {count:,} variables, and the limit is {MOST_VARIABLES:,}. {advice}".rstrip())
