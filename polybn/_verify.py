"""Two independent proofs, side by side."""

from dataclasses import dataclass

from polybn._base.run import Run
from polybn._base.standing import ROUNDING, TOLERANCE
from polybn._constraints import Constraints
from polybn._data.coding import Data
from polybn._job import Job
from polybn._methods import Plan
from polybn._result import Result
from polybn._scoring.limits import MaxParents
from polybn._scoring.scores import Score
from polybn._tables import LocalScores, Names, ParentPrior, ScoreOptions, Types


@dataclass(frozen=True)
class Verification:
    """The results of both engines on one table. Their networks may differ, since equivalent networks tie."""

    dp: Result
    ilp: Result

    @property
    def agree(self) -> bool:
        """Whether both engines proved an optimum, and the same one."""
        return self._finished and not self._contradict

    @property
    def _finished(self) -> bool:
        return self.dp.status == self.ilp.status == "optimal"

    @property
    def _contradict(self) -> bool:
        """Whether one engine has a network that the other's bound rules out."""
        slack = TOLERANCE + ROUNDING * abs(self.dp.score)
        return max(self.dp.score, self.ilp.score) > min(self.dp.bound, self.ilp.bound) + slack

    def __str__(self) -> str:
        lines = [f"{'engine':<8}{'status':<14}{'score':>18}{'bound':>18}{'seconds':>10}"]
        for name, result in (("dp", self.dp), ("ilp", self.ilp)):
            numbers = f"{result.score:>18.6f}{result.bound:>18.6f}{result.times['search']:>10.2f}"
            lines.append(f"{name:<8}{result.status:<14}{numbers}")
        if self._contradict:
            return "\n".join([*lines, "The engines DIFFER. This is a bug in polybn: please report it with the table."])
        return "\n".join([*lines, "The engines agree." if self.agree else "Not verified: an engine did not finish."])


def verify(
    data: Data | LocalScores,
    *,
    score: str | Score | None = None,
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
    progress: bool | None = None,
    seed: int = 0,
) -> Verification:
    """Solve one table of local scores by DP and then by ILP. The options are those of `solve`.

    The two runs share the table and nothing else: no bound, no network, and not even the split into parts, which the
    ILP does without here. `time_limit` is for the whole call.
    """
    run = Run(time_limit=time_limit, memory_limit=memory_limit, threads=threads, seed=seed)
    job = Job(data, ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude), run)
    return Verification(*job.results([Plan("dp"), Plan("ilp", splitting=False)], progress))
