"""The result of a search: what it holds, how it prints, and its JSON form."""

import json
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from polybn._base.errors import DataError, PolybnError, PolybnWarning, listed
from polybn._constraints import Constraints, Edge, as_edges, find_cycle
from polybn._data.files import FilePath, read_text, write_text

if TYPE_CHECKING:
    import networkx as nx

Status = Literal["optimal", "time_limit", "memory_limit", "interrupted"]

_FORMAT, _VERSION = "polybn-result", 1
_STOPS = {"time_limit": "the time limit", "memory_limit": "the memory limit", "interrupted": "an interrupt"}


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

    @cached_property
    def dag(self) -> "nx.DiGraph[Any]":
        """The network, with every variable."""
        return self._graph(self._edges)

    @cached_property
    def cpdag(self) -> "nx.DiGraph[Any]":
        """The network with an edge both ways where an equivalent one within the constraints has it reversed."""
        return self._graph((*self._edges, *((child, parent) for parent, child in self._undirected)))

    def _graph(self, edges: tuple[Edge, ...]) -> "nx.DiGraph[Any]":
        import networkx as nx  # slow to load, and the command has no use for it

        graph: nx.DiGraph[Any] = nx.DiGraph()
        graph.add_nodes_from(self._variables)
        graph.add_edges_from(edges)
        return graph

    @property
    def gap(self) -> float:
        """By how many nats another network could be better."""
        return self.bound - self.score

    def __repr__(self) -> str:
        return f"<Result: {self.status}, score {self.score:.6f}, {self._size()}>"

    def _size(self) -> str:
        return f"{len(self._variables)} variables, {len(self._edges)} edges"

    def __str__(self) -> str:
        limit = self.settings["max_parents"]
        facts = {"score": f"{self.score:.6f} ({self.settings['score'] or 'from a score file'})"}
        if self.settings["parent_prior"] != "uniform":
            facts["prior"] = f"{self.log_prior:.6f} of that ({self.settings['parent_prior']})"
        if self.status == "optimal":
            title = f"Optimal network, proved by {self.engine}"
        else:
            title = f"Best network found before {_STOPS[self.status]}, not proved best"
            facts["bound"] = f"{self.bound:.6f} (gap {self.gap:.6f})"
        if limit is None:
            facts["parents"] = "no limit" if self.settings["score"] else "as in the score file"
        else:
            facts["parents"] = "limited per variable" if isinstance(limit, dict) else f"at most {limit}"
        if self.at_limit:
            facts["parents"] += f"; reached by {listed(self.at_limit)}, so a higher limit may score better"
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in self.times.items())
        facts["time"] = f"{sum(self.times.values()):.2f} s ({stages})"

        lines = [f"{title}: {self._size()}"]
        lines += [f"  {label:<8}{text}" for label, text in facts.items()]
        parents: dict[Hashable, list[str]] = {name: [] for name in self._variables}
        for parent, child in self._edges:
            parents[child].append(f"{parent}{'*' * ((parent, child) in self._undirected)}")
        width = max(len(str(name)) for name in parents)
        lines.append("")
        lines += [f"  {name!s:<{width}} <- {', '.join(own)}" if own else f"  {name}" for name, own in parents.items()]
        if self._undirected:
            lines += ["", "  * An equivalent network has this edge the other way."]
        return "\n".join(lines)

    def to_json(self) -> str:
        """The text that `save` writes."""
        settings = dict(self.settings, constraints=vars(self.settings["constraints"]))
        if isinstance(settings["max_parents"], dict):
            settings["max_parents"] = list(settings["max_parents"].items())
        document = {
            "format": _FORMAT,
            "format_version": _VERSION,
            **{name: getattr(self, name) for name in ("status", "engine", "score", "log_prior", "bound", "gap")},
            "variables": self._variables,
            "edges": self._edges,
            "undirected": self._undirected,
            **{"at_limit": self.at_limit, "settings": settings, "times": self.times, "warnings": self.warnings},
            **{"types": list(self.types.items()), "history": self.history},
        }
        return json.dumps(document, default=_plain, ensure_ascii=False)

    def save(self, path: FilePath) -> None:
        """Write the result as JSON. The file is replaced in one step, so a failure leaves the old one whole."""
        write_text(path, self.to_json() + "\n")


def load_result(path: FilePath) -> Result:
    """Read a result that `Result.save` wrote."""
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise DataError(f"{path} is not a saved polybn result.")
    if document.get("format_version") != _VERSION:
        version = document.get("format_version")
        raise DataError(f"{path} has format version {version!r}, and this polybn reads {_VERSION}. Upgrade polybn.")
    try:
        return _from_document({key: _with_tuples(value) for key, value in document.items()})
    except (KeyError, TypeError, ValueError, OverflowError, PolybnError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"{path} is a damaged result: {cause}.") from None


def _from_document(document: dict[str, Any]) -> Result:
    variables = tuple(document["variables"])
    edges, undirected = as_edges("edges", document["edges"]), as_edges("undirected", document["undirected"])
    if not variables or len(set(variables).union(*edges)) != len(variables) or find_cycle(edges):
        raise ValueError("its edges are not a DAG on its variables")
    if not set(undirected) <= set(edges):
        raise ValueError("an undirected edge is not among its edges")
    score, bound, status = float(document["score"]), float(document["bound"]), document["status"]
    if status not in get_args(Status) or not score <= bound or (status == "optimal" and score != bound):
        raise ValueError("its status, score and bound do not fit together")
    settings = {"score": document["settings"]["score"], "parent_prior": document["settings"]["parent_prior"]}
    settings = document["settings"] | settings | {"constraints": Constraints(**document["settings"]["constraints"])}
    if isinstance(settings["max_parents"], tuple):
        settings["max_parents"] = dict(settings["max_parents"])
    return Result(
        _variables=variables,
        _edges=edges,
        _undirected=undirected,
        score=score,
        log_prior=float(document["log_prior"]),
        bound=bound,
        status=status,
        engine=document["engine"],
        at_limit=tuple(document["at_limit"]),
        settings=settings,
        times={stage: float(seconds) for stage, seconds in dict(document["times"]).items()},
        warnings=tuple(document["warnings"]),
        types=dict(document["types"]),
        history=tuple((float(at), float(best), float(top)) for at, best, top in document["history"]),
    )


def _plain(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    warnings.warn(f"The name {value!r} has no JSON form, and is saved as text.", PolybnWarning, stacklevel=2)
    return str(value)


def _with_tuples(value: Any) -> Any:
    """JSON has lists only. A name is never a list, so names that were tuples come back as such."""
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
