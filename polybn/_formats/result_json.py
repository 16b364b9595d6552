"""The JSON form of a result. Reading trusts nothing: each value has its type, and the values fit together."""

import json
import math
from collections.abc import Hashable, Mapping
from typing import Any, Literal, get_args

import numpy as np

from polybn._core.errors import DataError, PolybnError, warn
from polybn._core.files import FilePath, read_text
from polybn._graph.constraints import Constraints, as_edges, find_cycle, parent_rules

Status = Literal["optimal", "time_limit", "memory_limit", "interrupted"]

_FORMAT, _VERSION = "polybn-result", 1
_NOTHING = type(None)


def result_json(fields: Mapping[str, Any]) -> str:
    """The text for the fields of a `Result`."""
    settings = dict(fields["settings"], constraints=vars(fields["settings"]["constraints"]))
    if isinstance(settings["max_parents"], dict):
        settings["max_parents"] = list(settings["max_parents"].items())
    document = {
        "format": _FORMAT,
        "format_version": _VERSION,
        **{name: fields[name] for name in ("status", "engine", "score", "log_prior", "bound")},
        "gap": fields["bound"] - fields["score"],
        **{name: fields[f"_{name}"] for name in ("variables", "edges", "undirected")},
        "at_limit": fields["at_limit"],
        "settings": settings,
        **{name: fields[name] for name in ("times", "warnings")},
        "types": list(fields["types"].items()),
        "history": fields["history"],
    }
    return json.dumps(document, default=json_name, ensure_ascii=False)


def json_name(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    warn("renamed", f"The name {value!r} has no JSON form, and is saved as text.")
    return str(value)


def read_fields(path: FilePath) -> dict[str, Any]:
    """The fields of a `Result` from its file."""
    text = read_text(path)
    try:
        document = _with_tuples(json.loads(text))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    except (ValueError, RecursionError):
        raise DataError(f"{path} is not a saved polybn result: a value is too long or too deeply nested.") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise DataError(f"{path} is not a saved polybn result.")
    if isinstance(version := document.get("format_version"), int) and version > _VERSION:
        raise DataError(f"{path} has format version {version!r}, and this polybn reads {_VERSION}. Upgrade polybn.")
    try:
        json.dumps(document, ensure_ascii=False).encode()  # JSON can spell half a character, which nothing can print
        _require(version == _VERSION, f"its format_version is {version!r}")
        variables = _variables(document)
        return _network(document, variables) | _proof(document) | _context(document, variables)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError, PolybnError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"{path} is a damaged result: {cause}.") from None


def _variables(document: dict[str, Any]) -> tuple[Hashable, ...]:
    variables: tuple[Hashable, ...] = _entry(document, "variables", tuple)
    _require(0 < len(variables) == len(set(variables)), "it has no variables, or one of them twice")
    return variables


def _network(document: dict[str, Any], variables: tuple[Hashable, ...]) -> dict[str, Any]:
    edges, undirected = (as_edges(key, _entry(document, key, tuple)) for key in ("edges", "undirected"))
    simple = len(set(edges)) == len(edges) and set().union(*edges) <= set(variables)
    _require(simple and not find_cycle(edges), "its edges are not a DAG on its variables")
    _require(set(undirected) <= set(edges), "an undirected edge is not among its edges")
    at_limit, types = _entry(document, "at_limit", tuple), dict(_rows(document, "types", 2))
    _require(set(at_limit) <= set(variables), "'at_limit' names an unknown variable")
    _require(not types or set(types) == set(variables), "'types' does not name each variable")
    _require(set(types.values()) <= {"discrete", "continuous"}, "a type is neither discrete nor continuous")
    return {"_variables": variables, "_edges": edges, "_undirected": undirected, "at_limit": at_limit, "types": types}


def _proof(document: dict[str, Any]) -> dict[str, Any]:
    numbers = {key: _number(document[key], key) for key in ("score", "log_prior", "bound")}
    gap, status = numbers["bound"] - numbers["score"], document["status"]
    fitting = gap >= 0 and _number(document["gap"], "gap") == gap and (status != "optimal" or gap == 0)
    _require(status in get_args(Status) and fitting, "its status, score, bound and gap do not fit together")
    engine = _entry(document, "engine", str, _NOTHING)
    _require(status != "optimal" or bool(engine), "it is optimal, but no engine proved that")
    return {**numbers, "status": status, "engine": engine}


def _context(document: dict[str, Any], variables: tuple[Hashable, ...]) -> dict[str, Any]:
    doubts = _entry(document, "warnings", tuple)
    _require(all(isinstance(doubt, str) for doubt in doubts), "a warning is not a text")
    return {
        "settings": _settings(_entry(document, "settings", dict), variables),
        "times": {stage: _number(seconds, "times") for stage, seconds in _entry(document, "times", dict).items()},
        "warnings": doubts,
        "history": tuple(tuple(_number(value, "history") for value in row) for row in _rows(document, "history", 3)),
    }


def _settings(settings: dict[str, Any], variables: tuple[Hashable, ...]) -> dict[str, Any]:
    """Entries other than these come back as they are."""
    _entry(settings, "score", str, _NOTHING)
    _entry(settings, "parent_prior", str, tuple)
    for key, kind in {"rank": int, "inequalities": tuple, "missing": str}.items():
        if key in settings:
            _entry(settings, key, kind)
    constraints = Constraints(**_entry(settings, "constraints", dict))
    parent_rules(constraints, variables)
    limits = _entry(settings, "max_parents", int, tuple, _NOTHING)
    if isinstance(limits, tuple):
        limits = dict(_rows(settings, "max_parents", 2))
        whole = all(type(limit) in (int, _NOTHING) for limit in limits.values())
        _require(whole and set(limits) == set(variables), "'max_parents' does not give each variable's limit")
    return settings | {"constraints": constraints, "max_parents": limits}


def _entry(document: dict[str, Any], key: str, *kinds: type) -> Any:
    _require(type(document[key]) in kinds, f"{key!r} has a value of the wrong type")
    return document[key]


def _rows(document: dict[str, Any], key: str, width: int) -> Any:
    rows = _entry(document, key, tuple)
    _require(all(isinstance(row, tuple) and len(row) == width for row in rows), f"{key!r} needs lists of {width}")
    return rows


def _number(value: Any, key: str) -> float:
    _require(type(value) in (int, float) and math.isfinite(value), f"{key!r} holds {value!r} in place of a number")
    return float(value)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _with_tuples(value: Any) -> Any:
    """JSON has lists only. A name is never a list, so names that were tuples come back as such."""
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
