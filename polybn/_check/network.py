"""The check that every answer passes. It works from the user's own constraints, with no code of the engines."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from polybn._core.errors import CheckError
from polybn._graph.constraints import Constraints

Parents = Mapping[Hashable, tuple[Hashable, ...]]


def check(
    parents: Parents,
    claimed: float,
    constraints: Constraints,
    limits: Mapping[Hashable, int],
    rescore: Callable[[Hashable, tuple[Hashable, ...]], float],
    types: Mapping[Hashable, str] | None = None,
) -> float:
    """Raise unless the network is acyclic, meets the constraints and has the claimed score. Return that score."""
    for fault in _faults(parents, constraints, limits, types or {}):
        raise _failure(fault)
    terms = [rescore(child, family) for child, family in parents.items()]
    score = math.fsum(terms)
    if not (math.isfinite(score) and abs(score - claimed) <= 1e-6 + 1e-10 * math.fsum(map(abs, terms))):
        raise _failure(f"its score is {score!r}, and {claimed!r} was claimed")
    return score


def _faults(
    parents: Parents, constraints: Constraints, limits: Mapping[Hashable, int], types: Mapping[Hashable, str]
) -> Iterator[str]:
    if set(parents) != set(limits):
        yield "it does not have the table's variables"
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        yield f"it has the cycle {error.args[1]}"
    yield from (f"{child!r} has too many parents" for child in parents if len(parents[child]) > limits[child])

    edges = {(parent, child) for child in parents for parent in parents[child]}
    layer = {name: position for position, names in enumerate(constraints.layers) for name in names}
    offenders = {
        "is required but absent": set(constraints.required) - edges,
        "is forbidden": edges & set(constraints.forbidden),
        "is not allowed": set() if constraints.allowed is None else edges - set(constraints.allowed),
        "enters a root": {edge for edge in edges if edge[1] in constraints.roots},
        "leaves a leaf": {edge for edge in edges if edge[0] in constraints.leaves},
        "goes against the layers": {edge for edge in edges if layer.get(edge[0], 0) > layer.get(edge[1], math.inf)},
        "leads from a continuous variable to a discrete one": {
            edge for edge in edges if (types.get(edge[0]), types.get(edge[1])) == ("continuous", "discrete")
        },
    }
    yield from (f"the edge {edge} {fault}" for fault, found in offenders.items() for edge in found)


def _failure(fault: str) -> CheckError:
    return CheckError(f"The network found fails the independent check: {fault}. This is a bug in polybn.")
