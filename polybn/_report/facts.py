"""The lines that the summaries of a result and of a posterior have in common."""

from collections.abc import Mapping
from typing import Any

from polybn._core.errors import listed
from polybn._graph.network import counted


def study_facts(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the labelled lines that say how the rows counted. There are none for plain rows."""
    facts, rows = {}, counted(settings.get("rows") or 0, "row")
    if settings.get("covariance"):
        facts["data"] = f"a covariance matrix of {rows}"
    if weighting := [_named(option, settings[option]) for option in ("counts", "weights") if option in settings]:
        size = f"{settings['sample_size']:,.1f}".removesuffix(".0")
        kind = "an effective sample size" if "weights" in settings else "a sample size"
        facts["data"] = f"{rows} with {' and '.join(weighting)}, for {kind} of {size}"
    if "imputed_cells" in settings:
        cells, times = counted(settings["imputed_cells"], "missing cell"), counted(settings["imputations"], "draw")
        facts["imputed"] = f"{cells} in {rows}, with {times} of each, taken to be missing at random"
    if "interventions" in settings:
        targets = [name for group in settings.get("targets", ()) for name in group]
        source = _named("interventions", settings["interventions"])
        facts["targets"] = f"{listed(targets) if targets else 'none of the variables'} ({source})"
    return facts


def parents_fact(settings: Mapping[str, Any]) -> str:
    """Describe the parent limit."""
    if (limit := settings["max_parents"]) is None:
        return "no limit" if settings["score"] else "as in the score file"
    return "limited per variable" if isinstance(limit, dict) else f"at most {limit}"


def time_fact(times: Mapping[str, float]) -> str:
    """Give the total time, and that of each stage."""
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in times.items())
    return f"{sum(times.values()):.2f} s ({stages})"


def _named(option: str, column: object) -> str:
    return option if column is True else f"{option} from {column!r}"
