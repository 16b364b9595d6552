"""A posterior in words and as JSON."""

import json
from typing import TYPE_CHECKING

import numpy as np

from polybn._core.bitset import sizes
from polybn._core.errors import listed
from polybn._graph.network import Network

if TYPE_CHECKING:
    from polybn._results.posterior import Posterior

_LEAST_SHOWN = 0.1
_PRIORS = {
    "orders": "over orders: a network counts once for each order that it fits",
    "dags": "over DAGs: each network counts once",
}


def summary(post: "Posterior") -> tuple[str, dict[str, str]]:
    """A title, and labelled facts."""
    settings, problem, limit = post.settings, post._problem, post.settings["max_parents"]
    title = "Exact edge probabilities" if post.exact else "APPROXIMATE edge probabilities, by MCMC"
    parent_prior = settings["parent_prior"] if isinstance(settings["parent_prior"], str) else "edge weights"
    facts = {
        "prior": f"{_PRIORS[post.over]} (parent sets: {parent_prior})",
        "score": settings["score"] or "from a score file",
    }
    if settings.get("order_prior", "uniform") != "uniform":
        facts["prior"] = f"{facts['prior'][:-1]}; predecessors: {settings['order_prior']})"
    if post.types:
        facts["types"] = Network(problem.names, (), types=post.types).type_counts()
    if post.exact:
        facts["evidence"] = f"{post.log_evidence:.6f} nats"
    else:
        facts["chains"] = f"{settings['chains']}, R-hat {post.r_hat:.3f}, {post.effective_draws:,.0f} effective draws"
    if limit is None:
        facts["parents"] = "no limit" if settings["score"] else "as in the score file"
    else:
        facts["parents"] = "limited per variable" if isinstance(limit, dict) else f"at most {limit}"
    table, children = problem.table, problem.table.children()
    full = np.bincount(children, post._engine.shares * (sizes(table.masks) == problem.limits[children]))
    pressing = np.flatnonzero((full > 0.5) & (problem.limits < problem.rules.allowed.sum(axis=1)))
    if len(pressing):
        facts["parents"] += f"; probably reached by {listed(problem.names[v] for v in pressing)}"
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in post.times.items())
    facts["time"] = f"{sum(post.times.values()):.2f} s ({stages})"
    return f"{title}: {len(problem.names)} variables", facts


def as_text(post: "Posterior") -> str:
    (title, facts), names, chances = summary(post), post._problem.names, post.edges.to_numpy()
    lines = [title, *(f"  {label:<10}{text}" for label, text in facts.items()), ""]
    pairs = np.argwhere(np.triu(chances + chances.T) >= _LEAST_SHOWN).tolist()
    edges = [(a, b) if chances[a, b] >= chances[b, a] - 1e-9 else (b, a) for a, b in pairs]
    edges.sort(key=lambda edge: (-round(chances[edge] + chances[edge[::-1]], 3), -round(chances[edge], 3)))
    if not edges:
        return "\n".join([*lines, f"  No two variables are joined with a probability of {_LEAST_SHOWN} or more."])
    texts = [f"{names[parent]} -> {names[child]}" for parent, child in edges]
    width = max(map(len, texts))
    lines.append(f"  {'':<{width}}  this way  reversed  either way")
    for text, edge in zip(texts, edges, strict=True):
        forward, backward = chances[edge], chances[edge[::-1]]
        lines.append(f"  {text:<{width}}{forward:>10.3f}{backward:>10.3f}{forward + backward:>12.3f}")
    return "\n".join([*lines, "", f"  Any other two variables are joined with a probability below {_LEAST_SHOWN}."])


def as_json(post: "Posterior") -> str:
    settings = dict(post.settings, constraints=vars(post.settings["constraints"]))
    if isinstance(settings["max_parents"], dict):
        settings["max_parents"] = list(settings["max_parents"].items())
    document = {
        "format": "polybn-posterior",
        "format_version": 1,
        **{name: getattr(post, name) for name in ("over", "exact", "log_evidence", "effective_draws")},
        "r_hat": post.r_hat and min(post.r_hat, 1e300),  # JSON has no infinity
        "variables": post._problem.names,
        "edges": post.edges.to_numpy().tolist(),
        **{"types": list(post.types.items()), "settings": settings, "times": post.times, "warnings": post.warnings},
    }
    return json.dumps(document, default=str, ensure_ascii=False)
