"""Warnings about columns that can be scored, but may not be what the user meant.

Each check returns a code and the rest of a sentence that starts with "Column 'name'", or None.
"""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polybn._core.errors import DataError, listed

Finding = tuple[str, str] | None

MATRIX = (
    "It looks like a covariance or correlation matrix. Give it as polybn.Covariance(matrix, rows=...), or as a file in "
    "Tetrad's format: a line with the number of rows, a line of names, and the lower triangle."
)
MISSING_MARKERS = {"", "?", "#n/a", "n/a", "na", "nan", "<na>", "null", "#null!", "#div/0!", "#value!", "#ref!"}
IF_MISSING = "If that means missing, list it in missing_values (--missing-values), or use NaN in a frame"

_MANY_VALUES = 20
_MANY_IN_FEW_ROWS = 10
_SYMBOLS = {"*", ".", "..", "-", "--", "–", "—"}  # these mean missing if no other label is a symbol
# Numbers that often stand for a missing value: ±98, ±99, ±998, ±999 and so on, and a few others.
_NINES = {sign * (10**digits - less) for sign in (1, -1) for digits in range(2, 10) for less in (1, 2)}
_SENTINELS = _NINES | {-9, -99.9, 999.9, -999.9, -999.25}
_NUMBER = re.compile(r"[+-]?([0-9][0-9.,]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A number with a currency, a percent sign, or marks between its thousands.
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?-?[0-9][0-9.,'’\s]*[$€£¥%]?[-)]?")
_DATE = re.compile(r"(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./](\d\d){1,2})([ T]\d\d?:.*)?")


def many_values(distinct: int, rows: int) -> bool:
    """Tell whether whole numbers are more likely a measurement than codes."""
    return distinct > _MANY_VALUES or (distinct > _MANY_IN_FEW_ROWS and 2 * distinct > rows)


def check_sentinel(numbers: NDArray[Any]) -> Finding:
    """Warn of a number such as -999 that stands far from all others.

    A heavy tail can reach such a value once, so a single one must be much further away.
    """
    for value in _SENTINELS.intersection([numbers.min(), numbers.max()]):
        rest = numbers[numbers != value]
        if len(rest) and (spread := np.ptp(rest)):
            repeats = len(numbers) - len(rest) > 1
            if np.abs(rest - value).min() > spread * (1 if repeats else 10) or (value < -90 and rest.min() >= 0):
                return _missing_marker(f"holds {value:.10g}, far from its other values")
    return None


def check_spelling(labels: Sequence[Hashable]) -> Finding:
    """Warn of two levels that differ only in letter case, Unicode form, quotation marks or a final full stop."""
    spellings: dict[str, str] = {}
    for text in (label for label in labels if isinstance(label, str)):
        other = spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().strip('"').rstrip("."), text)
        if other != text:
            same_letters = other.casefold() == text.casefold()
            advice = "read the file with ignore_case=True (--ignore-case)" if same_letters else "spell them alike"
            finding = f"has both {other!r} and {text!r}, which count as two levels. If they are one, {advice}."
            return "similar-levels", finding
    return None


def check_text(name: Hashable, labels: Sequence[Hashable], rows: int) -> Finding:
    """Warn of dates, and of numbers that were read as text. A measurement that would be taken as levels is an error."""
    known = [str(label) for label in labels if label is not None]
    texts, many = [label for label in labels if isinstance(label, str)], many_values(len(labels), rows)
    if known and all(map(_DATE.fullmatch, known)):
        advice = "Exclude the column (--exclude), turn the dates into numbers, or state it as discrete with types="
        return ("dates", f"holds dates, which are discrete: each date counts as a level. {advice}.") if many else None
    numbers = [text for text in known if _NUMBER.fullmatch(text)]
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if len(texts) > 2 and all(map(_DRESSED_NUMBER.fullmatch, texts)):
        odd = (words or [text for text in texts if not text.lstrip("-").isdecimal()])[:1]
        cause = f"holds text such as {listed(odd)}. If it is a measurement, write plain numbers"
    else:
        odd = words if len(numbers) >= max(2, 4 * (len(words) - 1)) else []
        cause = f"holds numbers and {listed(odd)}. {IF_MISSING}"
    message = f"{cause}; if its values are levels, state it as discrete with types= (--types)."
    if odd and many and not (numbers and all(map(str.isdecimal, numbers))):
        raise DataError(f"Column {name!r} {message}")
    return ("numbers-as-levels", f"{message} Each value now counts as a level.") if odd else None


def check_markers(labels: Sequence[Hashable]) -> Finding:
    """Warn of a level that often stands for a missing value."""
    texts = [label.strip() for label in labels if isinstance(label, str)]
    symbols = [text for text in texts if not any(map(str.isalnum, text))]
    for text in texts:
        if text.casefold() in MISSING_MARKERS or (text in _SYMBOLS and symbols == [text]):
            return _missing_marker(f"has the level {text!r}")
    return None


def check_level_count(codes: NDArray[Any], levels: int, rows: int) -> Finding:
    """Warn of a column with one level, with levels that never occur, or with very many."""
    seen = int(np.count_nonzero(np.bincount(codes)))
    if many_values(seen, rows) and seen * seen > rows:
        return "many-levels", (
            "has so many distinct values that it may be an identifier or a measurement. Each value counts as a level: "
            "exclude (--exclude) or bin the column if that is not meant."
        )
    if seen < levels:
        return "unused-levels", "declares levels that never occur. They count in the score."
    return ("constant-column", "has one value only, so it stays without edges.") if levels == 1 else None


def _missing_marker(finding: str) -> Finding:
    return "missing-marker", f"{finding}. {IF_MISSING}; if not, state the column's type with types= (--types)."
