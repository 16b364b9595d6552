"""The one importer of optional libraries."""

import importlib
import warnings
from typing import Any

from polybn._core.errors import PolybnError

_PLOT = 'pip install matplotlib pygraphviz (or pip install ".[plot]" in a clone of polybn)'
_COMMANDS = {"matplotlib": _PLOT, "pygraphviz": _PLOT, "arff": "pip install liac-arff"}


class NotInstalledError(PolybnError):
    """An optional library is not installed."""


def library(module: str, purpose: str, error_type: type[PolybnError] = NotInstalledError) -> Any:
    """Import a module, or raise an error that says what needs it and how to install it."""
    package = module.partition(".")[0]
    try:
        # pyAgrum's compiled core warns as it loads, and crashes the process if warnings are errors.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return importlib.import_module(module)
    except ImportError as error:
        command = _COMMANDS.get(package, f"pip install {package}")
        raise error_type(f"{purpose} needs {package}. Install it: {command}") from error
