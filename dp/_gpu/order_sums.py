"""The posterior over orders on a GPU. `_dense/order_sums.py` has the recurrences for L and R.

The variables are *low* (the first 9), *middle* (up to 8 more) or *outer*. The table has a row for each set of outer
variables that the piece visits, and R takes the place of L in it, so a subset needs 8 bytes. α is never stored whole.
It is made in three steps, for a *batch* of outer sets of one size:

1. Sum the families whose outer parents lie in the set into cells [variable, middle parents, slot]. A *slot* is a set
   of low parents that some family has.
2. Transform the cells over the middle variables.
3. A thread block takes one outer and one middle set, transforms its cells over the low variables, and uses them.

The backward pass then takes the same steps transposed, in reverse. So the families are read once for 2^17 subsets, and
the time depends little on how many there are. No sum depends on the order in which thread blocks run.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._dense.normalization import Sums
from polybn.dp._dense.pairwise import Split
from polybn.dp._gpu.arithmetic import PACKED, WIDE, Wides, from_logs, log_of_total
from polybn.dp._gpu.device import MAX_GRID_ROWS, Buffer, Device, open_device
from polybn.dp._gpu.families import Families, padded, transform
from polybn.dp._gpu.steps import sets_by_size, upload_in_steps

LOW_VARIABLES = 9  # as in kernels/orders.cu
MIDDLE_VARIABLES = 8
_THREADS = 64
_MAX_CELLS = 2**28
_FORWARD_FRACTION = 0.35


class Layout(Split):
    """A split whose blocks are the rows of the table: its pairs are outer variables."""

    @classmethod
    def of(cls, split: Split) -> "Layout":
        """Lay out a split, with its variables padded to fill a thread block."""
        return cls(max(split.variables, LOW_VARIABLES), split.pairs)

    @property
    def low(self) -> int:
        """The number of low and middle variables."""
        return min(self.variables - 2 * self.pairs, LOW_VARIABLES + MIDDLE_VARIABLES)

    @property
    def subsets(self) -> int:
        """The size of the table."""
        return self.blocks << self.low

    @property
    def cells(self) -> int:
        """The room for the cells of a batch. One outer set fits, whatever the families are."""
        return max(self.variables << self.low, min(self.subsets // 2, _MAX_CELLS))


class _Pass(NamedTuple):
    """The struct `Pass` of the kernels."""

    variables: int
    middle_variables: int
    table: Buffer
    rows: Buffer
    cells: Buffer
    slot_count: int
    slots: Buffer
    by_size: Buffer
    priors: Buffer
    prior_columns: int


class OrderSums:
    """The tables of one piece, on the GPU."""

    def __init__(self, device: Device, log_weights: LogWeights, split: Split, piece: int) -> None:
        self.device, self.layout = device, Layout.of(split)
        log_weights, layout = padded(log_weights, LOW_VARIABLES), self.layout
        middle, masks = layout.low - LOW_VARIABLES, log_weights.masks

        low_parents = masks % 2**LOW_VARIABLES
        has_slot = np.bincount(low_parents, minlength=2**LOW_VARIABLES) > 0
        slots, slot_count = np.where(has_slot, np.cumsum(has_slot) - 1, -1), int(has_slot.sum())
        lines = (log_weights.children() << middle) + (masks >> LOW_VARIABLES) % 2**middle
        cells, table_size = lines * slot_count + slots[low_parents], (layout.variables << middle) * slot_count
        self.families = Families(device, log_weights.logs, cells, masks >> layout.low, table_size)

        outer_levels = layout.levels(piece)
        self.rows = np.full(2**layout.high, -1, dtype=np.int32)
        self.rows[np.concatenate(outer_levels)] = np.arange(layout.blocks)
        batch_size = min(layout.cells // table_size, MAX_GRID_ROWS)
        self.batches = upload_in_steps(device, outer_levels, batch_size)
        self.middle_levels = [device.upload(level) for level in sets_by_size(middle)]
        self.arrays = _Pass(
            variables=layout.variables,
            middle_variables=middle,
            table=device.empty(layout.subsets, PACKED),
            rows=device.upload(self.rows),
            cells=device.empty(layout.cells, PACKED),
            slot_count=slot_count,
            slots=device.upload(slots.astype(np.int32)),
            by_size=device.upload(np.concatenate(sets_by_size(LOW_VARIABLES)).astype(np.int32)),
            priors=device.upload(from_logs(log_weights.log_order_prior)),
            prior_columns=log_weights.log_order_prior.shape[1],
        )

    def forward(self, context: RunContext, fraction: float = 1.0) -> Wides:
        """Fill the table with L, and return L(V). `fraction` is this pass's part of the progress bar."""
        for batch, _ in self._with_cells(self.batches, context, 0.0, fraction):
            for level in self.middle_levels:
                self.device.launch("orders.forward", (level.length, batch.length), _THREADS, self.arrays, level, batch)
        return self.read(np.array([2**self.layout.variables - 1]))

    def backward(self, total: Wides, context: RunContext) -> Floats:
        """Replace L by R / L(V), and return the probability of each family."""
        device, arrays = self.device, self.arrays
        for batch, cells in self._with_cells(self.batches[::-1], context, _FORWARD_FRACTION, 1.0):
            for level in reversed(self.middle_levels):
                device.launch("orders.backward", (level.length, batch.length), _THREADS, arrays, level, batch, total)
            transform(device, cells, arrays.middle_variables, arrays.slot_count, over_supersets=True)
            self.families.add_probabilities(cells, batch)
        return self.families.probabilities()

    def read(self, sets: Ints) -> Wides:
        """Return the table's entries for some sets. Those that the piece leaves out are zero."""
        device, inner = self.device, self.layout.low
        indices = (self.rows[sets >> inner].astype(np.int64) << inner) + sets % 2**inner
        with device.scope():
            values = device.empty(sets.size, WIDE)
            device.launch_each(
                "families.read_table", sets.size, sets.size, device.upload(indices), self.arrays.table, values
            )
            return device.download(values).reshape(sets.shape)

    def _with_cells(
        self, batches: list[Buffer], context: RunContext, start: float, end: float
    ) -> Iterator[tuple[Buffer, Buffer]]:
        """Yield each batch with its cells after step 2, while the progress goes from `start` to `end`."""
        done = 0
        for batch in batches:
            context.advance(start + (end - start) * done / self.layout.blocks)
            cells = self.arrays.cells.part(0, batch.length * self.families.table_size)
            self.families.fill(cells, batch)
            transform(self.device, cells, self.arrays.middle_variables, self.arrays.slot_count)
            yield batch, cells
            self.device.wait()
            done += batch.length


def piece_total(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    """Compute only the total weight of a piece."""
    with open_device() as device:
        return Sums(log_of_total(OrderSums(device, *shared, piece).forward(context)), np.zeros(0))


def piece_sums(shared: tuple[LogWeights, Split], piece: int, context: RunContext) -> Sums:
    """Compute the weight of a piece, and the families' probabilities given that the order lies in it."""
    families = len(shared[0].logs)
    with open_device() as device:
        sums = OrderSums(device, *shared, piece)
        total = sums.forward(context, _FORWARD_FRACTION)
        if (log_total := log_of_total(total)) == -math.inf:
            return Sums(log_total, np.zeros(families))
        return Sums(log_total, sums.backward(total, context)[:families])
