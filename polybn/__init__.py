"""Learn the provably best Bayesian network from a table.

The public API is the names listed here and in `polybn.dp`, `polybn.lp` and `polybn.datasets`. Each is imported on first
use, since the libraries behind them take longer to load than most tables take to solve.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "dp", "lp")
_HOMES = {
    "_base.errors": "CheckError ConstraintError DataError MemoryLimitError OptionError PolybnError PolybnWarning "
    "StoppedError",
    "_classes": "TopClasses top_classes",
    "_constraints": "Constraints",
    "_data.reading": "read_data",
    "_estimate": "Estimate estimate",
    "_out.comparison": "Comparison compare",
    "_out.estimator": "ExactSearch",
    "_out.model": "Model",
    "_out.pictures": "Picture",
    "_posterior.api": "posterior",
    "_posterior.chains": "MCMC",
    "_posterior.result": "Posterior",
    "_result": "Result load_result",
    "_score_api": "local_score local_scores score_dag",
    "_scoring.scores": "AIC BIC K2 BDeu BDs BGe FNML QNML",
    "_solve": "solve",
    "_tables": "LocalScores read_scores",
    "_verify": "Verification verify",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from polybn._api import *  # noqa: F403
else:
    __all__ = sorted([*_HOME_OF, *_SUBMODULES])

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"polybn.{name}")
        if name not in _HOME_OF:
            raise AttributeError(f"module 'polybn' has no attribute {name!r}")
        return getattr(importlib.import_module(f"polybn.{_HOME_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
