"""Slow twins that read like the definitions. Nothing here imports polybn."""

import functools
import itertools
import math
from collections import Counter


def subsets(items, most=None):
    items = list(items)
    sizes = range(len(items) + 1 if most is None else most + 1)
    return [frozenset(chosen) for size in sizes for chosen in itertools.combinations(items, size)]


@functools.cache
def all_dags(n):
    """Every DAG on 0..n-1, as a tuple of parent sets."""
    dags = set()
    for order in itertools.permutations(range(n)):
        dags.update(itertools.product(*(subsets(order[: order.index(v)]) for v in range(n))))
    return sorted(dags, key=lambda dag: [sorted(parents) for parents in dag])


def edges(dag):
    return {(parent, child) for child, parents in enumerate(dag) for parent in parents}


def obeys(dag, required=(), forbidden=(), allowed=None, layers=(), roots=(), leaves=()):
    present = edges(dag)
    backward = {(b, a) for first, second in itertools.combinations(layers, 2) for a in first for b in second}
    return (
        set(required) <= present
        and not present & (set(forbidden) | backward)
        and (allowed is None or present <= set(allowed))
        and not any(child in roots or parent in leaves for parent, child in present)
    )


def best_score(scores, **constraints):
    """The best total over all DAGs; scores[v] maps parent sets to scores. -inf if there is none."""
    best = -math.inf
    for dag in all_dags(len(scores)):
        total = sum(scores[child].get(parents, -math.inf) for child, parents in enumerate(dag))
        if total > best and obeys(dag, **constraints):
            best = total
    return best


def equivalence_key(dag):
    skeleton = frozenset(map(frozenset, edges(dag)))
    pairs = (
        (frozenset(pair), child) for child, parents in enumerate(dag) for pair in itertools.combinations(parents, 2)
    )
    return skeleton, frozenset((pair, child) for pair, child in pairs if pair not in skeleton)


def local_score(rows, child, parents, score, ess=1.0):
    """The textbook formula, over the levels that occur."""
    levels = [len(set(column)) for column in zip(*rows, strict=True)]
    r, q = levels[child], math.prod(levels[parent] for parent in parents)
    outer = Counter(tuple(row[parent] for parent in parents) for row in rows)
    inner = Counter((tuple(row[parent] for parent in parents), row[child]) for row in rows)
    if score in ("bic", "aic"):
        fit = sum(count * math.log(count / outer[key]) for (key, _), count in inner.items())
        return fit - q * (r - 1) * (math.log(len(rows)) / 2 if score == "bic" else 1)
    a = 1 if score == "k2" else ess / (q * r)
    total = sum(math.lgamma(r * a) - math.lgamma(r * a + count) for count in outer.values())
    return total + sum(math.lgamma(a + count) - math.lgamma(a) for count in inner.values())


def combine(logs, semiring):
    top = max(logs, default=-math.inf)
    if semiring == "max" or top == -math.inf:
        return top
    return top + math.log(math.fsum(math.exp(value - top) for value in logs))


def mobius(values, whole, max_size, semiring):
    parts = [part for part in range(whole + 1) if part & ~whole == 0 and part.bit_count() <= max_size]
    return combine([values[part] for part in parts], semiring)


def over_orders(alphas, members, semiring):
    orders = itertools.permutations(members)
    return combine(
        [sum(alphas[v][sum(1 << u for u in order[:i])] for i, v in enumerate(order)) for order in orders], semiring
    )
