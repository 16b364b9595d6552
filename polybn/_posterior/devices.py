"""The values of `device`: where the exact sums run. Nothing of the GPU's code is loaded until it is asked for."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

from polybn._core.bitset import Ints
from polybn._core.errors import unknown
from polybn._runtime.context import RunContext
from polybn._runtime.executors import Workers
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._dense.dag_sums import dag_sums
from polybn.dp._dense.normalization import CHECK_TOLERANCE, Sums
from polybn.dp._dense.order_sums import piece_sums, piece_total
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.sampling import SampleRequest, sample_over_dags, sample_over_orders

DEVICES = ("cpu", "cuda")


class Tasks(NamedTuple):
    """What a device does with one piece, as functions for a `TaskPool`, and the tolerance of its run-time checks."""

    order_sums: Callable[[tuple[LogWeights, Split], int, RunContext], Sums]
    order_total: Callable[[tuple[LogWeights, Split], int, RunContext], Sums]
    dag_sums: Callable[[LogWeights, int, RunContext], Sums]
    sample_over_orders: Callable[[tuple[LogWeights, Split], SampleRequest, RunContext], Ints]
    sample_over_dags: Callable[[LogWeights, SampleRequest, RunContext], Ints]
    tolerance: float


def check_device(device: str) -> None:
    """Raise `OptionError` unless this is a value of `device`."""
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)


def tasks_of(device: str) -> Tasks:
    """Return the functions that run on a device."""
    if device == "cpu":
        return Tasks(piece_sums, piece_total, dag_sums, sample_over_orders, sample_over_dags, CHECK_TOLERANCE)
    from polybn.dp._gpu import arithmetic, order_sums, sampling
    from polybn.dp._gpu.dag_sums import dag_sums as gpu_dag_sums

    return Tasks(
        order_sums.piece_sums,
        order_sums.piece_total,
        gpu_dag_sums,
        sampling.sample_over_orders,
        sampling.sample_over_dags,
        arithmetic.TOLERANCE,
    )


def gpus_of(device: str, executor: Executor | None, context: RunContext) -> Workers | None:
    """Return the GPUs that will run the pieces, or None for the CPU. Raise an error if a GPU is missing."""
    if device == "cpu":
        return None
    from polybn.dp._gpu.planning import find_gpus

    context.report("starting the GPU")
    return find_gpus(executor, context)
