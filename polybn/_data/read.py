"""Table files as data frames."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polybn._core.errors import DataError, OptionError, listed, warn, whole_number
from polybn._core.files import FilePath, format_suffix, read_text
from polybn._core.optional import library
from polybn._data import cells as cell_files
from polybn._data.cells import SKIP_ADVICE, Grid
from polybn._data.limits import MAX_LEVELS
from polybn._data.parse import Column, as_numbers, decimal_marks, parse_columns

MISSING_VALUES = ("", "NA", "NaN")
FILE_WARNINGS = "polybn.warnings"  # the key in a frame's `attrs` of (code, message) pairs

_PARQUET, _WORKBOOK = (".parquet", ".pq"), (".xlsx", ".xlsm")
_TOTAL = re.compile("(grand )?(totals?|sum):?", re.IGNORECASE)
_NO_HEADER = "If the file has no header, pass header=False (--no-header)."


def read_data(
    path: FilePath,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    missing_values: Iterable[str] = MISSING_VALUES,
    ignore_case: bool = False,
) -> pd.DataFrame:
    r"""Read a data file: .parquet, .xlsx, GOBNILP's .dat, or else CSV or TSV. Text may be compressed (.gz, .bz2, .xz).

    Spaces around cells and rows with no content are dropped. A column of numbers becomes numeric; any other stays text.

    Args:
        path: The file. Its extension tells the format.
        sep: The separator. By default the one of tab, semicolon and comma that splits the first rows most evenly.
        decimal: "." or ",". By default the one that the table shows; if that is unclear, that is an error.
        header: Whether the first row names the columns; if not, they are numbered from 0. By default it does, and it is
            an error if that row looks like data.
        skip_rows: The number of lines above the table. A title of single cells is skipped anyway, with a warning.
        sheet: The name of a workbook's sheet. By default the first that holds a table.
        encoding: The text encoding.
        missing_values: The cells that mean a missing value. `None` and `null` are ordinary levels unless listed.
        ignore_case: Whether levels that differ only in letter case are one, spelt as they first occur.

    Returns:
        A pandas frame, which every other function accepts as data.

    Raises:
        DataError: The file cannot be read, is not a table, or is ambiguous. The message names the option to set.
        OptionError: An option is invalid, or does not apply to this kind of file.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("survey.csv").write_text("smoker;weight\nyes;71,5\nno;?\n")
        >>> polybn.read_data("survey.csv", missing_values=["?"])
          smoker  weight
        0    yes    71.5
        1     no     NaN
    """
    frame = read_table(path, sep, decimal, header, skip_rows, sheet, encoding, missing_values, ignore_case)
    for code, message in frame.attrs.pop(FILE_WARNINGS, ()):
        warn(code, message)
    return frame


def read_table(
    path: FilePath,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    missing_values: Iterable[str] = MISSING_VALUES,
    ignore_case: bool = False,
) -> pd.DataFrame:
    """Read like `read_data`, but leave the warnings in the frame's `attrs`, so that a run can record them."""
    suffix, notes, skip_rows = (
        format_suffix(path),
        list[tuple[str, str]](),
        whole_number("skip_rows", skip_rows, least=0),
    )
    missing = {str(value).strip() for value in ([missing_values] if np.isscalar(missing_values) else missing_values)}
    _check_options(path, sep, decimal, header, skip_rows, sheet)
    if suffix in _PARQUET:
        return _read_parquet(path, missing, decimal, ignore_case)
    if suffix in _WORKBOOK:
        grid = cell_files.sheet_grid(path, sheet, skip_rows, header is not False, decimal, notes)
    else:
        text = read_text(
            path, encoding, advice="Save it as UTF-8 CSV, or name its encoding with encoding (--encoding)."
        )
        if suffix == ".dat":
            grid = cell_files.dat_grid(path, text, sep, skip_rows)
        else:
            grid = cell_files.text_grid(path, text, sep, skip_rows, header is not False, notes)

    counts = None
    if suffix == ".dat":
        grid, counts = _take_level_counts(grid, header is not False)
    columns = _named_columns(grid, header, missing, notes)
    frame = pd.DataFrame(parse_columns(str(path), columns, missing, decimal, grid.decimal_commas, ignore_case))
    for name, count in zip(columns, counts or (), strict=False):
        frame[name] = _with_levels(grid.place, name, frame[name], count)
    if len(columns) == 1 and sep is None and re.search(r"[|\s]", str(frame.columns[0])):
        notes.append(
            ("one-column", f"{path} has one column only. If it should have more, name the separator with sep (--sep).")
        )
    if notes:
        frame.attrs[FILE_WARNINGS] = tuple(notes)
    return frame


