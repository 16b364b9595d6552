"""Seeded random problems."""

import itertools

import numpy as np
import pandas as pd

import naive
from polybn._core.bitset import pack
from polybn._core.score_table import build_table
from polybn._core.search_state import SearchState
from polybn._problem.local_scores import view_of
from polybn._problem.problem import Problem
from polybn._runtime.context import RunContext
from polybn._solver.components import single_component
from polybn.dp._dense.maximize import maximize_dense


def random_scores(seed, n, families=12, most=3, ties=None, empty=True):
    """For each variable a mapping from parent sets to scores. Larger sets tend to be better, which makes cycles."""
    rng = np.random.default_rng(seed)
    ties = seed % 2 if ties is None else ties
    scores = []
    for child in range(n):
        others = [v for v in range(n) if v != child]
        sets = [rng.permutation(others)[: rng.integers(1, most + 1)].tolist() for _ in range(families)]
        if empty or rng.random() < 0.6:
            sets.append([])
        noise = rng.integers(0, 4, len(sets)) if ties else rng.random(len(sets)) * 4
        scores.append({frozenset(s): float(len(s) + e - 20) for s, e in zip(sets, noise, strict=True)})
    return scores


def penalised_scores(seed, n, penalty):
    """Some families are penalised, among them most empty sets. For every third seed, all networks have a penalty."""
    rng, scores = np.random.default_rng(seed), []
    for child in range(n):
        sets = naive.subsets(set(range(n)) - {child}, 3)[1:]
        own = {sets[i]: -rng.random() * (penalty if rng.random() < 0.3 else 2) for i in rng.integers(len(sets), size=6)}
        if child:  # a chain without penalties
            own[frozenset([child - 1])] = -2 - rng.random()
        scores.append(own | {frozenset(): -penalty * (1 + rng.random()) if child or seed % 3 == 0 else -1.5})
    return scores


def as_table(scores):
    listed = [(child, parents, score) for child, own in enumerate(scores) for parents, score in own.items()]
    flags = np.array([[v in parents for v in range(len(scores))] for _, parents, _ in listed])
    return build_table(len(scores), np.array([f[0] for f in listed]), pack(flags), np.array([f[2] for f in listed]))


def as_local_scores(scores):
    n = len(scores)
    return view_of(Problem(names=tuple(range(n)), limits=np.full(n, n - 1), table=as_table(scores), pruned=False))


def random_table(seed, n, **options):
    """A table as the engines get it, with each variable's best score at 0."""
    return single_component(as_table(random_scores(seed, n, **options))).table


def optimum(table):
    state = SearchState(table)
    maximize_dense(state, RunContext())
    return state.score


def assert_acyclic(table, choice):
    assert (table.children()[choice] == np.arange(table.variables)).all()
    assert (table.subset(np.asarray(choice)).any_acyclic_choice() >= 0).all()


def random_constraints(seed, n):
    """Constraints that some DAG meets."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(n).tolist()
    forward = list(itertools.combinations(order, 2))
    required = [edge for edge in forward if rng.random() < 0.4 / n]
    others = [edge for edge in itertools.permutations(range(n), 2) if edge not in required]
    options = {
        "required": required,
        "forbidden": [edge for edge in others if rng.random() < 0.2],
        "allowed": required + [edge for edge in others if rng.random() < 0.8],
        "layers": [order[: n // 2], order[n // 2 + 1 :]],
        "roots": [order[0]],
        "leaves": [order[-1]],
    }
    return {name: value for name, value in options.items() if rng.random() < 0.5}


def random_frame(seed, n, rows, most_levels=3):
    """Columns 0..n-1, each a noisy function of some earlier ones, and none constant."""
    rng = np.random.default_rng(seed)
    values = np.zeros((rows, n), dtype=int)
    for child in range(n):
        levels = rng.integers(2, most_levels + 1)
        signal = values[:, rng.permutation(child)[: rng.integers(0, 4)]].sum(axis=1)
        noisy = rng.random(rows) < (rng.choice([0.0, 0.1, 0.4]) if signal.any() else 1)
        values[:, child] = np.where(noisy, rng.integers(0, levels, rows), signal % levels)
        values[:2, child] = [0, 1]
    return pd.DataFrame(values)
