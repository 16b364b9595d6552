"""The prior on parent sets. It weights a set by its size or by its edges, and adds the log weight to the score."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, sizes
from polybn._core.errors import OptionError, unknown
from polybn._graph.network import VariableIndex, as_edges, as_names

ParentPrior = str | Mapping[Any, float] | Iterable[Sequence[Any]]
StatedPrior = str | tuple[tuple[Hashable, Hashable, float], ...]

PARENT_PRIORS = ("uniform", "size")


class Prior(NamedTuple):
    """The log weight of a parent set is the entry for its size plus the entries for its edges.

    Attributes:
        by_size: Indexed by the number of parents.
        by_edge: Indexed by [child, parent]. It is empty if no edge has a weight.
    """

    by_size: Floats
    by_edge: Floats

    @property
    def can_rise(self) -> bool:
        """Whether some parent set has more weight than one of its subsets."""
        return bool((np.diff(self.by_size) > 0).any() or (self.by_edge > 0).any())

    def of_family(self, child: int, parents: Sequence[int]) -> float:
        """Return the log weight of one family."""
        edges = math.fsum(self.by_edge[child, parent] for parent in parents) if self.by_edge.size else 0.0
        return float(self.by_size[len(parents)]) + edges

    def of_families(self, children: Ints, masks: Ints) -> Floats:
        """Return the log weights of many families, whose parents are given as bit masks."""
        logs: Floats = self.by_size[sizes(masks)]
        for parent in np.flatnonzero(self.by_edge.any(axis=0)).tolist():
            logs += np.where(masks[:, parent >> 6] >> (parent & 63) & 1, self.by_edge[children, parent], 0.0)
        return logs


def stated_prior(parent_prior: ParentPrior) -> StatedPrior:
    """Validate the option, and return it as a result records it: a name, or (parent, child, weight) triples."""
    if isinstance(parent_prior, str):
        if parent_prior not in PARENT_PRIORS:
            raise unknown("parent_prior", parent_prior, PARENT_PRIORS)
        return parent_prior
    if isinstance(parent_prior, Mapping):
        edges = as_edges("The keys of parent_prior", list(parent_prior))
        parent_prior = [(*edge, weight) for edge, weight in zip(edges, parent_prior.values(), strict=True)]
    weights: dict[tuple[Hashable, Hashable], float] = {}
    for triple in map(as_names, as_names(parent_prior)):
        if len(triple) != 3 or not all(isinstance(part, Hashable) for part in triple):
            raise OptionError("parent_prior must be 'uniform', 'size', or a mapping from (parent, child) to a weight.")
        parent, child, weight = triple
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 < float(weight) < math.inf:
            raise OptionError(
                f"The weight of {parent!r} -> {child!r} must be a positive number, not {weight!r}. It multiplies the "
                "prior of a network with that edge, so 1 is neutral. To rule an edge out, forbid it."
            )
        if parent == child:
            raise OptionError(f"The edge {parent!r} -> {child!r} in parent_prior is a loop. Remove it.")
        if weights.setdefault((parent, child), float(weight)) != weight:
            raise OptionError(f"The edge {parent!r} -> {child!r} has two weights in parent_prior. Give it one.")
    return tuple((*edge, weight) for edge, weight in weights.items()) or "uniform"


def log_prior(stated: StatedPrior, names: Sequence[Hashable]) -> Prior:
    """Turn the validated option into arrays for these variables."""
    if isinstance(stated, str):
        return Prior(size_prior(stated, len(names)), np.zeros((0, 0)))
    numbers, by_edge = VariableIndex(names), np.zeros((len(names), len(names)))
    for parent, child, weight in stated:
        by_edge[numbers[child], numbers[parent]] = math.log(weight)
    return Prior(np.zeros(len(names)), by_edge)


def size_prior(parent_prior: object, variables: int) -> Floats:
    """Return the log weight of a parent set of each size. Under "size", every number of parents is equally likely."""
    if parent_prior != "size":
        return np.zeros(variables)
    return np.array([0.0 - math.log(math.comb(variables - 1, size)) for size in range(variables)])
