"""What the kinds of executor offer, and how each gets a job's data to a worker once.

`concurrent.futures` has a way to say neither, so this reads `_max_workers` of its own pools and `_client` of Dask's
executor. Any other executor works too: it counts as one worker unless it has `_max_workers`, and gets the data with
each task. Scheduling, transport and recovery are the executor's business.
"""

import functools
import pickle
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

_DASK_SHARE = 0.7  # of a worker's memory limit; beyond it Dask starts to spill, then pauses the worker and ends it
_MAX_SET_ASIDE = 2**28


class Workers(NamedTuple):
    """How many pieces run at once, and the threads and bytes that each may take."""

    slots: int
    threads: int
    memory: int

    @property
    def room(self) -> int:
        """The memory for tables. The rest is for compiled code, and for what the allocator holds back."""
        return self.memory - min(self.memory // 4, _MAX_SET_ASIDE)


def workers_of(executor: Executor, threads: int, memory: int, is_limit: bool) -> Workers:
    """`memory` is the user's limit for each process, or else what is free on this machine."""
    if client := _dask_client(executor):
        known = list(client.scheduler_info(n_workers=-1)["workers"].values()) or [{"nthreads": 1, "memory_limit": 0}]
        rooms = [memory if is_limit else _DASK_SHARE * each["memory_limit"] or memory for each in known]
        least = min(room / each["nthreads"] for room, each in zip(rooms, known, strict=True))
        return Workers(sum(each["nthreads"] for each in known), threads, int(least))
    slots = getattr(executor, "_max_workers", 1)
    return Workers(
        slots, threads, memory if is_limit and not isinstance(executor, ThreadPoolExecutor) else memory // slots
    )


@contextmanager
def broadcast(data: object, executor: Executor) -> Iterator[Any]:
    """Yields the argument to submit in place of `data`. A task gets it as something with `open()`."""
    if client := _dask_client(executor):
        import dask

        # A task, unlike scattered data, is run again if every worker that holds its result is lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            future = client.submit(pickle.loads, pickle.dumps(_InHand(data)), pure=False)
        try:
            yield future
        finally:
            future.release()
    elif isinstance(executor, ProcessPoolExecutor):
        with tempfile.TemporaryDirectory(prefix="polybn", ignore_cleanup_errors=True) as folder:
            Path(folder, "data").write_bytes(pickle.dumps(data))
            yield _OnDisk(Path(folder, "data"))
    else:
        yield _InHand(data)


def _dask_client(executor: Executor) -> Any:
    return getattr(executor, "_client", None) if type(executor).__module__.startswith("distributed.") else None


class _InHand:
    def __init__(self, data: object) -> None:
        self.data = data

    def open(self) -> object:
        return self.data


class _OnDisk(NamedTuple):
    path: Path

    def open(self) -> object:
        return _load(self.path)


@functools.lru_cache(maxsize=1)
def _load(path: Path) -> object:
    return pickle.loads(path.read_bytes())
