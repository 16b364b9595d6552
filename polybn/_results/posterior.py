"""A posterior over networks, and the questions that it answers."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.bitset import Flags, Floats, Ints, unpack
from polybn._core.errors import OptionError, whole_number
from polybn._core.public import public
from polybn._data.encoding import Data, Dataset, as_frame
from polybn._graph.constraints import VariableIndex
from polybn._posterior.exact import Exact
from polybn._posterior.features import Edges, edge_chances, meeting, pair_feature
from polybn._posterior.mcmc.chains import Chains
from polybn._posterior.mcmc.diagnostics import convergence_diagnostics
from polybn._posterior.predictive import coded_rows, predictor
from polybn._problem.problem import Problem
from polybn._results import summary
from polybn._results.posterior_outputs import PosteriorOutputs
from polybn._runtime.context import RunContext
from polybn._runtime.supervise import run_to_end

if TYPE_CHECKING:
    import networkx as nx

Outcome = TypeVar("Outcome")


class Average(NamedTuple):
    """A mean over sampled networks. Both are numbers, or both data frames over pairs of variables."""

    mean: Any
    standard_error: Any


@public("polybn")
@dataclass(frozen=True, eq=False, repr=False)
class Posterior(PosteriorOutputs):
    """The probabilities of networks, given the data. Methods that sum again do so with the same limits and executor.

    Attributes:
        over: "orders" or "dags": which prior was used.
        settings: The options as they were applied.
        times: The seconds of each stage.
        warnings: The doubts raised during the run.
    """

    _engine: Exact | Chains
    _problem: Problem
    _data: Dataset | None
    _context: RunContext
    _progress: bool | None
    over: str
    settings: dict[str, Any]
    times: dict[str, float]
    warnings: tuple[str, ...]

    @cached_property
    def edges(self) -> pd.DataFrame:
        """P(row → column)."""
        return self._by_pair(edge_chances(self._problem.table, self._engine.shares))

    @cached_property
    def adjacencies(self) -> pd.DataFrame:
        """The probability of an edge between row and column, in either direction."""
        return self._by_pair((self.edges.to_numpy() + self.edges.to_numpy().T).clip(0, 1))

    @property
    def exact(self) -> bool:
        """False for MCMC, whose figures are all approximate."""
        return isinstance(self._engine, Exact)

    @property
    def log_evidence(self) -> float | None:
        """ln P(data), with the prior normalised over the networks that the settings allow. MCMC gives None."""
        return self._engine.log_evidence if isinstance(self._engine, Exact) else None

    @property
    def r_hat(self) -> float | None:
        """For MCMC, the largest split R-hat among the score and the uncertain edges. It should be below 1.05."""
        return self._engine.r_hat if isinstance(self._engine, Chains) else None

    @property
    def effective_draws(self) -> float | None:
        """For MCMC, the smallest effective sample size among the score and the uncertain edges."""
        return self._engine.effective_draws if isinstance(self._engine, Chains) else None

    @property
    def types(self) -> dict[Hashable, str]:
        """Each variable's type. Empty when the input was a score file."""
        return dict(zip(self._problem.names, self._problem.types, strict=False))

    def parent_sets(self, child: Hashable) -> dict[frozenset[Hashable], float]:
        """The probability of each of a variable's parent sets, highest first."""
        names, table = self._problem.names, self._problem.table
        own = np.arange(*table.starts[VariableIndex(names)[child] :][:2])
        own = own[np.argsort(-self._engine.shares[own], kind="stable")]
        sets = [frozenset(compress(names, flags)) for flags in unpack(table.masks[own], len(names)).tolist()]
        return dict(zip(sets, self._engine.shares[own].tolist(), strict=True))

    def probability(
        self, *, present: Edges = (), absent: Edges = (), parents: Mapping[Any, Iterable[Hashable]] | None = None
    ) -> float:
        """The probability that all of this holds: some edges are present, some are absent, and some variables have
        exactly the given parents. If that concerns more than one child, it takes another sum."""
        meets, children = meeting(self._problem, present, absent, parents), self._problem.table.children()
        concerned = np.unique(children[~meets])
        if len(concerned) == 1:
            return min(math.fsum(self._engine.shares[meets & (children == concerned[0])]), 1.0)
        return min(
            math.exp(self._supervised(lambda context: self._engine.log_mean(np.where(meets, 0, -np.inf), context))), 1.0
        )

    def ancestors(self) -> pd.DataFrame:
        """Over DAGs, the exact probability of a directed path from row to column."""
        if self.over != "dags" or not isinstance(self._engine, Exact):
            raise OptionError("Exact ancestor probabilities need over='dags'. Over orders, use average('ancestor').")
        return self._by_pair(self._supervised(self._engine.ancestors))

    def sample(self, count: int, *, seed: int = 0) -> "list[nx.DiGraph[Any]]":
        """Independent draws of networks from the exact posterior. MCMC gives some of its chains' draws."""
        return [self._graph(self._edge_flags(choice)) for choice in self._draws(count, seed)]

    def average(
        self, feature: "str | Callable[[nx.DiGraph[Any]], float]", *, draws: int = 1000, seed: int = 0
    ) -> Average:
        """The posterior mean of any feature, from sampled networks, with its standard error.

        Args:
            feature: A function from a network to a number; or, for all pairs at once, "edge", "ancestor",
                "markov_blanket", or "compelled": an edge that all equivalent networks direct from row to column.
            draws: How many networks to draw. MCMC uses all its draws, and allows for their correlation.
        """
        value_of = partial(self._value, feature) if callable(feature) else pair_feature(feature, self._problem)
        engine, draws = self._engine, whole_number("draws", draws, least=2)
        choices = engine.choices if isinstance(engine, Chains) else self._draws(draws, seed)[None]
        distinct, places = np.unique(choices.reshape(-1, choices.shape[2]), axis=0, return_inverse=True)
        values = np.array([value_of(self._edge_flags(choice)) for choice in distinct])
        means, errors = np.empty((2, *values.shape[1:]))
        for row in range(len(means)):
            traces = values[places.reshape(choices.shape[:2]), row]
            count = draws if self.exact else convergence_diagnostics(traces).effective
            means[row], errors[row] = traces.mean(axis=(0, 1)), traces.std(axis=(0, 1), ddof=1) / np.sqrt(count)
        if callable(feature):
            return Average(means.item(), errors.item())
        return Average(self._by_pair(means), self._by_pair(errors))

    def log_predictive(self, rows: Data) -> "pd.Series[float]":
        """ln P(row | data) of each new row on its own, averaged over all networks and parameters. Under BGe it is a
        density. Each distinct row takes another sum."""
        data, frame = self._training_data(), as_frame(rows)
        return pd.Series(self._log_predictive(coded_rows(frame, data)), frame.index, name="log_predictive")

    def predict(self, rows: Data, variable: Hashable) -> pd.DataFrame:
        """P(level | the rest of the row, data) for each new row and each level of a discrete variable."""
        data, frame = self._training_data(), as_frame(rows)
        number = VariableIndex(data.names)[variable]
        if not (labels := data.labels[number]):
            raise OptionError(f"predict is for discrete variables, and {variable!r} is continuous. Use log_predictive.")
        completed = np.repeat(coded_rows(frame, data, number), len(labels), axis=0)
        completed[:, number] = np.tile(np.arange(len(labels)), len(frame))
        logs = self._log_predictive(completed).reshape(len(frame), -1)
        chances = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
        return pd.DataFrame(chances, frame.index, pd.Index(labels, tupleize_cols=False))

    def to_json(self) -> str:
        """The edge probabilities, with the evidence and the settings."""
        return summary.as_json(self)

    def __repr__(self) -> str:
        kind = "exact" if self.exact else "approximate"
        return f"<Posterior: {kind}, over {self.over}, {len(self._problem.names)} variables>"

    def __str__(self) -> str:
        return summary.as_text(self)

    def _summary(self) -> tuple[str, dict[str, str]]:
        return summary.summary(self)

    def _supervised(self, work: Callable[[RunContext], Outcome]) -> Outcome:
        context = self._context.restart()
        return run_to_end(lambda: work(context), context, "the sum", "Allow more time.")

    def _draws(self, count: int, seed: int) -> Ints:
        count, rng = whole_number("count", count, least=1), np.random.default_rng(whole_number("seed", seed, least=0))
        return self._supervised(lambda context: self._engine.draws(count, rng, context))

    def _training_data(self) -> Dataset:
        if self._data is None:
            raise OptionError("Predictions need the data: give it to posterior in place of a table of local scores.")
        return self._data

    def _log_predictive(self, rows: NDArray[Any]) -> Floats:
        log_factors = predictor(self._training_data(), self._problem.score, self._problem.table)
        distinct, places = np.unique(rows, axis=0, return_inverse=True)
        logs = self._supervised(
            lambda context: [self._engine.log_mean(log_factors(row, context), context) for row in distinct]
        )
        return np.array(logs)[places.ravel()]

    def _value(self, feature: "Callable[[nx.DiGraph[Any]], float]", edges: Flags) -> Floats:
        return np.array([[float(feature(self._graph(edges)))]])

    def _edge_flags(self, choice: Ints) -> Flags:
        return unpack(self._problem.table.masks[choice], len(choice)).T

    def _graph(self, edges: Flags) -> "nx.DiGraph[Any]":
        import networkx as nx

        graph: nx.DiGraph[Any] = nx.DiGraph()
        names = self._problem.names
        graph.add_nodes_from(names)
        graph.add_edges_from((names[parent], names[child]) for parent, child in np.argwhere(edges).tolist())
        return graph

    def _by_pair(self, values: Floats) -> pd.DataFrame:
        labels = pd.Index(self._problem.names, tupleize_cols=False)
        return pd.DataFrame(values, labels, labels)
