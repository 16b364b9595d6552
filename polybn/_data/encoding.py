"""From a data frame to a `Dataset`: the type of each column, and the codes of its levels."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.bitset import Floats
from polybn._core.errors import DataError, OptionError, PolybnWarning, listed, unknown
from polybn._core.files import FilePath
from polybn._core.optional import library
from polybn._data.dataset import CONTINUOUS as CONTINUOUS
from polybn._data.dataset import DISCRETE as DISCRETE
from polybn._data.dataset import TYPES
from polybn._data.dataset import Dataset as Dataset
from polybn._data.limits import MAX_LEVELS, check_variables
from polybn._data.read import FILE_WARNINGS, read_table
from polybn._data.validation import check_labels, check_level_counts, many_values

Data = pd.DataFrame | NDArray[Any] | FilePath
Types = str | Mapping[Any, str] | None

MISSING_RULES = ("error", "drop", "category")
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def as_frame(data: Data) -> pd.DataFrame:
    """Convert a path, an array, or a pandas or polars frame to a pandas frame with rows and distinct column names."""
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        return read_table(data)  # type: ignore[arg-type]
    if type(data).__module__.partition(".")[0] == "polars" and hasattr(data, "lazy"):
        data = pd.DataFrame(_from_polars(data))
    if not isinstance(data, pd.DataFrame | np.ndarray | list | dict):
        raise DataError(f"The data must be a data frame, an array or a path, not a {type(data).__name__}.")
    try:
        frame = pd.DataFrame(data)
        frame.attrs = dict(getattr(data, "attrs", {}))
    except ValueError as error:
        raise DataError(f"The data is not a table of rows and columns: {error}.") from None
    if frame.empty:
        raise DataError(f"The table is empty: it has {len(frame)} rows and {len(frame.columns)} columns.")
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise DataError(f"More than one column is named {listed(repeated)}. Rename them.")
    return frame


def _from_polars(frame: Any) -> dict[str, Any]:
    """Convert through NumPy, because `to_pandas` needs pyarrow. Only an Enum declares its levels."""
    polars = library("polars", "A polars frame")
    return {
        column.name: pd.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
        if column.dtype == polars.Enum
        else column.to_list()
        if column.dtype.is_nested()
        else column.to_numpy()
        for column in frame.lazy().collect().get_columns()
    }


def stated_types(types: Types, names: Iterable[Hashable]) -> dict[Hashable, str]:
    """Check the option `types`, and return it as a mapping from column names to types."""
    known = dict.fromkeys(names)
    if types is not None and not isinstance(types, str | Mapping):
        raise OptionError(f"types must be 'discrete', 'continuous' or a mapping from columns to these, not {types!r}.")
    stated = dict.fromkeys(known, types) if isinstance(types, str) else dict(types or {})
    for name, kind in stated.items():
        if name not in known:
            raise unknown("variable", name, known)
        if not isinstance(kind, str) or kind not in TYPES:
            raise unknown("type", kind, TYPES)
    return stated


def code_data(frame: pd.DataFrame, missing: str, types: Types = None, *, preferred: str | None = None) -> Dataset:
    """Code a frame.

    A column of whole numbers whose type is not stated gets the `preferred` type. Without one, it is continuous if it
    has many distinct values.
    """
    if missing not in MISSING_RULES:
        raise unknown("value of missing", missing, MISSING_RULES)
    names = tuple(frame.columns)
    check_variables(len(names), "The table", "Choose some with columns or exclude.")
    stated = stated_types(types, names)
    warnings = [PolybnWarning(message, code=code) for code, message in frame.attrs.get(FILE_WARNINGS, ())]
    frame = _complete_rows(frame, missing, warnings)

    codes, values = np.zeros((len(names), len(frame)), dtype=np.int32), np.zeros((0, len(frame)))
    kinds, labels, guessed = [], list[tuple[Hashable, ...]](), []
    for variable, (name, column) in enumerate(frame.items()):
        kind, numbers = stated.get(name), _plain_decimals(column)
        if numbers is None or kind == DISCRETE:
            own_codes, distinct = _distinct_values(name, column)
            declares = isinstance(column.dtype, pd.CategoricalDtype)
            kind = kind or (DISCRETE if declares else _evident_type(distinct) or preferred)
            if kind is None and many_values(len(distinct), len(frame)):
                kind = CONTINUOUS
                guessed.append(name)
            numbers = _numbers(name, own_codes, distinct) if kind == CONTINUOUS else None
        kinds.append(DISCRETE if numbers is None else CONTINUOUS)
        if numbers is None:
            codes[variable], own_labels = _levels(name, own_codes, distinct, declares)
            labels.append(own_labels)
            if not declares:
                warnings += check_labels(name, own_labels, name in stated, len(frame))
        else:
            values = values if len(values) else np.zeros(codes.shape)
            values[variable] = numbers
            labels.append(())

    if guessed:
        warnings.append(
            PolybnWarning(
                f"Column {listed(guessed)} holds whole numbers with many values, and is taken as "
                "continuous. State it with "
                "types= (--types): 'continuous' to agree, or 'discrete' to take the numbers as levels.",
                code="guessed-type",
            )
        )
    levels = np.array([max(len(own), 1) for own in labels])
    warnings += check_level_counts(names, codes, labels)
    return Dataset(names, codes, levels, tuple(warnings), tuple(kinds), tuple(labels), values, frame)


def _complete_rows(frame: pd.DataFrame, missing: str, warnings: list[PolybnWarning]) -> pd.DataFrame:
    if missing == "category" or not (is_missing := frame.isna().to_numpy()).any():
        return frame
    if missing == "error":
        raise DataError(
            f"Values are missing in column {listed(compress(frame, np.any(is_missing, axis=0)))}, first in data row "
            f"{is_missing.any(axis=1).argmax() + 1}. Set missing (--missing) to 'drop' to leave out such rows, or to "
            "'category' to make missing a level of a discrete column."
        )
    complete = ~is_missing.any(axis=1)
    if not complete.any():
        worst = frame.columns[is_missing.sum(axis=0).argmax()]
        raise DataError(
            f"Every row has a missing value, so none is left; column {worst!r} has the most. "
            "Exclude columns, or set missing to 'category'."
        )
    warnings.append(
        PolybnWarning(
            f"Dropped {len(frame) - complete.sum()} of {len(frame)} rows for missing values.", code="dropped-rows"
        )
    )
    return frame.iloc[np.flatnonzero(complete)]


def _plain_decimals(column: "pd.Series[Any]") -> Floats | None:
    """Return a column of finite decimals as it is, without listing its distinct values. Otherwise return None."""
    if column.dtype != np.float64:
        return None
    numbers: Floats = column.to_numpy()
    return numbers if np.isfinite(numbers).all() and (numbers != np.round(numbers)).any() else None


def _distinct_values(name: Hashable, column: "pd.Series[Any]") -> tuple[NDArray[Any], "pd.Index[Any]"]:
    """Return codes with -1 for missing, and the values that they stand for."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories
    try:
        return pd.factorize(column.astype(float) if column.dtype == np.float16 else column)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {name!r} holds values that cannot be levels: {error}.") from None


