"""Pictures, and the drawing of graphs by Graphviz."""

import html
import math
import re
import textwrap
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

from polybn._core.errors import OptionError
from polybn._core.files import FilePath, format_suffix, write_bytes
from polybn._core.optional import library
from polybn._core.public import public
from polybn._formats.graph_writers import dot_label, dot_statement
from polybn._graph.network import Edge, Network

_FONT = "Helvetica,Arial,sans-serif"
_INK = "#333333"
_SHAPES: dict[str, dict[str, object]] = {
    "discrete": {"style": "rounded,filled", "fillcolor": "#e8f0fa", "color": "#5b7fa6"},
    "continuous": {"shape": "ellipse", "style": "filled", "fillcolor": "#fdf2dc", "color": "#b58a2e", "margin": 0.04},
}


@public("polybn")
class Picture:
    """A drawing, as the `plot` methods return it. It shows itself in Jupyter, and `save` writes it to a file.

    Args:
        render: A function from "svg", "png" or "pdf" to the bytes of such a file.

    Examples:
        >>> polybn.solve(polybn.datasets.asia(500)[0]).plot()
        <Picture: .save(path) writes it as .svg, .png or .pdf>
    """

    def __init__(self, render: Callable[[str], bytes]) -> None:
        """Keep the function. Nothing is drawn until the picture is shown or saved."""
        self._render = render

    def save(self, path: FilePath) -> None:
        """Write the picture to a file.

        Args:
            path: Its extension chooses the format: .svg, .png or .pdf.

        Raises:
            OptionError: The extension is none of these.
            DataError: The file cannot be written.

        Examples:
            >>> polybn.solve(polybn.datasets.asia(500)[0]).plot().save("asia.svg")
        """
        write_bytes(path, self._render(picture_format(path)))

    def _repr_svg_(self) -> str:
        text = self._render("svg").decode()
        return text[text.index("<svg") :]

    def __repr__(self) -> str:
        """Say how to see the picture outside Jupyter."""
        return "<Picture: .save(path) writes it as .svg, .png or .pdf>"


def picture_format(path: FilePath) -> str:
    """Return "svg", "png" or "pdf" by the path's extension, or raise an error."""
    if (suffix := format_suffix(path)) not in (".svg", ".png", ".pdf"):
        raise OptionError(f"Unsupported file extension in {path}. A picture's name ends in .svg, .png or .pdf.")
    return suffix[1:]


class Stroke(NamedTuple):
    """How an edge is drawn. The fields are attributes of Graphviz."""

    color: str = _INK
    style: str = "solid"
    penwidth: float = 1.2
    label: str = ""


def draw_network(network: Network) -> Picture:
    """Draw a network. If its edges have probabilities, the likelier ones are darker and thicker."""
    strokes = dict.fromkeys(network.edges, Stroke())
    for edge, probability in network.probabilities.items():
        grey = "#" + f"{round(175 - 135 * probability):02x}" * 3
        style = "solid" if probability >= 0.5 else "dashed"
        strokes[edge] = Stroke(grey, style, round(0.8 + 2.2 * probability**2, 2), f" {probability:.2f} ")
    return draw_graph(network, strokes, {})


def draw_graph(network: Network, strokes: Mapping[Edge, Stroke], legend: Mapping[str, Stroke]) -> Picture:
    """Draw the network's variables, the edges in `strokes`, and a legend unless that is empty."""
    pygraphviz = library("pygraphviz", "Drawing a network")
    numbers = {name: str(number) for number, name in enumerate(network.variables)}
    lines = [
        'graph [charset="UTF-8"];',
        f'graph [fontname="{_FONT}", fontsize=13, bgcolor=white, pad=0.15, nodesep=0.22, ranksep=0.38];',
        f'node [fontname="{_FONT}", fontsize=14, shape=box, height=0.36, width=0.5, margin="0.1,0.05"];',
        f'edge [fontname="{_FONT}", fontsize=11, arrowsize=0.7];',
    ]
    if legend:
        lines.append(f"label=<{_legend(legend)}>;")
    for name, number in numbers.items():
        rows = textwrap.wrap(str(name), 22, break_long_words=False, break_on_hyphens=False)
        shape = _SHAPES[network.types.get(name, "discrete")]
        lines.append(dot_statement([number], {"label": "\\n".join(map(dot_label, rows)), **shape}))
    for edge, stroke in strokes.items():
        direction = "none" if edge in network.undirected else "forward"
        lines.append(dot_statement([numbers[end] for end in edge], {**stroke._asdict(), "dir": direction}))
    # Variables without edges go in columns, or they would make one long row. Graphviz's `pack` loses edge labels.
    joined = {end for edge in strokes for end in edge}
    alone = [number for name, number in numbers.items() if name not in joined]
    height = math.isqrt(2 * len(alone)) or 1
    for start in range(0, len(alone), height):
        lines += [dot_statement(list(pair), {"style": "invis"}) for pair in pairwise(alone[start : start + height])]

    def render(kind: str) -> bytes:
        resolution = "dpi=144;" if kind == "png" else ""
        graph = pygraphviz.AGraph(string="\n".join(["digraph network {", resolution, *lines, "}"]))
        drawn: bytes = graph.draw(format=kind, prog="dot")
        # Graphviz gives each shape its number as a title, which a browser would show as a tooltip.
        return re.sub(rb"<title>[^<]*</title>\n", b"", drawn) if kind == "svg" else drawn

    return Picture(render)


def _legend(legend: Mapping[str, Stroke]) -> str:
    marks = {"solid": "——", "dashed": "– – –", "dotted": "· · · ·"}
    cells = (
        f'<td><font color="{stroke.color}"><b>{marks[stroke.style]} {html.escape(text)}</b></font></td>'
        for text, stroke in legend.items()
    )
    return f'<table border="0" cellspacing="12"><tr>{"".join(cells)}</tr></table>'
