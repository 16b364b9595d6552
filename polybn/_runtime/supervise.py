"""Running a job so that a time limit or Ctrl-C always ends it promptly, and showing its progress.

The job runs in a thread of its own and the caller only waits. So the caller can return even while the job is inside
something that cannot be interrupted, such as reading a large file or compiling a kernel. The job then ends by itself at
its next check.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from numba.core import event

from polybn._core.errors import StoppedError, emit
from polybn._runtime.context import RunContext, Stop

_POLL = 0.05
_GRACE = 0.4  # how long a job that should stop is waited for
_QUIET = 0.5  # a shorter run shows no progress bar
_COMPILING = "polybn is compiling its kernels for this machine. This happens once, and later runs start at once."


def supervise(
    job: Callable[[], object], context: RunContext, progress: bool | None, detail: Callable[[], str] = str
) -> bool:
    """Run a job, and return whether it finished. If not, `run.stop_reason` says why."""
    outcome: Future[bool] = Future()

    def work() -> None:
        try:
            job()
            outcome.set_result(True)
        except Stop:
            outcome.set_result(False)
        except BaseException as error:
            outcome.set_exception(error)

    shown = sys.stderr is not None and (sys.stderr.isatty() if progress is None else progress)
    started, warned, deadline = False, 0, float("inf")
    with event.install_listener("numba:compile", _CompileWatch(context)), _display(context, detail, shown) as refresh:
        while True:
            try:
                if not started:
                    started = True
                    threading.Thread(target=work, name="polybn").start()
                done = bool(wait([outcome], _POLL).done)
                while warned < len(context.warnings):
                    warned += 1
                    emit(context.warnings[warned - 1])
                if context.stop_reason:
                    deadline = min(deadline, time.monotonic() + _GRACE)
                if done or time.monotonic() > deadline:
                    break
                refresh()
            except KeyboardInterrupt:
                context.interrupt()
            except BaseException:
                context.interrupt()
                raise
    return done and outcome.result()


def stopped_early(
    context: RunContext, stage: str = "scoring", advice: str = "Lower max_parents, or allow more time."
) -> StoppedError:
    interrupted = context.stop_reason == "interrupted"
    cause = "Ctrl-C" if interrupted else "The time limit"
    if context.compiled:
        advice = "Part of the time went on compiling, which is needed once: let one run finish."
    message = f"{cause} stopped the run before {stage} had finished, so there is no result. {advice}"
    return StoppedError(message, interrupted)


class _CompileWatch(event.Listener):  # type: ignore[misc]
    """Numba raises this event only when it really compiles, not when it loads code from its cache."""

    def __init__(self, context: RunContext) -> None:
        self.context = context

    def on_start(self, started: Any) -> None:
        self.context.compiled |= started.data["dispatcher"].py_func.__module__.startswith("polybn")

    def on_end(self, ended: Any) -> None:
        pass


@contextmanager
def _display(context: RunContext, detail: Callable[[], str], shown: bool) -> Iterator[Callable[[], None]]:
    """Yields the function that refreshes what is shown. Off a terminal that is only the notice of compiling."""
    started, told = time.monotonic(), False
    bar: Any = None

    def refresh() -> None:
        nonlocal bar, told
        if shown and context.compiled and not told:
            told = True
            print(_COMPILING, file=sys.stderr)
        if shown and sys.stderr.isatty() and time.monotonic() - started > _QUIET:
            bar = bar or _start_bar()
            text = f"{time.monotonic() - started:.0f} s  {context.activity}  {detail()}"
            bar.update(bar.task_ids[0], description=text, completed=context.fraction or 0, refresh=True)

    try:
        yield refresh
    finally:
        if bar:
            bar.stop()


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    class Share(TaskProgressColumn):
        def render(self, task: Any) -> Any:
            return super().render(task) if task.completed else ""

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), Share()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    bar.add_task("", total=1)
    bar.start()
    return bar