def _evident_type(distinct: "pd.Index[Any]") -> str | None:
    """Return CONTINUOUS for decimals, DISCRETE for text, and None for whole numbers, which may be either."""
    if distinct.inferred_type not in _NUMBER_KINDS or not len(distinct):
        return DISCRETE
    if distinct.inferred_type == "integer":
        return None
    numbers = distinct.to_numpy(dtype=float)
    return None if ((np.abs(numbers) <= 2**53) & (numbers == np.round(numbers))).all() else CONTINUOUS


def _numbers(name: Hashable, codes: NDArray[Any], distinct: "pd.Index[Any]") -> Floats:
    if (codes < 0).any():
        raise DataError(
            f"Column {name!r} is continuous and has missing values, which cannot be a level. Set missing to 'drop', "
            "or exclude the column."
        )
    plain = distinct.inferred_type in _NUMBER_KINDS
    numbers = np.asarray(distinct if plain else pd.to_numeric(distinct.to_numpy(object), errors="coerce"), dtype=float)
    for row in np.flatnonzero(~np.isfinite(numbers)[codes])[:1]:
        raise DataError(
            f"Column {name!r} is continuous, but holds {distinct.tolist()[codes[row]]!r}, which is no finite number. "
            "If that means missing, list it in missing_values (--missing-values)."
        )
    own: Floats = numbers[codes]
    return own


def _levels(
    name: Hashable, codes: NDArray[Any], distinct: "pd.Index[Any]", declared: bool
) -> tuple[NDArray[Any], tuple[Hashable, ...]]:
    """Return the codes and labels in their natural order: as declared or sorted, and then missing."""
    if len(distinct) > MAX_LEVELS:
        raise DataError(
            f"Column {name!r} has {len(distinct):,} levels, and the limit is {MAX_LEVELS:,}. Exclude it, bin it, or "
            "state it as continuous."
        )
    labels = distinct.tolist()
    if (
        distinct.inferred_type == "floating" and _evident_type(distinct) is None
    ):  # missing values make whole numbers floats
        labels = [int(label) for label in labels]
    order = list(range(len(labels)))
    try:
        order = order if declared else sorted(order, key=labels.__getitem__)
    except TypeError:
        order.sort(key=lambda code: (type(labels[code]).__name__, str(labels[code])))
    recoded = np.append(np.argsort(order), len(order))[codes]
    return recoded, (*(labels[code] for code in order), *([None] if (codes < 0).any() else []))
