"""`polybn polytope`."""

import json
from collections.abc import Sized
from typing import Any

import click

from polybn.lp._imsets.catalogue import FAMILIES
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.spaces import SPACES, Names, in_order
from polybn.lp._imsets.vectors import Vector
from polybn.lp._polytopes.faces import Face
from polybn.lp._polytopes.polyhedron import MAX_HULL_VARIABLES, Polyhedron, polyhedron
from polybn.lp._polytopes.polytope import Polytope
from polybn.lp._polytopes.polytope import polytope as dag_polytope

_PARTS = ("vertices", "facets", "equalities", "edges", "inclusion-edges", "lattice-points")


@click.command()
@click.argument("variables", type=int)
@click.option("--space", type=click.Choice(SPACES), default="characteristic", help="The encoding.")
@click.option(
    "--relaxation",
    multiple=True,
    metavar="FAMILY|INEQUALITY",
    help=f"Describe the polyhedron of these inequalities instead: {', '.join(FAMILIES)}, or your own. Repeatable.",
)
@click.option("--list", "listed", multiple=True, type=click.Choice(_PARTS), help="What to list. Repeatable.")
@click.option("--orbits", is_flag=True, help="Group the listed items by relabelling; show one of each with a count.")
@click.option(
    "--examine", multiple=True, metavar="INEQUALITY", help="Test whether it is valid and a facet. Repeatable."
)
@click.option("--neighbours", metavar="EDGES", help="List the geometric neighbours of a DAG, such as ab,cb for a→b←c.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def polytope(
    variables: int,
    space: Any,
    relaxation: tuple[str, ...],
    listed: tuple[str, ...],
    orbits: bool,
    examine: tuple[str, ...],
    neighbours: str | None,
    as_json: bool,
) -> int:
    """Describe the polytope of all DAGs on 2 to 5 VARIABLES, named a, b, c, ..."""
    body = polyhedron(variables, relaxation, space=space) if relaxation else dag_polytope(variables, space=space)
    if relaxation and neighbours is not None:
        raise click.UsageError("--neighbours cannot be used with --relaxation, whose vertices need not be DAGs.")
    if relaxation and "inclusion-edges" in listed:
        raise click.UsageError("inclusion-edges cannot be listed with --relaxation, whose vertices need not be DAGs.")
    if orbits and not listed and neighbours is None:
        raise click.UsageError("--orbits needs --list or --neighbours.")
    faces = [body.examine(text) for text in examine]
    lists = {name: getattr(body, name) for name in (part.replace("-", "_") for part in listed)}
    if neighbours is not None and isinstance(body, Polytope):
        lists["neighbours"] = body.neighbours(_edges(neighbours))
    counts = {name: len(items) for name, items in (lists if lists or faces else _default_parts(body)).items()}
    groups = {name: body.orbits(items) if orbits else [[item] for item in items] for name, items in lists.items()}

    if as_json:
        document = {"variables": body.variables, "space": space, "counts": counts, "examined": faces}
        for name, own in groups.items():
            document[name] = [{"count": len(group), "example": group[0]} if orbits else group[0] for group in own]
        click.echo(json.dumps(document, default=lambda item: _to_json(item, body.variables), ensure_ascii=False))
        return 0
    click.echo(f"{'Relaxation' if relaxation else 'Polytope'} of {variables} variables in the {space} space")
    for name, count in counts.items():
        click.echo(f"{count:>9,} {name.replace('_', ' ')}")
        for group in groups.get(name, ()):
            text = "  <->  ".join(map(str, group[0])) if isinstance(group[0], tuple) else str(group[0])
            click.echo(f"{len(group):>13,} × {text}" if orbits else f"{'':12}{text}")
    for face in faces:
        click.echo(str(face))
    return 0


def _default_parts(body: Polyhedron) -> dict[str, Sized]:
    """Compute the parts that are counted when nothing is asked for: those that are feasible at this size."""
    small = len(body.variables) <= MAX_HULL_VARIABLES
    if isinstance(body, Polytope):
        parts = ["vertices", "facets", "edges", "inclusion_edges"] if small else ["vertices", "inclusion_edges"]
    else:
        parts = ["vertices", "lattice_points"] if small else ["lattice_points"]
    return {name: getattr(body, name) for name in parts}


def _edges(text: str) -> list[tuple[str, ...]]:
    edges = [tuple(edge) for edge in text.replace(",", " ").split()]
    if any(len(edge) != 2 for edge in edges):
        raise click.UsageError(f"--neighbours takes edges of two letters each, such as ab,cb, not {text!r}.")
    return edges


def _to_json(item: Any, names: Names) -> Any:
    """Convert what `json` cannot write. A set becomes a list of names, and a fraction a string such as "1/2"."""
    if isinstance(item, Face):
        fields = ("inequality", "valid", "is_facet", "dimension", "classes", "tight", "violated")
        return {name: getattr(item, name) for name in fields}
    if isinstance(item, Inequality):
        terms = [(key, item.coefficients[key]) for key in in_order(item.coefficients, item.space, names)]
        return {"text": str(item), "space": item.space, "terms": terms, "sense": item.sense, "bound": item.bound}
    if isinstance(item, Vector):
        return list(item.items())
    return sorted(item) if isinstance(item, frozenset) else str(item)
