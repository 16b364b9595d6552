"""The errors that a user can mend, and the warning for doubts."""

import difflib
from collections.abc import Iterable


class PolybnError(Exception):
    """Base of every error that polybn raises on purpose."""


class DataError(PolybnError, ValueError):
    """A table or a file cannot be used as it is."""


class OptionError(PolybnError, ValueError):
    """An option has a value that means nothing, or names something unknown."""


class ConstraintError(PolybnError, ValueError):
    """No acyclic network meets the constraints."""


class MemoryLimitError(PolybnError):
    """The work needs more memory than it may take."""


class StoppedError(PolybnError):
    """The time limit or Ctrl-C ended the run before it had anything to return."""

    def __init__(self, message: str, interrupted: bool = False) -> None:
        super().__init__(message)
        self.interrupted = interrupted


class CheckError(PolybnError):
    """An engine failed, or its answer failed the independent check. This is a bug in polybn."""


class PolybnWarning(UserWarning):
    """The run goes on, but the result may not be what was meant."""


def unknown(kind: str, name: object, known: Iterable[object]) -> OptionError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_text = {str(each).lower(): each for each in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_text, n=1, cutoff=0)
    hint = f" The nearest is {by_text[nearest[0]]!r}." if nearest else ""
    return OptionError(f"Unknown {kind} {name!r}.{hint}")


def listed(names: Iterable[object], most: int = 6) -> str:
    """Names for a message, cut off after `most`."""
    texts = [repr(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