def read_cells(path: FilePath) -> list[list[str]]:
    """Return the rows of a CSV, TSV or xlsx file as plain text, without empty rows, empty columns or outer spaces."""
    if format_suffix(path) in _WORKBOOK:
        grid = cell_files.sheet_grid(path, None, 0, False, None, [])
    else:
        grid = cell_files.text_grid(path, read_text(path), None, 0, False, [])
    cells = np.char.strip(grid.cells.astype(str))
    rows: list[list[str]] = cells[(cells != "").any(axis=1)][:, (cells != "").any(axis=0)].tolist()
    return rows


def _check_options(
    path: FilePath, sep: str | None, decimal: str | None, header: bool | None, skip_rows: int, sheet: str | None
) -> None:
    if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise OptionError(f"sep must be one character, such as ';', not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be '.' or ',', not {decimal!r}.")
    if not isinstance(header, bool | None):
        raise OptionError(f"header must be True, False or None, not {header!r}. {SKIP_ADVICE}")
    suffix = format_suffix(path)
    unfit = {
        "sheet": sheet is not None and suffix not in _WORKBOOK,
        "sep": sep is not None and suffix in _PARQUET + _WORKBOOK,
        "header": header is False and suffix in _PARQUET,
        "skip_rows": skip_rows > 0 and suffix in _PARQUET,
    }
    for option in (option for option, given in unfit.items() if given):
        raise OptionError(f"The option {option} does not apply to a file like {path}.")


def _read_parquet(path: FilePath, missing: set[str], decimal: str | None, ignore_case: bool) -> pd.DataFrame:
    """The file's own types are kept. Its text columns are read like those of any other table."""
    arrow = library("pyarrow", f"Reading {path}", DataError)
    try:
        with Path(path).expanduser().open("rb") as stream:
            frame = pd.read_parquet(stream, engine="pyarrow")
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise cell_files.unreadable(path, error, "a Parquet file") from None
    columns: dict[Hashable, Column] = {}
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "string":
            columns[name] = Column.of(column.to_numpy(dtype=object, na_value=next(iter(missing), "\0")))
        elif (is_missing := column.isin([*missing, *as_numbers(missing)] if column.dtype.kind != "b" else [])).any():
            frame[name] = column.mask(is_missing)
    for name, values in parse_columns(str(path), columns, {*missing, "\0"}, decimal, False, ignore_case).items():
        frame[name] = values
    return frame


