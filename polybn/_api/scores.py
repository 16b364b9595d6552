"""`local_scores`, `local_score` and `score_dag`."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from polybn._api.keywords import (
    ScoreKeywords,
    ScoringKeywords,
    split_options,
    takes_options,
)
from polybn._core.errors import OptionError, emit
from polybn._data.encoding import Data
from polybn._graph.network import VariableIndex, as_edges, as_names, find_cycle
from polybn._problem.build import prepare, warn_about_best_families
from polybn._problem.inputs import choose_score, completed, make_dataset
from polybn._problem.local_scores import LocalScores, view_of
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import run_to_end
from polybn._scores.priors import log_prior, stated_prior
from polybn._scores.reference import family_score

if TYPE_CHECKING:
    import networkx as nx


@takes_options
def local_scores(data: Data | LocalScores, *, prune: bool = True, **options: Unpack[ScoringKeywords]) -> LocalScores:
    """Score all candidate parent sets of all variables.

    Args:
        data: Data as for `solve`, or local scores to which further constraints, limits or a prior are applied.
        prune: Keep a parent set only if it scores higher than all its allowed subsets. That keeps an optimal network,
            but `posterior` and `top_classes` need the others too.
        **options: The options of `solve` from `score` on, except `inequalities` and `seed`.

    Returns:
        A `LocalScores`. It can be solved many times without scoring again, or written as a .jkl file.

    Raises:
        DataError: The data cannot be read, or a column does not suit the score.
        OptionError: An option is invalid, or there are too many parent sets.
        ConstraintError: No acyclic network meets the constraints.
        MemoryLimitError: The parent sets do not fit in memory.
        StoppedError: The time limit or Ctrl-C came first.

    Examples:
        >>> data, _ = polybn.datasets.asia(1000)
        >>> scores = polybn.local_scores(data, score="bdeu", max_parents=3)
        >>> polybn.solve(scores).status
        'optimal'
    """
    problem_options, context = split_options(data, options)
    return view_of(
        run_to_end(
            lambda: warn_about_best_families(prepare(data, problem_options, context, prune=bool(prune)), context),
            context,
        )
    )


@takes_options
def local_score(
    data: Data, child: Hashable, parents: Iterable[Hashable] = (), **options: Unpack[ScoreKeywords]
) -> float:
    """Score one variable given its parents.

    Args:
        data: Data as for `solve`.
        child: The variable.
        parents: Its parents.
        **options: `score`, `parent_prior`, and the options of `solve` from `types` to `interventions`.

    Returns:
        The score in nats, including the log prior. It is -inf if the rows are too few to fit the family.

    Raises:
        DataError: The data cannot be read, or a column does not suit the score.
        OptionError: A name is unknown or repeated, or the score does not allow these parents.

    Examples:
        >>> data, _ = polybn.datasets.asia(1000)
        >>> polybn.local_score(data, "bronc", ["smoke"]) > polybn.local_score(data, "bronc")
        True
    """
    return _total_score(data, {child: as_names(parents)}, ProblemOptions(**options), all_columns=False)


@takes_options
def score_dag(
    data: Data, dag: "nx.DiGraph[Any] | Iterable[tuple[Hashable, Hashable]]", **options: Unpack[ScoreKeywords]
) -> float:
    """Score a whole network.

    Args:
        data: Data as for `solve`.
        dag: A networkx graph, or (parent, child) pairs. A column that is not in it has no parents.
        **options: `score`, `parent_prior`, and the options of `solve` from `types` to `interventions`.

    Returns:
        The sum of the local scores of all columns, in nats, including the log prior.

    Raises:
        DataError: The data cannot be read, or a column does not suit the score.
        OptionError: The graph is undirected, has a cycle or an unknown name, or the score does not allow an edge.

    Examples:
        >>> data, truth = polybn.datasets.asia(1000)
        >>> polybn.score_dag(data, truth) <= polybn.solve(data).score
        True
    """
    import networkx as nx

    if isinstance(dag, nx.Graph) and not dag.is_directed():
        raise OptionError("The network must be a directed graph.")
    graph: nx.DiGraph[Any] = nx.DiGraph(dag if isinstance(dag, nx.Graph) else as_edges("dag", dag))
    if cycle := find_cycle(graph.edges):
        raise OptionError(f"The network has a cycle: {cycle}.")
    families = {node: tuple(graph.pred[node]) for node in graph}
    return _total_score(data, families, ProblemOptions(**options), all_columns=True)


def _total_score(
    data: Data, families: Mapping[Hashable, tuple[Hashable, ...]], options: ProblemOptions, *, all_columns: bool
) -> float:
    """Add up the scores of some families. With `all_columns`, every other column counts with no parents."""
    dataset = completed(make_dataset(data, options), options, RunContext())
    score, index = choose_score(dataset, options), VariableIndex(dataset.names)
    prior = log_prior(stated_prior(options.parent_prior), dataset.names)
    numbered: dict[int, list[int]] = {child: [] for child in range(len(index))} if all_columns else {}
    for child, parents in families.items():
        numbered[index[child]] = sorted(index[parent] for parent in parents)
        if len({child, *parents}) <= len(parents):
            raise OptionError(f"The parents of {child!r} must be distinct, and other than itself.")
    for warning in (*dataset.warnings, *score.warnings_about_families(dataset, numbered)):
        emit(warning)
    return math.fsum(
        family_score(dataset, child, parents, score) + prior.of_family(child, parents)
        for child, parents in numbered.items()
    )
