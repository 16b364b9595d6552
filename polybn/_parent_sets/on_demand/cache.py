"""A hash table from the 64-bit hash of a family to its score. A full bucket forgets its oldest entry."""

import math

import numpy as np

from polybn._core.jit import inlined, kernel
from polybn._heuristics.dag_search.dag import Records

ENTRY = np.dtype([("key", np.int64), ("score", np.float64)], align=True)
_BUCKET = 4


def make_cache(entries: int) -> Records:
    """Return an empty table. `entries` is a power of two."""
    return np.zeros(max(entries, _BUCKET), ENTRY)


@inlined
def look_up(cache: Records, key: int) -> float:
    """Return the score, or NaN if the table does not hold it."""
    start = key & (len(cache) - _BUCKET)
    for slot in range(start, start + _BUCKET):
        if cache[slot].key == key:
            return float(cache[slot].score)
    return math.nan


@inlined
def store(cache: Records, key: int, score: float) -> None:
    """Enter a score that the table does not hold."""
    start = key & (len(cache) - _BUCKET)
    for slot in range(start + _BUCKET - 1, start, -1):
        cache[slot].key, cache[slot].score = cache[slot - 1].key, cache[slot - 1].score
    cache[start].key, cache[start].score = key, score


@kernel
def move_entries(target: Records, source: Records) -> int:
    """Empty one table into another, and return how many entries were new to it."""
    moved = 0
    for slot in range(len(source)):
        entry = source[slot]
        if entry.key != 0:
            if math.isnan(look_up(target, entry.key)):
                store(target, entry.key, entry.score)
                moved += 1
            entry.key = 0
    return moved
