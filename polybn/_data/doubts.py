"""Warnings about columns that can be scored, but may not be what was meant."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from polybn._base.errors import listed

_MANY_VALUES = 20
_MANY_IN_FEW_ROWS = 10
_NUMBER = re.compile(r"[+-]?([0-9][0-9.,]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A number with a currency, a percent sign, or marks between its thousands.
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?-?[0-9][0-9.,'’\s]*[$€£¥%]?\)?")


def many_values(distinct: int, rows: int) -> bool:
    """Whether whole numbers are more likely a measurement than codes."""
    return distinct > _MANY_VALUES or (distinct > _MANY_IN_FEW_ROWS and 2 * distinct > rows)


def spelling_doubts(name: Hashable, labels: Sequence[Hashable], stated: bool) -> list[str]:
    """A doubt about levels that may be slips: near copies of another, or numbers that were not read as such."""
    texts = [label for label in labels if isinstance(label, str)]
    spellings: dict[str, str] = {}
    for text in texts:
        other = spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().strip().rstrip("."), text)
        if other != text:
            way_out = "read the file with ignore_case=True (--ignore-case)"
            return [
                f"Column {name!r} has both {other!r} and {text!r}, which count as two levels. If they are one, "
                f"{way_out if other.casefold() == text.casefold() else 'spell them alike'}."
            ]
    if stated:
        return []
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if len(texts) > 2 and all(map(_DRESSED_NUMBER.fullmatch, texts)):
        for text in (text for text in texts if not text.lstrip("-").isdecimal()):
            return [
                f"Column {name!r} holds text such as {text!r}, so each value counts as a level. If it is a "
                "measurement, write plain numbers; if not, state it as discrete with types= (--types)."
            ]
    numbers = len(texts) - len(words) + sum(isinstance(label, int | float) for label in labels)
    if words and numbers >= max(2, 4 * (len(words) - 1)):
        return [
            f"Column {name!r} holds numbers and {listed(words)}, so each value counts as a level. If that means "
            "missing, list it in missing_values (--missing-values)."
        ]
    return []


def level_doubts(
    names: Sequence[Hashable], codes: NDArray[np.int32], labels: Sequence[Sequence[Hashable]]
) -> list[str]:
    levels, rows = np.array([len(own) for own in labels]), codes.shape[1]
    seen = np.array([np.count_nonzero(np.bincount(own)) for own in codes])
    doubts = {
        "Column {} has one value only, so it stays without edges.": levels == 1,
        "Column {} declares levels that never occur. They count in the score.": seen < levels,
        "Column {} has so many distinct values that it may be an identifier or a measurement. Each value counts as "
        "a level: exclude (--exclude) or bin the column if that is not meant.": np.array(
            [many_values(count, rows) and count * count > rows for count in seen.tolist()]
        ),
    }
    return [
        text.format(listed(names[v] for v in np.flatnonzero(flagged).tolist()))
        for text, flagged in doubts.items()
        if flagged.any()
    ]
