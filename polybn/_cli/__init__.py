"""The `polybn` command."""

import importlib
import pkgutil
import warnings

import click

import polybn
from polybn._cli import commands

NOT_VERIFIED, ERROR, INTERRUPTED = 1, 2, 130


class _Commands(click.Group):
    """Loads only the command that is run, and so only the libraries that it needs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(polybn.__version__, prog_name="polybn")
def cli() -> None:
    """Learn the provably best Bayesian network from a table.

    FILE is a CSV or TSV table, or a .jkl file of local scores. Either may be compressed (.gz, .bz2, .xz).
    """


def run_command(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit code. Errors and warnings are one plain message each."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", polybn.PolybnWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
        try:
            return int(cli.main(arguments, prog_name="polybn", standalone_mode=False))
        except click.ClickException as error:
            error.show()
            return ERROR
        except click.Abort as abort:
            if isinstance(abort.__cause__, EOFError):  # click treats this like Ctrl-C
                click.echo(f"Error: a file or connection ended too early ({abort.__cause__!r}).", err=True)
                return ERROR
            click.echo("Error: interrupted.", err=True)
            return INTERRUPTED
        except (polybn.PolybnError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'out of memory.'}", err=True)
            return INTERRUPTED if isinstance(error, polybn.StoppedError) and error.interrupted else ERROR
