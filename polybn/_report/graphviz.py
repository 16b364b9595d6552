"""Pictures, and the drawing of graphs by Graphviz."""

import html
import math
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import NamedTuple

from polybn._core.errors import OptionError
from polybn._core.files import FilePath, format_suffix, write_bytes
from polybn._core.optional import library
from polybn._core.public import public
from polybn._formats.graph_writers import dot_label, dot_statement
from polybn._graph.constraints import Edge
from polybn._graph.network import Network

_FONT = "Helvetica,Arial,sans-serif"
_INK = "#333333"
_SHAPES: dict[str, dict[str, object]] = {
    "discrete": {"style": "rounded,filled", "fillcolor": "#e8f0fa", "color": "#5b7fa6"},
    "continuous": {"shape": "ellipse", "style": "filled", "fillcolor": "#fdf2dc", "color": "#b58a2e", "margin": 0.04},
}


@public("polybn")
class Picture:
    """A drawing. It shows itself in Jupyter, and `save` writes it to a file."""

    def __init__(self, render: Callable[[str], bytes]) -> None:
        self._render = render

    def save(self, path: FilePath) -> None:
        """Write the picture as .svg, .png or .pdf, by the ending of the name."""
        write_bytes(path, self._render(picture_format(path)))

    def _repr_svg_(self) -> str:
        text = self._render("svg").decode()
        return text[text.index("<svg") :]

    def __repr__(self) -> str:
        return "<Picture: .save(path) writes it as .svg, .png or .pdf>"


def picture_format(path: FilePath) -> str:
    if (suffix := format_suffix(path)) not in (".svg", ".png", ".pdf"):
        raise OptionError(f"The name of a picture ends in .svg, .png or .pdf, and {path} does not.")
    return suffix[1:]


class Stroke(NamedTuple):
    color: str = _INK
    style: str = "solid"
    penwidth: float = 1.2
    label: str = ""


def draw_network(network: Network) -> Picture:
    """The network, with each edge the heavier the more probable it is, if that is known."""
    strokes = dict.fromkeys(network.edges, Stroke())
    for edge, probability in network.probabilities.items():
        grey = "#" + f"{round(175 - 135 * probability):02x}" * 3
        style = "solid" if probability >= 0.5 else "dashed"
        strokes[edge] = Stroke(grey, style, round(0.8 + 2.2 * probability**2, 2), f" {probability:.2f} ")
    return draw_graph(network, strokes, {})


def draw_graph(network: Network, strokes: Mapping[Edge, Stroke], legend: Mapping[str, Stroke]) -> Picture:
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
    lines += [dot_statement(alone[i - 1 : i + 1], {"style": "invis"}) for i in range(len(alone)) if i % height]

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
