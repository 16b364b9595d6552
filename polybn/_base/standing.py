"""The best network and the best bound so far: the one place where engines leave what they find."""

import copy
from collections.abc import Callable

import numpy as np

from polybn._base.bits import Ints
from polybn._base.table import Table

# A proof shows that no network is better by more than this many nats, plus this share of the score for rounding.
TOLERANCE = 1e-6
ROUNDING = 1e-13


class Standing:
    """What is known about one table. It is true at every moment, so a run can be cut off anywhere."""

    def __init__(self, table: Table, share: float = 1.0, on_change: Callable[[], None] = lambda: None) -> None:
        self.table, self.on_change = table, on_change
        self.tolerance = share * TOLERANCE
        # A smaller gain counts as a tie, and engines need not look for one. Two such margins fit in the tolerance.
        self.margin = 0.4 * self.tolerance
        self.choice = table.first_choice()
        self.prover: str | None = None
        self._bound = float(table.scores[table.starts[:-1]].sum())

    @property
    def score(self) -> float:
        return float(self.table.scores[self.choice].sum())

    @property
    def bound(self) -> float:
        return self.score if self.prover else max(self._bound, self.score)

    def apart(self) -> "Standing":
        """A copy that nobody watches."""
        other = copy.copy(self)
        other.on_change = lambda: None
        return other

    def offer(self, choice: Ints) -> bool:
        """Keep an acyclic choice if it is the best so far, and say whether it was."""
        better = bool(self.table.scores[choice].sum() > self.score + self.margin)
        if better:
            self.choice = np.array(choice)
            self.on_change()
        return better

    def lower_bound_to(self, bound: float) -> None:
        """Record that no network beats both `bound` and the best so far."""
        if bound < self._bound:
            self._bound = bound
            self.on_change()

    def tighten(self, bound: float, engine: str) -> None:
        """Record an engine's bound. If it meets the best network, that engine has a proof."""
        self.lower_bound_to(bound)
        if self.prover is None and bound <= self.score + self.tolerance + ROUNDING * abs(self.score):
            self.prover = engine
            self.on_change()
