"""A network on a page: whole if that can be read, and else the neighbourhoods of its most connected variables."""

from functools import partial

from polybn._graph.network import Network
from polybn._graph.parts import degrees
from polybn._report import html
from polybn._report.graphviz import draw_network, is_readable

_NEIGHBOURHOODS = 3
_MAX_NEIGHBOURS = 20


def network_figure(network: Network, caption: str = "", otherwise: str = "") -> str:
    """Return the pictures of a network. `otherwise` is the HTML to show if the drawing library is absent."""
    if len(set(network.types.values())) > 1:
        caption = f"{caption} Boxes are discrete variables, and ellipses continuous.".strip()
    if is_readable(network):
        return html.figure(partial(draw_network, network), caption, otherwise)
    parts = [
        html.note(
            f"With {network.size()}, the network is too large for one readable picture. To draw the part around any "
            f"variable, use plot(around=...) or --plot with --around. Below are the most connected variables that "
            f"have at most {_MAX_NEIGHBOURS} neighbours. {caption}".strip()
        )
    ]
    centres = [name for name, degree in degrees(network) if degree <= _MAX_NEIGHBOURS][:_NEIGHBOURHOODS]
    for name in centres:
        draw = partial(draw_network, network, name)
        title = f"The neighbours of {name}."
        parts.append(html.figure(draw, title, otherwise if name == centres[0] else ""))
    return "".join(parts)
