"""Seeded random instances for `verify_dp_vs_ilp.py`: tables of local scores, and data with options for `verify`."""

from typing import Any

import numpy as np
import pandas as pd

import polybn

Scores = list[dict[int, float]]  # for each variable, the score of each parent set, which is a bit mask
Study = tuple[pd.DataFrame, dict[str, Any]]


def random_sets(rng: np.random.Generator, variables: int, families: int = 0) -> Scores:
    """Give each variable random parent sets. Larger sets tend to score higher, so the best families form cycles.

    Some tables have many ties, some have tiny or huge scores, and in some a variable must have a parent.
    """
    families, most = families or variables, min(variables - 1, 3)
    noise = rng.integers(4, size=(variables, families)) if rng.random() < 0.3 else 4 * rng.random((variables, families))
    scale, offset = [(1, 0), (1, -1e6), (1e-4, -1), (1e3, 0), (1e6, -1e7), (1, -100)][rng.integers(6)]
    others = rng.random((variables, families, variables - 1)).argsort(axis=2)[:, :, :most]
    parents = others + (others >= np.arange(variables)[:, None, None])
    sizes = rng.integers(1, most + 1, size=(variables, families))
    masks = np.where(np.arange(most) < sizes[:, :, None], 1 << parents, 0).sum(axis=2)
    values = offset + scale * (sizes + noise)
    scores = [dict(zip(own, its, strict=True)) for own, its in zip(masks.tolist(), values.tolist(), strict=True)]
    for child, draw in enumerate(rng.random(variables).tolist()):
        # A required parent comes before its child, so some choice is acyclic.
        scores[child].setdefault(1 << child - 1 if child and draw < 0.1 else 0, offset)
    return scores


def sparse_sets(rng: np.random.Generator, variables: int) -> Scores:
    """Give each of many variables a few parent sets."""
    return random_sets(rng, variables, 4)


def feedback_sets(rng: np.random.Generator, variables: int) -> Scores:
    """Let each variable gain about 1 from any of two or three large parent sets.

    The best network leaves a minimum feedback vertex set without parents. The LP's bound is weak on that problem, so
    the ILP has to branch, and its warm start often misses the optimum.
    """
    scores, count = [], 2 if variables > 10 else 3
    for child in range(variables):
        others = np.delete(np.arange(variables), child)
        masks = [int((1 << rng.permutation(others)[: variables // 2]).sum()) for _ in range(count)]
        scores.append({0: 0.0} | {mask: 1 + 0.2 * rng.random() for mask in masks})
    return scores


def discrete_data(rng: np.random.Generator, variables: int) -> Study:
    """Sample a network with up to three parents and two or three levels. Choose a score, and perhaps study options."""
    rows = int(rng.choice([30, 100, 300]))
    values = np.zeros((rows, variables), dtype=int)
    for child in range(variables):
        parents = rng.permutation(child)[: rng.integers(4)]
        probabilities = rng.dirichlet(np.full(rng.integers(2, 4), 0.7), size=3 ** len(parents))
        own = probabilities[values[:, parents] @ 3 ** np.arange(len(parents))]
        values[:, child] = (own.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    values[:2] = [[0], [1]]  # no column is constant
    frame = pd.DataFrame(values)
    score = str(rng.choice(["bic", "aic", "bdeu", "bds", "k2", "qnml", "fnml"]))
    return frame, {"score": score, "types": "discrete", **_options(rng, frame)}


def continuous_data(rng: np.random.Generator, variables: int) -> Study:
    """Sample a linear Gaussian network. In half of the tables, cut some columns into two levels."""
    values = rng.normal(size=(int(rng.choice([50, 200])), variables))
    for child in range(variables):
        values[:, child] += values[:, :child] @ (rng.normal(size=child) * (rng.random(child) < 0.5))
    frame = pd.DataFrame(values * 10.0 ** rng.integers(-3, 4, variables))
    score = str(rng.choice(["bic", "aic", "bge"]))
    if rng.random() < 0.5:
        score = "glm" if rng.random() < 0.2 else "bic"
        for column in rng.permutation(variables)[: variables // 2].tolist():
            frame[column] = frame[column] > frame[column].median()
    return frame, {"score": score, **_options(rng, frame)}


def constrained_data(rng: np.random.Generator, variables: int) -> Study:
    """Add constraints on edges and paths to discrete data. The chain through a random order meets them all."""
    frame, options = discrete_data(rng, variables)
    order = rng.permutation(variables).tolist()
    first, second, *_, last = order
    stated = {
        "required": [(first, second)],
        "forbidden": [(first, last), (order[2], second)],
        "layers": [order[:2], order[-1:]],
        "roots": [first],
        "ancestors": [(second, last)],
        "non_ancestors": [(last, first)],
    }
    constraints = polybn.Constraints(**{rule: items for rule, items in stated.items() if rng.random() < 0.4})
    return frame, options | {"constraints": constraints}


def _options(rng: np.random.Generator, frame: pd.DataFrame) -> dict[str, Any]:
    rows, variables = frame.shape
    options = {
        "max_parents": int(rng.integers(1, 3)),
        "parent_prior": "size" if rng.random() < 0.5 else {(0, variables - 1): 50.0, (1, 0): 0.1},
        str(rng.choice(["weights", "counts"])): rng.integers(1, 5, rows),
        "interventions": pd.DataFrame({int(rng.integers(variables)): np.arange(rows) >= 0.8 * rows}),
        "imset": True,
    }
    return {name: value for name, value in options.items() if rng.random() < 0.2}
