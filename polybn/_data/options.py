"""The options for reading a data file. `read_data` documents them."""

from collections.abc import Collection
from dataclasses import dataclass, fields

from polybn._core.errors import OptionError, warn, whole_number

MISSING_VALUES = ("", "NA", "NaN")
SKIP_ADVICE = "If there are lines above the table, pass their number as skip_rows (--skip-rows)."
FOOTER_ADVICE = (
    "To leave out rows at the end, such as totals or notes, pass their number as footer_rows (--footer-rows)."
)

Notes = list[tuple[str, str]]  # warnings that are not issued yet, as (code, message)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. None means that the file itself must show it."""

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    skip_rows: int = 0
    footer_rows: int | None = None
    transpose: bool = False
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    missing_values: Collection[str] = MISSING_VALUES
    ignore_case: bool = False

    def __post_init__(self) -> None:
        """Check each option."""
        sep = self.sep
        if sep is not None and (not isinstance(sep, str) or len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
            raise OptionError(f"sep must be one character, such as ';', or ' ' for any white space, not {sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            raise OptionError(f"header must be True, False or None, not {self.header!r}. {SKIP_ADVICE}")
        whole_number("skip_rows", self.skip_rows, least=0)
        whole_number("footer_rows", self.footer_rows or 0, least=0)
        if self.header_rows is not None:
            whole_number("header_rows", self.header_rows, least=1)
            if self.header is False:
                raise OptionError("header_rows needs a header. Without one, leave out the first rows with skip_rows.")

    def warn_if_given(self, file: str, *, used: Collection[str] = ()) -> None:
        """Warn that the options other than `used` do nothing for a file. `file` is as in "the score file a.jkl"."""
        given = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        if set(self.missing_values) == set(MISSING_VALUES):
            given.discard("missing_values")
        for option in sorted(given.difference(used)):
            warn_of_unused(option, file)


def warn_of_unused(option: str, file: str) -> None:
    """Warn that an option for tables was given with another kind of file."""
    flag = option.replace("_", "-")
    warn("unused-option", f"{option} (--{flag}) is for tables, and does nothing for {file}. Leave it out.")
