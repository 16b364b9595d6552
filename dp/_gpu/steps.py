"""Lists of sets for the kernels. A launch takes sets of one size, since those do not depend on each other."""

import numpy as np

from polybn._core.bitset import Ints
from polybn.dp._gpu.device import Buffer, Device


def sets_by_size(variables: int) -> list[Ints]:
    """List the subsets of the first variables, as one array for each size."""
    sizes = np.bitwise_count(np.arange(2**variables))
    return [np.flatnonzero(sizes == size) for size in range(variables + 1)]


def upload_in_steps(device: Device, levels: list[Ints], most: int) -> list[Buffer]:
    """Copy arrays of sets to the GPU, and cut each into steps of at most `most` sets."""
    return [step for level in levels for step in in_steps(device.upload(level), most)]


def in_steps(sets: Buffer, most: int) -> list[Buffer]:
    """Cut a buffer into the fewest parts of at most `most` entries, of nearly equal length."""
    count = -(-sets.length // most)
    return [sets.part(sets.length * step // count, sets.length * (step + 1) // count) for step in range(count)]
