"""Generating the candidate sets of the next size: those whose subsets are all still open.

Each set is a row of ascending members, and the rows are in lexicographic order. Two *siblings* differ in their last
member only. Their union is a candidate, as in the Apriori algorithm. The unions are in lexicographic order too.
"""

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._core.jit import inlined, kernel

Members = NDArray[np.int32]


def pair_starts(sets: Members) -> Ints:
    """Number the pairs of siblings. The pairs whose first set is i get the numbers starts[i] to starts[i + 1] - 1."""
    ends = np.append(np.flatnonzero((sets[1:, :-1] != sets[:-1, :-1]).any(axis=1)) + 1, len(sets))
    later_siblings = np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(1, len(sets) + 1)
    return np.concatenate([[0], np.cumsum(later_siblings)])


def join(sets: Members, starts: Ints, pairs: range) -> tuple[Members, Ints]:
    """Return the candidates among some pairs and, by [candidate, member], the row of the subset without that member."""
    unions = np.empty((len(pairs), sets.shape[1] + 1), dtype=np.int32)
    subsets = np.empty(unions.shape, dtype=np.int64)
    first = int(np.searchsorted(starts, pairs.start, side="right")) - 1
    count = _join(sets, starts, first, pairs.start, unions, subsets, np.zeros(sets.shape[1], dtype=np.int64))
    return unions[:count], subsets[:count]


@kernel
def _join(sets: Members, starts: Ints, first: int, first_pair: int, unions: Members, subsets: Ints, hints: Ints) -> int:
    size, count = sets.shape[1], 0
    for pair in range(first_pair, first_pair + len(unions)):
        while starts[first + 1] <= pair:
            first += 1
        second = first + 1 + pair - starts[first]
        for position in range(size):
            unions[count, position] = sets[first, position]
        unions[count, size] = sets[second, size - 1]
        subsets[count, size], subsets[count, size - 1] = first, second
        complete = True
        for omitted in range(size - 1):
            hints[omitted], found = _find(sets, unions, count, omitted, hints[omitted])
            if not found:
                complete = False
                break
            subsets[count, omitted] = hints[omitted]
        if complete:
            count += 1
    return count


@inlined
def _compare(sets: Members, row: int, unions: Members, union: int, omitted: int) -> int:
    """Compare sets[row] with a union less its member at `omitted`. The result is negative if the row comes first."""
    for position in range(sets.shape[1]):
        difference = sets[row, position] - unions[union, position if position < omitted else position + 1]
        if difference:
            return int(difference)
    return 0


@inlined
def _find(sets: Members, unions: Members, union: int, omitted: int, hint: int) -> tuple[int, bool]:
    """Search for a union less its member at `omitted`. Return the last row not after it, and whether they are equal.

    That row is often just past `hint`, so this is an exponential search from there.
    """
    low, step = (hint if _compare(sets, hint, unions, union, omitted) <= 0 else 0), 1
    while low + step < len(sets) and _compare(sets, low + step, unions, union, omitted) <= 0:
        low += step
        step *= 2
    while step > 1:
        step //= 2
        if low + step < len(sets) and _compare(sets, low + step, unions, union, omitted) <= 0:
            low += step
    return low, _compare(sets, low, unions, union, omitted) == 0
