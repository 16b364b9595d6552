"""From a command's options to a call of the library."""

import tempfile
import time
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import polybn
from polybn._cli.options import library_arguments, read_file
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise


def check_output(output: str | None, file: str) -> None:
    """Fail before the work, and not after it."""
    if output is None:
        return
    target = Path(output).expanduser().resolve()
    if target == Path(file).expanduser().resolve():
        raise polybn.OptionError(f"The output {output} is the input file. Choose another name.")
    if target.is_dir() or not target.parent.is_dir():
        raise polybn.OptionError(f"Cannot write {output}: it is a folder, or its folder does not exist.")
    if target.exists() and not target.is_file():
        raise polybn.OptionError(f"Cannot write {output}: it is not a regular file.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()  # an output is first written as a new file in its folder
    except OSError as error:
        raise polybn.OptionError(f"Cannot write {output}: its folder is not writable ({error.strerror}).") from None


def call_with_data(
    function: Callable[..., Any],
    options: dict[str, Any],
    check_names: Callable[[Sequence[Hashable]], None] | None = None,
) -> tuple[Any, Any]:
    """Read the file and call the library, with one time limit for both. Return the outcome and what was read.

    `check_names` gets the variables' names before the call, and may raise an error.
    """
    context, name = (
        RunContext(time_limit=options["time_limit"], progress=options["progress"]),
        Path(options["file"]).name,
    )
    data = supervise(lambda: read_file(options), context)
    if data is None or context.stop_reason == "interrupted":
        raise stopped_early(context, "reading", "Allow more time.")
    reading = time.monotonic() - context.started
    names = data.variables if isinstance(data, polybn.LocalScores | polybn.Covariance) else tuple(data.columns)
    if check_names:
        check_names(names)
    left = None if options["time_limit"] is None else max(options["time_limit"] - reading, 0.0)
    outcome = function(data, **library_arguments({**options, "time_limit": left}, names))
    for result in vars(outcome).values() if isinstance(outcome, polybn.Verification) else [outcome]:
        if "reading" in getattr(result, "times", ()):
            result.times["reading"] += reading
            result.settings.update(time_limit=context.time_limit, data=name)
    return outcome, data
