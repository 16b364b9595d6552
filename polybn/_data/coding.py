"""A table as small integers: the form in which scores see data."""

import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._base.bits import Ints
from polybn._base.errors import DataError, listed, unknown
from polybn._data.files import FilePath
from polybn._data.reading import read_data

Data = pd.DataFrame | NDArray[Any] | FilePath

MISSING_RULES = ("error", "drop", "category")
_MANY_LEVELS = 20


@dataclass(frozen=True)
class CodedData:
    """Discrete columns: `codes[v]` holds values from 0 to `levels[v]` - 1, one a row."""

    names: tuple[Hashable, ...]
    codes: NDArray[np.int32]
    levels: Ints
    warnings: tuple[str, ...]

    @property
    def rows(self) -> int:
        return int(self.codes.shape[1])


def as_frame(data: Data) -> pd.DataFrame:
    """A data frame with rows and with distinct column names, from a path, an array or a frame."""
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        return read_data(data)  # type: ignore[arg-type]
    if not isinstance(data, pd.DataFrame | np.ndarray | list | dict):
        raise DataError(f"The data must be a pandas data frame, an array or a path, not a {type(data).__name__}.")
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise DataError(f"The data is not a table of rows and columns: {error}.") from None
    if frame.empty:
        raise DataError(f"The table is empty: it has {len(frame)} rows and {len(frame.columns)} columns.")
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise DataError(f"More than one column is named {listed(repeated)}. Rename them.")
    return frame


def code_data(frame: pd.DataFrame, missing: str) -> CodedData:
    if missing not in MISSING_RULES:
        raise unknown("value of missing", missing, MISSING_RULES)
    names = tuple(frame.columns)
    codes = np.empty((len(names), len(frame)), dtype=np.int32)
    declared = np.zeros(len(names), dtype=np.int64)
    warnings: list[str] = []
    for variable, (name, column) in enumerate(frame.items()):
        codes[variable], declared[variable] = _code_column(name, column, warnings)

    gaps = codes < 0
    if gaps.any() and missing == "error":
        raise DataError(
            f"Values are missing in column {listed(names[v] for v in np.flatnonzero(gaps.any(axis=1)))}, first in data "
            f"row {gaps.any(axis=0).argmax() + 1}. Set missing to 'drop' to leave out such rows, or to 'category' to "
            "make missing a level."
        )
    if gaps.any() and missing == "drop":
        codes = codes[:, ~gaps.any(axis=0)]
        if not codes.size:
            raise DataError("Every row has a missing value, so none is left. Set missing to 'category'.")
        warnings.append(f"Dropped {len(frame) - codes.shape[1]} of {len(frame)} rows for missing values.")
    elif gaps.any():
        declared += (declared > 0) & gaps.any(axis=1)

    seen = np.zeros_like(declared)
    for variable in range(len(names)):
        codes[variable], values = pd.factorize(codes[variable])
        seen[variable] = len(values)
    levels = np.maximum(seen, declared)
    return CodedData(names, codes, levels, (*warnings, *_doubts(names, levels, seen, codes.shape[1])))


def _code_column(name: Hashable, column: "pd.Series[Any]", warnings: list[str]) -> tuple[NDArray[Any], int]:
    """Codes with -1 for missing, and the number of declared levels (0 if the column declares none)."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), len(column.dtype.categories)
    try:
        codes, values = pd.factorize(column.to_numpy() if isinstance(column.dtype, np.dtype) else column)
    except TypeError as error:
        raise DataError(f"Column {name!r} holds values that cannot be levels: {error}.") from None
    for value in values:
        if isinstance(value, float | np.floating) and not float(value).is_integer():
            raise DataError(
                f"Column {name!r} holds decimals such as {float(value)}, and the scores are for discrete data. "
                "Bin it (pandas.qcut), or make it categorical or text if these are its levels."
            )
    warnings.extend(_misspellings(name, [value for value in values if isinstance(value, str)]))
    return codes, 0


def _misspellings(name: Hashable, levels: list[str]) -> list[str]:
    """A doubt about levels that may be slips: near copies of another, or a word such as n/a among numbers."""
    spellings: dict[str, str] = {}
    for level in levels:
        other = spellings.setdefault(unicodedata.normalize("NFKC", level).casefold().strip().rstrip("."), level)
        if other != level:
            return [f"Column {name!r} has both {other!r} and {level!r}, which count as two levels."]
    words = [level for level in levels if not level.lstrip("-").replace(".", "", 1).isdecimal()]
    if len(words) == 1 < len(levels) - 1:
        return [
            f"Column {name!r} holds numbers and {words[0]!r}. That counts as a level unless it is in missing_values."
        ]
    return []


def _doubts(names: tuple[Hashable, ...], levels: Ints, seen: Ints, rows: int) -> list[str]:
    doubts = {
        "Column {} has one value only, so it stays without edges.": levels == 1,
        "Column {} declares levels that never occur. They count in the score.": seen < levels,
        "Column {} has so many distinct values that it may be an identifier or a measurement. Each value counts as "
        "a level: remove or bin the column if that is not meant.": (seen > _MANY_LEVELS) & (seen * seen > rows),
    }
    return [
        text.format(listed(names[v] for v in np.flatnonzero(flagged)))
        for text, flagged in doubts.items()
        if flagged.any()
    ]
