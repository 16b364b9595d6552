"""The best network and the best bound so far: the one place where engines leave what they find."""

import numpy as np

from polybn._base.bits import Ints
from polybn._base.table import Table

# A proof shows that no network is better by more than this many nats, plus this share of the score for rounding.
TOLERANCE = 1e-6
ROUNDING = 1e-13


class Standing:
    """What is known about one table. It is true at every moment, so a run can be cut off anywhere."""

    def __init__(self, table: Table, share: float = 1.0) -> None:
        self.table = table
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

    def offer(self, choice: Ints) -> bool:
        """Keep an acyclic choice if it is the best so far, and say whether it was."""
        better = bool(self.table.scores[choice].sum() > self.score + self.margin)
        if better:
            self.choice = np.array(choice)
        return better

    def lower_bound_to(self, bound: float) -> None:
        """Record that no network beats both `bound` and the best so far."""
        self._bound = min(self._bound, bound)

    def tighten(self, bound: float, engine: str) -> None:
        """Record an engine's bound. If it meets the best network, that engine has a proof."""
        self.lower_bound_to(bound)
        if self.prover is None and bound <= self.score + self.tolerance + ROUNDING * abs(self.score):
            self.prover = engine
