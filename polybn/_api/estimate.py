"""What a job would take, with nothing scored and nothing solved."""

import json
import math
import textwrap
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import pandas as pd

from polybn._core.public import public
from polybn._core.units import format_bytes, format_seconds
from polybn._data.encoding import Data
from polybn._graph.constraints import Constraints, combined
from polybn._parent_sets.distributed import scoring_work
from polybn._parent_sets.max_parents import MaxParents
from polybn._posterior.factorization import (
    BYTES_PER_FAMILY,
    Factorization,
    budget_of,
    components,
    independent_parts,
    outline_of,
)
from polybn._posterior.order_prior import PredecessorPrior
from polybn._problem.build import make_request
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types, make_scores, read_input
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise
from polybn._scores.base import ScoreOption
from polybn.dp._dense.maximize import full_budget
from polybn.dp._dense.pairwise import Budget

_MAX_KEPT = 10**6  # the families that pruning is taken to leave at most
_ILP_BYTES_PER_FAMILY = 2000
_COLUMNS = ("memory", "pieces", "seconds", "feasible")
_NOTES = (
    "Times are rough, within a few times either way. Scoring and dp are for the worst case, in which no bound helps: "
    "solve is mostly far quicker, also where the full DP is out of reach. The time of ilp cannot be foreseen, and that "
    "of mcmc is yours to choose."
)


@public("polybn")
@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The size of a job.

    Attributes:
        variables: How many there are.
        max_parents: The largest parent limit that applies.
        families: The parent sets within the limits and constraints, before any pruning.
        methods: A row for each of "scoring", "dp", "ilp", "orders", "dags" and "mcmc". Its columns are `memory` (bytes
            for one piece), `pieces`, `seconds` (rough; NaN if unknown), and `feasible`: whether it would be started.
    """

    variables: int
    max_parents: int
    families: int
    methods: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Estimate: {self.families:,} families of {self.variables} variables>"

    def __str__(self) -> str:
        lines = [
            f"{self.families:,} families of {self.variables} variables with at most {self.max_parents} parents",
            "",
        ]
        lines.append(f"  {'':<10}{'memory':>12}{'pieces':>12}{'time':>18}")
        for name, row in self.methods.iterrows():
            time = "" if math.isnan(row["seconds"]) else format_seconds(row["seconds"])
            numbers = f"{format_bytes(int(row['memory'])):>12}{row['pieces']:>12,}{time:>18}"
            lines.append(f"  {name!s:<10}{numbers}{'' if row['feasible'] else '  out of reach'}".rstrip())
        return "\n".join([*lines, "", textwrap.fill(_NOTES, 100)])

    def to_json(self) -> str:
        """All of it, with null for a time that is unknown."""
        return json.dumps({**vars(self), "methods": json.loads(self.methods.to_json(orient="index"))})


def estimate(
    data: Data | LocalScores,
    *,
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
) -> Estimate:
    """The families, memory and rough time that each method would need. The options are those of `solve`."""
    planned = RunContext(time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor)
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    context, made = RunContext(), list[Estimate]()
    if not supervise(
        lambda: made.append(_estimate(read_input(data, options, context), options, planned, context)), context, False
    ):
        raise stopped_early(context)
    return made[0]


def _estimate(source: Any, options: ScoreOptions, planned: RunContext, context: RunContext) -> Estimate:
    if isinstance(source, LocalScores):
        scores = make_scores(source, options, context)
        outline, work = outline_of(scores, scores._constraints), 0.0
    else:
        request = make_request(source, options, prune=False)
        outline, work = outline_of(request, combined(Constraints(), options.constraints)), scoring_work(request)
    variables, workers = len(outline.limits), planned.workers
    kept, table = min(outline.families, _MAX_KEPT), BYTES_PER_FAMILY * outline.families
    seconds = work / (min(workers.slots, variables) * workers.threads)
    cycles = [len(members) for members in components(outline.allowed, "strong") if len(members) > 1]
    rows = {
        "scoring": (BYTES_PER_FAMILY * kept, 1, seconds, True),
        "dp": _row([full_budget(size, kept * size // variables, planned) for size in cycles], 0, planned),
        "ilp": (_ILP_BYTES_PER_FAMILY * kept, 1, math.nan, True),
        **{over: _row(_sum_budgets(outline, over, planned), table, planned) for over in ("orders", "dags")},
        "mcmc": (table, 1, math.nan, table <= planned.memory_limit),
    }
    methods = pd.DataFrame.from_dict({k: (float(min(m, 2**1000)), *rest) for k, (m, *rest) in rows.items()}, "index")
    return Estimate(variables, int(outline.limits.max()), outline.families, methods.set_axis(list(_COLUMNS), axis=1))


def _sum_budgets(outline: Factorization, over: str, context: RunContext) -> list[Budget]:
    places = PredecessorPrior(None, tuple(range(len(outline.limits))))
    parts = independent_parts(outline, over, places)
    return [budget_of(outline, members, over, places, context) for members in parts if len(members) > 1]


def _row(budgets: list[Budget], least_memory: int, context: RunContext) -> tuple[int, int, float, bool]:
    """The parts of a job run one after another. One that no split makes fit is shown whole."""
    memory = max([least_memory, *((each.cost if each.fits else each.whole).memory for each in budgets)])
    pieces = max([1, *(each.split.pieces for each in budgets if each.fits)])
    seconds = sum(each.seconds if each.fits else each.whole.work / context.workers.threads for each in budgets)
    feasible = least_memory <= context.memory_limit and all(
        b.fits and context.allows_duration(b.seconds) for b in budgets
    )
    return memory, pieces, float(seconds), feasible
