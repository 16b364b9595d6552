"""`verify`."""

from dataclasses import dataclass
from typing import Unpack

from polybn._api.keywords import (
    SearchKeywords,
    split_options,
    takes_options,
)
from polybn._api.pipeline import search_by_plans
from polybn._core.public import public
from polybn._core.search_state import ROUNDING, TOLERANCE
from polybn._data.encoding import Data
from polybn._problem.local_scores import LocalScores
from polybn._results.result import Result
from polybn._results.verification import VerificationOutputs
from polybn._solver.engines import Plan


@public("polybn")
@dataclass(frozen=True)
class Verification(VerificationOutputs):
    """The results of both engines on one table. Their networks may differ, since equivalent networks tie.

    `imset` is the ILP's result in the imset formulation, if that was asked for.
    """

    dp: Result
    ilp: Result
    imset: Result | None = None

    @property
    def agree(self) -> bool:
        """Whether every run proved an optimum, and the same one."""
        return self._finished and not self._contradict

    @property
    def _results(self) -> dict[str, Result]:
        return {"dp": self.dp, "ilp": self.ilp} | ({"imset": self.imset} if self.imset else {})

    @property
    def _finished(self) -> bool:
        return all(result.status == "optimal" for result in self._results.values())

    @property
    def _contradict(self) -> bool:
        """Whether one engine has a network that another's bound rules out."""
        slack, results = TOLERANCE + ROUNDING * abs(self.dp.score), self._results.values()
        return max(result.score for result in results) > min(result.bound for result in results) + slack

    def __str__(self) -> str:
        lines = [f"{'engine':<8}{'status':<14}{'score':>18}{'bound':>18}{'seconds':>10}"]
        for name, result in self._results.items():
            numbers = f"{result.score:>18.6f}{result.bound:>18.6f}{result.times['search']:>10.2f}"
            lines.append(f"{name:<8}{result.status:<14}{numbers}")
        if self._contradict:
            return "\n".join([*lines, "The engines DIFFER. This is a bug in polybn: please report it with the table."])
        return "\n".join([*lines, "The engines agree." if self.agree else "Not verified: an engine did not finish."])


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
