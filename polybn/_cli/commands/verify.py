"""`polybn verify`."""

import json
from typing import Any

import click

import polybn
from polybn._cli import INTERRUPTED, NOT_VERIFIED
from polybn._cli.invoke import call_with_data, running_options
from polybn._cli.options import seed_option, shared_options
from polybn._cli.outputs import RESULT, Outputs, output_options
from polybn._results.verification import better_result, runs


@click.command()
@click.option("--imset", is_flag=True, help="Add a third proof, by the ILP in the imset formulation.")
@output_options(RESULT)
@shared_options
@seed_option
@running_options
def verify(as_json: bool, **options: Any) -> int:
    """Solve by both engines and compare. Exits with 1 unless they agree."""
    outputs = Outputs(options, RESULT)
    both, data = call_with_data(polybn.verify, options, outputs.check_names)
    results = {name: json.loads(result.to_json()) for name, result in runs(both).items()}
    document = json.dumps({"agree": both.agree, **results}, ensure_ascii=False) if as_json else None
    failed = outputs.deliver(both, data, document, network=better_result(both))
    if both.agree:
        return failed
    return INTERRUPTED if any(result["status"] == "interrupted" for result in results.values()) else NOT_VERIFIED
