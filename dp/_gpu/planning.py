"""Which GPUs a run has, and what a sum will cost on them. This needs no scores."""

import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial

from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    GPU_BYTES_PER_FAMILY,
    GPU_BYTES_PER_PROCESS,
    GPU_DAG_SECONDS_PER_TERM,
    GPU_ORDER_SECONDS_PER_FAMILY,
    GPU_ORDER_SECONDS_PER_TERM,
    SUM_BYTES_PER_FAMILY,
    SUM_SETUP_SECONDS_PER_FAMILY,
)
from polybn._runtime.executors import Workers, submit_to_each_worker, worker_count
from polybn.dp._dense.pairwise import Budget, Cost, Split, choose_split
from polybn.dp._gpu import dag_sums
from polybn.dp._gpu.arithmetic import PACKED, WIDE
from polybn.dp._gpu.device import probe_card
from polybn.dp._gpu.order_sums import LOW_VARIABLES, Layout

_POLL_SECONDS = 0.01


def find_gpus(executor: Executor | None, context: RunContext) -> Workers:
    """Count the GPUs of the executor's workers, or else take that of this process, and find the memory of a piece.

    A worker without a usable GPU is an error. With an executor, this process needs none. Processes that share a GPU
    share its memory, and count as one worker, since they gain nothing by running side by side.
    """
    if executor is None:
        return Workers(1, 1, probe_card().free_memory)
    futures = submit_to_each_worker(executor, probe_card)
    try:
        while not all(future.done() for future in futures):
            context.check()
            time.sleep(_POLL_SECONDS)
        cards = [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
    if isinstance(executor, ProcessPoolExecutor):  # only one of its processes was asked, and the others will need room
        processes = worker_count(executor)
        return Workers(1, 1, max(cards[0].free_memory - (processes - 1) * GPU_BYTES_PER_PROCESS, 0) // processes)
    sharing = Counter(location for location, _ in {(card.location, card.process) for card in cards})
    return Workers(len(sharing), 1, min(card.free_memory // sharing[card.location] for card in cards))


def gpu_budget(over: str, variables: int, families: int, order_prior_entries: int, gpus: Workers) -> Budget:
    """Choose a split that fits the GPUs, and predict its cost."""
    if over == "dags":
        budget = choose_split(variables, partial(_dag_cost, families), gpus, max_pairs=0)
        return budget._replace(fits=budget.fits and variables <= dag_sums.MAX_VARIABLES, gpus=gpus)
    cost_of = partial(_order_cost, families, order_prior_entries)
    return choose_split(variables, cost_of, gpus, max_pairs=(variables - LOW_VARIABLES) // 2)._replace(gpus=gpus)


def host_bytes(over: str, split: Split, families: int, order_prior_entries: int) -> int:
    """Predict the memory that a sum needs beside the GPU's: to sort the families, and to list the sets."""
    sets = 2**split.variables // 2 if over == "dags" else Layout.of(split).index_bytes()
    return SUM_BYTES_PER_FAMILY * (2 * families + order_prior_entries) + sets


def _order_cost(families: int, order_prior_entries: int, split: Split) -> Cost:
    layout = Layout.of(split)
    tables = PACKED.itemsize * (layout.subsets + layout.cells) + WIDE.itemsize * order_prior_entries
    per_row = GPU_ORDER_SECONDS_PER_TERM * layout.variables * 2**layout.low + GPU_ORDER_SECONDS_PER_FAMILY * families
    work = min(layout.blocks, 2**200) * per_row + SUM_SETUP_SECONDS_PER_FAMILY * families
    return Cost(tables + GPU_BYTES_PER_FAMILY * families + layout.index_bytes(), work)


def _dag_cost(families: int, split: Split) -> Cost:
    work = GPU_DAG_SECONDS_PER_TERM * 3.0 ** min(split.variables, 200) + SUM_SETUP_SECONDS_PER_FAMILY * families
    return Cost(dag_sums.table_bytes(split.variables) + GPU_BYTES_PER_FAMILY * families, work)
