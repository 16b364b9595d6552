"""The options that the commands share, and their translation into arguments of the library."""

import csv
from collections.abc import Callable, Hashable
from typing import Any, cast

import click

from polybn._base.errors import OptionError, unknown
from polybn._constraints import Constraints
from polybn._data.coding import MISSING_RULES
from polybn._data.files import format_suffix
from polybn._data.reading import MISSING_VALUES, read_data
from polybn._scoring.limits import MaxParents
from polybn._scoring.priors import PARENT_PRIORS
from polybn._scoring.scores import SCORES, BDeu
from polybn._tables import read_scores

Command = Callable[..., int]

_EDGE: dict[str, Any] = {"nargs": 2, "multiple": True, "metavar": "PARENT CHILD"}
_NAMES: dict[str, Any] = {"multiple": True, "metavar": "A,B,..."}
_SHARED = [
    click.argument("file"),
    click.option("--score", metavar=f"[{'|'.join(SCORES)}]", help="The score.  [default: bic]"),
    click.option("--ess", type=float, help="The equivalent sample size of bdeu.  [default: 1]"),
    click.option(
        "--max-parents",
        multiple=True,
        metavar="[NAME=]N",
        help="The most parents: a number, none or auto; with NAME=, for that variable. Repeatable.  [default: auto]",
    ),
    click.option(
        "--parent-prior", type=click.Choice(PARENT_PRIORS), default="uniform", help="The prior on parent sets."
    ),
    click.option("--required", **_EDGE, help="An edge that must be present. Repeatable, like the next five."),
    click.option("--forbidden", **_EDGE, help="An edge that must be absent."),
    click.option("--allowed", **_EDGE, help="One of the only edges that may be present."),
    click.option("--layer", **_NAMES, help="The next layer: no edge goes back to an earlier one."),
    click.option("--roots", **_NAMES, help="Variables without parents."),
    click.option("--leaves", **_NAMES, help="Variables without children."),
    click.option("--missing", type=click.Choice(MISSING_RULES), default="error", help="What to do with missing cells."),
    click.option("--missing-values", metavar="A,B,...", help="The cells that mean missing.  [default: ,NA,NaN]"),
    click.option("--sep", help="The separator of cells.  [default: comma, tab or semicolon, by the first row]"),
    click.option("--header/--no-header", default=True, help="Whether the first row names the columns."),
    click.option("--encoding", default="utf-8-sig", help="The table's text encoding."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop after this long."),
    click.option("--memory-limit", metavar="SIZE", help="Such as 4GiB.  [default: what is free]"),
    click.option("--threads", type=int, help="[default: one for each core]"),
    click.option("--progress/--no-progress", default=True, help="Report progress on standard error."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
]
seed_option = click.option("--seed", type=int, default=0, help="For the heuristics.")


def shared_options(command: Command) -> Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def read_file(options: dict[str, Any]) -> Any:
    """Take the options that concern the file out of `options`, and read it."""
    file, listed = options.pop("file"), options.pop("missing_values")
    reading = {name: options.pop(name) for name in ("sep", "header", "encoding")}
    if format_suffix(file) == ".jkl":
        return read_scores(file)
    if reading["sep"] == r"\t":
        reading["sep"] = "\t"
    return read_data(file, **reading, missing_values=MISSING_VALUES if listed is None else _split(listed) or [""])


def library_arguments(options: dict[str, Any], names: tuple[Hashable, ...]) -> dict[str, Any]:
    by_text, arguments = {str(name): name for name in names}, dict(options)

    def find(text: str) -> Hashable:
        if text not in by_text:
            raise unknown("variable", text, by_text)
        return by_text[text]

    def group(text: str) -> list[Hashable]:
        return [find(name) for name in ([text] if text in by_text else _split(text))]

    def edges(option: str) -> list[tuple[Hashable, Hashable]]:
        return [(find(parent), find(child)) for parent, child in arguments.pop(option)]

    arguments["constraints"] = Constraints(
        required=edges("required"),
        forbidden=edges("forbidden"),
        allowed=edges("allowed") or None,
        layers=[group(text) for text in arguments.pop("layer")],
        roots=[name for text in arguments.pop("roots") for name in group(text)],
        leaves=[name for text in arguments.pop("leaves") for name in group(text)],
    )
    arguments["max_parents"] = _max_parents(options["max_parents"], names, find)
    if (ess := arguments.pop("ess")) is not None:
        if str(options["score"]).lower() != "bdeu":
            raise OptionError("--ess goes with --score bdeu.")
        arguments["score"] = BDeu(ess)
    return arguments


def _split(text: str) -> list[str]:
    return [cell.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row]


def _max_parents(texts: tuple[str, ...], names: tuple[Hashable, ...], find: Callable[[str], Hashable]) -> MaxParents:
    general: Any = "auto"
    special: dict[Hashable, Any] = {}
    for text in texts:
        name, named, value = text.rpartition("=")
        if not (value.isdecimal() or value.lower() == "none" or text == "auto"):
            raise OptionError(f"--max-parents takes a number, none, auto or NAME=NUMBER, not {text!r}.")
        limit = int(value) if value.isdecimal() else None
        if named:
            special[find(name)] = limit
        else:
            general = "auto" if text == "auto" else limit
    if not special:
        return cast(MaxParents, general)
    return special if general == "auto" else dict.fromkeys(names, general) | special
