"""What a search may ask of a scorer that computes local scores on demand.

A scorer is a named tuple of arrays whose class has the four methods of `FamilyScorer`, written as kernel code. Kernels
call them through the functions of the same names, on a handle that `bind` has filled. So the search is compiled once
for all scorers. It sees local scores only, without the prior, and a new score needs no change to it.

Every question is about a *pool*: a child, and a short list of members of which some are chosen as its parents. A scorer
may keep state between `focus` and the next `focus` or `scan`, so each thread needs its own.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from polybn._core.binding import store_fields, virtual_method
from polybn._core.bitset import Floats, Ints
from polybn._core.jit import inlined, kernel

# A NumPy record, which kernels pass by its address.
Record = Any

NOBODY = -1
_EXTRA_MEMBERS = 64


def make_record(fields: Any) -> Record:
    """Return a record of zeros that kernels can change in place."""
    return np.zeros(1, np.dtype(fields, align=True))[0]


def make_pool(capacity: int) -> Record:
    """Return a pool that holds two families of `capacity` parents, and some candidates."""
    length = 2 * capacity + _EXTRA_MEMBERS
    return make_record(
        [
            ("child", np.int64),
            ("count", np.int64),  # of members
            ("size", np.int64),  # the number of chosen members. At `focus` and `scan` these are the first ones.
            ("work", np.float64),  # in deterministic nanoseconds. The scorer adds what it spends.
            ("error", np.float64),  # an estimate of the rounding error in the score of the last `focus`
            ("members", np.int64, length),
            ("chosen", np.int8, length),  # 1 or 0
        ]
    )


class FamilyScorer(Protocol):
    """The operations of a scorer. A family that is ruled out has the score -inf."""

    def focus(self, pool: Record, size: int) -> None:
        """Prepare for questions about a pool whose first `size` members are chosen."""

    def score_with(self, pool: Record, member: int) -> float:
        """Return the local score if the member at this index joined or left the parents. NOBODY changes nothing."""

    def toggle(self, pool: Record, member: int) -> None:
        """Follow the change that `score_with` describes. The caller then updates the pool."""

    def scan(self, pool: Record, gains: Floats) -> None:
        """Estimate what each variable would add to the score as one more parent. All members must be chosen.

        Entries that are -inf stay so. The others may be rough, except in their sign and their order.
        """


class Scorers(NamedTuple):
    """The handle of a scorer for each kind of child, and the kind of each variable."""

    of_kind: Ints
    kind_of: Ints


_bind_focus, focus = virtual_method("focus", 0)
_bind_score_with, score_with = virtual_method("score_with", 1)
_bind_toggle, toggle = virtual_method("toggle", 2)
bind_scan, scan = virtual_method("scan", 3)


@inlined
def bind(handle: Ints, scorer: FamilyScorer, pool: Record, gains: Floats) -> None:
    """Make a handle stand for a scorer. The pool and the gains give only their types."""
    store_fields(handle, scorer)
    _bind_focus(handle, scorer, pool, 0)
    _bind_score_with(handle, scorer, pool, 0)
    _bind_toggle(handle, scorer, pool, 0)
    bind_scan(handle, scorer, pool, gains)


@inlined
def mix(number: int) -> int:
    """Return 64 bits that look random: the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def key_without_parents(child: int) -> int:
    """Return the hash of a child alone. A family's hash is this, XOR `mix(parent)` for each parent."""
    return mix(-2 - child)


@kernel
def score_families(scorers: Scorers, pool: Record, families: NDArray[Any], errors: Floats) -> None:
    """Set the key and the local score of each family, and estimate the score's rounding error."""
    for index in range(len(families)):
        family = families[index]
        pool.child, pool.count, pool.size = family.child, family.size, family.size
        family.key = key_without_parents(pool.child)
        for member in range(pool.count):
            pool.members[member], pool.chosen[member] = family.parents[member], True
            family.key ^= mix(pool.members[member])
        scorer = scorers.of_kind[scorers.kind_of[pool.child]]
        focus(scorer, pool, pool.size)
        family.score = score_with(scorer, pool, NOBODY)
        errors[index] = pool.error
