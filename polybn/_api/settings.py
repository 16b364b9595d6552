"""The options of a run as they were applied, which every kind of result records."""

from typing import Any

from polybn._problem.local_scores import LocalScores, ScoreOptions
from polybn._runtime.context import RunContext


def settings_of(scores: LocalScores, options: ScoreOptions, context: RunContext) -> dict[str, Any]:
    limits = [None if limit == len(scores.variables) - 1 else limit for limit in scores._limits.tolist()]
    return {
        "score": None if scores._score is None else str(scores._score),
        "max_parents": limits[0] if len(set(limits)) == 1 else dict(zip(scores.variables, limits, strict=True)),
        "parent_prior": scores._parent_prior,
        "constraints": scores._constraints,
        "missing": options.missing,
        "time_limit": context.time_limit,
        "memory_limit": context.memory_limit,
        "threads": context.threads,
        "seed": context.seed,
    }
