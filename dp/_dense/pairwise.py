"""Cutting the recurrence over orders into independent pieces (Parviainen and Koivisto).

Take p disjoint pairs of variables, and fix the order within each. Every order of all variables lies in exactly one of
the 2^p *pieces* that this gives. An order of a piece never starts with the later member of a pair without the earlier,
so the piece visits (3/4)^p of the subsets, and all pieces together do (3/2)^p times the work. The pairs are the first
high variables (see `weights`), so that a piece just leaves out some blocks.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.errors import MemoryLimitError
from polybn._core.units import format_bytes, format_seconds
from polybn._runtime.context import RunContext

LOW_VARIABLES = 13
MAX_VARIABLES = 62
_SECONDS_PER_PIECE = 0.01
_SMALL_WORK = 0.5


class Split(NamedTuple):
    variables: int
    pairs: int = 0

    @property
    def low(self) -> int:
        return min(self.variables - 2 * self.pairs, LOW_VARIABLES)

    @property
    def high(self) -> int:
        return self.variables - self.low

    @property
    def pieces(self) -> int:
        return 1 << self.pairs

    @property
    def blocks(self) -> int:
        """In one piece."""
        return int(3**self.pairs) << self.high - 2 * self.pairs

    def level_sizes(self) -> list[int]:
        """The coefficients of (1 + x + x²)^pairs (1 + x)^others."""
        counts = np.ones(1)
        for terms in [np.ones(3)] * self.pairs + [np.ones(2)] * (self.high - 2 * self.pairs):
            counts = np.convolve(counts, terms)
        return list(map(int, counts))

    def levels(self, piece: int = 0) -> list[Ints]:
        """A piece's high parts, grouped by size. Bit j of `piece` says which member of pair j comes first."""
        highs = np.arange(2 ** (self.high - 2 * self.pairs))
        for pair in reversed(range(self.pairs)):
            highs = (4 * highs[:, None] + [0, 1 + (piece >> pair & 1), 3]).ravel()
        sizes = np.bitwise_count(highs)
        return [highs[sizes == size] for size in range(self.high + 1)]

    def index_bytes(self) -> int:
        return (4 << self.high) + 32 * self.blocks


class Cost(NamedTuple):
    """Of one piece: bytes, and nominal seconds on one thread."""

    memory: int
    work: float


class Budget(NamedTuple):
    """The quickest split that fits or, if none does, the smallest."""

    split: Split
    cost: Cost
    whole: Cost  # without a split
    fits: bool
    seconds: float  # nominal, on the run's threads or workers

    @property
    def work(self) -> float:
        return self.cost.work * self.split.pieces

    @property
    def is_small(self) -> bool:
        """Whether the job is done sooner than it is sent to a worker."""
        return not self.split.pairs and self.work < _SMALL_WORK

    def statement(self, what: str) -> str:
        return (
            f"{what} needs {format_bytes(self.whole.memory)} in one piece. It is cut into {self.split.pieces:,} pieces "
            f"of {format_bytes(self.cost.memory)}, which is {self.work / self.whole.work:,.1f} times the work: "
            f"roughly {format_seconds(self.seconds)}."
        )

    def approve(self, what: str, advice: str, context: RunContext) -> None:
        """Refuse a job that does not fit or is absurdly long."""
        if not self.fits:
            smallest = f", or {format_bytes(self.cost.memory)} in the smallest pieces" if self.split.pairs else ""
            raise MemoryLimitError(
                f"{what} needs {format_bytes(self.whole.memory)} of memory{smallest}, and "
                f"{format_bytes(context.workers.room)} is left for it. {advice}"
            )
        if not context.allows_duration(self.seconds):
            whole = f"{what} needs {format_bytes(self.whole.memory)} and roughly {format_seconds(self.seconds)}."
            raise MemoryLimitError(
                f"{self.statement(what) if self.split.pairs else whole} {advice} To run it all the same, give a "
                "time_limit that is longer, or inf."
            )


def choose_split(
    variables: int, cost_of: Callable[[Split], Cost], context: RunContext, *, splittable: bool = True
) -> Budget:
    workers, whole = context.workers, cost_of(Split(variables))
    options = []
    for pairs in range(max(variables // 2, 1) if splittable and variables <= MAX_VARIABLES else 1):
        split = Split(variables, pairs)
        cost = cost_of(split)
        seconds = math.ceil(split.pieces / workers.slots) * (
            cost.work / workers.threads + _SECONDS_PER_PIECE * (pairs > 0)
        )
        options.append(Budget(split, cost, whole, cost.memory <= workers.room, seconds))
        if options[-1].fits and split.pieces >= workers.slots:  # any more pieces are only more work
            break
    fitting = [option for option in options if option.fits]
    return min(fitting, key=lambda each: each.seconds) if fitting else min(options, key=lambda each: each.cost.memory)
