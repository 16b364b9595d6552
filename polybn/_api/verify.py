"""Two independent proofs, side by side."""

from concurrent.futures import Executor
from dataclasses import dataclass

from polybn._api.pipeline import Job
from polybn._core.public import public
from polybn._core.search_state import ROUNDING, TOLERANCE
from polybn._data.encoding import Data
from polybn._graph.constraints import Constraints
from polybn._parent_sets.max_parents import MaxParents
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types
from polybn._results.result import Result
from polybn._results.verification import VerificationOutputs
from polybn._runtime.context import RunContext
from polybn._scores.base import ScoreOption
from polybn._solver.search import Plan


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


def verify(
    data: Data | LocalScores,
    *,
    imset: bool = False,
    score: ScoreOption = None,
    max_parents: MaxParents = "auto",
    parent_prior: ParentPrior = "uniform",
    constraints: Constraints | None = None,
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    seed: int = 0,
) -> Verification:
    """Solve one table of local scores by DP and then by ILP. The options are those of `solve`.

    The two runs share the table and nothing else: no bound, no network, and not even the split into parts, which the
    ILP does without here. `time_limit` is for the whole call. With `imset`, a third run uses the imset formulation.
    """
    context = RunContext(
        time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor, seed=seed
    )
    job = Job(
        data, ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude), context
    )
    plans = [Plan("dp"), Plan("ilp", splitting=False)] + [Plan("ilp", False, "imset")] * bool(imset)
    return Verification(*job.results(plans, progress))
