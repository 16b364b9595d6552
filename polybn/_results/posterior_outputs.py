"""The pictures, exports and pages of a posterior."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from polybn._core.errors import OptionError, unknown
from polybn._core.files import FilePath, format_suffix, write_text
from polybn._data.encoding import Data, Types
from polybn._formats.escaping import match
from polybn._formats.graph_writers import matrix_csv
from polybn._formats.registry import export_graph
from polybn._graph.network import Edge, Network, find_cycle
from polybn._report import html
from polybn._report.charts import draw_heat_map
from polybn._report.graphviz import Picture, draw_network
from polybn._results.comparison import comparison_section
from polybn._results.model import Model, fit_model

_CLEAR_SHARE = 2 / 3  # a direction with this share of an edge's probability gets an arrow
_LISTED = 0.05  # a report lists the edges from this probability up


class EdgeProbabilities(Protocol):
    """What the outputs read of a posterior."""

    @property
    def edges(self) -> pd.DataFrame: ...
    @property
    def adjacencies(self) -> pd.DataFrame: ...
    @property
    def settings(self) -> Mapping[str, Any]: ...
    @property
    def types(self) -> Mapping[Hashable, str]: ...
    @property
    def warnings(self) -> Sequence[str]: ...
    def _summary(self) -> tuple[str, dict[str, str]]: ...


class PosteriorOutputs:
    """The methods that a posterior inherits."""

    def plot(
        self: EdgeProbabilities, *, kind: Literal["network", "heatmap"] = "network", threshold: float = 0.5
    ) -> Picture:
        """A picture of the edges with a probability of `threshold` or more, or a heat map of all of them.

        In the network, an edge's number is the probability that it is there in either direction. It has an arrow if
        one direction has two thirds of that.
        """
        if kind not in ("network", "heatmap"):
            raise unknown("kind of picture", kind, ("network", "heatmap"))
        return draw_heat_map(self.edges) if kind == "heatmap" else draw_network(probable_edges(self, threshold))

    def export(self: EdgeProbabilities, path: FilePath, *, threshold: float = 0.5) -> None:
        """Write all edge probabilities (.csv), the probable edges (.dot, .graphml), or the consensus DAG (.txt)."""
        suffix = format_suffix(path)
        if suffix == ".csv":
            table = _by_edge(self.edges)
            write_text(path, matrix_csv(tuple(self.edges.index), lambda parent, child: table[parent, child]))
        else:
            export_graph((consensus if suffix == ".txt" else probable_edges)(self, threshold), path)

    def fit(
        self: EdgeProbabilities,
        data: Data,
        *,
        threshold: float = 0.5,
        smoothing: float = 0.0,
        missing: str | None = None,
        types: Types = None,
    ) -> Model:
        """Estimate the parameters of the consensus DAG, as `Result.fit` does.

        That DAG has the edges with a probability of `threshold` or more, each in its likelier direction unless that
        closes a cycle. It is a summary: it need not be a best network, nor keep to `max_parents`.
        """
        missing = missing or self.settings.get("missing", "error")
        return fit_model(consensus(self, threshold), data, smoothing, missing, types, self.warnings)

    def report(self: EdgeProbabilities, path: FilePath, *, known: Any = None) -> None:
        """Write one self-contained web page. With `known`, it compares the consensus DAG with that graph."""
        network = probable_edges(self)
        html.write_report(
            path,
            "Edge probabilities",
            html.summary(*self._summary()),
            html.warnings_section(self.warnings),
            html.section("Probable edges", _network_figure(network) + html.causes_note()),
            html.section("All edges", _heat_map(self) + _edge_table(self)),
            comparison_section(self, known),
            html.section("Variables", html.variables_table(network)),
            html.settings_section(self.settings),
        )

    def _repr_html_(self: EdgeProbabilities) -> str:
        network = _network_figure(probable_edges(self), otherwise=_edge_table(self))
        return html.fragment(html.summary(*self._summary()), html.warnings_list(self.warnings), network)

    def __polybn_network__(self: EdgeProbabilities) -> Network:
        """What `compare` takes for a posterior."""
        return consensus(self)


def probable_edges(posterior: EdgeProbabilities, threshold: float = 0.5) -> Network:
    """The pairs that are joined with at least this probability, the likeliest first, each in its likelier direction."""
    if not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise OptionError(f"threshold must be a probability above 0, not {threshold!r}.")
    names = tuple(posterior.edges.index)
    # Rounded, so that equal probabilities tie whatever the order of summing was.
    forward, joined = posterior.edges.to_numpy().round(9), posterior.adjacencies.to_numpy().round(9)
    pairs = [(i, j) if forward[i, j] >= forward[j, i] else (j, i) for i, j in np.argwhere(np.triu(joined >= threshold))]
    edges = {(names[i], names[j]): (i, j) for i, j in sorted(pairs, key=lambda pair: -forward[pair])}
    undirected = frozenset(edge for edge, pair in edges.items() if forward[pair] + 1e-8 < _CLEAR_SHARE * joined[pair])
    probabilities = {edge: min(float(joined[pair]), 1.0) for edge, pair in edges.items()}
    return Network(names, tuple(edges), undirected, posterior.types, probabilities)


def consensus(posterior: EdgeProbabilities, threshold: float = 0.5) -> Network:
    """The probable edges as a DAG. One that would close a cycle is turned round, or left out if that is impossible."""
    probable, table = probable_edges(posterior, threshold), _by_edge(posterior.edges)
    edges: list[Edge] = []
    for parent, child in probable.edges:
        if not find_cycle([*edges, (parent, child)]):
            edges.append((parent, child))
        elif round(table[child, parent], 9) > 0:
            edges.append((child, parent))
    return Network(probable.variables, tuple(edges), types=probable.types)


def weighted(network: Network, posterior: EdgeProbabilities) -> Network:
    """The network with the probability of each edge: of its direction, or of either if it is undirected."""
    if not isinstance(getattr(posterior, "edges", None), pd.DataFrame):
        raise OptionError(f"posterior must be what polybn.posterior returns, not a {type(posterior).__name__}.")
    names = match(network.variables, posterior.edges.index, "variable for this posterior:")
    forward, joined = _by_edge(posterior.edges), _by_edge(posterior.adjacencies)
    probabilities = {
        edge: min((joined if edge in network.undirected else forward)[names[edge[0]], names[edge[1]]], 1.0)
        for edge in network.edges
    }
    return replace(network, probabilities=probabilities)


def _by_edge(table: pd.DataFrame) -> dict[Edge, float]:
    """A plain mapping, since `.loc` would take a tuple for two labels."""
    rows = zip(table.index, table.to_numpy().tolist(), strict=True)
    return {(parent, child): value for parent, row in rows for child, value in zip(table.columns, row, strict=True)}


def _network_figure(network: Network, otherwise: str = "") -> str:
    caption = (
        "The edges that are more likely there than not, with the probability of either direction. An arrow means "
        f"that one direction has at least two thirds of that.{html.shapes_caption(network)}"
    )
    return html.figure(partial(draw_network, network), caption, otherwise)


def _heat_map(posterior: EdgeProbabilities) -> str:
    caption = "The probability of the edge from the row's variable to the column's."
    return html.figure(partial(draw_heat_map, posterior.edges), caption)


def _edge_table(posterior: EdgeProbabilities) -> str:
    table, joined = _by_edge(posterior.edges), probable_edges(posterior, _LISTED).probabilities
    rows = [
        (*edge, f"{joined[edge]:.3f}", f"{table[edge]:.3f}", f"{table[edge[1], edge[0]]:.3f}")
        for edge in sorted(joined, key=lambda edge: -joined[edge])
    ]
    header = ["from", "to", "either way", "this way", "the other way"]
    return html.table(rows, header) + html.note(f"Pairs with a probability below {_LISTED} are left out.")
