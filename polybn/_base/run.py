"""The budget of one run: its time, memory and threads, and what it reports while it works."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral, Real
from re import fullmatch
from typing import TypeVar

import psutil

from polybn._base.errors import MemoryLimitError, OptionError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Stop(Exception):
    """Unwinds a run whose time is up, or that was interrupted."""


class Run:
    """Work calls `check` between short steps. Another thread may read the attributes, and may call `interrupt`."""

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        memory_limit: int | str | None = None,
        threads: int | None = None,
        seed: int = 0,
    ) -> None:
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise OptionError(f"time_limit must be a number of seconds, 0 or more, not {time_limit!r}.")
        self.time_limit = None if time_limit is None or time_limit == math.inf else float(time_limit)
        self.deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self.memory_limit = psutil.virtual_memory().available if memory_limit is None else parse_bytes(memory_limit)
        self.threads = _usable_cores() if threads is None else whole_number("threads", threads, least=1)
        self.seed = whole_number("seed", seed, least=0)
        self.times: dict[str, float] = {}
        self.warnings: list[str] = []
        self.activity = "starting"
        self.fraction: float | None = None
        self.compiled = False
        self._stage: tuple[str, float] | None = None
        self._interrupted = False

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

    def spend(self, work: float) -> None:
        """A `check` that also counts work, in nominal seconds. Only a race has a use for the count."""
        self.check()

    def report(self, activity: str, fraction: float | None = None) -> None:
        """Say what is being done and, if known, how much of it is done. Also a `check`."""
        self.activity, self.fraction = activity, fraction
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

    def require_memory(self, need: int, what: str, ways_out: str) -> None:
        if need > self.memory_limit:
            raise MemoryLimitError(
                f"{what} needs {format_bytes(need)} of memory, and {format_bytes(self.memory_limit)} may be used. "
                + ways_out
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


def _usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
