"""How a learned network differs from a known one.

The structural Hamming distance is that of Tsamardinos, Brown and Aliferis (2006): the number of pairs of variables on
which the two CPDAGs differ, by an edge or by its direction. It is 0 exactly when the networks are equivalent.
"""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from polybn._core.errors import DataError, OptionError
from polybn._core.public import public
from polybn._formats.escaping import match
from polybn._formats.graph_readers import as_network
from polybn._graph.constraints import Edge, find_cycle
from polybn._graph.cpdag import reversible_edges
from polybn._graph.network import Network, from_arcs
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
    """The differences of a learned network from a known one. An edge is (parent, child).

    Attributes:
        missing: Known edges between variables that the learned network does not join.
        extra: Learned edges between variables that the known network does not join.
        reversed: Learned edges that the known network has the other way. The data may be unable to tell.
        misdirected: Learned edges on which the two CPDAGs differ: they point opposite ways, or only one is directed.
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
        """The learned network with the missing edges added, and the differences in colour."""
        kinds = dict.fromkeys(self._learned.edges, "as known")
        kinds |= {edge: "reversed" if edge in self.misdirected else "reversible" for edge in self.reversed}
        kinds |= dict.fromkeys(self.missing, "missing") | dict.fromkeys(self.extra, "extra")
        undirected = self._learned.undirected | self._known.undirected.intersection(self.missing)
        both = Network(self._learned.variables, tuple(kinds), undirected, self._learned.types)
        words = {"reversible": "reversed, but undirected in both CPDAGs"}
        legend = {words.get(kind, kind): stroke for kind, stroke in _STROKES.items() if kind in kinds.values()}
        return draw_graph(both, {edge: _STROKES[kind] for edge, kind in kinds.items()}, legend)

    def _differences(self) -> dict[str, tuple[Edge, ...]]:
        return {kind: getattr(self, kind) for kind in ("missing", "extra", "reversed", "misdirected")}

    def _summary(self) -> tuple[str, dict[str, str]]:
        facts = {}
        for kind, edges in self._differences().items():
            listing = ", ".join(f"{parent} -> {child}" for parent, child in edges)
            facts[kind] = f"{len(edges)}: {listing}" if edges else "0"
        return f"Structural Hamming distance from the known CPDAG: {self.shd} (missing + extra + misdirected)", facts

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(edges)} {kind}" for kind, edges in self._differences().items())
        return f"<Comparison: SHD {self.shd}, {counts}>"

    def __str__(self) -> str:
        title, facts = self._summary()
        return "\n".join([title, *(f"  {label:<13}{text}" for label, text in facts.items())])

    def _html(self) -> str:
        return html.summary(*self._summary()) + html.figure(self.plot)

    def _repr_html_(self) -> str:
        return html.fragment(self._html())


def compare(learned: Any, known: Any) -> Comparison:
    """Compare a learned network with a known one.

    Each is a result, a model, a networkx or pgmpy graph, a list of (parent, child) pairs, a data frame of edges or
    of adjacencies, or a bnlearn model string. `known` may also be a file: .csv, .tsv, .xlsx, .graphml, .bif, a model
    string in .txt, or a saved result. A graph with edges both ways is taken as a CPDAG. Constraints play no part.
    """
    if isinstance(learned, PathLike) or (isinstance(learned, str) and not learned.lstrip().startswith("[")):
        raise OptionError("Only the known graph may be a file. Read a saved result with polybn.load_result.")
    ours = as_network(learned)
    theirs = as_network(known, ours.variables)
    if not hasattr(learned, "_network"):  # a bare graph may leave out its isolated variables
        texts = set(map(str, ours.variables))
        others = (name for name in theirs.variables if name not in ours.variables and str(name) not in texts)
        ours = replace(ours, variables=(*ours.variables, *others))
    names = match(theirs.variables, ours.variables, "variable of the known graph")
    theirs = from_arcs(ours.variables, ((names[parent], names[child]) for parent, child in theirs.arcs()))

    our_arcs, their_arcs = set(ours.arcs()), set(theirs.arcs())
    our_class, their_class = _class_arcs(ours, "learned"), _class_arcs(theirs, "known")
    shared = [edge for edge in ours.edges if their_arcs & _ways(edge)]
    return Comparison(
        missing=tuple(edge for edge in theirs.edges if not our_arcs & _ways(edge)),
        extra=tuple(edge for edge in ours.edges if not their_arcs & _ways(edge)),
        reversed=tuple(edge for edge in shared if edge not in their_arcs and edge not in ours.undirected),
        misdirected=tuple(edge for edge in shared if our_class & _ways(edge) != their_class & _ways(edge)),
        _learned=ours,
        _known=theirs,
    )


def comparison_section(learned: Any, known: Any) -> str:
    """For a report; empty without a known graph."""
    return "" if known is None else html.section("Against the known graph", compare(learned, known)._html())


def _ways(edge: Edge) -> set[Edge]:
    return {edge, (edge[1], edge[0])}


def _class_arcs(network: Network, role: str) -> set[Edge]:
    """The arcs of the CPDAG, with an undirected edge both ways."""
    if cycle := find_cycle(edge for edge in network.edges if edge not in network.undirected):
        raise DataError(f"The {role} graph has a cycle: {cycle}.")
    if network.undirected:
        return set(network.arcs())
    names = network.variables
    numbers = {name: number for number, name in enumerate(names)}
    parents = [[numbers[parent] for parent in own] for own in network.parents().values()]
    reversible = reversible_edges(parents, lambda tail, head: True, [len(names)] * len(names))
    return {*network.edges, *((names[head], names[tail]) for tail, head in reversible)}
