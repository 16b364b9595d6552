"""The formats that hold a graph and no parameters."""

import csv
import io
from collections.abc import Callable, Hashable, Mapping

from polybn._core.errors import OptionError
from polybn._core.files import FilePath, format_suffix, write_text
from polybn._formats.escaping import Renaming, for_dot, for_model_string, for_spreadsheet, printable
from polybn._graph.network import Network

MODEL_FORMATS = (".bif", ".json", ".r")


def export_graph(network: Network, path: FilePath) -> None:
    if export_format(path) in MODEL_FORMATS:
        raise OptionError(f"{path} would hold parameters, so fit them first: .fit(data).export({str(path)!r}).")
    write_text(path, _WRITERS[format_suffix(path)](network))


def export_format(path: FilePath) -> str:
    if (suffix := format_suffix(path)) not in (*_WRITERS, *MODEL_FORMATS):
        raise OptionError(
            f"The ending of {path} names no format. For the graph use .dot, .graphml, .csv (adjacency matrix) or .txt "
            "(bnlearn's model string); for the model with its parameters, .bif, .json or .R (bnlearn)."
        )
    return suffix


def dot_label(text: str) -> str:
    """The text of a label that Graphviz shows as it is. It would expand \\N and &lt;."""
    return printable(text).replace("\\", "\\\\").replace("&", "&amp;")


def dot_statement(names: list[str], attributes: Mapping[str, object]) -> str:
    """A node or an edge. Quotes keep a text such as <b> from being read as an HTML label."""

    def quoted(value: object) -> str:
        return '"' + str(value).replace('"', '\\"') + '"'

    listing = ", ".join(f"{key}={quoted(value)}" for key, value in attributes.items())
    return f"  {' -> '.join(map(quoted, names))}{listing and f' [{listing}]'};"


def _dot(network: Network) -> str:
    with Renaming("DOT") as renaming:
        texts = renaming.spell(network.variables, for_dot)
    lines = [dot_statement([text], {"label": dot_label(str(name))}) for name, text in texts.items()]
    for edge in network.edges:
        attributes = {"dir": "none"} if edge in network.undirected else {}
        if edge in network.probabilities:
            attributes["label"] = f"{network.probabilities[edge]:.2f}"
        lines.append(dot_statement([texts[end] for end in edge], attributes))
    return "\n".join(["digraph {", *lines, "}\n"])


def _graphml(network: Network) -> str:
    import networkx as nx

    with Renaming("GraphML") as renaming:
        texts = renaming.spell(network.variables)
    graph = network.graph()
    nx.set_node_attributes(graph, dict(network.types), "type")
    chances = network.probabilities
    for parent, child in graph.edges if chances else ():
        graph[parent][child]["probability"] = chances.get((parent, child), chances.get((child, parent)))
    stream = io.BytesIO()
    nx.write_graphml(nx.relabel_nodes(graph, texts), stream)
    return stream.getvalue().decode()


def matrix_csv(variables: tuple[Hashable, ...], entry: Callable[[Hashable, Hashable], float]) -> str:
    """A row for each parent and a column for each child."""
    with Renaming("CSV") as renaming:
        texts = renaming.spell(variables, for_spreadsheet)
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["", *texts.values()])
    writer.writerows([texts[parent], *(entry(parent, child) for child in variables)] for parent in variables)
    return stream.getvalue()


def _adjacency_csv(network: Network) -> str:
    arcs = set(network.arcs())
    return matrix_csv(network.variables, lambda parent, child: int((parent, child) in arcs))


def _model_string(network: Network) -> str:
    if network.undirected:
        raise OptionError("A model string cannot hold undirected edges. Export the DAG, or use .dot, .graphml or .csv.")
    with Renaming("bnlearn's model string") as renaming:
        texts = renaming.spell(network.variables, for_model_string)
    families = (
        f"[{texts[child]}{'|' * bool(parents)}{':'.join(texts[parent] for parent in parents)}]"
        for child, parents in network.parents().items()
    )
    return "".join(families) + "\n"


_WRITERS = {".dot": _dot, ".gv": _dot, ".graphml": _graphml, ".csv": _adjacency_csv, ".txt": _model_string}
