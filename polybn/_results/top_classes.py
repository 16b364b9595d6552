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
    """A sequence with one `Result` for each equivalence class, best first. Returned by `top_classes`.

    A result has the status "optimal" when its rank is proved: only the classes before it can score higher.

    Attributes:
        status: "optimal" if the whole list is proved, or else what ended the search.

    Examples:
        >>> top = polybn.top_classes(polybn.datasets.asia(1000)[0], k=2)
        >>> top[1].settings["rank"], top.bayes_factors[0]
        (2, 1.0)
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
        """For each class, the score of the best class minus its own, both without their log priors."""
        return tuple((self[0].score - self[0].log_prior) - (result.score - result.log_prior) for result in self)

    @property
    def bayes_factors(self) -> tuple[float, ...]:
        """For each class, how many times more likely the data are under the best class.

        This is exact for a marginal likelihood such as BDeu, and approximate for BIC.
        """
        return tuple(math.exp(log) if log < 709 else math.inf for log in self.log_bayes_factors)

    def __repr__(self) -> str:
        lines = [f"{'rank':>4}{'score':>18}{'Bayes factor':>14}  {'status':<14}changes from the first"]
        for rank, (result, factor) in enumerate(zip(self, self.bayes_factors, strict=True), 1):
            changes = list(_changes(self[0], result))
            more = f" and {len(changes) - _MAX_CHANGES} more" if len(changes) > _MAX_CHANGES else ""
            numbers = f"{rank:>4}{result.score:>18.6f}{factor:>14.4g}"
            lines.append(f"{numbers}  {result.status:<14}{', '.join(changes[:_MAX_CHANGES])}{more}".rstrip())
        if self.status != "optimal":
            lines.append(f"The search ended early ({self.status}), so the list is not proved.")
        return "\n".join(lines)


def _changes(first: Result, other: Result) -> Iterator[str]:
    """Describe each edge in which the CPDAG of `other` differs from that of `first`."""

    def edge_texts(result: Result) -> dict[frozenset[object], str]:
        network = network_of(result)
        names = network.variables
        undirected = {frozenset(e): "{} - {}".format(*sorted(e, key=names.index)) for e in network.undirected}
        return {frozenset(edge): "{} -> {}".format(*edge) for edge in network.edges} | undirected

    old, new = edge_texts(first), edge_texts(other)
    yield from (f"with {text}" for pair, text in new.items() if pair not in old)
    yield from (f"without {text}" for pair, text in old.items() if pair not in new)
    yield from (f"now {text}" for pair, text in new.items() if old.get(pair, text) != text)
