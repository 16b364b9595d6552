"""A posterior as text and as HTML."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from polybn._core.errors import listed
from polybn._formats.posterior_json import PosteriorRecord
from polybn._graph.network import Edge, Network
from polybn._report import html
from polybn._report.charts import MAX_NAMED, draw_heat_map
from polybn._report.facts import parents_fact, study_facts, time_fact
from polybn._report.network import network_figure
from polybn._report.score_notes import direction_facts
from polybn._report.text import FULL_ADVICE, lines_shown

MIN_IN_TABLE = 0.05  # the least probability of an edge in the HTML table
_MIN_PRINTED = 0.1
_PRIORS = {
    "orders": "over orders: a network counts once for each order that it fits",
    "dags": "over DAGs: each network counts once",
}


def summary(posterior: PosteriorRecord, at_limit: Sequence[Hashable]) -> tuple[str, dict[str, str]]:
    """Return a title and labelled facts. `at_limit` names the variables that probably reach their parent limit."""
    settings, prior = posterior.settings, posterior.settings["parent_prior"]
    title = "Exact edge probabilities" if posterior.exact else "APPROXIMATE edge probabilities, by MCMC"
    if "imputed_cells" in settings:
        title += " over the missing values"
    weights = f"parent sets: {prior if isinstance(prior, str) else 'edge weights'}"
    if settings.get("order_prior", "uniform") != "uniform":
        weights += f"; predecessors: {settings['order_prior']}"
    facts = {"prior": f"{_PRIORS[posterior.over]} ({weights})", "score": settings["score"] or "from a score file"}
    facts |= study_facts(settings)
    if posterior.types:
        facts["types"] = Network(posterior.variables, (), types=posterior.types).type_counts()
    facts |= direction_facts(settings, posterior.types)
    if posterior.log_evidence is not None:
        facts["evidence"] = f"{posterior.log_evidence:.6f} nats"
    if posterior.r_hat is not None:
        convergence = f"R-hat {posterior.r_hat:.3f}, {posterior.effective_draws:,.0f} effective draws"
        facts["chains"] = f"{settings.get('imputation_chains') or settings['chains']}, {convergence}"
    if "standard_error" in settings:
        facts["chains"] += f", standard errors up to {settings['standard_error']:.3f}"
    facts["parents"] = parents_fact(settings)
    if at_limit:
        facts["parents"] += f"; probably reached by {listed(at_limit)}"
    facts["time"] = time_fact(posterior.times)
    return f"{title}: {len(posterior.variables):,} variables", facts


def as_text(posterior: PosteriorRecord, title: str, facts: Mapping[str, str], *, full: bool = False) -> str:
    """Print the summary, and a table of the likely edges, each in its likelier direction."""
    names, directed = posterior.variables, posterior.edges
    joined = directed + directed.T
    lines = [title, *(f"  {label:<10}{text}" for label, text in facts.items()), ""]
    pairs = np.argwhere(np.triu(joined) >= _MIN_PRINTED).tolist()
    edges = [(a, b) if directed[a, b] >= directed[b, a] - 1e-9 else (b, a) for a, b in pairs]
    edges.sort(key=lambda edge: (-joined[edge].round(3), -directed[edge].round(3)))
    if not edges:
        return "\n".join([*lines, f"  No two variables are joined with a probability of {_MIN_PRINTED} or more."])
    hidden = len(edges) - lines_shown(len(edges), full)
    edges = edges[: len(edges) - hidden]
    texts = [f"{names[parent]} -> {names[child]}" for parent, child in edges]
    width = max(map(len, texts))
    lines.append(f"  {'':<{width}}  this way  reversed  either way")
    for text, edge in zip(texts, edges, strict=True):
        lines.append(f"  {text:<{width}}{directed[edge]:>10.3f}{directed.T[edge]:>10.3f}{joined[edge]:>12.3f}")
    if hidden:
        lines.append(f"  ... and {hidden:,} more edges. {FULL_ADVICE}")
    return "\n".join([*lines, "", f"  Any other two variables are joined with a probability below {_MIN_PRINTED}."])


def probable_edges_figure(network: Network, otherwise: str = "") -> str:
    """Draw the probable edges with a caption. `otherwise` is the HTML to show if drawing is not possible."""
    caption = (
        "The edges that are more likely there than not, with the probability of either direction. An arrow means "
        "that one direction has at least two thirds of that."
    )
    return network_figure(network, caption, otherwise)


def heat_map_figure(edges: pd.DataFrame) -> str:
    """Draw all edge probabilities, unless the variables are too many to be named in the picture."""
    if len(edges) > MAX_NAMED:
        return ""
    caption = "The probability of the edge from the row's variable to the column's."
    return html.figure(partial(draw_heat_map, edges), caption)


def edge_table(joined: Mapping[Edge, float], directed: Callable[[Hashable, Hashable], float]) -> str:
    """Tabulate the edges in `joined`, with their probabilities in either direction and in each."""
    rows = [
        (*edge, f"{joined[edge]:.3f}", f"{directed(*edge):.3f}", f"{directed(edge[1], edge[0]):.3f}")
        for edge in sorted(joined, key=lambda edge: -joined[edge])
    ]
    header = ["from", "to", "either way", "this way", "the other way"]
    return html.long_table(rows, header) + html.note(f"Pairs with a probability below {MIN_IN_TABLE} are left out.")
