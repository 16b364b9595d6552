"""What the tests of imsets, polytopes and the ILP share."""

import functools

import networkx as nx
import numpy as np

import naive
from polybn import lp
from polybn._core.bitset import unpack


def as_graph(dag):
    graph = nx.empty_graph(len(dag), nx.DiGraph)
    graph.add_edges_from(naive.edges(dag))
    return graph


GRAPHS = lp.polytope(4).dags()[::9]
COUNTEREXAMPLE = (
    "-c(ab) + 2c(ac) + 3c(ae) + c(bc) - c(bd) + 2c(cd) + 5c(ce) + 3c(de) + 2c(abc) + 4c(abd) + 3c(abe) + c(acd) "
    "- 2c(ace) + 2c(bcd) - c(bce) - 3c(cde) - 5c(abcd) - 2c(abce) - 3c(abde) - c(acde) + c(bcde) + 5c(abcde) ≤ 16"
)


@functools.cache
def hull(n, space="characteristic"):
    return lp.polytope(n, space=space)


def members(mask, n):
    return frozenset(np.flatnonzero(unpack(mask, n)).tolist())


def all_scores(frame, score):
    rows, n = frame.values.tolist(), frame.shape[1]
    return [
        {t: naive.local_score(rows, v, sorted(t), score) for t in naive.subsets(set(range(n)) - {v})} for v in range(n)
    ]
