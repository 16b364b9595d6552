"""Learn the provably best Bayesian network from a table.

The public API is the names listed here, in `polybn.dp` and in `polybn.datasets`.
"""

from polybn import datasets, dp, lp
from polybn._base.errors import (
    CheckError,
    ConstraintError,
    DataError,
    MemoryLimitError,
    OptionError,
    PolybnError,
    PolybnWarning,
    StoppedError,
)
from polybn._constraints import Constraints
from polybn._data.reading import read_data
from polybn._result import Result, load_result
from polybn._score_api import local_score, local_scores, score_dag
from polybn._scoring.scores import AIC, BIC, K2, BDeu
from polybn._solve import solve
from polybn._tables import LocalScores, read_scores
from polybn._verify import Verification, verify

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
