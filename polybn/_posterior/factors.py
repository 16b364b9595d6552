"""One factor of a sum: some variables of the table, with all possible parents outside them taken for granted.

Families that differ only in outside parents form a *group*, which the DP sees as one family with their total weight
(Koivisto and Sood 2004, equation 10).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._dense.normalization import log_sum_by_group


@dataclass(frozen=True)
class Part:
    """Group g is families[firsts[g]:firsts[g + 1]], by their numbers in the table. The rest is as in `Problem`."""

    members: Ints
    families: Ints
    firsts: Ints
    starts: Ints
    masks: Ints
    places: Floats

    def problem(self, logs: Floats) -> LogWeights:
        """The part's problem when the table's families weigh `logs`."""
        own = logs[self.families]
        merged = own if len(own) == len(self.firsts) else log_sum_by_group(own, self.firsts)
        return LogWeights(self.starts, self.masks, merged, self.places)

    def unfolded(self, logs: Floats, by_group: Floats) -> Floats:
        """The groups' probabilities, shared among their families."""
        if len(self.families) == len(self.firsts):
            return by_group
        counts, merged = np.diff(self.firsts, append=len(self.families)), self.problem(logs).logs
        within = np.exp(logs[self.families] - np.repeat(np.nan_to_num(merged, neginf=0.0), counts))
        shares: Floats = np.repeat(by_group, counts) * within
        return shares

    def drawn_within(self, logs: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
        """A family of each given group, drawn by weight."""
        running = np.cumsum(np.append(0.0, self.unfolded(logs, np.ones(len(self.firsts)))))
        bounds = np.append(self.firsts, len(self.families))
        below, above = running[bounds[groups]], running[bounds[groups + 1]]
        goals = np.minimum(below + rng.random(groups.shape) * (above - below), np.nextafter(above, 0))
        drawn: Ints = self.families[np.searchsorted(running, goals, side="right") - 1]
        return drawn


def make_part(table: ScoreTable, members: Ints, precedes: Flags, places: Floats, context: RunContext) -> Part:
    """`precedes` is among the members. A variable that must come before another acts as one more parent of it."""
    families, begins, masks = [], [], []
    for member, earlier in zip(members, pack(precedes)[:, 0], strict=True):
        context.check()
        first, end = table.starts[member : member + 2]
        inside = _projected(table.masks[first:end], members) | earlier
        order = np.argsort(inside, kind="stable" if len(members) < table.variables else None)
        families.append(first + order)
        begins.append(np.diff(inside[order], prepend=-1) != 0)
        masks.append(inside[order[begins[-1]]])
    starts, firsts = np.cumsum([0, *map(len, masks)]), np.flatnonzero(np.concatenate(begins))
    return Part(members, np.concatenate(families), firsts, starts, np.concatenate(masks), places)


def _projected(masks: Ints, members: Ints) -> Ints:
    """The bits of the members, side by side. Members that are neighbours in one word move together."""
    breaks = np.flatnonzero((np.diff(members, prepend=-2) != 1) | (members % 64 == 0)).tolist()
    projected = np.zeros(len(masks), dtype=np.int64)
    for first, end in pairwise([*breaks, len(members)]):
        word, bit = divmod(int(members[first]), 64)
        projected |= (masks[:, word] >> bit & (1 << end - first) - 1) << first
    return projected
