"""The result of a search: what it holds, how it prints, and the ways to other outputs."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from polybn._core.errors import listed, unknown
from polybn._core.files import FilePath, write_text
from polybn._core.public import public
from polybn._data.encoding import Data, Types
from polybn._formats.graph_writers import export_graph
from polybn._formats.result_json import Status, read_fields, result_json
from polybn._graph.constraints import Edge
from polybn._graph.network import Network
from polybn._report import html
from polybn._report.charts import draw_history
from polybn._report.graphviz import Picture, draw_network
from polybn._results.comparison import comparison_section
from polybn._results.model import Model, fit_model
from polybn._results.posterior_outputs import EdgeProbabilities, weighted

if TYPE_CHECKING:
    import networkx as nx

_STOPS = {"time_limit": "the time limit", "memory_limit": "the memory limit", "interrupted": "an interrupt"}


@public("polybn")
@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A network, and how far it is proved to be the best.

    Attributes:
        score: The network's score in nats, with its log prior.
        log_prior: The part of the score that is due to `parent_prior`.
        bound: No network within the settings scores higher.
        status: "optimal" if that is proved, to 1e-6; else what ended the search.
        engine: The engine that gave the proof: "dp", "ilp", "dp+ilp" (each for some parts), or None.
        at_limit: The variables that have as many parents as they may, where a higher limit would allow more.
        settings: The options as they were applied.
        times: The seconds of each stage.
        warnings: The doubts raised during the run.
        types: "discrete" or "continuous" for each variable. Empty when the input was a table of local scores.
        history: (Seconds into the search, best score, bound) at each change.
    """

    _variables: tuple[Hashable, ...]
    _edges: tuple[Edge, ...]
    _undirected: tuple[Edge, ...]
    score: float
    log_prior: float
    bound: float
    status: Status
    engine: str | None
    at_limit: tuple[Hashable, ...]
    settings: dict[str, Any]
    times: dict[str, float]
    warnings: tuple[str, ...]
    types: dict[Hashable, str]
    history: tuple[tuple[float, float, float], ...]

    @property
    def _network(self) -> Network:
        return Network(self._variables, self._edges, frozenset(self._undirected), self.types)

    def __polybn_network__(self) -> Network:
        return self._network

    @cached_property
    def dag(self) -> "nx.DiGraph[Any]":
        """The network, with every variable."""
        return self._network.directed().graph()

    @cached_property
    def cpdag(self) -> "nx.DiGraph[Any]":
        """The network with an edge both ways where an equivalent one within the constraints has it reversed."""
        return self._network.graph()

    @property
    def gap(self) -> float:
        """By how many nats another network could be better."""
        return self.bound - self.score

    def fit(self, data: Data, *, smoothing: float = 0.0, missing: str | None = None, types: Types = None) -> Model:
        """Estimate the parameters of `dag`.

        Args:
            data: A table with the network's columns, usually the one that it was learned from.
            smoothing: A number of imagined rows, spread evenly over each discrete variable's table, as BDeu spreads
                its ess. With 0 the estimates maximise the likelihood.
            missing, types: As in `solve`. By default those of the search.
        """
        missing = missing or self.settings.get("missing", "error")
        return fit_model(self._network, data, smoothing, missing, types, self.warnings)

    def export(self, path: FilePath, *, kind: Literal["dag", "cpdag"] = "dag") -> None:
        """Write the graph as .dot, .graphml, .csv (adjacency matrix) or .txt (bnlearn's model string)."""
        export_graph(self._graph(kind), path)

    def plot(
        self, *, kind: Literal["cpdag", "dag", "history"] = "cpdag", posterior: EdgeProbabilities | None = None
    ) -> Picture:
        """A picture of the network, or of the best score and the bound over time.

        With a `posterior`, each edge shows its probability: that of its direction, or of either if it has none.
        """
        if kind == "history":
            return draw_history(self.history)
        network = self._graph(kind, "history")
        return draw_network(network if posterior is None else weighted(network, posterior))

    def _graph(self, kind: str, *other_kinds: str) -> Network:
        if kind not in ("dag", "cpdag"):
            raise unknown("kind", kind, ("dag", "cpdag", *other_kinds))
        return self._network.directed() if kind == "dag" else self._network

    def report(self, path: FilePath, *, known: Any = None, posterior: EdgeProbabilities | None = None) -> None:
        """Write one self-contained web page. `known` adds a comparison, and `posterior` the edges' probabilities."""
        html.write_report(path, "Bayesian network", self._verdict(), *self._sections(known, posterior))

    def _verdict(self) -> str:
        return html.summary(*self._summary(), settled=self.status == "optimal")

    def _sections(self, known: Any, posterior: EdgeProbabilities | None = None) -> list[str]:
        meaning = "No network within the settings scores above the bound, so a gap of 0 is a proof."
        return [
            html.warnings_section(self.warnings),
            html.section("Network", self._figure(posterior) + html.causes_note()),
            comparison_section(self, known),
            html.section("Variables", html.variables_table(self._network)),
            html.section("Search", html.figure(partial(self.plot, kind="history"), meaning)) if self._rank == 1 else "",
            html.settings_section(self.settings),
        ]

    def _figure(self, posterior: EdgeProbabilities | None = None, otherwise: str = "") -> str:
        caption = "An edge without an arrow can go either way in an equivalent network." * bool(self._undirected)
        caption += " The numbers are posterior probabilities." * (posterior is not None)
        caption += html.shapes_caption(self._network)
        return html.figure(partial(self.plot, posterior=posterior), caption.strip(), otherwise)

    def _repr_html_(self) -> str:
        network = self._figure(otherwise=html.variables_table(self._network))
        return html.fragment(self._verdict(), html.warnings_list(self.warnings), network)

    def __repr__(self) -> str:
        rank = f" at rank {self._rank}" * (self._rank != 1)
        return f"<Result: {self.status}{rank}, score {self.score:.6f}, {self._network.size()}>"

    def _summary(self) -> tuple[str, dict[str, str]]:
        """A title, and labelled facts."""
        limit, prior = self.settings["max_parents"], self.settings["parent_prior"]
        facts = {"score": f"{self.score:.6f} ({self.settings['score'] or 'from a score file'})"}
        if prior != "uniform":
            source = prior if isinstance(prior, str) else f"{len(prior)} edge weight{'s' * (len(prior) != 1)}"
            facts["prior"] = f"{self.log_prior:.6f} of that ({source})"
        if inequalities := self.settings.get("inequalities"):
            facts["under"] = "; ".join(map(str, inequalities))
        if self.status != "optimal":
            facts["bound"] = f"{self.bound:.6f} (gap {self.gap:.6f})"
        if self.types:
            facts["types"] = self._network.type_counts()
        if limit is None:
            facts["parents"] = "no limit" if self.settings["score"] else "as in the score file"
        else:
            facts["parents"] = "limited per variable" if isinstance(limit, dict) else f"at most {limit}"
        if self.at_limit:
            facts["parents"] += f"; reached by {listed(self.at_limit)}, so a higher limit may score better"
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in self.times.items())
        facts["time"] = f"{sum(self.times.values()):.2f} s ({stages})"
        return f"{self._title()}: {self._network.size()}", facts

    @property
    def _rank(self) -> int:
        """The place in a list of the best classes."""
        return int(self.settings.get("rank", 1))

    def _title(self) -> str:
        if self.status == "optimal":
            subject = "Optimal network" if self._rank == 1 else f"Equivalence class of rank {self._rank}"
            return f"{subject}, proved by {self.engine}"
        if self._rank == 1:
            return f"Best network found before {_STOPS[self.status]}, not proved best"
        return f"Equivalence class listed at rank {self._rank} before {_STOPS[self.status]}, not proved"

    def __str__(self) -> str:
        title, facts = self._summary()
        lines = [title, *(f"  {label:<8}{text}" for label, text in facts.items()), ""]
        width = max(len(str(name)) for name in self._variables)
        parents = self._network.parent_lists()
        lines += [f"  {name!s:<{width}} <- {own}" if own else f"  {name}" for name, own in parents.items()]
        if self._undirected:
            lines += ["", "  * An equivalent network has this edge the other way."]
        return "\n".join(lines)

    def to_json(self) -> str:
        """The text that `save` writes."""
        return result_json(vars(self))

    def save(self, path: FilePath) -> None:
        """Write the result as JSON. The file is replaced in one step, so a failure leaves the old one whole."""
        write_text(path, self.to_json() + "\n")


def load_result(path: FilePath) -> Result:
    """Read a result that `Result.save` wrote."""
    return Result(**read_fields(path))
