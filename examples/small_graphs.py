"""Drawing for the notebooks."""

import math

import matplotlib.pyplot as plt
import networkx as nx

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a8f98"
plt.rcParams.update({"figure.dpi": 80, "axes.spines.top": False, "axes.spines.right": False})


def draw(graph, ax, title="", size=260):
    """Draw a graph on a circle. An edge that goes both ways is a line, as in an essential graph."""
    step = 2 * math.pi / len(graph)
    positions = {name: (math.sin(step * i), math.cos(step * i)) for i, name in enumerate(sorted(graph))}
    lines = [edge for edge in graph.edges if graph.has_edge(*edge[::-1])]
    arrows = [edge for edge in graph.edges if edge not in lines]
    nx.draw_networkx_edges(graph, positions, lines, ax=ax, arrows=False, edge_color=BLUE, width=1.5)
    nx.draw_networkx_edges(graph, positions, arrows, ax=ax, node_size=size, edge_color=BLUE, width=1.5, arrowsize=12)
    nx.draw_networkx_nodes(graph, positions, ax=ax, node_size=size, node_color="white", edgecolors=GREY)
    nx.draw_networkx_labels(graph, positions, ax=ax, font_size=9)
    ax.set(xlim=(-1.4, 1.4), ylim=(-1.4 if len(graph) > 3 else -0.9, 1.4), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.set_title(title, fontsize=9)


def gallery(graphs, titles=None, columns=6):
    """Draw some small graphs side by side."""
    columns, rows = min(columns, len(graphs)), math.ceil(len(graphs) / columns)
    figure = plt.figure(figsize=(1.7 * columns, 1.75 * rows))
    for number, graph in enumerate(graphs):
        draw(graph, figure.add_subplot(rows, columns, number + 1), titles[number] if titles else "")
    plt.show()
