"""The table of families: all that the engines see of a problem."""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack, sizes, unpack


class ScoreTable(NamedTuple):
    """Each variable's candidate parent sets with their log weights, best first.

    Variable v owns the families starts[v] to starts[v + 1] - 1. A *choice* is an array of one family a variable.
    """

    starts: Ints
    masks: Ints
    scores: Floats

    @property
    def variables(self) -> int:
        return len(self.starts) - 1

    @property
    def families(self) -> int:
        return len(self.scores)

    def children(self) -> Ints:
        """The variable that each family belongs to."""
        return np.repeat(np.arange(self.variables), np.diff(self.starts))

    def subset(self, kept: Ints) -> "ScoreTable":
        """The table of some families, given in ascending order."""
        return ScoreTable(np.searchsorted(kept, self.starts), self.masks[kept], self.scores[kept])

    def candidate_parents(self) -> Flags:
        """Entry [v, p] says whether some family of v has the parent p. No variable may be without families."""
        return unpack(np.bitwise_or.reduceat(self.masks, self.starts[:-1]), self.variables)

    def any_acyclic_choice(self) -> Ints:
        """Some acyclic choice, with -1 for each variable that has no family in any.

        Placing a variable never takes a family from another, so placing all that can be placed decides feasibility.
        """
        choice = np.full(self.variables, -1)
        children = self.children()
        while (choice < 0).any():
            ready = np.flatnonzero(~(self.masks & pack(choice < 0)).any(axis=1) & (choice[children] < 0))
            if not len(ready):
                break
            placed, first = np.unique(children[ready], return_index=True)
            choice[placed] = ready[first]
        return choice


def build_table(variables: int, children: Ints, masks: Ints, scores: Floats) -> ScoreTable:
    """A table from families in any order. Among equal scores the smaller set comes first, then the one given first."""
    order = np.lexsort((sizes(masks), -scores, children))
    return ScoreTable(np.searchsorted(children[order], np.arange(variables + 1)), masks[order], scores[order])
