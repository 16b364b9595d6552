"""A first order for continuous data: always take the variable that those before it explain best."""

import heapq

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._runtime.context import RunContext

_MAX_PIVOTS = 500


def pivoted_order(correlations: Floats, rows: int, context: RunContext) -> Ints:
    """Return the pivots of a Cholesky factorisation that takes the smallest residual variance next, as FLOP does.

    Many pivots would cost cubic time and, with few rows, explain everything. So the factorisation starts afresh now and
    then, and a variable keeps the smallest residual variance that it has had.
    """
    count = len(correlations)
    factor = np.zeros((max(1, min(count, rows // 2, _MAX_PIVOTS)), count))
    order, smallest, residuals = np.zeros(count, np.int64), np.ones(count), np.ones(count)
    pivot = int(np.einsum("ij,ij->i", correlations, correlations).argmax())
    for place in range(count):
        order[place], smallest[pivot], step = pivot, np.inf, place % len(factor)
        context.check()
        if step == 0:
            residuals[:] = 1.0
        row = correlations[pivot, :count] - factor[:step, pivot] @ factor[:step]
        factor[step] = row / np.sqrt(row[pivot]) if row[pivot] > 1e-8 else 0.0
        residuals -= factor[step] ** 2
        np.minimum(smallest, residuals, out=smallest, where=smallest < np.inf)
        pivot = int(smallest.argmin())
    return order


def topological_order(edges: Flags, wished: Ints) -> Ints:
    """Return an order that agrees with the edges [child, parent], and otherwise follows `wished`."""
    rank, waiting, order = np.argsort(wished), edges.sum(axis=1), []
    children: list[list[int]] = [[] for _ in wished]
    for child, parent in np.argwhere(edges).tolist():
        children[parent].append(child)
    ready = sorted(rank[waiting == 0].tolist())
    while ready:
        order.append(wished[heapq.heappop(ready)])
        for child in children[order[-1]]:
            waiting[child] -= 1
            if waiting[child] == 0:
                heapq.heappush(ready, int(rank[child]))
    return np.array(order, np.int64)
