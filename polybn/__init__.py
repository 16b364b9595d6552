"""Learn the provably best Bayesian network from a table.

The public API is the names listed here, in `polybn.dp` and in `polybn.datasets`. Each is imported on first use, since
the libraries behind them take longer to load than most tables take to solve.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "AIC",
    "BIC",
    "K2",
    "BDeu",
    "CheckError",
    "ConstraintError",
    "Constraints",
    "DataError",
    "LocalScores",
    "MemoryLimitError",
    "OptionError",
    "PolybnError",
    "PolybnWarning",
    "Result",
    "StoppedError",
    "Verification",
    "datasets",
    "dp",
    "load_result",
    "local_score",
    "local_scores",
    "lp",
    "read_data",
    "read_scores",
    "score_dag",
    "solve",
    "verify",
]

if TYPE_CHECKING:
    from polybn import datasets, dp, lp
    from polybn._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'polybn' has no attribute {name!r}")
        if name in ("datasets", "dp", "lp"):
            return importlib.import_module(f"polybn.{name}")
        return getattr(importlib.import_module("polybn._api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
