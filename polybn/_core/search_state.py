"""The best network and the best bound so far: the one place where engines leave what they find."""

import copy
from collections.abc import Callable

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable

# A proof shows that no network is better by more than this many nats, plus this share of the score for rounding.
TOLERANCE = 1e-6
ROUNDING = 1e-13


class SearchState:
    """What is known about one table. It is true at every moment, so a run can be cut off anywhere."""

    def __init__(self, table: ScoreTable, share: float = 1.0, on_change: Callable[[], None] = lambda: None) -> None:
        self.table, self.on_change = table, on_change
        self.tolerance = share * TOLERANCE
        # A smaller gain counts as a tie, and engines need not look for one. Two such margins fit in the tolerance.
        self.margin = 0.4 * self.tolerance
        self.incumbent = table.any_acyclic_choice()
        self.proved_by: str | None = None
        self._bound = float(table.scores[table.starts[:-1]].sum())

    @property
    def score(self) -> float:
        return float(self.table.scores[self.incumbent].sum())

    @property
    def bound(self) -> float:
        return self.score if self.proved_by else max(self._bound, self.score)

    def copy(self) -> "SearchState":
        """A copy that nobody watches."""
        other = copy.copy(self)
        other.on_change = lambda: None
        return other

    def update_incumbent(self, choice: Ints) -> bool:
        """Keep an acyclic choice if it is the best so far, and say whether it was."""
        better = bool(self.table.scores[choice].sum() > self.score + self.margin)
        if better:
            self.incumbent = np.array(choice)
            self.on_change()
        return better

    def update_upper_bound(self, bound: float) -> None:
        """Record that no network beats both `bound` and the best so far."""
        if bound < self._bound:
            self._bound = bound
            self.on_change()

    def report_bound(self, bound: float, engine: str) -> None:
        """Record an engine's bound. If it meets the best network, that engine has a proof."""
        self.update_upper_bound(bound)
        if self.proved_by is None and bound <= self.score + self.tolerance + ROUNDING * abs(self.score):
            self.proved_by = engine
            self.on_change()
