"""The public functions that compute scores."""

import math
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from polybn._core.errors import OptionError, emit
from polybn._data.encoding import Data
from polybn._graph.constraints import Constraints, VariableIndex, as_edges, as_names, find_cycle
from polybn._parent_sets.max_parents import MaxParents
from polybn._problem.local_scores import LocalScores, Names, ParentPrior, ScoreOptions, Types, make_scores, read_input
from polybn._problem.options import choose_score, prepare
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import stopped_early, supervise
from polybn._scores.base import ScoreOption
from polybn._scores.priors import log_prior, stated_prior
from polybn._scores.reference import family_score

if TYPE_CHECKING:
    import networkx as nx


def local_scores(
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
    prune: bool = True,
    time_limit: float | None = None,
    memory_limit: int | str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> LocalScores:
    """Score every variable's candidate parent sets. The options are those of `solve`.

    With `prune`, a set is left out unless it beats all its allowed subsets. That keeps a best network, and only that.
    """
    context = RunContext(time_limit=time_limit, memory_limit=memory_limit, threads=threads, executor=executor)
    options = ScoreOptions(score, max_parents, parent_prior, constraints, missing, types, columns, exclude)
    return _scores_of(data, options, prune, context, progress)


def _scores_of(
    data: Data | LocalScores, options: ScoreOptions, prune: bool, context: RunContext, progress: bool | None
) -> LocalScores:
    made: list[LocalScores] = []
    supervise(
        lambda: made.append(make_scores(read_input(data, options, context), options, context, prune=bool(prune))),
        context,
        progress,
    )
    if not made:
        raise stopped_early(context)
    return made[0]


def local_score(
    data: Data,
    child: Hashable,
    parents: Iterable[Hashable] = (),
    *,
    score: ScoreOption = None,
    parent_prior: ParentPrior = "uniform",
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
) -> float:
    """The score of one variable given its parents. The default is BIC. A family that cannot be fitted gets -inf."""
    options = ScoreOptions(score, None, parent_prior, None, missing, types, columns, exclude)
    return _total(data, {child: as_names(parents)}, False, options)


def score_dag(
    data: Data,
    dag: "nx.DiGraph[Any] | Iterable[tuple[Hashable, Hashable]]",
    *,
    score: ScoreOption = None,
    parent_prior: ParentPrior = "uniform",
    types: Types = None,
    missing: str = "error",
    columns: Names | None = None,
    exclude: Names = (),
) -> float:
    """The score of a network, given as a graph or as (parent, child) pairs. A column not in it has no parents."""
    import networkx as nx

    if isinstance(dag, nx.Graph) and not dag.is_directed():
        raise OptionError("The network must be a directed graph.")
    graph: nx.DiGraph[Any] = nx.DiGraph(dag if isinstance(dag, nx.Graph) else as_edges("dag", dag))
    if cycle := find_cycle(graph.edges):
        raise OptionError(f"The network has a cycle: {cycle}.")
    options = ScoreOptions(score, None, parent_prior, None, missing, types, columns, exclude)
    return _total(data, {node: tuple(graph.pred[node]) for node in graph}, True, options)


def _total(data: Data, families: Mapping[Hashable, tuple[Hashable, ...]], whole: bool, options: ScoreOptions) -> float:
    coded = prepare(data, options)
    score, numbers = choose_score(coded, options), VariableIndex(coded.names)
    prior = log_prior(stated_prior(options.parent_prior), coded.names)
    numbered: dict[int, list[int]] = {child: [] for child in range(len(numbers) if whole else 0)}
    for child, parents in families.items():
        numbered[numbers[child]] = sorted(numbers[parent] for parent in parents)
        if len({child, *parents}) <= len(parents):
            raise OptionError(f"The parents of {child!r} must be distinct, and other than itself.")
    for warning in coded.warnings:
        emit(warning)
    return math.fsum(
        family_score(coded, child, parents, score) + prior.of_family(child, parents)
        for child, parents in numbered.items()
    )
