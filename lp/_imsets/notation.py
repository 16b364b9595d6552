"""Linear expressions as text: `2c(ab) - c(abc) ≤ 1`, `u(∅)`, `η(lung|smoke,asia)`.

Commas separate names. Without a comma each character is a name, unless the child's name has several characters. So a
set of one long name needs a final comma, as in `u(smoke,)`. A name that contains `,`, `|` or brackets is double-quoted.
"""

import json
import re
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from polybn._core.errors import OptionError

SYMBOLS = {"family": "η", "standard": "u", "characteristic": "c"}
SIGNS = {"<=": "≤", ">=": "≥", "=": "="}
SENSES = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "=": "=", "==": "="}

_SPACES = {"eta": "family", **{symbol: space for space, symbol in SYMBOLS.items()}}
_QUOTED = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_PLAIN = r'[^\s,|()"∅](?:[^,|()"∅]*[^\s,|()"∅])?'
_TERM = re.compile(
    r"\s*(?P<sign>[-+−])?\s*(?P<number>\d+/0*[1-9]\d*|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)?\s*"
    rf'(?:[*·]?\s*(?P<symbol>eta|η|u|c)\((?P<inside>(?:{_QUOTED}|[^()"])*)\))?\s*'
)
_SENSE = re.compile("<=|>=|==|[≤≥=]")
_NAME = f"{_QUOTED}|{_PLAIN}"


def number_text(value: Any) -> str:
    """Format a number: a float with six digits, and anything else exactly."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def term_text(key: Any, space: str, names: Sequence[Hashable], *, parsable: bool = True) -> str:
    """Format a coordinate. With `parsable`, add the final comma that `parse` needs after a single long name."""
    members = key[1] if space == "family" else key
    texts = [_name_text(name) for name in names if name in members]
    child = _name_text(key[0]) if space == "family" else ""
    if all(len(text) <= 1 for text in (child, *texts)):
        inside = "".join(texts)
    else:
        inside = ",".join(texts)
        if parsable and len(texts) == 1 and len(child) <= 1:
            inside += ","
    return f"{SYMBOLS[space]}({child + '|' if child else ''}{inside or '∅'})"


def _name_text(name: Hashable) -> str:
    return str(name) if re.fullmatch(_PLAIN, str(name)) else json.dumps(str(name), ensure_ascii=False)


def sum_text(terms: Iterable[tuple[Any, str]]) -> str:
    """Format a sum, from pairs of a coefficient and the text of its coordinate."""
    text = ""
    for value, term in terms:
        if text:
            text += " - " if value < 0 else " + "
        elif value < 0:
            text = "-"
        if abs(value) != 1:
            text += f"{abs(value)} " if isinstance(value, Fraction) else str(abs(value))
        text += term
    return text or "0"


def parse(text: str) -> tuple[str, list[tuple[Any, Fraction]], str, Fraction]:
    """Return the space, terms, sense and bound of an inequality. Terms and constants may be on either side."""
    terms, spaces, bound = [], set(), Fraction(0)
    sense, position, starts_side = None, 0, True
    while position < len(text) or starts_side:
        if not starts_side and sense is None and (relation := _SENSE.match(text, position)):
            sense, position, starts_side = SENSES[relation[0]], relation.end(), True
        match = _TERM.match(text, position)
        if not match or not (match["number"] or match["symbol"]) or not (starts_side or match["sign"]):
            rest = text[position:].strip()
            raise _unreadable(text, f"{rest!r} is not expected there" if rest else "it ends too early")
        value = Fraction(match["number"] or 1)
        if match["sign"] in ("-", "−"):
            value = -value
        if sense is not None:  # move the term from the right side to the left
            value = -value
        if match["symbol"]:
            spaces.add(space := _SPACES[match["symbol"]])
            terms.append((_parse_key(match["inside"], space, text), value))
        else:
            bound -= value
        position, starts_side = match.end(), False
    if sense is None:
        raise _unreadable(text, "it has none of <=, >= and =")
    if not spaces:
        raise _unreadable(text, "it has no term in η, u or c")
    if len(spaces) > 1:
        raise _unreadable(text, "it mixes terms of different spaces")
    return spaces.pop(), terms, sense, bound


def _parse_key(inside: str, space: str, text: str) -> Any:
    if space != "family":
        return _parse_set(inside, True, text)
    match = re.fullmatch(rf"\s*({_NAME})\s*\|(.*)", inside, re.DOTALL)
    if not match:
        raise _unreadable(text, f"{inside!r} does not have the form child|parents")
    return _unquoted(match[1]), _parse_set(match[2], len(match[1]) == 1, text)


def _parse_set(inside: str, by_character: bool, text: str) -> frozenset[str]:
    inside = inside.strip()
    if inside in ("", "∅"):
        return frozenset()
    if not re.fullmatch(rf"(?:{_NAME})(?:\s*,\s*(?:{_NAME}))*\s*,?", inside):
        raise _unreadable(text, f"{inside!r} is not a list of names")
    names = list(inside) if by_character and re.fullmatch(r'[^\s,"]+', inside) else re.findall(_NAME, inside)
    if len(set(names)) < len(names):
        raise _unreadable(text, f"{inside!r} repeats a name (a single long name needs a comma after it)")
    return frozenset(map(_unquoted, names))


def _unquoted(name: str) -> str:
    return str(json.loads(name)) if name.startswith('"') else name


def _unreadable(text: str, why: str) -> OptionError:
    return OptionError(
        f"Cannot read the inequality {text!r}: {why}. Write it like 'c(ab) + 2c(abc) <= 2' or 'eta(lung|smoke) = 0'."
    )
