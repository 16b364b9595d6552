"""`TopClasses`: the best few equivalence classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from polybn._core.public import public
from polybn._formats.result_json import Status
from polybn._graph.network import network_of
from polybn._results.result import Result

_MAX_CHANGES = 4


@public("polybn")
@dataclass(frozen=True, eq=False)
class TopClasses(Sequence[Result]):
    """A result for each class, best first. One is "optimal" when no class that is not before it scores higher.

    Attributes:
        status: "optimal" if the whole list is proved; else what ended the search.
    """

    _results: tuple[Result, ...]
    status: Status

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def log_bayes_factors(self) -> tuple[float, ...]:
        """Of the best class against each: the difference of their scores, without their log priors."""
        return tuple((self[0].score - self[0].log_prior) - (result.score - result.log_prior) for result in self)

    @property
    def bayes_factors(self) -> tuple[float, ...]:
        """How many times as likely the data are under the best class. Exact for a marginal likelihood such as BDeu,
        and approximate for BIC."""
        return tuple(math.exp(log) if log < 709 else math.inf for log in self.log_bayes_factors)

    def __repr__(self) -> str:
        lines = [f"{'rank':>4}{'score':>18}{'Bayes factor':>14}  {'status':<14}changes from the first"]
        for rank, (result, factor) in enumerate(zip(self, self.bayes_factors, strict=True), 1):
            changes = list(_changes(self[0], result))
            more = f" and {len(changes) - _MAX_CHANGES} more" * (len(changes) > _MAX_CHANGES)
            numbers = f"{rank:>4}{result.score:>18.6f}{factor:>14.4g}"
            lines.append(f"{numbers}  {result.status:<14}{', '.join(changes[:_MAX_CHANGES])}{more}".rstrip())
        ending = [f"The search ended early ({self.status}), so the list is not proved."] * (self.status != "optimal")
        return "\n".join(lines + ending)


def _changes(first: Result, other: Result) -> Iterator[str]:
    def marks(result: Result) -> dict[frozenset[object], str]:
        network = network_of(result)
        names = network.variables
        lines = {frozenset(e): "{} - {}".format(*sorted(e, key=names.index)) for e in network.undirected}
        return {frozenset(edge): "{} -> {}".format(*edge) for edge in network.edges} | lines

    old, new = marks(first), marks(other)
    yield from (f"with {mark}" for pair, mark in new.items() if pair not in old)
    yield from (f"without {mark}" for pair, mark in old.items() if pair not in new)
    yield from (f"now {mark}" for pair, mark in new.items() if old.get(pair, mark) != mark)
