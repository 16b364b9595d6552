"""The shape of a sum, which is known before any family is scored: its independent parts, and what each will cost.

Over DAGs the sum is a product over the strong components of the possible edges. Over orders it is a product over the
user's layers (Koivisto and Sood 2004, section 6.1), and within a layer over the groups that no possible edge joins:
these interleave in as many ways whatever the network. So a layer without edges costs nothing exponential.
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from polybn._core.bitset import Flags, Ints, sizes
from polybn._graph.constraints import Constraints, ParentRules, VariableIndex
from polybn._parent_sets.max_parents import count_families
from polybn._parent_sets.request import ScoringRequest
from polybn._posterior.order_prior import PredecessorPrior
from polybn._problem.problem import Problem
from polybn._runtime.context import RunContext
from polybn.dp._dense.dag_sums import dag_cost
from polybn.dp._dense.order_sums import order_cost
from polybn.dp._dense.pairwise import Budget, Cost, Split, choose_split

BYTES_PER_FAMILY = 96  # the table, and each family's place in its part, its prior and its probability


class Factorization(NamedTuple):
    """`precedes` is [v, u]: whether the layers put u before v."""

    allowed: Flags
    limits: Ints
    families: int
    precedes: Flags


def outline_of(source: ScoringRequest | Problem, constraints: Constraints) -> Factorization:
    if isinstance(source, ScoringRequest):
        names, limits, families = source.names, source.limits, source.families()
        allowed = source.rules.allowed & (limits > 0)[:, None]
    else:
        names, table, families = source.names, source.table, source.table.families
        allowed, limits = table.candidate_parents(), np.maximum.reduceat(sizes(table.masks), table.starts[:-1])
    depths, numbers = np.full(len(names), np.nan), VariableIndex(names)
    for depth, layer in enumerate(constraints.layers):
        depths[numbers.flags(layer)] = depth
    return Factorization(allowed, limits, families, depths[:, None] > depths)


def components(links: Flags, connection: Literal["weak", "strong"]) -> list[Ints]:
    labels = connected_components(links, connection=connection)[1]
    return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=lambda members: members[0])


def independent_parts(outline: Factorization, over: str, places: PredecessorPrior) -> list[Ints]:
    if over == "dags":
        return components(outline.allowed, "strong")
    # Variables that the layers leave unordered belong together. One in no layer ties all the layers into one sum.
    unordered = ~(outline.precedes | outline.precedes.T)
    layer_of = connected_components(unordered)[1]
    links = outline.allowed | outline.precedes | places.weighted[:, None]
    return components(links & (layer_of[:, None] == layer_of), "weak")


def budget_of(
    outline: Factorization, members: Ints, over: str, places: PredecessorPrior, context: RunContext
) -> Budget:
    inside = outline.allowed[np.ix_(members, members)]
    most = count_families(
        ParentRules(inside, np.zeros_like(inside)), np.minimum(outline.limits[members], inside.sum(1))
    )
    families, threads = min(most, outline.families), context.workers.threads
    own = partial(dag_cost, families) if over == "dags" else partial(order_cost, families, places.entries(members))

    def cost_of(split: Split) -> Cost:
        memory, work = own(threads, split)
        return Cost(memory + BYTES_PER_FAMILY * outline.families, work)

    return choose_split(len(members), cost_of, context, splittable=over == "orders")


def approved_budgets(
    outline: Factorization, parts: list[Ints], over: str, places: PredecessorPrior, context: RunContext
) -> list[Budget | None]:
    """A budget for each part of two or more variables. Refuses what is out of reach, and announces what is split."""
    advice = (
        "Give layers in the constraints, choose fewer columns, lower max_parents, raise memory_limit, "
        + ("sum over 'orders', " if over == "dags" else "give an executor with more workers, ")
        + "or settle for the approximate method 'mcmc'."
    )
    budgets = [budget_of(outline, members, over, places, context) if len(members) > 1 else None for members in parts]
    named = [(f"The sum over {over.replace('dags', 'DAGs')} of {b.split.variables} variables", b) for b in budgets if b]
    for what, budget in named:
        budget.require_feasible(what, advice, context)
    for what, budget in named:
        if budget.split.pairs:
            context.warn("split-into-pieces", budget.describe_split(what))
    return budgets
