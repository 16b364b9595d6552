"""The budget of one run: its time, memory and threads, and what it reports while it works."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from typing import TypeVar

from polybn._core.errors import MemoryLimitError, OptionError, PolybnWarning, whole_number
from polybn._core.units import format_bytes, parse_bytes
from polybn._runtime.executors import Workers, workers_of
from polybn._runtime.machine import free_memory, usable_cores

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_LONGEST_UNASKED = 24 * 3600.0


class Stop(Exception):
    """Unwinds a run whose time is up, or that was interrupted."""


class RunContext:
    """Work calls `check` between short steps. Another thread may read the attributes, and may call `interrupt`."""

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        memory_limit: int | str | None = None,
        threads: int | None = None,
        executor: Executor | None = None,
        seed: int = 0,
    ) -> None:
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise OptionError(f"time_limit must be a number of seconds, 0 or more, not {time_limit!r}.")
        if executor is not None and not isinstance(executor, Executor):
            raise OptionError(
                f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
                "For Dask, give client.get_executor()."
            )
        self.executor, self._given = executor, (time_limit, memory_limit, threads)
        self.time_limit = None if time_limit is None or time_limit == math.inf else float(time_limit)
        self.deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self.memory_limit = free_memory() if memory_limit is None else parse_bytes(memory_limit)
        self.threads = usable_cores() if threads is None else whole_number("threads", threads, least=1)
        self.seed = whole_number("seed", seed, least=0)
        self.times: dict[str, float] = {}
        self.warnings: list[PolybnWarning] = []
        self.activity = "starting"
        self.fraction: float | None = None
        self.span = (0.0, 1.0)  # where the piece under way starts within the activity, and its share of it
        self.compiled = False
        self._stage: tuple[str, float] | None = None
        self._interrupted = False

    @cached_property
    def workers(self) -> Workers:
        """What runs the pieces of a job. On an executor a piece has one thread, unless `threads` was given."""
        _, memory_limit, threads = self._given
        if self.executor is None:
            return Workers(1, self.threads, self.memory_limit)
        return workers_of(self.executor, threads or 1, self.memory_limit, memory_limit is not None)

    def restart(self) -> "RunContext":
        """A new run with the same options."""
        time_limit, memory_limit, threads = self._given
        return RunContext(time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=self.executor)

    def __getstate__(self) -> dict[str, object]:
        """An executor cannot be pickled, so a copy works in its own process."""
        return {name: value for name, value in vars(self).items() if name != "workers"} | {"executor": None}

    def allows_duration(self, seconds: float) -> bool:
        """A job that yields nothing until it ends may take a day, or as long as the user's time limit allows."""
        return seconds <= max(_LONGEST_UNASKED, self._given[0] or 0.0)

    def warn(self, code: str, message: str) -> None:
        """Record a warning. The caller's thread issues it, and the result lists it."""
        self.add_warnings([PolybnWarning(message, code=code)])

    def add_warnings(self, warnings: Iterable[PolybnWarning]) -> None:
        """Record each of these warnings that is not recorded yet."""
        for warning in warnings:
            if str(warning) not in map(str, self.warnings):
                self.warnings.append(warning)

    def interrupt(self) -> None:
        self._interrupted = True

    @property
    def stop_reason(self) -> str | None:
        if self._interrupted:
            return "interrupted"
        return "time_limit" if time.monotonic() >= self.deadline else None

    def check(self) -> None:
        if self.stop_reason:
            raise Stop

    def add_work(self, work: float) -> None:
        """A `check` that also counts work, in nominal seconds. Only a race has a use for the count."""
        self.check()

    def report(self, activity: str, fraction: float | None = None) -> None:
        """Say what is being done and, if known, how much of it is done. Also a `check`."""
        self.activity, self.fraction, self.span = activity, fraction, (0.0, 1.0)
        self.check()

    def advance(self, fraction: float) -> None:
        """Say how much of the piece under way is done. Also a `check`."""
        self.fraction = self.span[0] + self.span[1] * fraction
        self.check()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the time of a block to `times[name]`. Stages do not nest."""
        self.activity, self.fraction = name, None
        self._stage = (name, time.monotonic())
        try:
            yield
        finally:
            self.times, self._stage = self.times_so_far(), None

    def times_so_far(self) -> dict[str, float]:
        """`times`, with the stage that is under way."""
        times, stage = dict(self.times), self._stage
        if stage:
            times[stage[0]] = times.get(stage[0], 0.0) + time.monotonic() - stage[1]
        return times

    def require_memory(self, need: int, what: str, advice: str) -> None:
        if need > self.memory_limit:
            raise MemoryLimitError(
                f"{what} needs {format_bytes(need)} of memory, and {format_bytes(self.memory_limit)} may be used. "
                + advice
            )

    def map(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """The outcomes of short tasks, in order, computed on the run's threads a few tasks ahead of the reader."""

        def checked(task: Task) -> Outcome:
            self.check()
            return work(task)

        tasks = list(tasks)
        if self.threads == 1 or len(tasks) < 2:
            yield from map(checked, tasks)
            return
        with ThreadPoolExecutor(self.threads) as pool:
            pending: deque[Future[Outcome]] = deque()
            for task in tasks:
                pending.append(pool.submit(checked, task))
                if len(pending) > 4 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def do_all(self, work: Callable[[Task], object], tasks: Iterable[Task]) -> None:
        """`map` for tasks that write their outcome in place."""
        deque(self.map(work, tasks), maxlen=0)
