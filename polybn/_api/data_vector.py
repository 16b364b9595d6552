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

from polybn._api.keywords import DataKeywords, split_options, takes_options
from polybn._core.errors import DataError, OptionError, emit, listed
from polybn._core.public import public
from polybn._data.dataset import Dataset
from polybn._data.encoding import Data
from polybn._graph.network import VariableIndex
from polybn._problem.inputs import choose_score, read_input
from polybn._problem.problem import Problem
from polybn._scores.base import Score
from polybn._scores.reference import family_score
from polybn.lp._imsets.spaces import Members, as_members, subsets
from polybn.lp._imsets.vectors import Network, characteristic_imset


@public("polybn.lp")
class DataVector:
    """The coefficients of a score, which is both s - ⟨t, u⟩ and empty + ⟨r, c⟩. Returned by `data_vector`.

    Each coefficient is computed when it is read, so there is no limit on the number of variables.

    Attributes:
        variables: The names of the variables.
        t: The coefficient of each set in the form in u. It is 0 for a set of fewer than two variables.
        r: The coefficient of each set of two or more variables in the form in c.
        empty: The score of the graph without edges.

    Examples:
        The coefficient of a pair is the gain from that edge alone.

        >>> vector = polybn.lp.data_vector(polybn.datasets.asia(1000)[0])
        >>> vector.r["smoke", "bronc"] > 0
        True
    """

    def __init__(self, data: Dataset, score: Score) -> None:
        self.variables, self._numbers = data.names, VariableIndex(data.names)
        self._family = cache(lambda child, parents: family_score(data, child, list(parents), score))
        self._data, self._score = data, score
        self.empty = math.fsum(self._family(child, ()) for child in range(len(self.variables)))
        self.t: Mapping[Members, float] = _BySet(self.variables, 0, self._t)
        self.r: Mapping[Members, float] = _BySet(self.variables, 2, cache(self._r))

    @property
    def s(self) -> float:
        """The score of a complete graph."""
        return self.empty + self._t(frozenset(self.variables))

    def score(self, point: Network) -> float:
        """Evaluate the score as empty + ⟨r, c⟩. With many variables, that is more accurate than the form in u.

        Args:
            point: A DAG, a result, a list of (parent, child) pairs, or a `Vector` in any space.

        Returns:
            The score of the DAG, or the value of the affine function at a fractional point.

        Raises:
            OptionError: The point has an unknown variable, or is a graph with a cycle.
            DataError: There are too few rows to score one of its sets.

        Examples:
            >>> data, truth = polybn.datasets.asia(1000)
            >>> abs(polybn.lp.data_vector(data).score(truth) - polybn.score_dag(data, truth)) < 1e-6
            True
        """
        return self.empty + math.fsum(self.r[key] * value for key, value in characteristic_imset(point).items())

    def __repr__(self) -> str:
        return f"<DataVector: {self._score}, {len(self.variables)} variables>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data and the score, and not the coefficients that were computed so far."""
        return DataVector, (self._data, self._score)

    def _t(self, members: Members) -> float:
        order = tuple(sorted(self._numbers[name] for name in members))
        total = math.fsum(self._family(v, order[:place]) - self._family(v, ()) for place, v in enumerate(order))
        if not math.isfinite(total):
            raise DataError(f"There are too few rows to score a complete graph on {listed(sorted(members, key=str))}.")
        return total

    def _r(self, members: Members) -> float:
        return math.fsum((-1) ** len(members - part) * self._t(part) for part in subsets(members, 2))


class _BySet(Mapping[Members, float]):
    """A mapping from the sets of at least `min_size` names, whose values are computed when they are read."""

    def __init__(self, names: tuple[Hashable, ...], min_size: int, value: Callable[[Members], float]) -> None:
        self._names, self._min_size, self._value = names, min_size, value

    def __getitem__(self, key: Any) -> float:
        if len(members := as_members(key)) < self._min_size:
            raise KeyError(key)
        return self._value(members)

    def __iter__(self) -> Iterator[Members]:
        sizes = range(self._min_size, len(self._names) + 1)
        return (frozenset(members) for size in sizes for members in combinations(self._names, size))

    def __len__(self) -> int:
        return sum(math.comb(len(self._names), size) for size in range(self._min_size, len(self._names) + 1))

    def __repr__(self) -> str:
        return (
            repr(dict(self)) if len(self._names) <= 5 else f"<A mapping from the sets of {len(self._names)} variables>"
        )


@takes_options
def data_vector(data: Data, **options: Unpack[DataKeywords]) -> DataVector:
    """Express a score-equivalent score as an affine function of the imsets u and c.

    Args:
        data: Data as for `solve`, with all columns discrete or all continuous.
        **options: `score` and the data options of `solve`.

    Returns:
        A `DataVector`, whose coefficients are computed when they are read.

    Raises:
        OptionError: The score is not score equivalent, the columns have mixed types, or `data` is local scores.
        DataError: As for `solve`.

    Examples:
        >>> data, _ = polybn.datasets.asia(1000)
        >>> polybn.lp.data_vector(data, score="bic")
        <DataVector: bic, 8 variables>
    """
    problem_options, context = split_options(data, options)
    source = read_input(data, problem_options, context)
    if isinstance(source, Problem):
        raise OptionError("data_vector needs the data, not a table of local scores.")
    chosen = choose_score(source, problem_options)
    if source.intervened is not None:
        raise OptionError("With interventions, equivalent DAGs can differ in score, so there is no data vector.")
    if not chosen.is_score_equivalent:
        raise OptionError(
            f"The score {chosen} is not score equivalent, so it is not a function of the imset. Use one that is, such "
            "as bic or bdeu."
        )
    if len(set(source.types)) > 1:
        raise OptionError(
            "A score of mixed data is not defined for every DAG, so it has no data vector. Use columns of one type."
        )
    for warning in context.warnings:
        emit(warning)
    return DataVector(source, chosen)
