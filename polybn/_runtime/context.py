"""The budget of one run: its time, memory and threads, and what it reports while it works."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral, Real
from re import fullmatch
from typing import TypeVar

from polybn._core.errors import MemoryLimitError, OptionError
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
        self.warnings: list[str] = []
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


def whole_number(option: str, value: object, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{option} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def parse_bytes(size: int | str) -> int:
    """Bytes from a number, or from a text such as "4GiB" (powers of 1024) or "500 MB" (powers of 1000)."""
    match = fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise OptionError(f"memory_limit must be a positive number of bytes or a text such as '4GiB', not {size!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def format_bytes(size: int) -> str:
    power = max(size.bit_length() - 1, 0) // 10
    if power > 6:
        return f"2^{size.bit_length() - 1} bytes"
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def format_seconds(seconds: float) -> str:
    """A rough duration."""
    units = [("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60)]
    name, unit = next(((name, unit) for name, unit in units if seconds >= 2 * unit), ("seconds", 1))
    return f"{float(f'{max(seconds, 0.01) / unit:.2g}'):,g} {name}"
