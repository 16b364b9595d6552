"""`polybn.lp.relax`: the linear relaxation on real data, beside the true optimum."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import compress
from typing import Literal

from polybn._api.pipeline import Job
from polybn._api.unpruned import scores_under
from polybn._core.bitset import Ints, unpack
from polybn._core.errors import StoppedError, unknown
from polybn._core.public import public
from polybn._data.encoding import Data
from polybn._formats.result_json import Status
from polybn._graph.constraints import Constraints
from polybn._parent_sets.max_parents import MaxParents
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types, read_input
from polybn._results.result import Result
from polybn._runtime.context import RunContext
from polybn._scores.base import ScoreOption
from polybn._solver.search import METHODS, Plan, Search
from polybn.lp._ilp.cutting_planes import Step, cutting_planes
from polybn.lp._ilp.side_constraints import LinearConstraint, linear_rows, side_of
from polybn.lp._imsets import catalogue
from polybn.lp._imsets.inequality import Cluster, Inequality, as_inequality, as_list, made
from polybn.lp._imsets.vectors import Members, Number, Vector, characteristic_imset, standard_imset, trusted

_WHOLE = 1e-7


@public("polybn.lp")
@dataclass(frozen=True, repr=False)
class Round:
    """One solution of the LP: its value, its point in η, and the inequalities that were added to cut it off."""

    bound: float
    point: Vector
    cuts: tuple[Inequality, ...]

    def __repr__(self) -> str:
        return f"<Round: bound {self.bound:.6f}, {len(self.cuts)} cuts>"


@public("polybn.lp")
@dataclass(frozen=True, eq=False, repr=False)
class Relaxation:
    """What `relax` finds.

    Attributes:
        rounds: From the LP with no cuts to the last.
        status: "optimal" if the last point meets every inequality; else what ended the run. The bound holds anyway.
        best: The best network, found without your inequalities.
    """

    rounds: tuple[Round, ...]
    status: Status
    best: Result

    @property
    def bound(self) -> float:
        return self.rounds[-1].bound

    @property
    def gap(self) -> float:
        """The bound less the score of `best`. It is negative if your inequalities cut off the optimum."""
        return self.bound - self.best.score

    @property
    def family(self) -> Vector:
        """The last point, in η."""
        return self.rounds[-1].point

    @property
    def standard(self) -> Vector:
        return standard_imset(self.family)

    @property
    def characteristic(self) -> Vector:
        return characteristic_imset(self.family)

    def __repr__(self) -> str:
        return f"<Relaxation: {self.status}, bound {self.bound:.6f}, gap {self.gap:.6f}, {len(self.rounds)} rounds>"

    def __str__(self) -> str:
        lines = [f"{'round':>5}{'bound':>18}{'gap':>16}{'fractional':>12}{'cuts':>6}"]
        for number, each in enumerate(self.rounds):
            fractional = sum(weight != 1 for weight in each.point.values())
            gap = round(each.bound - self.best.score, 6) + 0.0
            lines.append(f"{number:>5}{each.bound:>18.6f}{gap:>16.6f}{fractional:>12}{len(each.cuts):>6}")
        if self.status != "optimal":
            lines.append(f"The cuts were stopped early ({self.status}).")
        proof = f"proved by {self.best.engine}" if self.best.engine else f"not proved best ({self.best.status})"
        return "\n".join([*lines, f"The best network scores {self.best.score:.6f}, {proof}."])


def relax(
    data: Data | LocalScores,
    *,
    inequalities: Iterable[Inequality | str] | Inequality | str = "cluster",
    method: Literal["auto", "dp", "ilp"] = "dp",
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
) -> Relaxation:
    """Solve the linear relaxation by cutting planes, and compare it with the optimum.

    Args:
        inequalities: Names of families, as in `polybn.lp.inequalities`, and inequalities of your own. Non-negativity
            and convexity always hold, and imply the equalities and the specific inequalities.
        method: How the optimum is found. The other options are those of `solve`.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    kinds = {entry for entry in as_list(inequalities) if catalogue.is_name(entry)}
    for kind in kinds.difference(catalogue.FAMILIES):
        raise unknown("family of inequalities", kind, catalogue.FAMILIES)
    own = [as_inequality(entry) for entry in as_list(inequalities) if not catalogue.is_name(entry)]
    context = RunContext(
        time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor, seed=seed
    )
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    job = _RelaxationJob(data, options, context, kinds, own)
    best = job.results([Plan(method)], progress)[0]
    if not (rounds := tuple(job.rounds)):
        raise StoppedError("The run was stopped before the first LP was solved.", context.stop_reason == "interrupted")
    return Relaxation(rounds, best.status if rounds[-1].cuts else "optimal", best)


class _RelaxationJob(Job):
    def __init__(
        self,
        data: Data | LocalScores,
        options: ScoreOptions,
        context: RunContext,
        kinds: set[str],
        own: Sequence[Inequality],
    ) -> None:
        super().__init__(data, options, context)
        self.kinds, self.own = kinds, own
        self.rounds: list[Round] = []

    def _work(self, plans: list[Plan]) -> None:
        context, self.source = self.context, read_input(self.data, self.options, self.context)
        # In every named family a subset weighs no more than its superset, so pruning does not move their bounds.
        self.scores, rows = scores_under(self.source, self.own, self.options, context)
        table, names = self.scores._table, self.scores.variables
        if "non-specific" in self.kinds:
            rows += linear_rows(catalogue.inequalities("non-specific", names), names)
        self.searches = [Search(table, names, plans[0])]
        with context.stage("cutting planes"):
            for step in cutting_planes(table, self.kinds, side_of(rows, table, context), context):
                self.rounds.append(self._round(step, rows))
        with context.stage(plans[0].label):
            self.searches[0].finish(context)

    def _describe(self) -> str:
        return f"bound {self.rounds[-1].bound:.3f}" if self.rounds and self.rounds[-1].cuts else super()._describe()

    def _round(self, step: Step, pool: list[LinearConstraint]) -> Round:
        table, names = self.scores._table, self.scores.variables

        def named(masks: Ints) -> list[Members]:
            return [frozenset(compress(names, flags)) for flags in unpack(masks, len(names))]

        children = [names[child] for child in table.children()[step.families]]
        weights: list[Number] = [1.0 if weight > 1 - _WHOLE else weight for weight in step.weights.tolist()]
        keys = zip(children, named(table.masks[step.families]), strict=True)
        cuts = [pool[row].inequality for row in step.from_pool]
        for members, rank in zip(named(step.rows.sets), step.rows.ranks.tolist(), strict=True):
            if 1 < rank == len(members) - 1:
                cuts.append(made({members: 1}, "<=", 1, "characteristic", names))
            else:
                cuts.append(Cluster(members, k=rank, variables=names))
        return Round(step.bound, trusted(dict(zip(keys, weights, strict=True)), "family", names), tuple(cuts))
