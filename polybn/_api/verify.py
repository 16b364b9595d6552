"""`verify`."""

from typing import Unpack

from polybn._api.keywords import (
    SearchKeywords,
    split_options,
    takes_options,
)
from polybn._api.pipeline import search_by_plans
from polybn._data.encoding import Data
from polybn._problem.local_scores import LocalScores
from polybn._results.verification import Verification
from polybn._solver.base import Plan


@takes_options
def verify(data: Data | LocalScores, *, imset: bool = False, **options: Unpack[SearchKeywords]) -> Verification:
    """Find the optimum twice, by the DP and then by the ILP, and compare the two proofs.

    The two runs share the local scores and nothing else: no bound, no network, and not the split into strong
    components, which the ILP does without here.

    Args:
        data: Data or local scores, as for `solve`.
        imset: Add a third proof, by the ILP in the imset formulation.
        **options: The options of `solve` from `score` on, except `inequalities`. `time_limit` is for the whole call.

    Returns:
        A `Verification`. Its `agree` is True if every run proved the same optimal score.

    Raises:
        PolybnError: As for `solve`.

    Examples:
        >>> data, _ = polybn.datasets.asia(1000)
        >>> polybn.verify(data, score="bdeu").agree
        True
    """
    problem_options, context = split_options(data, options)
    plans = [Plan("dp"), Plan("ilp", split_components=False)]
    if imset:
        plans.append(Plan("ilp", split_components=False, formulation="imset"))
    return Verification(*search_by_plans(data, problem_options, plans, context))
