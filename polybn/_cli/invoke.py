"""From a command's options to a call of the library."""

import tempfile
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import polybn
from polybn._cli.options import library_arguments, read_file
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Check, before the work starts, that each output can be written and replaces no input and no other output."""
    sources, targets = {Path(path).expanduser().resolve() for path in inputs if path}, set()
    for output in (path for path in outputs if path is not None):
        target = Path(output).expanduser().resolve()
        if target in sources:
            raise polybn.OptionError(f"The output {output} is the input file. Choose another name.")
        if target in targets:
            raise polybn.OptionError(f"Two outputs would go to {output}. Give each its own name.")
        targets.add(target)
        if target.is_dir() or not target.parent.is_dir():
            raise polybn.OptionError(f"Cannot write {output}: it is a folder, or its folder does not exist.")
        if target.exists() and not target.is_file():
            raise polybn.OptionError(f"Cannot write {output}: it is not a regular file.")
        try:
            tempfile.TemporaryFile(dir=target.parent).close()  # an output starts as a new file in its folder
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
    context = RunContext(time_limit=options["time_limit"], progress=options["progress"])
    name = Path(options["file"]).name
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
