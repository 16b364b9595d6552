"""The posterior over DAGs on a GPU. `_dense/dag_sums.py` has the recurrences for F, B and D.

Both passes have 3^n terms with signs. F and B keep all digits of a float64, because their terms cancel. α is stored
whole, but packed: rounding it only changes the weights slightly, as long as every term sees the same α.

The backward pass needs F(U) only while it makes B(U), which then takes its place. It adds each term as a fraction of
F(V). That is at most 1, so it needs no exponent, and a B(U) that underflows there could not have mattered.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polybn._core.bitset import Floats
from polybn._core.errors import CheckError
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights, squeeze
from polybn.dp._dense.dag_sums import CANCELLATION_ADVICE
from polybn.dp._dense.normalization import Sums, check_probabilities
from polybn.dp._gpu.arithmetic import PACKED, TOLERANCE, WIDE, Wides, log_of_total
from polybn.dp._gpu.device import Buffer, Device, open_device
from polybn.dp._gpu.families import Families, padded, transform
from polybn.dp._gpu.steps import in_steps, sets_by_size

# As in kernels/dags.cu.
MAX_VARIABLES = 32
TILE_VARIABLES = 9
_LOW_VARIABLES = 5
_THREADS = 256
_ANCESTOR_UNITS = 2.0**60

# A launch has enough thread blocks to fill a large GPU several times, but few enough terms to keep Ctrl-C prompt.
_MIN_BLOCKS = 2**11
_TERMS_PER_LAUNCH = 2**38
_MAX_PARTIAL_TILES = 2**14
_MAX_TILES_PER_BLOCK = 2**12
_ANCESTOR_COPIES = 64
_FORWARD_FRACTION = 0.5


class _Pass(NamedTuple):
    """The struct `Pass` of the kernels."""

    variables: int
    alphas: Buffer
    table: Buffer


class DagSums:
    """The tables of the sum over DAGs, on the GPU."""

    def __init__(self, device: Device, log_weights: LogWeights) -> None:
        log_weights = padded(log_weights, TILE_VARIABLES)
        variables, children = log_weights.variables, log_weights.children()
        cells = (children << variables - 1) + squeeze(log_weights.masks, children)
        alphas = device.empty(variables << variables - 1, PACKED)
        self.device, self.arrays = device, _Pass(variables, alphas, device.empty(2**variables, WIDE))
        self.families = Families(device, log_weights.logs, cells, np.zeros_like(cells), alphas.length)
        self.no_outer_set = device.upload(np.zeros(1, dtype=np.int64))
        self.families.fill(alphas, self.no_outer_set)
        transform(device, alphas, variables - 1, 1)

    def forward(self, context: RunContext, fraction: float = 1.0) -> Wides:
        """Fill the table with F, and return F(V). `fraction` is this pass's part of the progress bar."""
        device, arrays, high = self.device, self.arrays, self.arrays.variables - TILE_VARIABLES
        pairs, done = device.upload(_pairs(by_difference=True)), 0
        partial_sums = device.empty(_partial_sum_count(arrays.variables), WIDE)
        for size, level in enumerate(sets_by_size(high)):
            parts = 1  # the thread blocks that share the 2^size source tiles of a target
            while parts < 2**size and (parts * len(level) < _MIN_BLOCKS or 2**size > parts * _MAX_TILES_PER_BLOCK):
                parts *= 2
            most = min(_TERMS_PER_LAUNCH // 3**TILE_VARIABLES >> size, _MAX_PARTIAL_TILES // parts)
            for targets in in_steps(device.upload(level << TILE_VARIABLES), max(most, 1)):
                context.advance(fraction * done / 3**high)
                count = targets.length
                device.launch("dags.sum_source_tiles", (count, parts), _THREADS, arrays, targets, pairs, partial_sums)
                device.launch("dags.finish_tile", (count, 1), 2**TILE_VARIABLES, arrays, targets, parts, partial_sums)
                device.wait()
                done += count << size
        total = device.download(arrays.table.part(arrays.table.length - 1))
        if total["mantissa"][0] < 0:
            raise CheckError(f"The total weight came out negative. {CANCELLATION_ADVICE}")
        return total

    def backward(self, total: Wides, context: RunContext) -> Floats:
        """Replace F by B, check B(∅) against F(V), and return the probabilities of [ancestor, descendant]."""
        device, arrays, variables = self.device, self.arrays, self.arrays.variables
        pairs, high, done = device.upload(_pairs(by_difference=False)), variables - _LOW_VARIABLES, 0
        ancestors = device.clear(device.empty(_ANCESTOR_COPIES * variables**2, np.int64))
        for free, level in enumerate(reversed(sets_by_size(high))):
            most = max(_TERMS_PER_LAUNCH // 3**_LOW_VARIABLES >> free, _MIN_BLOCKS)
            for highs in in_steps(device.upload(level << _LOW_VARIABLES), most):
                context.advance(_FORWARD_FRACTION + (1 - _FORWARD_FRACTION) * done / 3**high)
                arguments = (arrays, highs, pairs, total, ancestors, _ANCESTOR_COPIES)
                device.launch("dags.backward", (highs.length, 1), _THREADS, *arguments)
                device.wait()
                done += highs.length << free
        again = device.download(arrays.table.part(0, 1))
        error = abs(np.ldexp(again["mantissa"] / total["mantissa"], again["exponent"] - total["exponent"])[0] - 1)
        if not error <= TOLERANCE:
            raise CheckError(
                f"The forward and the backward total differ by {error:.1g} of their size. {CANCELLATION_ADVICE}"
            )
        probabilities: Floats = device.download(ancestors).reshape(-1, variables, variables).sum(0) / _ANCESTOR_UNITS
        return probabilities

    def family_probabilities(self) -> Floats:
        """Return the probability of each family, after the backward pass."""
        transform(self.device, self.arrays.alphas, self.arrays.variables - 1, 1, over_supersets=True)
        self.families.add_probabilities(self.arrays.alphas, self.no_outer_set)
        return self.families.probabilities()


def table_bytes(variables: int) -> int:
    """Return the GPU memory of both passes, apart from the families."""
    variables = max(variables, TILE_VARIABLES)
    listed_sets = 2 ** (variables - _LOW_VARIABLES) + 2 ** (variables - TILE_VARIABLES)
    words = variables * 2 ** (variables - 1) + listed_sets + _ANCESTOR_COPIES * variables**2 + 2 * _THREADS
    return int(PACKED.itemsize * words + WIDE.itemsize * (2**variables + _partial_sum_count(variables)))


def _partial_sum_count(variables: int) -> int:
    """Return the length of the forward pass's buffer. A launch never has more thread blocks than pairs of tiles."""
    return min(int(3 ** (variables - TILE_VARIABLES)), _MAX_PARTIAL_TILES) << TILE_VARIABLES


def dag_sums(log_weights: LogWeights, _piece: int, context: RunContext) -> Sums:
    """Compute the total weight and the probabilities of families and ancestors. There is only one piece."""
    variables = log_weights.variables
    with open_device() as device:
        sums = DagSums(device, log_weights)
        total = sums.forward(context, _FORWARD_FRACTION)
        if (log_total := log_of_total(total)) == -math.inf:
            return Sums(log_total, np.zeros(0))
        ancestors = sums.backward(total, context)[:variables, :variables]
        probabilities = sums.family_probabilities()[: len(log_weights.logs)]
    check_probabilities(log_weights, probabilities, CANCELLATION_ADVICE, TOLERANCE)
    return Sums(log_total, probabilities, ancestors)


def _pairs(*, by_difference: bool) -> NDArray[np.int32]:
    """Give each thread a low set and a superset of it.

    The threads of a warp should read few entries of the table, or else loop over equally many variables.
    """
    sets = range(2**_LOW_VARIABLES)
    pairs = [(smaller, larger) for larger in sets for smaller in sets if smaller | larger == larger]
    if by_difference:
        pairs.sort(key=lambda pair: ((pair[0] ^ pair[1]).bit_count(), pair[0] ^ pair[1]))
    return np.array(pairs + pairs[-1:] * (_THREADS - len(pairs)), dtype=np.int32)
