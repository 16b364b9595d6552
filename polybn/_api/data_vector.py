"""`polybn.lp.data_vector`: a score as an affine function of the imsets.

A score-equivalent score of a family is F(parents ∪ child) - F(parents), where F(T) is the score of any complete graph
on T. With t(T) = F(T) - Σ_{i ∈ T} F(i), and r its Möbius inverse,

    score(G) = F(N) - ⟨t, u_G⟩ = score(empty graph) + ⟨r, c_G⟩.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import Any, Unpack

from polybn._api.keywords import (
    DataKeywords,
    split_options,
    takes_options,
)
from polybn._core.errors import DataError, OptionError, emit, listed
from polybn._core.public import public
from polybn._data.encoding import Data, Dataset
from polybn._graph.network import VariableIndex
from polybn._problem.inputs import choose_score, read_input
from polybn._problem.problem import Problem
from polybn._scores.base import Score
from polybn._scores.reference import family_score
from polybn.lp._imsets.vectors import Members, Network, as_members, characteristic_imset, subsets


@public("polybn.lp")
class DataVector:
    """The coefficients of a score. Each is computed when it is asked for, so any number of variables will do.

    Attributes:
        variables: The names.
        t: By set, the coefficients in s - ⟨t, u⟩. Those of the sets of fewer than two variables are 0.
        r: By set of two or more, the coefficients in empty + ⟨r, c⟩.
        empty: The score of the graph without edges.
    """

    def __init__(self, data: Dataset, score: Score) -> None:
        self.variables, self._numbers = data.names, VariableIndex(data.names)
        self._family = cache(lambda child, parents: family_score(data, child, list(parents), score))
        self._name = str(score)
        self.empty = math.fsum(self._family(child, ()) for child in range(len(self.variables)))
        self.t: Mapping[Members, float] = _BySet(self.variables, 0, self._t)
        self.r: Mapping[Members, float] = _BySet(self.variables, 2, cache(self._r))

    @property
    def s(self) -> float:
        """The score of a complete graph."""
        return self.empty + self._t(frozenset(self.variables))

    def score(self, point: Network) -> float:
        """Of a DAG or of any point, by the form in c. The form in u cancels badly when there are many variables."""
        return self.empty + math.fsum(self.r[key] * value for key, value in characteristic_imset(point).items())

    def __repr__(self) -> str:
        return f"<DataVector: {self._name}, {len(self.variables)} variables>"

    def _t(self, members: Members) -> float:
        order = tuple(sorted(self._numbers[name] for name in members))
        total = math.fsum(self._family(v, order[:place]) - self._family(v, ()) for place, v in enumerate(order))
        if not math.isfinite(total):
            raise DataError(f"The data are too few to score a complete graph on {listed(sorted(members, key=str))}.")
        return total

    def _r(self, members: Members) -> float:
        return math.fsum((-1) ** len(members - part) * self._t(part) for part in subsets(members, 2))


class _BySet(Mapping[Members, float]):
    def __init__(self, names: tuple[Hashable, ...], least: int, value: Callable[[Members], float]) -> None:
        self._names, self._least, self._value = names, least, value

    def __getitem__(self, key: Any) -> float:
        if len(members := as_members(key)) < self._least:
            raise KeyError(key)
        return self._value(members)

    def __iter__(self) -> Iterator[Members]:
        sizes = range(self._least, len(self._names) + 1)
        return (frozenset(members) for size in sizes for members in combinations(self._names, size))

    def __len__(self) -> int:
        return sum(math.comb(len(self._names), size) for size in range(self._least, len(self._names) + 1))

    def __repr__(self) -> str:
        return (
            repr(dict(self)) if len(self._names) <= 5 else f"<A mapping from the sets of {len(self._names)} variables>"
        )


@takes_options
def data_vector(data: Data, **options: Unpack[DataKeywords]) -> DataVector:
    """A score-equivalent score as an affine function of u and of c. The options are those of `solve`."""
    problem_options, context = split_options(data, options)
    source = read_input(data, problem_options, context)
    if isinstance(source, Problem):
        raise OptionError("The data vector needs the data, and this is a table of local scores.")
    chosen = choose_score(source, problem_options)
    if not chosen.is_score_equivalent:
        raise OptionError(
            f"The score {chosen} is not score equivalent, so it is not a function of the imset. Use one that is, such "
            "as bic or bdeu."
        )
    if len(set(source.types)) > 1:
        raise OptionError("A score of mixed data is not defined for every DAG, so it has no data vector.")
    for warning in context.warnings:
        emit(warning)
    return DataVector(source, chosen)
