"""The progress line, and the notice that kernels are being compiled."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from polybn._runtime.context import RunContext

_QUIET_SECONDS = 0.5  # a shorter run shows no progress line
_COMPILING = "polybn is compiling its kernels for this machine. This happens once, and later runs start at once."


@contextmanager
def progress_display(context: RunContext, describe: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Yield a function that refreshes the display on standard error. A file or pipe gets only the compile notice."""
    wanted = context.options.progress
    shown = sys.stderr is not None and (sys.stderr.isatty() if wanted is None else wanted)
    notice_given = context.compiled
    bar: Any = None

    def refresh() -> None:
        nonlocal bar, notice_given
        seconds = time.monotonic() - context.started
        if shown and context.compiled and not notice_given:
            notice_given = True
            print(_COMPILING, file=sys.stderr)
        if shown and sys.stderr.isatty() and seconds > _QUIET_SECONDS:
            bar = bar or _start_bar()
            text = f"{seconds:.0f} s  {context.activity}  {describe()}"
            bar.update(bar.task_ids[0], description=text, completed=context.fraction or 0, refresh=True)

    try:
        with event.install_listener("numba:compile", _CompileListener(context)):
            yield refresh
    finally:
        if bar:
            bar.stop()


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Numba sends this event only when it compiles, and not when it loads code from the cache."""

    def __init__(self, context: RunContext) -> None:
        self.context = context

    def on_start(self, started: Any) -> None:
        self.context.compiled |= started.data["dispatcher"].py_func.__module__.startswith("polybn")

    def on_end(self, ended: Any) -> None:
        pass


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    class PercentIfKnown(TaskProgressColumn):
        def render(self, task: Any) -> Any:
            return super().render(task) if task.completed else ""

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), PercentIfKnown()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    bar.add_task("", total=1)
    bar.start()
    return bar
