"""The families on the GPU: from their weights β to tables of partial sums, and back to their probabilities.

Each family belongs to a *cell* of a table, and may also have *outer* parents, which the cell does not tell. A table is
made for a set of outer variables, from the families whose outer parents lie in that set.
"""

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._gpu.arithmetic import from_logs
from polybn.dp._gpu.device import Buffer, Device

_VARIABLES_PER_TRANSFORM = 4  # a thread holds 2^4 values


class Families:
    """The families, sorted by cell, with a running sum of each one's probability."""

    def __init__(self, device: Device, logs: Floats, cells: Ints, outer_parents: Ints, table_size: int) -> None:
        self.device, self.table_size, self.order = device, table_size, np.argsort(cells, kind="stable")
        cells = cells[self.order]
        self.group_starts = device.upload(np.flatnonzero(np.diff(cells, prepend=-1, append=-1)))
        self.arrays = tuple(map(device.upload, (cells, outer_parents[self.order], from_logs(logs[self.order]))))
        self.sums = device.clear(device.empty(len(logs), np.float64))

    def fill(self, tables: Buffer, outer_sets: Buffer) -> None:
        """Make a table for each outer set, in which each cell has the weight of its families."""
        groups = self.group_starts.length - 1
        arguments = (groups, self.group_starts, *self.arrays, outer_sets, self.device.clear(tables), self.table_size)
        self.device.launch_each("families.fill_cells", groups, *arguments, rows=outer_sets.length)

    def add_probabilities(self, tables: Buffer, outer_sets: Buffer) -> None:
        """Add to each family's probability its weight times its cell, from each table whose outer set it fits."""
        count = self.sums.length
        arguments = (count, *self.arrays, outer_sets.length, outer_sets, tables, self.table_size, self.sums)
        self.device.launch_each("families.add_probabilities", count, *arguments)

    def probabilities(self) -> Floats:
        """Return what has been added, in the families' original order."""
        probabilities = np.empty(self.sums.length)
        probabilities[self.order] = self.device.download(self.sums)
        return probabilities


def transform(device: Device, array: Buffer, variables: int, stride: int, *, over_supersets: bool = False) -> None:
    """Apply the Möbius transform, or its transpose, along the middle axis of [any, 2^variables, stride]."""
    for first in range(0, variables, _VARIABLES_PER_TRANSFORM):
        length = 2 ** min(_VARIABLES_PER_TRANSFORM, variables - first)
        lines = array.length // length
        device.launch_each("families.transform_axis", lines, array, lines, length, stride << first, over_supersets)


def padded(log_weights: LogWeights, least: int) -> LogWeights:
    """Add variables until there are `least`, which the kernels need to fill one block.

    Each new variable has one family, of weight 1, with all earlier variables as parents. So every network and every
    order extends in exactly one way, and no weight changes.
    """
    variables, prior = log_weights.variables, log_weights.log_order_prior
    if variables >= least:
        return log_weights
    added = np.arange(variables, least)
    if prior.size:
        columns = least if prior.shape[1] == variables else 2**least
        prior = np.pad(prior, [(0, len(added)), (0, columns - prior.shape[1])])
    return LogWeights(
        np.append(log_weights.starts, log_weights.starts[-1] + 1 + np.arange(len(added))),
        np.append(log_weights.masks, 2**added - 1),
        np.append(log_weights.logs, np.zeros(len(added))),
        prior,
    )
