"""Files as rectangles of text cells, which start at the table's first row."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.errors import DataError, listed, unknown
from polybn._core.files import FilePath
from polybn._core.optional import library

SKIP_ADVICE = "If there are lines above the table, pass their number as skip_rows (--skip-rows)."
_SEPARATORS = "\t;,"
_FIRST_ROWS = 100  # these show the separator and any title


class Grid(NamedTuple):
    cells: NDArray[np.object_]
    place: str  # of the first row, for messages
    decimal_commas: bool = False  # whether a comma between digits is most likely a decimal mark


def text_grid(
    path: FilePath, text: str, sep: str | None, skip_rows: int, header: bool, notes: list[tuple[str, str]]
) -> Grid:
    text = _without_lines(text, skip_rows)
    sep = sep or max(_SEPARATORS, key=lambda candidate: _even_rows(text, candidate))
    lines, rows = zip(*islice(_numbered_rows(path, text, sep, skip_rows + 1), _FIRST_ROWS), (0, []), strict=True)
    line = lines[_first_row(path, rows, header, notes)]
    text = _without_lines(text, line - skip_rows - 1)
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()), sep=sep, header=None, dtype=object, na_filter=False, skipinitialspace=sep != "\t"
        )
    except pd.errors.ParserError as error:
        _check_rows(path, _numbered_rows(path, text, sep, line))
        raise DataError(f"{path}: {error}") from None
    cells = frame.to_numpy()
    # pandas fills a short row with empty cells, which would pass for missing values.
    if (cells[:, -1] == "").any():
        _check_rows(path, _numbered_rows(path, text, sep, line))
    return Grid(cells, f"{path}, line {line}", sep != ",")


def dat_grid(path: FilePath, text: str, sep: str | None, skip_rows: int) -> Grid:
    """GOBNILP's cells are separated by white space, and its comments start with #."""
    lines = enumerate(_without_lines(text, skip_rows).split("\n"), start=skip_rows + 1)
    rows = [(number, line.strip().split(sep)) for number, line in lines if line.strip()[:1] not in ("", "#")]
    if not rows:
        raise DataError(f"{path} holds no table.")
    _check_rows(path, iter(rows))
    return Grid(np.array([row for _, row in rows], dtype=object), f"{path}, line {rows[0][0]}")


def sheet_grid(
    path: FilePath, sheet: str | None, skip_rows: int, header: bool, decimal: str | None, notes: list[tuple[str, str]]
) -> Grid:
    def text(value: object) -> str:
        return "" if value is None else str(value).replace(".", decimal or ".") if type(value) is float else str(value)

    title, values = _sheet_values(path, sheet, notes)
    rows = [[text(value) for value in row] for row in values[skip_rows:]]
    first = _first_row(path, rows, header, notes)
    cells = np.full((len(rows) - first, max(map(len, rows))), "", dtype=object)
    for own, row in zip(cells, rows[first:], strict=True):
        own[: len(row)] = row
    return Grid(cells, f"{path}, sheet {title!r}, row {skip_rows + first + 1}")


def unreadable(path: FilePath, error: Exception, kind: str) -> DataError:
    cause = getattr(error, "strerror", None) or f"it is damaged, or is not {kind} ({error})"
    return DataError(f"Cannot read {path}: {cause}.")


def _sheet_values(
    path: FilePath, wanted: str | None, notes: list[tuple[str, str]]
) -> tuple[str, list[Sequence[object]]]:
    """The title and rows of the wanted sheet, or of the first visible one that holds more than notes."""
    openpyxl = library("openpyxl", f"Reading {path}", DataError)
    filled: dict[str, list[Sequence[object]]] = {}
    tables: list[str] = []
    try:
        with Path(path).expanduser().open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and the like, which are not read
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
                    sheet.reset_dimensions()  # some programs record them wrongly
                    rows = list(islice(sheet.iter_rows(values_only=True), _FIRST_ROWS if tables else None))
                    width = max((sum(cell is not None for cell in row) for row in rows[:_FIRST_ROWS]), default=0)
                    filled |= {sheet.title: rows} if width else {}
                    tables += [sheet.title] if width > 1 else []
    except MemoryError:
        raise
    except Exception as error:  # a damaged workbook raises errors of many kinds
        raise unreadable(path, error, "an xlsx workbook") from None
    if wanted is not None and wanted not in (titles := [sheet.title for sheet in sheets]):
        raise unknown("sheet", wanted, titles)
    if not filled:
        raise DataError(f"{path} holds no table.")
    title = [*tables, *filled][0]
    if len(filled) > 1:
        notes.append(
            (
                "several-sheets",
                f"{path} has the sheets {listed(filled)}. {title!r} was read: choose with sheet (--sheet).",
            )
        )
    return title, filled[title]


def _first_row(path: FilePath, rows: Sequence[Sequence[str]], header: bool, notes: list[tuple[str, str]]) -> int:
    """Past empty rows, and past a title: single cells that stand above the left edge of a wider header."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows[:_FIRST_ROWS]]
    used = [number for number, places in enumerate(filled) if places]
    if not used:
        raise DataError(f"{path} holds no table in its first {_FIRST_ROWS} rows. {SKIP_ADVICE}")
    wide = [number for number in used if len(filled[number]) > 1]
    if not header or not wide:
        return used[0]
    edge = min(filled[number][0] for number in wide)
    first = next(number for number in used if number == wide[0] or filled[number][0] > edge)
    if titles := [rows[number][filled[number][0]].strip()[:60] for number in used if number < first]:
        if len(titles) > len(wide):  # one column with a stray separator
            return used[0]
        notes.append(
            (
                "skipped-title",
                f"{path}: {listed(titles, 3)} was skipped as a title. To agree, set skip_rows (--skip-rows).",
            )
        )
    return first


def _without_lines(text: str, count: int) -> str:
    parts = text.split("\n", min(count, len(text)))
    return parts[-1] if len(parts) > count else ""


def _even_rows(text: str, sep: str) -> int:
    """How many of the first rows a separator splits into the same number of cells."""
    start = re.match(f"(?:.*\n?){{0,{_FIRST_ROWS}}}", text)
    assert start is not None
    counts = Counter(line.count(sep) for line in re.sub('"[^"]*"', "", start[0]).split("\n") if sep in line)
    return max(counts.values(), default=0)


def _check_rows(path: FilePath, rows: Iterator[tuple[int, list[str]]]) -> None:
    """Name the first line whose number of cells is not that of the first row."""
    first_line, first = next(rows)
    for line, row in rows:
        if len(row) != len(first) and (len(row) > len(first) or "".join(row).strip()):
            raise DataError(
                f"{path}, line {line}: the table is ragged. This row has {len(row)} cells, and the first row "
                f"(line {first_line}) has {len(first)}. {SKIP_ADVICE}"
            )


def _numbered_rows(path: FilePath, text: str, sep: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    reader, line = csv.reader(lines, delimiter=sep, skipinitialspace=sep != "\t"), first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: {error}. Is a quotation mark left open?") from None
