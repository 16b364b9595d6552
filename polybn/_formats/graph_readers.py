"""A graph that the user brings, as an object or a file."""

import io
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from polybn._core.errors import DataError, OptionError, listed
from polybn._core.files import FilePath, format_suffix, read_text
from polybn._core.optional import library
from polybn._data.read import read_data
from polybn._formats.result_json import read_fields
from polybn._graph.constraints import as_edges
from polybn._graph.network import Network, from_arcs

_HEADERS = [("parent", "child"), ("from", "to"), ("source", "target"), ("cause", "effect")]
_FAMILY = r"\[([^][|:]+)(?:\|([^][|]+))?\]\s*"


def as_network(graph: Any, variables: Iterable[Hashable] = ()) -> Network:
    """A network from anything that `compare` takes. `variables` tell the first edge of a file from a header."""
    import networkx as nx

    if hasattr(graph, "_network"):
        network: Network = graph._network
        return network.directed()
    if isinstance(graph, str) and graph.lstrip().startswith("[") and graph.rstrip().endswith("]"):
        return _from_model_string(graph, "The text")
    if isinstance(graph, str | PathLike):
        return _read(graph, {str(name) for name in variables})
    if isinstance(graph, nx.Graph):
        return from_arcs(graph.nodes, ((parent, child) for parent in graph for child in graph[parent]))
    if isinstance(graph, pd.DataFrame):
        if set(graph.index) == set(graph.columns):
            return _from_matrix(list(graph.index), list(graph.columns), graph.to_numpy().tolist(), "The matrix")
        return _from_edge_table(list(graph.columns), graph.to_numpy(dtype=object).tolist(), "The table")
    if not isinstance(graph, Iterable):
        raise OptionError(f"A graph must be a result, a networkx graph, edges or a path, not a {type(graph).__name__}.")
    return from_arcs((), as_edges("A graph", graph))


def _read(path: FilePath, variables: set[str]) -> Network:
    import networkx as nx

    suffix = format_suffix(path)
    if suffix == ".json":
        fields = read_fields(path)
        return Network(fields["_variables"], fields["_edges"])
    if suffix == ".txt":
        return _from_model_string(read_text(path), str(path))
    if suffix == ".graphml":
        try:
            return as_network(nx.read_graphml(io.StringIO(read_text(path))))  # type: ignore[arg-type]
        except (SyntaxError, nx.NetworkXError, KeyError) as error:  # XML's ParseError is a SyntaxError
            raise DataError(f"{path} is not GraphML: {error}.") from None
    if suffix == ".bif":
        return _read_bif(path)
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise OptionError(f"Cannot read a graph from {path}. Use .csv, .tsv, .xlsx, .graphml, .bif, .txt or .json.")
    return _read_table(path, variables)


def _read_table(path: FilePath, variables: set[str]) -> Network:
    header, *rows = read_data(path, header=False, missing_values=()).astype(str).to_numpy().tolist()
    if len(header) > 2 and not _named_columns(header) and {row[0] for row in rows}.intersection(header[1:]):
        return _from_matrix([row[0] for row in rows], header[1:], [row[1:] for row in rows], str(path))
    if len(header) == 2 and variables.intersection(header) and not _named_columns(header):
        rows.insert(0, header)
    return _from_edge_table(header, rows, str(path))


def _read_bif(path: FilePath) -> Network:
    reader_type, text = library("pgmpy.readwrite", "Reading BIF").BIFReader, read_text(path)
    try:
        reader = reader_type(string=text + "\n")
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"pgmpy cannot read {path} as BIF: {error!r}.") from None
    if not reader.variable_names or set(reader.variable_parents) != set(reader.variable_names):
        raise DataError(f"{path} is not BIF with a table for each variable.")
    return from_arcs(reader.variable_names, map(tuple, reader.variable_edges))


def _from_model_string(text: str, place: str) -> Network:
    if not re.fullmatch(f"(?:{_FAMILY})+", text.strip()):
        raise DataError(f"{place} is not a model string such as [A][B|A][C|A:B].")
    families = re.findall(_FAMILY, text)
    arcs = [(parent, child) for child, parents in families if parents for parent in parents.split(":")]
    return from_arcs((child for child, _ in families), arcs)


def _from_matrix(parents: list[Any], children: list[Any], rows: list[list[Any]], place: str) -> Network:
    if odd := Counter(parents) - Counter(children) or Counter(children) - Counter(parents):
        raise DataError(f"{place} must have one row and one column for each variable, and {listed(odd)} has not.")
    arcs = []
    for parent, row in zip(parents, rows, strict=True):
        for child, cell in zip(children, row, strict=True):
            if (bit := _bit(cell)) is None:
                raise DataError(f"{place} has {cell!r} for the edge {parent!r} -> {child!r}, in place of 0 or 1.")
            if bit:
                arcs.append((parent, child))
    return from_arcs(parents, arcs)


def _bit(cell: Any) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(cell))
    except (TypeError, ValueError):
        return {"false": False, "true": True}.get(str(cell).lower())


def _from_edge_table(header: Sequence[Any], rows: list[list[Any]], place: str) -> Network:
    columns = _named_columns(header)
    if not columns and len(header) != 2:
        raise DataError(
            f"{place} is neither a list of edges, with the columns parent and child, nor an adjacency matrix with "
            "the names in its first row and its first column."
        )
    parent, child = columns or (0, 1)
    arcs = [(row[parent], row[child]) for row in rows]
    for arc in arcs:
        if any(pd.isna(end) is True or end == "" for end in arc):
            raise DataError(f"{place} has the row {arc!r}, which is not an edge. Remove it.")
    return from_arcs((), arcs)


def _named_columns(header: Sequence[Any]) -> tuple[int, int] | None:
    words = [str(cell).lower() for cell in header]
    return next(((words.index(tail), words.index(head)) for tail, head in _HEADERS if {tail, head} <= {*words}), None)
