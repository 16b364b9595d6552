"""The candidate sets of the next size: those all of whose subsets are still open.

Sets are rows of ascending members, in lexicographic order. Two *siblings* differ in their last member only, and their
union is a candidate, as in the Apriori algorithm. The unions come out in lexicographic order too.
"""

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Ints
from polybn._core.jit import inlined, kernel

Members = NDArray[np.int32]


def pair_starts(sets: Members) -> Ints:
    """Number the pairs of siblings: set i is the first of the pairs starts[i] to starts[i + 1] - 1."""
    ends = np.append(np.flatnonzero((sets[1:, :-1] != sets[:-1, :-1]).any(axis=1)) + 1, len(sets))
    later_siblings = np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(1, len(sets) + 1)
    return np.concatenate([[0], np.cumsum(later_siblings)])


def join(sets: Members, starts: Ints, pairs: range) -> tuple[Members, Ints]:
    """The candidates among some pairs, and for each member of each the row of the subset that lacks it."""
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
        for lacking in range(size - 1):
            hints[lacking], found = _find(sets, unions, count, lacking, hints[lacking])
            if not found:
                complete = False
                break
            subsets[count, lacking] = hints[lacking]
        count += complete
    return count


@inlined
def _compare(sets: Members, row: int, unions: Members, union: int, lacking: int) -> int:
    """Negative, zero or positive as sets[row] is before, at or after the union without one of its members."""
    for position in range(sets.shape[1]):
        difference = sets[row, position] - unions[union, position + (position >= lacking)]
        if difference:
            return int(difference)
    return 0


@inlined
def _find(sets: Members, unions: Members, union: int, lacking: int, hint: int) -> tuple[int, bool]:
    """The last row not after the union without one member, and whether it is that set. It is often just past `hint`."""
    low, step = (hint if _compare(sets, hint, unions, union, lacking) <= 0 else 0), 1
    while low + step < len(sets) and _compare(sets, low + step, unions, union, lacking) <= 0:
        low += step
        step *= 2
    while step > 1:
        step //= 2
        if low + step < len(sets) and _compare(sets, low + step, unions, union, lacking) <= 0:
            low += step
    return low, _compare(sets, low, unions, union, lacking) == 0
