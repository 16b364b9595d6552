"""How names and levels are spelled in other programs' formats. What a format cannot hold is renamed, with a warning."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from polybn._core.errors import unknown, warn
from polybn._graph.network import Network, from_arcs

Spelling = Callable[[str], str]

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_BIF_KEYWORDS = {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus"}
_MAX_CHANGES_LISTED = 100


def as_text(label: Hashable) -> str:
    """Return a name or level as text. None, the level of missing values, becomes NA."""
    return "NA" if label is None else str(label)


def printable(text: str) -> str:
    """Replace line breaks, and the other control characters that XML forbids, by spaces."""
    return _UNPRINTABLE.sub(" ", text)


def for_dot(text: str) -> str:
    """Replace a backslash, which DOT cannot escape in a name, and a leading %, which DOT reserves."""
    return re.sub(r"\\|^%", "_", printable(text))


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if (text := printable(text)).isspace():
        return "_"
    return f"'{text}" if re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"-[0-9.]+", text) else text


def for_model_string(text: str) -> str:
    """Replace the characters that structure a model string."""
    return re.sub(r"[][|:]", "_", printable(text))


def for_bif(text: str) -> str:
    """Make an ASCII identifier, which is the only kind of name that all readers of BIF accept."""
    from anyascii import anyascii

    text = anyascii(text)  # spells any script in Latin letters
    for sign, word in _SIGNS.items():
        text = text.replace(sign, word)
    text = re.sub(r"\W+", "_", re.sub(r"(?<!\w)-(?=[0-9.])", "minus_", text), flags=re.ASCII)
    text = re.sub(r"(table|default)(?=[0-9eE])", r"\1_", text)  # pgmpy would read a keyword and a number
    return f"_{text}" if text[:1].isdigit() or text in _BIF_KEYWORDS else text


def for_bif_level(text: str) -> str:
    """Like `for_bif`, but keep a plain whole number."""
    return text if re.fullmatch(r"0|[1-9][0-9]{0,8}", text) else for_bif(text)


class Renaming:
    """A context manager that spells the names for one export, and reports all changes in one warning at its end."""

    def __init__(self, target: str) -> None:
        """Start with no changes. `target` is the format's name in the warning."""
        self.target = target
        self.changes: list[str] = []

    def spell(
        self, labels: Iterable[Hashable], spelling: Spelling = printable, *, of: str = "", fold: Spelling = str
    ) -> dict[Hashable, str]:
        """Return a distinct text for each label.

        Args:
            labels: The names of variables, or the levels of one.
            spelling: Changes a text into one that the format can hold.
            of: For levels, how the warning names their variable.
            fold: Two texts clash if this maps them to the same text. The later one gets a number.
        """
        wanted = {label: spelling(as_text(label)) or "_" for label in labels}
        texts: dict[Hashable, str] = {}
        taken: set[str] = set()
        numbers = {text: count(2) for text in wanted.values()}
        # Labels that need no change come first, so that they keep their text in a clash.
        for label in sorted(wanted, key=lambda label: (wanted[label] != as_text(label), not isinstance(label, str))):
            text = wanted[label]
            while fold(text) in taken:
                text = spelling(f"{wanted[label]}_{next(numbers[wanted[label]])}")
            texts[label] = text
            taken.add(fold(text))
        where = f" in {of}" if of else ""
        self.changes += [f"{label!r}{where} to {texts[label]!r}" for label in wanted if texts[label] != as_text(label)]
        return {label: texts[label] for label in wanted}

    def spell_levels(
        self, levels: Mapping[Hashable, Iterable[Hashable]], spelling: Spelling = printable
    ) -> dict[Hashable, list[str]]:
        """Return the texts of each variable's levels."""
        return {name: list(self.spell(labels, spelling, of=repr(name)).values()) for name, labels in levels.items()}

    def __enter__(self) -> "Renaming":
        """Start collecting changes."""
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Warn of the changes, unless the export failed."""
        if self.changes and not failure:
            listing = "; ".join(self.changes[:_MAX_CHANGES_LISTED])
            if len(self.changes) > _MAX_CHANGES_LISTED:
                listing += f"; and {len(self.changes) - _MAX_CHANGES_LISTED} more"
            warn("renamed", f"Renamed for {self.target}: {listing}.")


def restore_names(
    network: Network, variables: Sequence[Hashable], spelling: Spelling = printable, *, fold: Spelling = str
) -> Network:
    """Undo, in a graph that was read from a file, the renaming that an export of these variables would make."""
    texts = Renaming("").spell(variables, spelling, fold=fold)
    # A reader may drop the spaces around a name. An exact match takes precedence.
    original: dict[Hashable, Hashable] = {text.strip(): name for name, text in texts.items()}
    original |= {text: name for name, text in texts.items()}
    names = {text: original.get(text, text) for text in network.variables}
    return from_arcs(names.values(), ((names[parent], names[child]) for parent, child in network.arcs()))


def match(labels: Iterable[Any], known: Iterable[Any], kind: str) -> dict[Any, Any]:
    """Map each label to the known one that is equal to it, or else has the same text: a file has "1" for the name 1."""
    same = {each: each for each in known}
    by_text = {_composed(each): each for each in same} | {str(each): each for each in same}
    found = {}
    for label in labels:
        if label not in same and _composed(label) not in by_text:
            raise unknown(kind, label, same)
        found[label] = same[label] if label in same else by_text.get(str(label), by_text[_composed(label)])
    return found


def _composed(label: object) -> str:
    """Return a label's text with each accented letter as one character. Some systems store it as two."""
    return unicodedata.normalize("NFC", str(label))
