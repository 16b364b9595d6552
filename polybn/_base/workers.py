"""Running the pieces of a job, which all need the same data: in this process, or on the run's executor."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from polybn._base.errors import StoppedError
from polybn._base.executors import delivered
from polybn._base.run import Run

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_POLL = 0.05


@contextmanager
def sharing(shared: Shared, run: Run, *, here: bool = False) -> Iterator["Farm[Shared]"]:
    """A farm whose workers have `shared`. Work that is not worth sending is done `here` whatever the executor."""
    if run.executor is None or here:
        yield Farm(shared, run, None)
    else:
        with delivered(shared, run.executor) as parcel:
            yield Farm(shared, run, parcel)


class Farm(Generic[Shared]):
    """`work(shared, task, run)` must be a function of a module. Outcomes come in the order of the tasks."""

    def __init__(self, shared: Shared, run: Run, parcel: Any) -> None:
        self.shared, self.run, self.parcel = shared, run, parcel

    def pieces(
        self, work: Callable[[Shared, Task, Run], Outcome], tasks: Sequence[Task], activity: str
    ) -> Iterator[Outcome]:
        """For large tasks, of which this process runs one at a time on all its threads."""
        self.run.report(activity, 0.0)
        if self.parcel is not None:
            for done, outcome in enumerate(self._away(work, tasks), 1):
                self.run.report(activity, done / len(tasks))
                yield outcome
            return
        for done, task in enumerate(tasks):
            self.run.span = (done / len(tasks), 1 / len(tasks))
            yield work(self.shared, task, self.run)

    def side_by_side(self, work: Callable[[Shared, Task, Run], Outcome], tasks: Sequence[Task]) -> Iterator[Outcome]:
        """For tasks of one thread each."""
        if self.parcel is not None:
            return self._away(work, tasks)
        return self.run.map(lambda task: work(self.shared, task, self.run), tasks)

    def _away(self, work: Callable[[Shared, Task, Run], Outcome], tasks: Sequence[Task]) -> Iterator[Outcome]:
        run, executor = self.run, self.run.executor
        assert executor is not None
        pending: deque[Future[Outcome]] = deque()
        nearby: list[Run] = []
        try:
            for task in tasks:
                left = max(run.deadline - time.monotonic(), 0.0)
                limits = {"time_limit": left, "memory_limit": run.workers.memory, "threads": run.workers.threads}
                start: Callable[[], Run] = partial(Run, **limits)  # type: ignore[arg-type]
                if isinstance(executor, ThreadPoolExecutor):  # a piece in this process can be stopped while it runs
                    nearby.append(start())
                    start = partial(nearby.__getitem__, len(nearby) - 1)
                pending.append(executor.submit(partial(_on_worker, work, task, start), self.parcel))
                if len(pending) >= max(8, 4 * run.workers.slots):
                    yield self._first(pending)
            while pending:
                yield self._first(pending)
        finally:
            for future in pending:
                future.cancel()
            for piece in nearby:
                piece.interrupt()

    def _first(self, pending: deque[Future[Outcome]]) -> Outcome:
        """Wait for the oldest task, but fail as soon as any has failed."""
        while True:
            self.run.check()
            for future in pending:
                if future.cancelled():
                    raise StoppedError("The executor cancelled a piece of the work, so there is no result.")
                if future.done() and future.exception():
                    future.result()
            if pending[0].done():
                return pending.popleft().result()
            wait([pending[0]], _POLL)


def _on_worker(work: Callable[[Any, Task, Run], Outcome], task: Task, start: Callable[[], Run], parcel: Any) -> Outcome:
    return work(parcel.open(), task, start())
