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

_POLL_SECONDS = 0.05


@contextmanager
def task_pool(shared: Shared, context: RunContext, *, here: bool = False) -> Iterator["TaskPool[Shared]"]:
    """Yield a pool whose workers have `shared`. With `here`, for small jobs, the executor is not used."""
    if context.executor is None or here:
        yield TaskPool(shared, context, None)
    else:
        with broadcast(shared, context.executor) as shared_data:
            yield TaskPool(shared, context, shared_data)


class TaskPool(Generic[Shared]):
    """Calls `work(shared, task, context)` for each task, and yields the outcomes in the order of the tasks.

    `work` must be a module-level function, so that it can be pickled.
    """

    def __init__(self, shared: Shared, context: RunContext, shared_data: Any) -> None:
        self.shared, self.context, self.shared_data = shared, context, shared_data

    def pieces(
        self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task], activity: str
    ) -> Iterator[Outcome]:
        """Run large tasks. Without an executor they run one after another, each on all threads."""
        self.context.report(activity, 0.0)
        if self.shared_data is not None:
            for done, outcome in enumerate(self._on_executor(work, tasks), 1):
                self.context.report(activity, done / len(tasks))
                yield outcome
            return
        for done, task in enumerate(tasks):
            self.context.span = (done / len(tasks), 1 / len(tasks))
            yield work(self.shared, task, self.context)

    def side_by_side(
        self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        """Run tasks that use one thread each, in parallel."""
        if self.shared_data is not None:
            return self._on_executor(work, tasks)
        return self.context.map(lambda task: work(self.shared, task, self.context), tasks)

    def _on_executor(
        self, work: Callable[[Shared, Task, RunContext], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        context, executor = self.context, self.context.executor
        assert executor is not None
        pending: deque[Future[Outcome]] = deque()
        local_contexts: list[RunContext] = []
        new_context = partial(RunContext, memory_limit=context.workers.memory, threads=context.workers.threads)
        try:
            for task in tasks:
                seconds_left = max(context.deadline - time.monotonic(), 0.0)
                start: Callable[[], RunContext] = partial(new_context, time_limit=seconds_left)
                if isinstance(executor, ThreadPoolExecutor):  # a task in this process can be stopped while it runs
                    local_contexts.append(start())
                    start = partial(local_contexts.__getitem__, len(local_contexts) - 1)
                pending.append(executor.submit(partial(_on_worker, work, task, start), self.shared_data))
                if len(pending) >= max(8, 4 * context.workers.slots):
                    yield self._next_outcome(pending)
            while pending:
                yield self._next_outcome(pending)
        finally:
            for future in pending:
                future.cancel()
            for piece in local_contexts:
                piece.interrupt()

    def _next_outcome(self, pending: deque[Future[Outcome]]) -> Outcome:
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
            wait([pending[0]], _POLL_SECONDS)


def _on_worker(
    work: Callable[[Any, Task, RunContext], Outcome], task: Task, start: Callable[[], RunContext], shared_data: Any
) -> Outcome:
    return work(shared_data.open(), task, start())
