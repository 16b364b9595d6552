"""`polybn solve`."""

from typing import Any

import click

import polybn
from polybn._cli import INTERRUPTED
from polybn._cli.calling import call, check_output
from polybn._cli.options import seed_option, shared_options
from polybn._methods import METHODS


@click.command()
@click.option("--method", type=click.Choice(list(METHODS)), default="auto", help="The engine.")
@click.option("-o", "--output", metavar="FILE.json", help="Also save the result.")
@shared_options
@seed_option
def solve(output: str | None, as_json: bool, **options: Any) -> int:
    """Find the best network and prove it."""
    check_output(output, options["file"])
    result: polybn.Result = call(polybn.solve, options)
    click.echo(result.to_json() if as_json else str(result))
    if output:
        result.save(output)
    return INTERRUPTED if result.status == "interrupted" else 0
