"""Readers of graphs. `source` is how an error message names the file or object that is being read."""

import io
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from polybn._core.errors import DataError, listed
from polybn._core.files import FilePath, read_text
from polybn._core.optional import library
from polybn._data.read import read_data
from polybn._formats.result_json import read_result
from polybn._graph.network import Network, from_arcs

_EDGE_HEADERS = [("parent", "child"), ("from", "to"), ("source", "target"), ("cause", "effect")]
_FAMILY = r"\[([^][|:]+)(?:\|([^][|]+))?\]\s*"  # [child] or [child|parent:parent]


def read_saved_result(path: FilePath, variables: Sequence[Hashable]) -> Network:
    """Read the DAG of a result that `Result.save` wrote."""
    return read_result(path).network.directed()


def read_model_string(path: FilePath, variables: Sequence[Hashable]) -> Network:
    """Read a file that holds a model string of bnlearn."""
    return from_model_string(read_text(path), str(path))


def read_graphml(path: FilePath, variables: Sequence[Hashable]) -> Network:
    """Read a GraphML file."""
    import networkx as nx

    try:
        return from_networkx(nx.read_graphml(io.StringIO(read_text(path))))  # type: ignore[arg-type]
    except (SyntaxError, nx.NetworkXError, KeyError) as error:  # XML's ParseError is a SyntaxError
        raise DataError(f"{path} is not GraphML: {error}.") from None


def read_table(path: FilePath, variables: Sequence[Hashable]) -> Network:
    """Read an edge list or an adjacency matrix. A first row that names a variable is an edge, not a header."""
    header, *rows = read_data(path, header=False, missing_values=()).astype(str).to_numpy().tolist()
    if len(header) > 2 and not _edge_columns(header) and {row[0] for row in rows}.intersection(header[1:]):
        return from_matrix([row[0] for row in rows], header[1:], [row[1:] for row in rows], str(path))
    if len(header) == 2 and set(map(str, variables)).intersection(header) and not _edge_columns(header):
        rows.insert(0, header)
    return from_edge_table(header, rows, str(path))


def read_bif(path: FilePath, variables: Sequence[Hashable]) -> Network:
    """Read the graph of a BIF file, with pgmpy."""
    reader_type, text = library("pgmpy.readwrite", "Reading BIF").BIFReader, read_text(path)
    try:
        reader = reader_type(string=text + "\n")
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"pgmpy cannot read {path} as BIF: {error!r}.") from None
    if not reader.variable_names or set(reader.variable_parents) != set(reader.variable_names):
        raise DataError(f"{path} is not BIF with a table for each variable.")
    return from_arcs(reader.variable_names, map(tuple, reader.variable_edges))


def from_networkx(graph: Any) -> Network:
    """Convert a networkx graph, directed or not."""
    return from_arcs(graph.nodes, ((parent, child) for parent in graph for child in graph[parent]))


def from_model_string(text: str, source: str) -> Network:
    """Parse a model string such as [A][B|A][C|A:B]."""
    if not re.fullmatch(f"(?:{_FAMILY})+", text.strip()):
        raise DataError(f"{source} is not a model string such as [A][B|A][C|A:B].")
    families = re.findall(_FAMILY, text)
    arcs = [(parent, child) for child, parents in families if parents for parent in parents.split(":")]
    return from_arcs((child for child, _ in families), arcs)


def from_matrix(parents: list[Any], children: list[Any], rows: list[list[Any]], source: str) -> Network:
    """Convert an adjacency matrix with a row for each of `parents` and a column for each of `children`."""
    if unmatched := Counter(parents) - Counter(children) or Counter(children) - Counter(parents):
        raise DataError(
            f"{source} must have one row and one column for each variable, and {listed(unmatched)} has not."
        )
    arcs = []
    for parent, row in zip(parents, rows, strict=True):
        for child, cell in zip(children, row, strict=True):
            if (bit := _bit(cell)) is None:
                raise DataError(f"{source} has {cell!r} for the edge {parent!r} -> {child!r}, in place of 0 or 1.")
            if bit:
                arcs.append((parent, child))
    return from_arcs(parents, arcs)


def _bit(cell: Any) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(cell))
    except (TypeError, ValueError):
        return {"false": False, "true": True}.get(str(cell).lower())


def from_edge_table(header: Sequence[Any], rows: list[list[Any]], source: str) -> Network:
    """Convert a table with one edge in each row."""
    columns = _edge_columns(header)
    if not columns and len(header) != 2:
        raise DataError(
            f"{source} is neither a list of edges, with the columns parent and child, nor an adjacency matrix with "
            "the names in its first row and its first column."
        )
    parent, child = columns or (0, 1)
    arcs = [(row[parent], row[child]) for row in rows]
    for arc in arcs:
        if any(pd.isna(end) is True or end == "" for end in arc):
            raise DataError(f"{source} has the row {arc!r}, which is not an edge. Remove it.")
    return from_arcs((), arcs)


def _edge_columns(header: Sequence[Any]) -> tuple[int, int] | None:
    """Return the positions of the parent's and the child's column, if the header names them."""
    words = [str(cell).lower() for cell in header]
    return next(
        ((words.index(tail), words.index(head)) for tail, head in _EDGE_HEADERS if {tail, head} <= {*words}), None
    )
