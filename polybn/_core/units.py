"""Parsing and printing amounts of memory and time."""

import re

from polybn._core.errors import OptionError


def parse_bytes(size: int | str) -> int:
    """Return the bytes in a number, or in a text such as "4GiB" (powers of 1024) or "500 MB" (powers of 1000)."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise OptionError(f"memory_limit must be a positive number of bytes or a text such as '4GiB', not {size!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def format_bytes(size: int) -> str:
    """Format a size with four digits, such as "1.5 GiB"."""
    power = max(size.bit_length() - 1, 0) // 10
    if power > 6:
        return f"2^{size.bit_length() - 1} bytes"
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def format_seconds(seconds: float) -> str:
    """Format a duration with two digits, such as "3.5 hours"."""
    units = [("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60)]
    name, unit = next(((name, unit) for name, unit in units if seconds >= 2 * unit), ("seconds", 1))
    return f"{float(f'{max(seconds, 0.01) / unit:.2g}'):,g} {name}"
