"""Running the pieces of a job, which all need the same data: in this process, or on the run's executor."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

from polybn._core.errors import StoppedError
from polybn._runtime.context import RunContext
from polybn._runtime.executors import broadcast

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_POLL = 0.05


@contextmanager
def task_pool(shared: Shared, context: RunContext, *, here: bool = False) -> Iterator["TaskPool[Shared]"]:
    """A farm whose workers have `shared`. Work that is not worth sending is done `here` whatever the executor."""
    if context.executor is None or here:
        yield TaskPool(shared, context, None)
    else:
        with broadcast(shared, context.executor) as shared_data:
            yield TaskPool(shared, context, shared_data)


class TaskPool(Generic[Shared]):
    """`work(shared, task, run)` must be a function of a module. Outcomes come in the order of the tasks."""

    def __init__(self, shared: Shared, context: RunContext, shared_data: Any) -> None:
        self.shared, self.context, self.shared_data = shared, context, shared_data

    def pieces(
        self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task], activity: str
    ) -> Iterator[Outcome]:
        """For large tasks, of which this process runs one at a time on all its threads."""
        self.context.report(activity, 0.0)
        if self.shared_data is not None:
            for done, outcome in enumerate(self._away(work, tasks), 1):
                self.context.report(activity, done / len(tasks))
                yield outcome
            return
        for done, task in enumerate(tasks):
            self.context.span = (done / len(tasks), 1 / len(tasks))
            yield work(self.shared, task, self.context)

    def side_by_side(
        self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        """For tasks of one thread each."""
        if self.shared_data is not None:
            return self._away(work, tasks)
        return self.context.map(lambda task: work(self.shared, task, self.context), tasks)

    def _away(self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task]) -> Iterator[Outcome]:
        context, executor = self.context, self.context.executor
        assert executor is not None
        pending: deque[Future[Outcome]] = deque()
        nearby: list[RunContext] = []
        try:
            for task in tasks:
                left = max(context.deadline - time.monotonic(), 0.0)
                limits = {
                    "time_limit": left,
                    "memory_limit": context.workers.memory,
                    "threads": context.workers.threads,
                }
                start: Callable[[], RunContext] = partial(RunContext, **limits)
                if isinstance(executor, ThreadPoolExecutor):  # a piece in this process can be stopped while it runs
                    nearby.append(start())
                    start = partial(nearby.__getitem__, len(nearby) - 1)
                pending.append(executor.submit(partial(_on_worker, work, task, start), self.shared_data))
                if len(pending) >= max(8, 4 * context.workers.slots):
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
            self.context.check()
            for future in pending:
                if future.cancelled():
                    raise StoppedError("The executor cancelled a piece of the work, so there is no result.")
                if future.done() and future.exception():
                    future.result()
            if pending[0].done():
                return pending.popleft().result()
            wait([pending[0]], _POLL)


def _on_worker(
    work: Callable[[Any, Task, RunContext], Outcome], task: Task, start: Callable[[], RunContext], shared_data: Any
) -> Outcome:
    return work(shared_data.open(), task, start())
