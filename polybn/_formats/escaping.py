"""Users' names and levels in other programs' formats. What a format cannot hold is renamed, with a warning."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import count
from typing import Any

from polybn._core.errors import unknown, warn

Spelling = Callable[[str], str]

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_BIF_KEYWORDS = {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
_SIGNS = {"<=": "le_", ">=": "ge_", "≤": "le_", "≥": "ge_", "<": "lt_", ">": "gt_", "+": "_plus", "ß": "ss"}


def as_text(label: Hashable) -> str:
    """None is the level of missing cells."""
    return "NA" if label is None else str(label)


def printable(text: str) -> str:
    """Without the control characters that XML bans and that break lines."""
    return _UNPRINTABLE.sub(" ", text)


def for_dot(text: str) -> str:
    """DOT has no escape for a backslash in a name, and keeps names that start with % for itself."""
    return re.sub(r"\\|^%", "_", printable(text))


def for_spreadsheet(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = printable(text)
    return f"'{text}" if re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"-[0-9.]+", text) else text


def for_model_string(text: str) -> str:
    return re.sub(r"[][|:]", "_", printable(text))


def for_bif(text: str) -> str:
    """An ASCII identifier, which is all that every reader of BIF takes."""
    for sign, word in _SIGNS.items():
        text = text.replace(sign, word)
    text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    text = re.sub(r"\W+", "_", re.sub(r"(?<!\w)-(?=[0-9.])", "minus_", text), flags=re.ASCII)
    text = re.sub(r"(table|default)(?=[0-9eE])", r"\1_", text)  # pgmpy would read a keyword and a number
    return f"_{text}" if text[:1].isdigit() or text in _BIF_KEYWORDS else text


def for_bif_level(text: str) -> str:
    return text if re.fullmatch(r"0|[1-9][0-9]{0,8}", text) else for_bif(text)


class Renaming:
    """Spells names for one export, and tells of all the changes in one warning."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.changes: list[str] = []

    def spell(
        self, labels: Iterable[Hashable], spelling: Spelling = printable, *, of: str = "", fold: Spelling = str
    ) -> dict[Hashable, str]:
        """Distinct texts for the labels. Those that need no change keep theirs. `fold` tells which texts clash."""
        wanted = {label: spelling(as_text(label)) or "_" for label in labels}
        texts: dict[Hashable, str] = {}
        taken: set[str] = set()
        for label in sorted(wanted, key=lambda label: (wanted[label] != as_text(label), not isinstance(label, str))):
            text, numbers = wanted[label], count(2)
            while fold(text) in taken:
                text = spelling(f"{wanted[label]}_{next(numbers)}")
            texts[label] = text
            taken.add(fold(text))
        place = of and f" in {of}"
        self.changes += [f"{label!r}{place} to {texts[label]!r}" for label in wanted if texts[label] != as_text(label)]
        return {label: texts[label] for label in wanted}

    def spell_levels(
        self, levels: Mapping[Hashable, Iterable[Hashable]], spelling: Spelling = printable
    ) -> dict[Hashable, list[str]]:
        return {name: list(self.spell(own, spelling, of=repr(name)).values()) for name, own in levels.items()}

    def __enter__(self) -> "Renaming":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.changes and not failure:
            warn("renamed", f"Renamed for {self.target}: {'; '.join(self.changes)}.")


def match(labels: Iterable[Any], known: Iterable[Any], kind: str) -> dict[Any, Any]:
    """For each label the known one that equals it, or else that reads the same: a file has "1" for the name 1."""
    same = {each: each for each in known}
    by_text = {str(each): each for each in same}
    found = {}
    for label in labels:
        if label not in same and str(label) not in by_text:
            raise unknown(kind, label, same)
        found[label] = same[label] if label in same else by_text[str(label)]
    return found
