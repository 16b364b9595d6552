"""Where the names of `polybn` come from."""

from polybn._base.errors import CheckError as CheckError
from polybn._base.errors import ConstraintError as ConstraintError
from polybn._base.errors import DataError as DataError
from polybn._base.errors import MemoryLimitError as MemoryLimitError
from polybn._base.errors import OptionError as OptionError
from polybn._base.errors import PolybnError as PolybnError
from polybn._base.errors import PolybnWarning as PolybnWarning
from polybn._base.errors import StoppedError as StoppedError
from polybn._constraints import Constraints as Constraints
from polybn._data.reading import read_data as read_data
from polybn._result import Result as Result
from polybn._result import load_result as load_result
from polybn._score_api import local_score as local_score
from polybn._score_api import local_scores as local_scores
from polybn._score_api import score_dag as score_dag
from polybn._scoring.scores import AIC as AIC
from polybn._scoring.scores import BIC as BIC
from polybn._scoring.scores import K2 as K2
from polybn._scoring.scores import BDeu as BDeu
from polybn._solve import solve as solve
from polybn._tables import LocalScores as LocalScores
from polybn._tables import read_scores as read_scores
from polybn._verify import Verification as Verification
from polybn._verify import verify as verify
