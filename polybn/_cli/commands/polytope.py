"""`polybn polytope`."""

import json
from collections.abc import Sized
from typing import Any

import click

from polybn.lp._imsets.catalogue import FAMILIES
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.vectors import SPACES, Vector
from polybn.lp._polytopes.faces import Face
from polybn.lp._polytopes.polyhedron import MAX_FOR_HULLS, Polyhedron, polyhedron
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
    help=f"In place of the DAGs' hull, the polyhedron of these: {', '.join(FAMILIES)}, or your own. Repeatable.",
)
@click.option("--list", "listed", multiple=True, type=click.Choice(_PARTS), help="Print these. Repeatable.")
@click.option("--orbits", is_flag=True, help="List one of each kind up to relabelling, with its count.")
@click.option("--examine", multiple=True, metavar="INEQUALITY", help="Is it valid, and a facet? Repeatable.")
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
    if relaxation and (neighbours is not None or "inclusion-edges" in listed):
        raise click.UsageError("--neighbours and inclusion-edges are for the DAGs' hull, not for a --relaxation.")
    if orbits and not listed and neighbours is None:
        raise click.UsageError("--orbits goes with --list or --neighbours.")
    faces = [body.examine(text) for text in examine]
    lists = {name: getattr(body, name) for name in (part.replace("-", "_") for part in listed)}
    if neighbours is not None and isinstance(body, Polytope):
        lists["neighbours"] = body.neighbours(_edges(neighbours))
    counts = {name: len(items) for name, items in (lists if lists or faces else _within_reach(body)).items()}
    groups = {name: body.orbits(items) if orbits else [[item] for item in items] for name, items in lists.items()}

    if as_json:
        document = {"variables": body.variables, "space": space, "counts": counts, "examined": faces}
        for name, own in groups.items():
            document[name] = [{"count": len(group), "example": group[0]} if orbits else group[0] for group in own]
        click.echo(json.dumps(document, default=_plain, ensure_ascii=False))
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


def _within_reach(body: Polyhedron) -> dict[str, Sized]:
    small = len(body.variables) <= MAX_FOR_HULLS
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


def _plain(item: Any) -> Any:
    """Sets are lists of names, and a number that is not whole is a text such as "1/2"."""
    if isinstance(item, Face):
        fields = ("inequality", "valid", "is_facet", "dimension", "classes", "tight", "violated")
        return {name: getattr(item, name) for name in fields}
    if isinstance(item, Inequality):
        terms = list(Vector(item.coefficients, space=item.space, variables=item._names() or 1).items())
        return {"text": str(item), "space": item.space, "terms": terms, "sense": item.sense, "bound": item.bound}
    if isinstance(item, Vector):
        return list(item.items())
    return sorted(item) if isinstance(item, frozenset) else str(item)
