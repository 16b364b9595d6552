"""Figures 4 and 5 of Koivisto and Sood (2004): the true network, the best one, and the probabilities of edges."""

import argparse
from pathlib import Path
from typing import Any

import networkx as nx
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import polybn
from paper import FOLDER_HELP, MODEL, alarm

# The paper's three classes of probability: the least, and the line.
CLASSES = {
    "0.99 to 1": (0.99, "solid", 1.8),
    "0.67 to 0.99": (0.67, "solid", 0.8),
    "0.33 to 0.67": (0.33, "dotted", 1.1),
}
COLOURS = {"in the true network": "#222222", "reversed": "#0072b2", "not in it": "#d55e00"}

Chances = dict[tuple[Any, Any], float]


def chances_of(found: "nx.DiGraph[Any] | polybn.Posterior") -> Chances:
    return dict.fromkeys(found.edges, 1.0) if isinstance(found, nx.DiGraph) else found.edges.stack().to_dict()


def draw(truth: "nx.DiGraph[Any]", panels: dict[str, Chances], columns: int, path: Path) -> None:
    """All panels share the layout of the true network."""
    places = nx.nx_agraph.graphviz_layout(truth, prog="dot")
    figure = Figure(figsize=(14, 9 if columns > 1 else 17), layout="constrained")
    for axes, (title, chances) in zip(
        figure.subplots(len(panels) // columns, columns).flat, panels.items(), strict=True
    ):
        nx.draw_networkx_labels(
            truth, places, ax=axes, font_size=9, bbox={"boxstyle": "round", "fc": "#f2f2f2", "lw": 0.4}
        )
        for edge, chance in chances.items():
            for _, style, width in [each for each in CLASSES.values() if chance >= each[0]][:1]:
                kind = 0 if truth.has_edge(*edge) else 1 if truth.has_edge(*edge[::-1]) else 2
                line = {"style": style, "width": width, "edge_color": list(COLOURS.values())[kind]}
                nx.draw_networkx_edges(
                    truth, places, [edge], ax=axes, node_size=600, connectionstyle="arc3,rad=0.12", **line
                )
        axes.set(title=title, frame_on=False)
    lines = [Line2D([], [], color="grey", ls=style, lw=width) for _, style, width in CLASSES.values()]
    lines += [Line2D([], [], color=colour) for colour in COLOURS.values()]
    figure.legend(lines, [*CLASSES, *COLOURS], loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=90)
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help=f"{FOLDER_HELP}. Without it, only Figure 4 is made")
    parser.add_argument("--into", type=Path, default=Path(), help="where to write figure4.png and figure5.png")
    options = parser.parse_args()

    frame, truth = polybn.datasets.parity1()
    panels = {
        "(a) Parity1: the true network": truth,
        "(b) The best network, 500 rows": polybn.solve(frame[:500], max_parents=5, **MODEL).dag,
        "(c) Edge probabilities, 2,500 rows": polybn.posterior(frame, max_parents=5, **MODEL),
        "(d) Edge probabilities, 500 rows": polybn.posterior(frame[:500], max_parents=5, **MODEL),
    }
    draw(truth, {title: chances_of(found) for title, found in panels.items()}, 2, options.into / "figure4.png")
    if options.folder:
        frame, truth, layers = alarm(options.folder)
        model = {**MODEL, "max_parents": 4, "constraints": layers}
        panels = {
            "(a) Alarm: the true network": truth,
            "(b) The best network, 2,500 rows, in layers of 18 and 19": polybn.solve(frame[:2500], **model).dag,
            "(c) Edge probabilities": polybn.posterior(frame[:2500], **model),
        }
        draw(truth, {title: chances_of(found) for title, found in panels.items()}, 1, options.into / "figure5.png")


if __name__ == "__main__":
    main()
