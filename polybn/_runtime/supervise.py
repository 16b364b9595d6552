"""Running work so that a time limit or Ctrl-C always ends it promptly.

The work runs in a thread of its own, and the caller only waits. So the caller can return even while the work is inside
something that cannot be interrupted, such as reading a large file or compiling a kernel. The work then ends by itself
at its next check.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from polybn._core.errors import StoppedError, emit
from polybn._runtime.context import RunContext, Stop
from polybn._runtime.progress import progress_display

Outcome = TypeVar("Outcome")

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.4  # how long the caller waits for work that should stop


def supervise(work: Callable[[], Outcome], context: RunContext, describe: Callable[[], str] = str) -> Outcome | None:
    """Run `work` and return its value, or None if it was stopped. `context.stop_reason` then says why.

    Meanwhile, issue the run's warnings and show its progress, followed by the text from `describe`.
    """
    future: Future[Outcome | None] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Stop:
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    started, give_up_at = False, math.inf
    with progress_display(context, describe) as refresh:
        while True:
            try:
                if not started:
                    started = True
                    threading.Thread(target=run, name="polybn").start()
                done = bool(wait([future], _POLL_SECONDS).done)
                for warning in context.new_warnings():
                    emit(warning)
                if context.stop_reason:
                    give_up_at = min(give_up_at, time.monotonic() + _GRACE_SECONDS)
                if done or time.monotonic() > give_up_at:
                    break
                refresh()
            except KeyboardInterrupt:
                context.interrupt()
            except BaseException:
                context.interrupt()
                raise
    return future.result() if done else None


def run_to_end(
    work: Callable[[], Outcome],
    context: RunContext,
    stage: str = "scoring",
    advice: str = "Lower max_parents, or allow more time.",
) -> Outcome:
    """Supervise work that has no partial result. If it is stopped, raise `StoppedError` with the stage and advice."""
    outcome = supervise(work, context)
    if outcome is None:
        raise stopped_early(context, stage, advice)
    return outcome


def stopped_early(context: RunContext, stage: str, advice: str) -> StoppedError:
    """Return the error for a run that was stopped before it had a result."""
    interrupted = context.stop_reason == "interrupted"
    cause = "Ctrl-C" if interrupted else "The time limit"
    if context.compiled:
        advice = "Part of the time was spent on compiling, which is needed only once: let one run finish."
    message = f"{cause} stopped the run before {stage} had finished, so there is no result. {advice}"
    return StoppedError(message, interrupted)
