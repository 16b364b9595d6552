"""Which edges of a network are undirected in its equivalence class, and how interventions split the classes."""

import functools
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter

import numpy as np

from polybn._core.bitset import pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._graph.ancestral import Paths, edge_matrix
from polybn._graph.cpdag import reversible_edges
from polybn._graph.path_cpdag import reversible_under
from polybn._problem.problem import Problem, Specification
from polybn._scores.reference import family_score
from polybn._scores.user import UserScore

IndexEdge = tuple[int, int]  # (parent, child)
FamilyScore = Callable[[int, frozenset[int]], float]


def edge_classifier(problem: Specification) -> Callable[[Sequence[Sequence[int]]], list[IndexEdge]]:
    """Return a function that lists the reversible edges of a DAG, which is given as each variable's parents.

    A user's score function need not give equivalent DAGs the same score, so with one that is tested too.
    """
    may_reverse, limits = problem.may_reverse, problem.limits.tolist()
    score = functools.cache(_family_score(problem)) if isinstance(problem.score, UserScore) else None

    def classify(parents: Sequence[Sequence[int]]) -> list[IndexEdge]:
        edges = reversible_edges(parents, lambda tail, head: may_reverse[tail, head], limits)
        if problem.paths:
            edges = reversible_under(problem.paths, parents, edges, limits)
        return edges if score is None else _reversible_at_equal_score(parents, edges, limits, score, problem.paths)

    return classify


def with_context_variables(table: ScoreTable, row_groups: Sequence[int]) -> ScoreTable:
    """Return a table whose Markov equivalence classes are this table's classes under interventions.

    Each group of variables that were set in the same rows, but the first, gets a new root as a parent of its members.
    An edge between two groups is then part of a v-structure in at least one direction, and no other edge is affected
    (Yang, Katcoff and Uhler, 2018). The new variables and their families come last.
    """
    if not (added := max(row_groups, default=0)):
        return table
    context = np.array(row_groups)[table.children(), None] == np.arange(1, added + 1)
    flags = np.pad(np.hstack([unpack(table.masks, table.variables), context]), [(0, added), (0, 0)])
    starts = np.append(table.starts, table.families + np.arange(1, added + 1))
    return ScoreTable(starts, pack(flags), np.append(table.scores, np.zeros(added)))


def _family_score(problem: Specification) -> FamilyScore:
    """Return the local score with its prior: from the data if that may add families, and otherwise from the table."""

    def from_data(child: int, parents: frozenset[int]) -> float:
        assert problem.dataset is not None and problem.score is not None
        members = sorted(parents)
        return family_score(problem.dataset, child, members, problem.score) + problem.prior.of_family(child, members)

    def from_table(child: int, parents: frozenset[int]) -> float:
        assert isinstance(problem, Problem)
        own = slice(*problem.table.starts[child : child + 2])
        matches = (problem.table.masks[own] == pack(np.isin(np.arange(len(problem.names)), list(parents)))).all(axis=1)
        return float(problem.table.scores[own][matches].max(initial=-np.inf))

    is_listed = isinstance(problem, Problem) and (problem.dataset is None or not problem.pruned)
    return from_table if is_listed else from_data


def _reversible_at_equal_score(
    dag: Sequence[Sequence[int]], candidates: list[IndexEdge], limits: Sequence[int], score: FamilyScore, paths: Paths
) -> list[IndexEdge]:
    """Return the candidates that point the other way in an equivalent DAG of the same score.

    For each candidate this tries one DAG, which turns that edge and keeps the others where it can.
    """
    found: set[IndexEdge] = set()
    for edge in candidates:
        if edge in found or (other := _turned(dag, candidates, edge)) is None:
            continue
        changed = [child for child, own in enumerate(dag) if other[child] != set(own)]
        if any(len(other[child]) > limits[child] for child in changed) or (
            paths and not paths.hold(edge_matrix(other))
        ):
            continue
        old, new = ([score(child, frozenset(parents[child])) for child in changed] for parents in (dag, other))
        if abs(sum(new) - sum(old)) <= 1e-9 + 1e-11 * sum(map(abs, old)):
            found.update((tail, head) for tail, head in candidates if head in other[tail])
    return [edge for edge in candidates if edge in found]


def _turned(dag: Sequence[Sequence[int]], free: list[IndexEdge], edge: IndexEdge) -> list[set[int]] | None:
    """Return an equivalent DAG in which `edge` is reversed and only the `free` edges differ, or None if there is none.

    A variable can come last if it has no fixed edge out, and turning its free edges towards it makes no v-structure
    (Dor and Tarsi, 1992). Of those, this takes the latest in the DAG's own order.
    """
    arcs = {(parent, child) for child, own in enumerate(dag) for parent in own}
    fixed = arcs - set(free) | {edge[::-1]}
    adjacent: list[set[int]] = [set() for _ in dag]
    for parent, child in arcs:
        adjacent[parent].add(child)
        adjacent[child].add(parent)

    def can_be_last(variable: int) -> bool:
        others = adjacent[variable]
        if any((variable, other) in fixed for other in others):
            return False
        return all(others - {other} <= adjacent[other] for other in others if (other, variable) not in fixed)

    remaining = list(TopologicalSorter(dict(enumerate(dag))).static_order())
    while remaining:
        if (last := next(filter(can_be_last, reversed(remaining)), None)) is None:
            return None
        remaining.remove(last)
        for other in adjacent[last]:
            adjacent[other].remove(last)
    return adjacent  # each variable has kept the neighbours that were left at its turn, which are its parents
