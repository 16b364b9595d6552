"""Linear expressions as text: `2c(ab) - c(abc) ≤ 1`, `u(∅)`, `η(lung|smoke,asia)`.

Commas separate names. Without a comma each character is a name, except after a child whose name is longer. So a set of
one longer name ends with a comma, as in `u(smoke,)`. A name with punctuation of this notation goes in double quotes.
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
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def term_text(key: Any, space: str, names: Sequence[Hashable], *, readable: bool = True) -> str:
    """With `readable`, in the form that `parse` reads back."""
    members = key[1] if space == "family" else key
    texts = [_name_text(name) for name in names if name in members]
    child = _name_text(key[0]) if space == "family" else ""
    if all(len(text) <= 1 for text in (child, *texts)):
        inside = "".join(texts)
    else:
        inside = ",".join(texts) + "," * (readable and len(texts) == 1 and len(child) <= 1)
    return f"{SYMBOLS[space]}({child + '|' if child else ''}{inside or '∅'})"


def _name_text(name: Hashable) -> str:
    return str(name) if re.fullmatch(_PLAIN, str(name)) else json.dumps(str(name), ensure_ascii=False)


def sum_text(terms: Iterable[tuple[Any, str]]) -> str:
    """From (coefficient, text of a term)."""
    text = ""
    for value, term in terms:
        factor = "" if abs(value) == 1 else f"{abs(value)}{' ' * isinstance(value, Fraction)}"
        text += (" - " if value < 0 else " + ") if text else "-" * (value < 0)
        text += factor + term
    return text or "0"


def parse(text: str) -> tuple[str, list[tuple[Any, Fraction]], str, Fraction]:
    """The space, terms, sense and bound of an inequality. Terms and constants may be on either side."""
    terms, spaces, senses, bound, position, first = [], set(), list[str](), Fraction(0), 0, True
    while position < len(text) or first:
        if not first and not senses and (relation := _SENSE.match(text, position)):
            senses, position, first = [SENSES[relation[0]]], relation.end(), True
        match = _TERM.match(text, position)
        if not match or not (match["number"] or match["symbol"]) or not (first or match["sign"]):
            raise _unreadable(text, f"at {text[position:].strip()!r}" if text[position:].strip() else "at its end")
        value = Fraction(match["number"] or 1) * (-1 if match["sign"] in ("-", "−") else 1) * (-1 if senses else 1)
        if match["symbol"]:
            spaces.add(space := _SPACES[match["symbol"]])
            terms.append((_parse_key(match["inside"], space, text), value))
        else:
            bound -= value
        position, first = match.end(), False
    if not senses:
        raise _unreadable(text, "without one of <=, >= and =")
    if len(spaces) != 1:
        raise _unreadable(text, "unless it has terms in exactly one of η, u and c")
    return spaces.pop(), terms, senses[0], bound


def _parse_key(inside: str, space: str, text: str) -> Any:
    if space != "family":
        return _parse_set(inside, True, text)
    match = re.fullmatch(rf"\s*({_NAME})\s*\|(.*)", inside, re.DOTALL)
    if not match:
        raise _unreadable(text, f"at {inside!r}, which is not child|parents")
    return _unquoted(match[1]), _parse_set(match[2], len(match[1]) == 1, text)


def _parse_set(inside: str, by_character: bool, text: str) -> frozenset[str]:
    inside = inside.strip()
    if inside in ("", "∅"):
        return frozenset()
    if not re.fullmatch(rf"(?:{_NAME})(?:\s*,\s*(?:{_NAME}))*\s*,?", inside):
        raise _unreadable(text, f"at {inside!r}, which is not a list of names")
    names = list(inside) if by_character and re.fullmatch(r'[^\s,"]+', inside) else re.findall(_NAME, inside)
    if len(set(names)) < len(names):
        raise _unreadable(text, f"at {inside!r}, which repeats a name (put a comma after a single long name)")
    return frozenset(map(_unquoted, names))


def _unquoted(name: str) -> str:
    return str(json.loads(name)) if name.startswith('"') else name


def _unreadable(text: str, why: str) -> OptionError:
    return OptionError(
        f"The inequality {text!r} cannot be read {why}. Write it like 'c(ab) + 2c(abc) <= 2' or 'eta(lung|smoke) = 0'."
    )
