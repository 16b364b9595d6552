"""One factor of the sum over networks: some of the variables, whose parents outside the factor cannot close a cycle.

A variable's families that differ only in outside parents form a *group*. The DP sees each group as one family, with the
group's total weight (Koivisto and Sood 2004, equation 10).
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
class Factor:
    """The groups of some variables.

    Attributes:
        members: The variables.
        families: Their families, as indexes into the score table, sorted by group.
        firsts: Where each group starts in `families`.
        starts: Member i has the groups starts[i] to starts[i + 1] - 1.
        masks: The parents of each group, where bit i stands for member i.
        log_order_prior: As in `LogWeights`.
    """

    members: Ints
    families: Ints
    firsts: Ints
    starts: Ints
    masks: Ints
    log_order_prior: Floats

    def log_weights(self, logs: Floats) -> LogWeights:
        """Return the input of the DP, given the log weight of each family in the table."""
        own = logs[self.families]
        merged = own if len(own) == len(self.firsts) else log_sum_by_group(own, self.firsts)
        return LogWeights(self.starts, self.masks, merged, self.log_order_prior)

    def family_probabilities(self, logs: Floats, by_group: Floats) -> Floats:
        """Divide each group's probability among its families, in proportion to their weights."""
        if len(self.families) == len(self.firsts):
            return by_group
        counts, merged = np.diff(self.firsts, append=len(self.families)), self.log_weights(logs).logs
        within = np.exp(logs[self.families] - np.repeat(np.nan_to_num(merged, neginf=0.0), counts))
        probabilities: Floats = np.repeat(by_group, counts) * within
        return probabilities

    def sample_families(self, logs: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
        """Draw one family from each of `groups`, in proportion to the weights."""
        running = np.cumsum(np.append(0.0, self.family_probabilities(logs, np.ones(len(self.firsts)))))
        bounds = np.append(self.firsts, len(self.families))
        below, above = running[bounds[groups]], running[bounds[groups + 1]]
        thresholds = np.minimum(below + rng.random(groups.shape) * (above - below), np.nextafter(above, 0))
        drawn: Ints = self.families[np.searchsorted(running, thresholds, side="right") - 1]
        return drawn


def make_factor(
    table: ScoreTable, members: Ints, precedes: Flags, log_order_prior: Floats, context: RunContext
) -> Factor:
    """Group the families of some variables.

    `precedes[i, j]` says that member j must come before member i. It then counts as one more parent of i.
    """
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
    return Factor(members, np.concatenate(families), firsts, starts, np.concatenate(masks), log_order_prior)


def _projected(masks: Ints, members: Ints) -> Ints:
    """Keep only the members' bits, packed together. Consecutive members within one word are moved at once."""
    breaks = np.flatnonzero((np.diff(members, prepend=-2) != 1) | (members % 64 == 0)).tolist()
    projected = np.zeros(len(masks), dtype=np.int64)
    for first, end in pairwise([*breaks, len(members)]):
        word, bit = divmod(int(members[first]), 64)
        projected |= (masks[:, word] >> bit & (1 << end - first) - 1) << first
    return projected
