"""Posteriors by listing every DAG and every order. Nothing here imports polybn."""

import collections
import functools
import itertools
import math

import numpy as np
import pytest
from scipy.stats import chi2

import naive


@functools.cache
def _listing(n):
    """All DAGs as parent masks [dag, child], and all orders as predecessor masks [order, variable]."""
    dags = np.array([[sum(1 << parent for parent in parents) for parents in dag] for dag in naive.all_dags(n)])
    orders = [
        [sum(1 << u for u in order[: order.index(v)]) for v in range(n)] for order in itertools.permutations(range(n))
    ]
    return dags, np.array(orders)


OVER = ["orders", "dags"]
SEMIRINGS = ["max", "sum"]


def members(mask):
    return frozenset(bit for bit in range(int(mask).bit_length()) if mask >> bit & 1)


class Brute:
    """scores[v] maps parent sets to log likelihoods. `prior` and `place` give the weights q′ and q."""

    def __init__(self, scores, over, prior=lambda v, parents: 1.0, place=lambda v, before: 1.0, **constraints):
        n = self.n = len(scores)
        dags, orders = _listing(n)
        tops = [max(own.values()) for own in scores]
        by_mask = np.array([[scores[v].get(members(m), -math.inf) - tops[v] for m in range(2**n)] for v in range(n)])
        priors = np.array(
            [[prior(v, members(m)) if by_mask[v, m] > -math.inf else 0 for m in range(2**n)] for v in range(n)]
        )
        weights = priors[np.arange(n), dags].prod(axis=1)
        if constraints:
            weights = weights * [naive.obeys(dag, **constraints) for dag in naive.all_dags(n)]
        if over == "orders":
            pairs = [(a, b) for x, y in itertools.combinations(constraints.get("layers", ()), 2) for a in x for b in y]
            weights = weights * sum(
                math.prod(place(v, members(order[v])) for v in range(n)) * ~(dags & ~order).any(axis=1)
                for order in orders
                if all(order[b] >> a & 1 for a, b in pairs)
            )
        self.dags, logs = dags[weights > 0], by_mask[np.arange(n), dags[weights > 0]].astype(np.longdouble).sum(axis=1)
        joint = weights[weights > 0] * np.exp(logs - logs.max())
        self.chances = (joint / joint.sum()).astype(float)
        self.log_evidence = float(np.log(joint.sum() / weights.sum()) + logs.max()) + math.fsum(tops)

    def flags(self):
        """[dag, parent, child]"""
        return (self.dags[:, None, :] >> np.arange(self.n)[:, None] & 1).astype(bool)

    def mean(self, values):
        return np.tensordot(self.chances, values, 1)

    def edges(self):
        return self.mean(self.flags())

    def ancestors(self):
        reached = self.flags()
        for _ in range(self.n):
            reached = reached | reached @ reached
        return self.mean(reached)


def all_scores(seed, n, spread=3.0, most=None):
    """Every parent set. Each score is one of a few far-apart values plus noise, so that several networks matter."""
    rng = np.random.default_rng(seed)
    return [
        {s: spread * rng.integers(-2, 1) + rng.normal() for s in naive.subsets(set(range(n)) - {v}, most)}
        for v in range(n)
    ]


def log_weights(seed, shape, spread):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < 0.2, -np.inf, rng.normal(size=shape) * spread)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected, rtol=0, atol=1e-10)


def assert_same(post, brute):
    close(post.edges, brute.edges())
    close(post.adjacencies, brute.edges() + brute.edges().T)
    assert post.log_evidence == pytest.approx(brute.log_evidence, abs=1e-10, rel=1e-15)
    for child in range(brute.n):
        by_mask, found = np.bincount(brute.dags[:, child], brute.chances, 2**brute.n), post.parent_sets(child)
        close([found.get(members(mask), 0.0) for mask in range(2**brute.n)], by_mask)
    if post.over == "dags":
        close(post.ancestors(), brute.ancestors())


def assert_distributed_as(post, brute, count=4000):
    """A chi-squared test over whole networks, with the rare ones pooled."""
    seen = collections.Counter(
        tuple(sum(1 << p for p in dag.pred[v]) for v in dag) for dag in post.sample(count, seed=1)
    )
    observed, expected = np.array([seen[tuple(dag)] for dag in brute.dags.tolist()]), count * brute.chances
    assert observed.sum() == count
    common = expected >= 5
    observed, expected = (np.append(each[common], each[~common].sum()) for each in (observed, expected))
    assert common.sum() > 5
    assert chi2.sf(((observed - expected) ** 2 / np.maximum(expected, 1)).sum(), common.sum()) > 1e-3
