"""Learn the provably best Bayesian network from a table.

The public API is the names listed here and in `polybn.dp`, `polybn.lp` and `polybn.datasets`. Each is imported on first
use, since the libraries behind them take longer to load than most tables take to solve.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "dp", "lp")
_HOMES = {
    "_core.errors": "CheckError ConstraintError DataError MemoryLimitError OptionError PolybnError PolybnWarning "
    "StoppedError",
    "_api.top_classes": "TopClasses top_classes",
    "_graph.constraints": "Constraints",
    "_data.read": "read_data",
    "_api.estimate": "Estimate estimate",
    "_results.comparison": "Comparison compare",
    "_api.estimator": "ExactSearch",
    "_results.model": "Model",
    "_report.graphviz": "Picture",
    "_api.posterior": "posterior",
    "_posterior.mcmc.chains": "MCMC",
    "_results.posterior": "Posterior",
    "_results.result": "Result load_result",
    "_api.scores": "local_score local_scores score_dag",
    "_scores.base": "AIC BIC K2 BDeu BDs BGe FNML QNML",
    "_api.solve": "solve",
    "_problem.local_scores": "LocalScores read_scores",
    "_api.verify": "Verification verify",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from polybn._names import *  # noqa: F403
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
