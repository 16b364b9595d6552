"""The `polybn` command."""

import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import polybn
from polybn._base.run import Run
from polybn._cli_options import library_arguments, read_file, shared_options
from polybn._methods import METHODS
from polybn._supervise import stopped_early, supervise

_NOT_VERIFIED, _ERROR, _INTERRUPTED = 1, 2, 130
_seed = click.option("--seed", type=int, default=0, help="For the heuristics.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(polybn.__version__, prog_name="polybn")
def cli() -> None:
    """Learn the provably best Bayesian network from a table.

    FILE is a CSV or TSV table, or a .jkl file of local scores. Either may be compressed (.gz, .bz2, .xz).
    """


@cli.command()
@click.option("--method", type=click.Choice(list(METHODS)), default="auto", help="The engine.")
@click.option("-o", "--output", metavar="FILE.json", help="Also save the result.")
@shared_options
@_seed
def solve(output: str | None, as_json: bool, **options: Any) -> int:
    """Find the best network and prove it."""
    _check_output(output, options["file"])
    result: polybn.Result = _call(polybn.solve, options)
    click.echo(result.to_json() if as_json else str(result))
    if output:
        result.save(output)
    return _INTERRUPTED if result.status == "interrupted" else 0


@cli.command()
@shared_options
@_seed
def verify(as_json: bool, **options: Any) -> int:
    """Solve by both engines and compare. Exits with 1 unless they agree."""
    both: polybn.Verification = _call(polybn.verify, options)
    results = {"dp": json.loads(both.dp.to_json()), "ilp": json.loads(both.ilp.to_json())}
    click.echo(json.dumps({"agree": both.agree, **results}, ensure_ascii=False) if as_json else str(both))
    return 0 if both.agree else _INTERRUPTED if both.ilp.status == "interrupted" else _NOT_VERIFIED


@cli.command()
@click.option("-o", "--output", metavar="FILE.jkl", help="Where to write the scores. Without it they are only counted.")
@click.option("--prune/--no-prune", default=True, help="Leave out parent sets that no best network needs.")
@click.option("--numbered", is_flag=True, help="Write 0, 1, ... for the names.")
@shared_options
def scores(output: str | None, numbered: bool, as_json: bool, **options: Any) -> int:
    """Compute the table of local scores."""
    _check_output(output, options["file"])
    table: polybn.LocalScores = _call(polybn.local_scores, options)
    if output:
        table.write(output, numbered=numbered)
    limit = int(table._limits.max())
    if as_json:
        facts = {"variables": table.variables, "families": len(table), "pruned": table.pruned, "max_parents": limit}
        click.echo(json.dumps({**facts, "output": output}, ensure_ascii=False))
    else:
        place = f"written to {output}" if output else "not saved (use --output FILE.jkl)"
        click.echo(f"{len(table):,} families of {len(table.variables)} variables with at most {limit} parents, {place}")
    return 0


def _check_output(output: str | None, file: str) -> None:
    """Fail before the work, and not after it."""
    if output is None:
        return
    target = Path(output).expanduser().resolve()
    if target == Path(file).expanduser().resolve():
        raise polybn.OptionError(f"The output {output} is the input file. Choose another name.")
    if target.is_dir() or not target.parent.is_dir():
        raise polybn.OptionError(f"Cannot write {output}: it is a folder, or its folder does not exist.")


def _call(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Read the file and call the library, with one time limit for both."""
    run, read, started = Run(time_limit=options["time_limit"]), [], time.monotonic()
    if (
        not supervise(lambda: read.append(read_file(options)), run, options["progress"])
        or run.stop_reason == "interrupted"
    ):
        raise stopped_early(run)
    data, reading = read[0], time.monotonic() - started
    names = data.variables if isinstance(data, polybn.LocalScores) else tuple(data.columns)
    left = None if run.time_limit is None else max(run.time_limit - reading, 0.0)
    outcome = function(data, **library_arguments({**options, "time_limit": left}, names))
    for result in vars(outcome).values() if isinstance(outcome, polybn.Verification) else [outcome]:
        if isinstance(result, polybn.Result):
            result.times["reading"] += reading
            result.settings["time_limit"] = run.time_limit
    return outcome


def run_command(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit code. Errors and warnings are one plain message each."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", polybn.PolybnWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
        try:
            return int(cli.main(arguments, prog_name="polybn", standalone_mode=False))
        except click.ClickException as error:
            error.show()
            return _ERROR
        except click.Abort:
            click.echo("Error: interrupted.", err=True)
            return _INTERRUPTED
        except (polybn.PolybnError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'out of memory.'}", err=True)
            return _INTERRUPTED if isinstance(error, polybn.StoppedError) and error.interrupted else _ERROR
