"""How a learned network differs from a known one.

The structural Hamming distance is that of Tsamardinos, Brown and Aliferis (2006): the number of pairs of variables on
which the two CPDAGs differ, by an edge or by its direction. It is 0 exactly when the networks are equivalent.
"""

from dataclasses import dataclass
from typing import Any

from polybn._core.errors import DataError
from polybn._core.public import public
from polybn._formats.known_graph import as_networks
from polybn._graph.cpdag import reversible_edges
from polybn._graph.network import Edge, Network, find_cycle
from polybn._report import html
from polybn._report.graphviz import Picture, Stroke, draw_graph

_STROKES = {
    "as known": Stroke("#999999"),
    "missing": Stroke("#0072b2", "dashed", 1.8),
    "extra": Stroke("#d55e00", "solid", 2.4),
    "reversed": Stroke("#a0309a", "dotted", 2.4),
    "reversible": Stroke("#009e73", "dotted", 1.4),
}


@public("polybn")
@dataclass(frozen=True, repr=False)
class Comparison:
    """The differences of a learned network from a known one, as `compare` returns them. An edge is (parent, child).

    Attributes:
        missing: Known edges between variables that the learned network does not join.
        extra: Learned edges between variables that the known network does not join.
        reversed: Learned edges that the known network has the other way. The data may be unable to tell.
        misdirected: Learned edges on which the two CPDAGs differ: they point opposite ways, or only one is directed.

    Examples:
        >>> comparison = polybn.compare([("a", "b"), ("a", "c")], [("b", "a"), ("b", "c")])
        >>> comparison.missing, comparison.extra, comparison.reversed
        ((('b', 'c'),), (('a', 'c'),), (('a', 'b'),))
    """

    missing: tuple[Edge, ...]
    extra: tuple[Edge, ...]
    reversed: tuple[Edge, ...]
    misdirected: tuple[Edge, ...]
    _learned: Network
    _known: Network

    @property
    def shd(self) -> int:
        """The structural Hamming distance between the CPDAGs: missing, extra and misdirected edges together."""
        return len(self.missing) + len(self.extra) + len(self.misdirected)

    def plot(self) -> Picture:
        """Draw the learned network with the missing edges added, and the differences in colour.

        Returns:
            A picture, which Jupyter shows and `save` writes.

        Raises:
            PolybnError: The extra `plot` is not installed.

        Examples:
            >>> polybn.compare([("a", "b")], [("a", "b"), ("b", "c")]).plot().save("difference.svg")
        """
        kinds = dict.fromkeys(self._learned.edges, "as known")
        kinds |= {edge: "reversed" if edge in self.misdirected else "reversible" for edge in self.reversed}
        kinds |= dict.fromkeys(self.missing, "missing") | dict.fromkeys(self.extra, "extra")
        undirected = self._learned.undirected | self._known.undirected.intersection(self.missing)
        both = Network(self._learned.variables, tuple(kinds), undirected, self._learned.types)
        words = {"reversible": "reversed, but undirected in both CPDAGs"}
        legend = {words.get(kind, kind): stroke for kind, stroke in _STROKES.items() if kind in kinds.values()}
        return draw_graph(both, {edge: _STROKES[kind] for edge, kind in kinds.items()}, legend)

    def __repr__(self) -> str:
        """Give the distance and the number of each kind of difference."""
        counts = ", ".join(f"{len(edges)} {kind}" for kind, edges in differences(self).items())
        return f"<Comparison: SHD {self.shd}, {counts}>"

    def __str__(self) -> str:
        """Give the distance, and list the differences."""
        title, facts = _summary(self)
        return "\n".join([title, *(f"  {label:<13}{text}" for label, text in facts.items())])

    def _repr_html_(self) -> str:
        return html.fragment(_as_html(self))


def compare(learned: Any, known: Any) -> Comparison:
    """Compare a learned network with a known one.

    A graph with an edge in both directions is taken as a CPDAG. Constraints play no part.

    Args:
        learned: A result, a model, a posterior, a networkx or pgmpy graph, a list of (parent, child) pairs, a data
            frame of edges or of adjacencies, a square NumPy array, or a bnlearn model string such as `"[a][b|a]"`. A
            matrix has 1 for an edge from row to column. An array's rows are the other graph's variables, in order.
        known: Any of these, or the path of a file: .csv, .tsv, .xlsx, .graphml, .bif, a saved result, or .txt with a
            model string or Tetrad's graph text. It may leave out variables that have no edges.

    Returns:
        The edges that differ, and the structural Hamming distance.

    Raises:
        OptionError: An argument is not a graph, or `known` has a variable that `learned` lacks.
        DataError: A file cannot be read, or a graph has a directed cycle.

    Examples:
        >>> polybn.compare([("a", "b")], "[b][a|b]")
        <Comparison: SHD 0, 0 missing, 0 extra, 1 reversed, 0 misdirected>
    """
    ours, theirs = as_networks(learned, known)
    our_arcs, their_arcs = set(ours.arcs()), set(theirs.arcs())
    our_cpdag, their_cpdag = _cpdag_arcs(ours, "learned"), _cpdag_arcs(theirs, "known")
    shared = [edge for edge in ours.edges if their_arcs & _both_directions(edge)]
    return Comparison(
        missing=tuple(edge for edge in theirs.edges if not our_arcs & _both_directions(edge)),
        extra=tuple(edge for edge in ours.edges if not their_arcs & _both_directions(edge)),
        reversed=tuple(edge for edge in shared if edge not in their_arcs and edge not in ours.undirected),
        misdirected=tuple(
            edge for edge in shared if our_cpdag & _both_directions(edge) != their_cpdag & _both_directions(edge)
        ),
        _learned=ours,
        _known=theirs,
    )


def differences(comparison: Comparison) -> dict[str, tuple[Edge, ...]]:
    """Return the edges of each kind of difference."""
    return {kind: getattr(comparison, kind) for kind in ("missing", "extra", "reversed", "misdirected")}


def comparison_section(learned: Any, known: Any) -> str:
    """Return a report's section that compares the two graphs, or "" if `known` is None."""
    return "" if known is None else html.section("Against the known graph", _as_html(compare(learned, known)))


def _summary(comparison: Comparison) -> tuple[str, dict[str, str]]:
    facts = {}
    for kind, edges in differences(comparison).items():
        listing = ", ".join(f"{parent} -> {child}" for parent, child in edges)
        facts[kind] = f"{len(edges)}: {listing}" if edges else "0"
    return f"Structural Hamming distance from the known CPDAG: {comparison.shd} (missing + extra + misdirected)", facts


def _as_html(comparison: Comparison) -> str:
    return html.summary(*_summary(comparison)) + html.figure(comparison.plot)


def _both_directions(edge: Edge) -> set[Edge]:
    return {edge, (edge[1], edge[0])}


def _cpdag_arcs(network: Network, role: str) -> set[Edge]:
    """Return the arcs of the network's CPDAG, with an undirected edge in both directions."""
    if cycle := find_cycle(edge for edge in network.edges if edge not in network.undirected):
        raise DataError(f"The {role} graph has a cycle: {cycle}.")
    if network.undirected:
        return set(network.arcs())
    names = network.variables
    numbers = {name: number for number, name in enumerate(names)}
    parents = [[numbers[parent] for parent in family] for family in network.parents().values()]
    reversible = reversible_edges(parents, lambda tail, head: True, [len(names)] * len(names))
    return {*network.edges, *((names[head], names[tail]) for tail, head in reversible)}
