"""Seeded samples of known networks. Each function returns a data frame and the true DAG."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from polybn._core.errors import whole_number

__all__ = ["asia", "parity1", "parity2"]

# Each variable's parents, and P(yes) for their values in the order (no, no), (no, yes), (yes, no), (yes, yes).
_ASIA: dict[str, tuple[list[str], list[float]]] = {
    "asia": ([], [0.01]),
    "tub": (["asia"], [0.01, 0.05]),
    "smoke": ([], [0.5]),
    "lung": (["smoke"], [0.01, 0.1]),
    "bronc": (["smoke"], [0.3, 0.6]),
    "either": (["lung", "tub"], [0, 1, 1, 1]),
    "xray": (["either"], [0.05, 0.98]),
    "dysp": (["bronc", "either"], [0.1, 0.7, 0.8, 0.9]),
}
# The number of parents of each variable, in topological order.
_PARITY1 = [0] * 7 + [1, 2, 2, 1, 3, 2, 2, 4, 1, 2, 3, 2, 1, 3, 2]
_PARITY2 = [0] * 78 + [3, 2, 3, 3, 2, 3, 1, 3, 3, 2, 3, 3, 2, 3, 3, 1, 3, 2, 3, 3, 2, 3]


def asia(rows: int = 5000, *, seed: int = 0) -> tuple[pd.DataFrame, "nx.DiGraph[Any]"]:
    """The chest clinic of Lauritzen and Spiegelhalter (1988): 8 variables with the values "yes" and "no"."""
    rows, rng = whole_number("rows", rows, least=1), np.random.default_rng(whole_number("seed", seed, least=0))
    values: dict[str, Any] = {}
    for name, (parents, chances) in _ASIA.items():
        configuration = sum(values[parent] << place for place, parent in enumerate(reversed(parents)))
        values[name] = (rng.random(rows) < np.array(chances)[configuration]).astype(int)
    frame = pd.DataFrame({name: np.where(column, "yes", "no") for name, column in values.items()})
    return frame, _graph({name: parents for name, (parents, _) in _ASIA.items()})


def parity1(rows: int = 2500, *, seed: int = 0) -> tuple[pd.DataFrame, "nx.DiGraph[Any]"]:
    """A noisy parity network like Parity1 of Koivisto and Sood (2004): x1 to x22, 31 edges, at most 4 parents.

    Each variable is the parity of its parents, flipped at its own noise rate, so that a part of its parents says little
    about it. The paper gives neither edges nor rates in its text. These are one fixed draw; `seed` varies the rows.
    """
    return _parity(_PARITY1, rows, seed)


def parity2(rows: int = 2500, *, seed: int = 0) -> tuple[pd.DataFrame, "nx.DiGraph[Any]"]:
    """A network like their Parity2: x1 to x78 have no parents, and x79 to x100 have at most 3. See `parity1`."""
    return _parity(_PARITY2, rows, seed)


def _parity(degrees: list[int], rows: int, seed: int) -> tuple[pd.DataFrame, "nx.DiGraph[Any]"]:
    rows, rng = whole_number("rows", rows, least=1), np.random.default_rng(whole_number("seed", seed, least=0))
    design = np.random.RandomState(len(degrees))  # this generator's stream is frozen, so the network never changes
    names, values, families = (
        [f"x{number + 1}" for number in range(len(degrees))],
        np.zeros((rows, len(degrees)), int),
        {},
    )
    for child, degree in enumerate(degrees):
        parents = np.sort(design.permutation(child)[:degree])
        noise = design.uniform(0.05, 0.2) if degree else design.uniform(0.4, 0.5)
        values[:, child] = (values[:, parents].sum(axis=1) + (rng.random(rows) < noise)) % 2
        families[names[child]] = [names[parent] for parent in parents]
    return pd.DataFrame(values, columns=names), _graph(families)


def _graph(families: dict[str, list[str]]) -> "nx.DiGraph[Any]":
    dag: nx.DiGraph[Any] = nx.DiGraph()
    dag.add_nodes_from(families)
    dag.add_edges_from((parent, child) for child, parents in families.items() for parent in parents)
    return dag
