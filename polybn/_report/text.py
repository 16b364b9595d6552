"""How long lists are cut off in print-outs and pages."""

from collections.abc import Sequence

from polybn._core.errors import OptionError

MAX_LINES = 50  # a print-out lists up to this many variables or edges in full
FIRST_LINES = 20  # and this many of a longer list
MAX_ITEMS = 12  # in a list within one line
FULL_ADVICE = 'For all of them, use format(..., "full") or --full.'


def is_full(format_spec: str) -> bool:
    """Interpret the argument of `__format__`: "full" asks for lists that are not cut off."""
    if format_spec not in ("", "full"):
        raise OptionError(f"The format must be 'full' or empty, not {format_spec!r}.")
    return format_spec == "full"


def lines_shown(count: int, full: bool) -> int:
    """Return how many lines of a list to print."""
    return count if full or count <= MAX_LINES else FIRST_LINES


def joined(texts: Sequence[str], separator: str = ", ", *, full: bool = False) -> str:
    """Join texts into one line. Unless `full`, those after the first `MAX_ITEMS` are only counted."""
    if full or len(texts) <= MAX_ITEMS:
        return separator.join(texts)
    return f"{separator.join(texts[:MAX_ITEMS])} and {len(texts) - MAX_ITEMS:,} more"