def _named_columns(
    grid: Grid, header: bool | None, missing: set[str], notes: list[tuple[str, str]]
) -> dict[Hashable, Column]:
    named = header is not False
    columns = [Column.of(cells) for cells in grid.cells[int(named) :].T]
    filled = np.logical_or.reduce([(texts != "")[codes] for codes, texts in columns])
    if not filled.any():
        raise DataError(f"{grid.place}: there is a header but no rows.")
    # Separators at the ends of lines leave columns with neither name nor content.
    names = [cell.strip() if named else "" for cell in grid.cells[0]]
    used = {i: Column(codes[filled], texts) for i, (codes, texts) in enumerate(columns) if names[i] or any(texts)}
    for codes, texts in used.values():
        if _TOTAL.fullmatch(texts[codes[-1]]) and (codes == codes[-1]).sum() == 1:
            notes.append(
                ("total-row", f"{grid.place}: the table's last row, {texts[codes[-1]]!r}, counts as data. Is it a sum?")
            )
    if not named:
        return dict(used.items())

    if header is None:
        _check_not_data(grid.place, [names[i] for i in used], list(used.values()), missing, notes)
    first = next(iter(used))
    if not names[first] and len(used) > 1 and 1 < len(set(used[first].codes)) == len(used[first].codes):
        numbers = used[first].texts[used[first].codes]
        if not decimal_marks(numbers) or all(map(str.isdecimal, numbers)):
            notes.append(
                (
                    "row-labels",
                    f"{grid.place}: the first column has no name, and was left out as the labels of the rows.",
                )
            )
            del used[first]
    if unnamed := [i + 1 for i in used if not names[i]]:
        raise DataError(f"{grid.place}: column {listed(unnamed)} has no name. Name or remove it. {SKIP_ADVICE}")
    if repeated := [name for name, count in Counter(names[i] for i in used).items() if count > 1]:
        raise DataError(f"{grid.place}: more than one column is named {listed(repeated)}. {_NO_HEADER}")
    return {names[i]: column for i, column in used.items()}


def _check_not_data(
    place: str, names: list[str], columns: list[Column], missing: set[str], notes: list[tuple[str, str]]
) -> None:
    """A name is like its column if it is one of its values, or if both are numbers. Columns may well be numbered."""
    alike = [
        bool(name)
        and (name in own.texts or bool(decimal_marks([name]) and decimal_marks(own.texts[own.present(missing)])))
        for name, own in zip(names, columns, strict=True)
    ]
    if 2 * sum(alike) <= len(names) or len(names) == 1:
        return
    advice = f"{_NO_HEADER} If this is the header, pass header=True (--header)."
    given = [name for name in names if name]
    if given not in ([str(start + i) for i in range(len(given))] for start in (0, 1)):
        raise DataError(f"{place}: this row looks like data, and not like the names of the columns. {advice}")
    if all(name in own.texts for name, own in zip(names, columns, strict=True)):
        notes.append(("header-like-data", f"{place}: this row was taken as the header, but could be data. {advice}"))


def _take_level_counts(grid: Grid, named: bool) -> tuple[Grid, list[int]]:
    row = [cell.strip() for cell in grid.cells[int(named) :][:1].ravel()]
    if not row or not all(re.fullmatch("[1-9][0-9]{0,8}", cell) for cell in row):
        raise DataError(
            f"{grid.place}: in a .dat file the names are followed by a row with each column's number of levels. If "
            "there is no such row, give the file the extension .txt, and name its separator with sep (--sep)."
        )
    if len(grid.cells) < 2:
        raise DataError(f"{grid.place}: there are numbers of levels but no rows.")
    return grid._replace(cells=np.delete(grid.cells, int(named), axis=0)), [int(cell) for cell in row]


def _with_levels(place: str, name: Hashable, column: "pd.Series[Any]", count: int) -> "pd.Categorical[Any]":
    """Levels that never occur get the free numbers from 0 on."""
    seen = pd.Categorical(column).categories.tolist()
    if not len(seen) <= count <= MAX_LEVELS:
        raise DataError(
            f"{place}: column {name!r} has {len(seen):,} distinct values, and the row of level counts gives it "
            f"{count:,}. That must be at least as many, and at most {MAX_LEVELS:,}."
        )
    seen = [int(value) if isinstance(value, float) and value.is_integer() else value for value in seen]
    kind, taken = str if seen and isinstance(seen[0], str) else int, set(seen)
    unseen: list[Any] = [label for label in map(kind, range(count)) if label not in taken][: count - len(seen)]
    return pd.Categorical(column, categories=sorted([*seen, *unseen]))
