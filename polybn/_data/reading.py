"""CSV and TSV files as data frames."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._base.errors import DataError, OptionError, listed
from polybn._data.files import FilePath, read_text

MISSING_VALUES = ("", "NA", "NaN")

# No leading zeros and at most 15 digits before the point: other digit strings are labels, which numbers would merge.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")


def read_data(
    path: FilePath,
    *,
    sep: str | None = None,
    header: bool = True,
    encoding: str = "utf-8-sig",
    missing_values: Iterable[str] = MISSING_VALUES,
) -> pd.DataFrame:
    """Read a CSV or TSV file, which may be compressed (.gz, .bz2, .xz).

    Spaces around cells and rows with no content are dropped. A column of numbers becomes numeric; any other stays text.

    Args:
        sep: The separator. By default the one of comma, tab and semicolon that splits the first row most.
        header: Whether the first row names the columns. If not, they are numbered from 0.
        encoding: The text encoding.
        missing_values: The cells that mean a missing value. `None` and `null` are ordinary levels unless listed.
    """
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise OptionError(f"sep must be one character, such as ';', not {sep!r}.")
    text = read_text(path, encoding, advice="Save it as UTF-8 CSV, or name its encoding with the option encoding.")
    first_line = re.search(r"^.*[^\s,;].*$", text, re.MULTILINE)
    if first_line is None:
        raise DataError(f"{path}, line 1: the file holds only separators.")
    sep = sep or max(",\t;", key=lambda candidate: re.sub('"[^"]*"', "", first_line[0]).count(candidate))
    line = text.count("\n", 0, first_line.start()) + 1
    cells = _split_cells(path, text[first_line.start() :], sep, line)

    columns = [_distinct_cells(column) for column in cells[int(header) :].T]
    filled = np.logical_or.reduce([(texts != "")[codes] for codes, texts in columns])
    if not filled.any():
        raise DataError(f"{path}, line {line}: there is a header but no rows.")
    names: list[Any] = [cell.strip() for cell in cells[0]] if header else list(range(len(columns)))
    # Separators at the ends of lines leave columns with neither name nor content.
    used = [i for i, (_, texts) in enumerate(columns) if (header and names[i]) or any(texts)]
    if header:
        _check_header(f"{path}, line {line}", {i: names[i] for i in used}, [texts for _, texts in columns])
    missing = {missing_values} if isinstance(missing_values, str) else set(missing_values)
    return pd.DataFrame({names[i]: _column(columns[i][0][filled], columns[i][1], missing) for i in used})


def _split_cells(path: FilePath, text: str, sep: str, first_line: int) -> NDArray[np.object_]:
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()), sep=sep, header=None, dtype=object, na_filter=False, skipinitialspace=sep != "\t"
        )
    except pd.errors.ParserError as error:
        _check_rows(path, text, sep, first_line)
        raise DataError(f"{path}: {error}") from None
    cells = frame.to_numpy()
    # pandas fills a short row with empty cells, which would pass for missing values.
    if (cells[:, -1] == "").any():
        _check_rows(path, text, sep, first_line)
    return cells


def _check_rows(path: FilePath, text: str, sep: str, first_line: int) -> None:
    """Name the first line whose number of cells is not that of the first row."""
    rows = _numbered_rows(path, text, sep, first_line)
    _, first = next(rows)
    for line, row in rows:
        if len(row) != len(first) and (len(row) > len(first) or "".join(row).strip()):
            raise DataError(
                f"{path}, line {line}: the table is ragged. This row has {len(row)} cells, and the first row "
                f"(line {first_line}) has {len(first)}."
            )


def _numbered_rows(path: FilePath, text: str, sep: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=sep != "\t")
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: {error}. Is a quotation mark left open?") from None


def _distinct_cells(column: NDArray[np.object_]) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    codes, texts = pd.factorize(column)
    return codes, np.array([text.strip() for text in texts], dtype=object)


def _check_header(place: str, names: dict[int, str], values: list[NDArray[np.object_]]) -> None:
    advice = "If the file has no header, pass header=False (--no-header)."
    if unnamed := [i + 1 for i, name in names.items() if not name]:
        raise DataError(
            f"{place}: column {listed(unnamed)} has no name. Name or remove it, and remove any title above the header."
        )
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise DataError(f"{place}: more than one column is named {listed(repeated)}. {advice}")
    if (
        len(names) > 1
        and all(name in values[i] for i, name in names.items())
        and list(names.values()) != [str(i) for i in names]
    ):
        raise DataError(f"{place}: each column's name is also one of its values, so this row looks like data. {advice}")


def _column(codes: NDArray[np.intp], texts: NDArray[np.object_], missing: set[str]) -> NDArray[Any]:
    """The values of a column, as numbers if all are."""
    absent = np.array([text in missing for text in texts]) | (np.bincount(codes, minlength=len(texts)) == 0)
    if all(_NUMBER.fullmatch(text) for text in texts[~absent]):
        numbers = np.where(absent, "nan", texts).astype(float)[codes]
        whole = (numbers == np.round(numbers)).all() and np.abs(numbers).max() < 2**53
        return numbers.astype(np.int64) if whole else numbers
    return np.where(absent, np.array(None), texts)[codes]
