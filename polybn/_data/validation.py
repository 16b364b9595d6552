"""Warnings about columns that can be scored, but may not be what was meant."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from polybn._core.errors import DataError, PolybnWarning, listed

_MANY_VALUES = 20
_MANY_IN_FEW_ROWS = 10
_MISSING_WORDS = {"", "?", "#n/a", "n/a", "na", "nan", "<na>", "null"}
_NUMBER = re.compile(r"[+-]?([0-9][0-9.,]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A number with a currency, a percent sign, or marks between its thousands.
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?-?[0-9][0-9.,'’\s]*[$€£¥%]?[-)]?")


def many_values(distinct: int, rows: int) -> bool:
    """Tell whether whole numbers are more likely a measurement than codes."""
    return distinct > _MANY_VALUES or (distinct > _MANY_IN_FEW_ROWS and 2 * distinct > rows)


def check_labels(name: Hashable, labels: Sequence[Hashable], stated: bool, rows: int) -> list[PolybnWarning]:
    """Warn of levels that may be mistakes: two spellings of one label, or numbers that were read as text.

    A measurement that would be taken as levels is an error.
    """
    texts = [label for label in labels if isinstance(label, str)]
    spellings: dict[str, str] = {}
    for text in texts:
        other = spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().strip().rstrip("."), text)
        if other != text:
            advice = "read the file with ignore_case=True (--ignore-case)"
            message = (
                f"Column {name!r} has both {other!r} and {text!r}, which count as two levels. If they are one, "
                f"{advice if other.casefold() == text.casefold() else 'spell them alike'}."
            )
            return [PolybnWarning(message, code="similar-levels")]
    if stated:
        return []
    numbers = [label for label in labels if _NUMBER.fullmatch(str(label))]
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if len(texts) > 2 and all(map(_DRESSED_NUMBER.fullmatch, texts)):
        odd = (words or [text for text in texts if not text.lstrip("-").isdecimal()])[:1]
        cause, advice = f"text such as {listed(odd)}", "If it is a measurement, write plain numbers"
    else:
        odd = words if len(numbers) >= max(2, 4 * (len(words) - 1)) else []
        cause = f"numbers and {listed(odd)}"
        advice = "If that means missing, list it in missing_values (--missing-values)"
    if odd:
        message = f"Column {name!r} holds {cause}. {advice}; if its values are levels, state it as discrete with "
        if many_values(len(labels), rows) and not (numbers and all(str(each).isdecimal() for each in numbers)):
            raise DataError(message + "types= (--types).")
        return [
            PolybnWarning(message + "types= (--types). Each value now counts as a level.", code="numbers-as-levels")
        ]
    return [
        PolybnWarning(
            f"Column {name!r} has the level {text!r}. If that means missing, list it in missing_values "
            "(--missing-values); if not, state the column as discrete with types= (--types).",
            code="missing-marker",
        )
        for text in texts
        if text.casefold() in _MISSING_WORDS
    ][:1]


def check_level_counts(
    names: Sequence[Hashable], codes: NDArray[np.int32], labels: Sequence[Sequence[Hashable]]
) -> list[PolybnWarning]:
    """Warn of columns with one level, with unused levels, or with very many."""
    levels, rows = np.array([len(own) for own in labels]), codes.shape[1]
    seen = np.array([np.count_nonzero(np.bincount(own)) for own in codes])
    checks = {
        ("constant-column", "Column {} has one value only, so it stays without edges."): levels == 1,
        ("unused-levels", "Column {} declares levels that never occur. They count in the score."): seen < levels,
        (
            "many-levels",
            "Column {} has so many distinct values that it may be an identifier or a measurement. Each value counts as "
            "a level: exclude (--exclude) or bin the column if that is not meant.",
        ): np.array([many_values(count, rows) and count * count > rows for count in seen.tolist()]),
    }
    return [
        PolybnWarning(text.format(listed(names[v] for v in np.flatnonzero(flagged).tolist())), code=code)
        for (code, text), flagged in checks.items()
        if flagged.any()
    ]
