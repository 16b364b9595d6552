"""HTML for Jupyter and for reports. Arguments are escaped as text, except `body`, `parts` and `otherwise`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape, unescape
from importlib import import_module
from typing import Any

from polybn._core.errors import OptionError, warn
from polybn._core.files import FilePath, format_suffix, write_text
from polybn._core.optional import NotInstalledError
from polybn._core.units import format_bytes
from polybn._formats.escaping import printable
from polybn._graph.constraints import Constraints
from polybn._graph.network import Network, counted
from polybn._report.graphviz import Picture
from polybn._report.text import FIRST_LINES, MAX_ITEMS, MAX_LINES, joined

_STYLE = """
.polybn table { border-collapse: collapse; margin: 0.5em 0; }
.polybn table th, .polybn table td { text-align: left; vertical-align: top; padding: 0.2em 1.2em 0.2em 0; }
.polybn td { overflow-wrap: anywhere; }
.polybn tr { border-bottom: 1px solid #8883; }
.polybn figure { margin: 1em 0; overflow-x: auto; }
.polybn figure svg { max-width: 100%; height: auto; }
.polybn figcaption, .polybn .note { opacity: 0.75; font-size: 0.9em; }
.polybn .verdict { font-weight: bold; border-left: 0.35em solid #888; padding: 0.4em 0.7em; background: #8881; }
.polybn summary { cursor: pointer; color: #0072b2; }
.polybn .good { border-color: #009e73; }
.polybn .unproved { border-color: #e69f00; }
"""
_PAGE_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #222; background: white; max-width: 68em; margin: 2em auto; }
main { padding: 0 1em; }
h1 { font-size: 1.6em; }
h2 { font-size: 1.2em; margin-top: 1.8em; }
"""
CAUSES_NOTE = (
    '<p class="note">An edge shows dependence in this table, and need not be a cause. A common cause that is not in '
    "the table, the way that the rows were selected, or too few rows can add an edge or turn it round.</p>"
)
_NO_LIBRARY = '<p class="note" data-missing>'


def _text(value: object) -> str:
    return escape(printable(str(value)))


def note(text: str) -> str:
    """Return a paragraph in small print."""
    return f'<p class="note">{_text(text)}</p>'


def table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    """Return a table. If it has no header, the first cell of each row is shown as that row's label."""
    lines = ["".join(f"<th>{_text(cell)}</th>" for cell in header)] if header else []
    tag = "td" if header else "th"
    for first, *others in rows:
        lines.append(f"<{tag}>{_text(first)}</{tag}>" + "".join(f"<td>{_text(cell)}</td>" for cell in others))
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def long_table(rows: Sequence[Sequence[object]], header: Sequence[str]) -> str:
    """Return a table. If it is long, its first rows are shown, and all of it is behind a click."""
    if len(rows) <= MAX_LINES:
        return table(rows, header)
    return table(rows[:FIRST_LINES], header) + details(f"Show all {len(rows):,}", table(rows, header))


def details(label: str, body: str) -> str:
    """Return a part of a page that opens on a click. A browser spends no time on its layout until then."""
    return f"<details><summary>{_text(label)}</summary>{body}</details>"


def summary(title: str, facts: Mapping[str, str], proved: bool | None = None) -> str:
    """Return a headline with a table of facts. It is green if `proved` is true, and orange if that is false."""
    tone = {True: " good", False: " unproved", None: ""}[proved]
    return f'<p class="verdict{tone}">{_text(title)}</p>' + (table(facts.items()) if facts else "")


def figure(draw: Callable[[], Picture], caption: str = "", otherwise: str = "") -> str:
    """Return a picture with its caption. If the drawing library is absent, return `otherwise` and how to install it."""
    try:
        svg = draw()._repr_svg_()
    except NotInstalledError as error:
        return f"{otherwise}{_NO_LIBRARY}{_text(error)}</p>"
    # matplotlib's style sheet would apply to the whole page.
    svg = svg.replace("*{stroke-linejoin", ".polybn svg *{stroke-linejoin")
    # A wide picture scrolls rather than shrink until its names cannot be read.
    min_width = 0.7 * float(svg.partition('width="')[2].partition("pt")[0])
    svg = svg.replace("<svg", f'<svg style="min-width: {min_width:.0f}pt"', 1)
    if caption:
        svg += f"<figcaption>{_text(caption)}</figcaption>"
    return f"<figure>{svg}</figure>"


def data_note(settings: Mapping[str, Any]) -> str:
    """Name the data and count its rows, as far as the settings tell. Results of the first release have neither."""
    name, rows = settings.get("data"), settings.get("rows")
    words = [text for text in (name, rows and counted(rows, "row")) if text]
    return f"<p>Data: {_text(', '.join(words))}.</p>" if words else ""


def section(heading: str, body: str) -> str:
    """Return a section with a heading."""
    return f"<section><h2>{_text(heading)}</h2>\n{body}</section>"


def warnings_list(warnings: Sequence[str]) -> str:
    """Return the warnings as a list, or "" if there are none."""
    items = [f"<li>{_text(warning)}</li>" for warning in warnings]
    if len(items) > MAX_ITEMS:
        rest = details(f"{len(items) - MAX_ITEMS:,} more", f"<ul>{''.join(items[MAX_ITEMS:])}</ul>")
        return f"<ul>{''.join(items[:MAX_ITEMS])}</ul>{rest}"
    return f"<ul>{''.join(items)}</ul>" if items else ""


def warnings_section(warnings: Sequence[str]) -> str:
    """Return a report's section on warnings."""
    return section("Warnings", warnings_list(warnings) or "<p>None.</p>")


def variables_table(network: Network) -> str:
    """Return a table of each variable's type and parents."""
    rows = [(name, network.types.get(name, "not known"), parents) for name, parents in network.parent_lists().items()]
    star = note("* This edge is undirected: the data does not settle its direction.") if network.undirected else ""
    return long_table(rows, ["variable", "type", "parents"]) + star


def settings_section(settings: Mapping[str, Any]) -> str:
    """Return a report's section on the options of the run."""
    rows = {name: _setting(value) for name, value in settings.items()}
    if isinstance(settings.get("memory_limit"), int):
        rows["memory_limit"] = format_bytes(settings["memory_limit"])
    return section("Settings", table(rows.items()))


def _setting(value: Any, inner: bool = False) -> str:
    if isinstance(value, Constraints):
        defaults = vars(Constraints())
        given = {rule: items for rule, items in vars(value).items() if items != defaults[rule]}
        return "; ".join(f"{rule}: {_setting(items)}" for rule, items in given.items()) or "none"
    if isinstance(value, Mapping):
        return joined([f"{key}: {_setting(item, inner=True)}" for key, item in value.items()]) or "none"
    if isinstance(value, tuple | list):
        listing = joined([_setting(item, inner=True) for item in value])
        return f"({listing})" if inner else listing or "none"
    return "none" if value is None else str(value)


def fragment(*parts: str) -> str:
    """Join parts into the output of a notebook cell."""
    return f'<div class="polybn"><style>{_STYLE}</style>{"".join(parts)}</div>'


def check_report_name(path: FilePath) -> None:
    """Raise an error unless the path has the extension of a web page."""
    if format_suffix(path) not in (".html", ".htm"):
        raise OptionError(f"Unsupported file extension in {path}. A report is a web page, so its name ends in .html.")


def write_report(path: FilePath, title: str, *parts: str) -> None:
    """Write the parts as one web page. Its security policy forbids scripts and loading anything from elsewhere."""
    check_report_name(path)
    body, version = "\n".join(parts), import_module("polybn").__version__
    if _NO_LIBRARY in body:
        advice = unescape(body.partition(_NO_LIBRARY)[2].partition("</p>")[0])
        warn("no-pictures", f"The report lacks pictures. {advice}")
    write_text(
        path,
        f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{_text(title)}</title>
<style>{_PAGE_STYLE}{_STYLE}</style>
</head>
<body><main class="polybn">
<h1>{_text(title)}</h1>
{body}
{note(f"Made by polybn {version}.")}
</main></body>
</html>
""",
    )
