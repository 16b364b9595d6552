"""A graph that the user supplies, as a Python object or a file."""

from collections.abc import Hashable, Iterable, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from polybn._core.errors import OptionError
from polybn._formats.graph_readers import from_edge_table, from_matrix, from_model_string, from_networkx
from polybn._formats.registry import read_graph
from polybn._graph.network import HasNetwork, Network, as_edges, from_arcs, network_of


def as_network(graph: Any, variables: Sequence[Hashable] = ()) -> Network:
    """Convert anything that `compare` takes. The `variables` of the other graph help to interpret a file."""
    if isinstance(graph, HasNetwork):
        return network_of(graph).directed()
    if isinstance(graph, str) and graph.lstrip().startswith("[") and graph.rstrip().endswith("]"):
        return from_model_string(graph, "The text")
    if isinstance(graph, str | PathLike):
        return read_graph(graph, variables)
    if isinstance(graph, pd.DataFrame):
        if set(graph.index) == set(graph.columns):
            return from_matrix(list(graph.index), list(graph.columns), graph.to_numpy().tolist(), "The matrix")
        return from_edge_table(list(graph.columns), graph.to_numpy(dtype=object).tolist(), "The table")

    import networkx as nx  # slow to load

    if isinstance(graph, nx.Graph):
        return from_networkx(graph)
    if not isinstance(graph, Iterable):
        raise OptionError(f"A graph must be a result, a networkx graph, edges or a path, not a {type(graph).__name__}.")
    return from_arcs((), as_edges("A graph", graph))
