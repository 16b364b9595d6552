"""The options that say whether and where a command runs: --dry-run and --scheduler."""

import functools
import inspect
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

import click

import polybn
from polybn._cli.invoke import call_with_data
from polybn._cli.options import Command

_CONNECTING_SECONDS = 10


def running_options(command: Command) -> Command:
    """Add --dry-run and --scheduler. Make this the innermost decorator: the function then gets `executor`."""

    @click.option("--dry-run", is_flag=True, help="Only say what each method would need.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    @functools.wraps(command)
    def run(dry_run: bool, scheduler: str | None, **options: Any) -> int:
        with _connected(scheduler) as executor:
            if not dry_run:
                return command(**options, executor=executor)
            estimate, _ = call_with_data(_estimate, {**options, "executor": executor})
        click.echo(estimate.to_json() if options["as_json"] else str(estimate))
        return 0

    return run


def _estimate(data: Any, **arguments: Any) -> Any:
    taken = inspect.signature(polybn.estimate).parameters
    return polybn.estimate(data, **{name: value for name, value in arguments.items() if name in taken})


@contextmanager
def _connected(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise polybn.OptionError('--scheduler needs Dask: pip install distributed, or ".[dask]" in a clone.') from None
    try:
        client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise polybn.OptionError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            click.echo(f"The scheduler at {address} has no workers yet. Waiting for one.", err=True)
            client.wait_for_workers(1)
        yield client.get_executor()
