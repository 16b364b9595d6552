"""`polybn verify`."""

import json
from typing import Any

import click

import polybn
from polybn._cli import INTERRUPTED, NOT_VERIFIED
from polybn._cli.calling import call
from polybn._cli.options import seed_option, shared_options


@click.command()
@shared_options
@seed_option
def verify(as_json: bool, **options: Any) -> int:
    """Solve by both engines and compare. Exits with 1 unless they agree."""
    both: polybn.Verification = call(polybn.verify, options)
    results = {"dp": json.loads(both.dp.to_json()), "ilp": json.loads(both.ilp.to_json())}
    click.echo(json.dumps({"agree": both.agree, **results}, ensure_ascii=False) if as_json else str(both))
    return 0 if both.agree else INTERRUPTED if both.ilp.status == "interrupted" else NOT_VERIFIED
