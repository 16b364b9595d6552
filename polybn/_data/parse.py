"""Columns of text cells as numbers or labels."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.errors import DataError

_SPACERS = "\u00a0\u202f\u2009'’"  # between thousands, under either decimal mark. A plain space may join two labels.


def _number(mark: str, grouping: str) -> str:
    """No leading zeros, and at most 15 digits before the mark: numbers would merge other labels of digits."""
    whole = f"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{grouping}{_SPACERS}][0-9]{{3}}){{1,4}}"
    return f"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?"


_GROUPING = {".": ",", ",": "."}  # the mark between thousands that goes with each decimal mark
# A whole column is matched at once, with a NUL after each cell.
_NUMBERS = {mark: re.compile(f"(?:{_number(mark, grouping)}\0)*+") for mark, grouping in _GROUPING.items()}


class Column(NamedTuple):
    """The cell of row i is texts[codes[i]], without the spaces around it."""

    codes: NDArray[np.intp]
    texts: NDArray[np.object_]

    @classmethod
    def of(cls, cells: NDArray[np.object_]) -> "Column":
        codes, texts = pd.factorize(cells)
        return cls(codes, np.array([text.strip() for text in texts], dtype=object))

    def present(self, missing: Iterable[str]) -> NDArray[np.bool_]:
        """Which texts occur, and do not mean missing."""
        present: NDArray[np.bool_] = np.bincount(self.codes, minlength=len(self.texts)) > 0
        for text in missing:
            present &= self.texts != text
        return present


def decimal_marks(texts: Iterable[str]) -> str:
    """The decimal marks under which all the texts are numbers."""
    return _marks("\0".join([*texts, ""]))


def _marks(joined: str) -> str:
    return "".join(mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(joined))


def parse_columns(
    place: str,
    columns: Mapping[Hashable, Column],
    missing: Iterable[str],
    decimal: str | None,
    decimal_commas: bool,
    ignore_case: bool,
) -> dict[Hashable, NDArray[Any]]:
    """The values of each column: numbers if all are, and else text."""
    present = {name: column.present(missing) for name, column in columns.items()}
    joined = {name: "\0".join([*column.texts[present[name]], ""]) for name, column in columns.items()}
    marks = {name: _marks(text) for name, text in joined.items()}
    mark = decimal or _evident_mark(place, joined, marks, decimal_commas)
    values: dict[Hashable, NDArray[Any]] = {}
    for name, (codes, texts) in columns.items():
        if mark in marks[name]:
            numbers = np.full(len(texts), np.nan)
            numbers[present[name]] = _as_floats(joined[name], mark)
            values[name] = _whole_if_possible(np.where(np.isin(numbers, as_numbers(missing)), np.nan, numbers)[codes])
        else:
            first: dict[str, str] = {}
            labels = [first.setdefault(text.casefold(), text) for text in texts] if ignore_case else texts
            values[name] = np.where(present[name], np.array(labels, dtype=object), np.array(None))[codes]
    return values


def as_numbers(texts: Iterable[str]) -> list[float]:
    """Those of the texts that are numbers, so that -99 as a missing value also stands for -99.0."""
    return [number for text in texts if "." in decimal_marks([text]) for number in _as_floats(text + "\0", ".")]


def _as_floats(joined: str, mark: str) -> list[float]:
    for spacer in _SPACERS + _GROUPING[mark]:
        joined = joined.replace(spacer, "")
    return list(map(float, joined.replace(mark, ".").replace("−", "-").split("\0")[:-1]))


def _whole_if_possible(numbers: NDArray[np.float64]) -> NDArray[Any]:
    whole = (numbers == np.round(numbers)).all() and np.abs(numbers).max(initial=0) < 2**53
    return numbers.astype(np.int64) if whole else numbers


def _evident_mark(place: str, joined: dict[Hashable, str], marks: dict[Hashable, str], decimal_commas: bool) -> str:
    """The point, unless numbers hold commas. Then the table itself must show what they mean."""
    with_commas = [name for name, text in joined.items() if marks[name] and "," in text]
    shown = {marks[name] for name in with_commas}
    if not shown or ("," not in shown and "." in marks.values()):
        return "."
    if decimal_commas and "," in shown and all(marks[name] in ("", ",") for name in joined if "." in joined[name]):
        return ","
    name = with_commas[0]
    example = next(text for text in joined[name].split("\0") if "," in text)
    raise DataError(
        f"{place}: column {name!r} holds {example!r}, and it is not clear what the comma means. Set decimal "
        "(--decimal) to ',' if it is a decimal mark, or to '.' if it separates thousands or belongs to a label."
    )
