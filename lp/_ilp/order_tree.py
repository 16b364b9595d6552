"""Branch and price on the order of the variables, for tables that are too dense for SCIP's branching on arrows.

A node has placed some variables, and is a smaller score table on the others. It branches on a family with no unplaced
parent: either its variable is placed next with it, or the family is removed. Each node has its own LP, which starts
from its parent's cuts. The labelling algorithm then gets as much time as the LP took, and closes the node if it ends.

A node is also dropped if the same variables were placed before with at least its score. That earlier node is finished.
If it lacked a family that the new one would use, then a bound ruled that family out, or an earlier branch placed it.
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._core.search_state import ROUNDING, SearchState
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import ILP_FIXED_BYTES, ORDER_TREE_BYTES_PER_FAMILY, ORDER_TREE_SECONDS_PER_NODE
from polybn.lp._ilp.cuts import LagrangianBound, cluster_cuts, lagrangian
from polybn.lp._ilp.labelling import MAX_VARIABLES
from polybn.lp._ilp.master_lp import MasterLP
from polybn.lp._ilp.node_enumeration import MAX_LABEL_BYTES, Enumerator
from polybn.lp._ilp.side_constraints import dominance_margins

_QUICK_WORK = 0.005  # for the labelling before a node's LP
_LABELLING_SHARE = 1.0  # of the LP's deterministic time
_FIRST_ATTEMPT_WORK, _ATTEMPT_GROWTH = 1.0, 3  # a long LP is interrupted for the labelling at these times
# A node's LP has stalled when this many rounds close less than this fraction of the gap.
_STALL_ROUNDS, _STALL_FRACTION = 4, 0.05
_MIN_ROOT_ROUNDS = 20


class _Node(NamedTuple):
    table: ScoreTable  # of the unplaced variables
    variables: Ints  # their numbers in the whole table
    families: Ints  # the numbers of their families in the whole table
    placed: tuple[int, ...]  # the families of the placed variables
    score: float  # of the placed variables
    relaxation: LagrangianBound  # of `table`
    next_lp: float = 0.0  # the LP is solved when the search's work has reached this

    def with_families(self, kept: Ints) -> "_Node":
        relaxation = self.relaxation._replace(reduced_costs=self.relaxation.reduced_costs[kept])
        return self._replace(table=self.table.subset(kept), families=self.families[kept], relaxation=relaxation)

    @property
    def is_empty(self) -> bool:
        """Whether some variable has no family left."""
        return not np.diff(self.table.starts).all()


def memory_share(table: ScoreTable, context: RunContext) -> int:
    """Return the bytes to give the search out of the context's limit, or 0 if it does not suit the table."""
    need = _fixed_bytes(table)
    if table.variables > MAX_VARIABLES or need > context.memory_limit // 4:
        return 0
    return min(need + MAX_LABEL_BYTES, context.memory_limit // 2)


def _fixed_bytes(table: ScoreTable) -> int:
    return ILP_FIXED_BYTES + ORDER_TREE_BYTES_PER_FAMILY * table.families * table.variables


class OrderTree:
    """A depth-first search that records its networks and bounds in `state`."""

    def __init__(self, state: SearchState, context: RunContext) -> None:
        self.state, self.context, self._other_work = state, context, 0.0
        self._enumerator = Enumerator(context.memory_limit - _fixed_bytes(state.table), context)
        self._best_scores = dict[bytes, float]()  # by the set of unplaced variables

    def solve(self, root: LagrangianBound) -> None:
        """Search until the optimum is proved. `root` may have only k-cluster inequalities."""
        state, table = self.state, self.state.table
        state.tally.add_algorithm("branch-and-price")
        stack = [_Node(table, np.arange(table.variables), np.arange(table.families), (), 0.0, root)]
        while stack and not state.proved_by:
            self._other_work += ORDER_TREE_SECONDS_PER_NODE
            self.context.add_work(ORDER_TREE_SECONDS_PER_NODE)
            if node := self._bounded(stack.pop()):
                stack += self._branches(node)
            bounds = [each.score + each.relaxation.bound for each in stack]
            state.report_bound(max([self._cutoff(), *bounds]), "ilp")

    @property
    def _work(self) -> float:
        return self._other_work + self._enumerator.work

    def _cutoff(self) -> float:
        return self.state.score + self.state.margin + ROUNDING * abs(self.state.score) / 2

    def _bounded(self, node: _Node) -> _Node | None:
        """Tighten a node's bound if that is due, and return what is left of it."""
        fixed = self._fixed(node)
        if fixed is None or self._work < fixed.next_lp:
            return fixed
        if self._is_enumerated(fixed, _QUICK_WORK) or ((network := fixed.table.any_acyclic_choice()) < 0).any():
            return None
        cutoff, bounds, next_attempt = self._cutoff() - fixed.score, list[float](), _FIRST_ATTEMPT_WORK
        lp = MasterLP(fixed.table, network, fixed.relaxation, cutoff, self.state.tally, self.context)
        for _ in lp.rounds():
            bounds.append(lp.best.bound)
            if lp.best.bound <= cutoff or _has_stalled(bounds, cutoff, 0 if fixed.placed else _MIN_ROOT_ROUNDS):
                break
            if lp.work > next_attempt:
                if self._after_lp(fixed, lp) is None:
                    return None
                next_attempt = _ATTEMPT_GROWTH * lp.work
        self._other_work += lp.work
        return self._after_lp(fixed, lp)

    def _after_lp(self, node: _Node, lp: MasterLP) -> _Node | None:
        fixed = self._fixed(node._replace(relaxation=lp.best))
        if fixed is None or self._is_enumerated(fixed, _LABELLING_SHARE * lp.work):
            return None
        return fixed._replace(next_lp=self._work + lp.work)

    def _fixed(self, node: _Node) -> _Node | None:
        """Remove the families that cannot pass the cutoff, by their reduced costs."""
        node = node.with_families(np.flatnonzero(node.score + node.relaxation.family_bounds() > self._cutoff()))
        return None if node.is_empty else node

    def _is_enumerated(self, node: _Node, max_work: float) -> bool:
        ended, choice = self._enumerator.run(node.table, node.relaxation, self._cutoff() - node.score, max_work)
        if choice is not None:
            self.state.update_incumbent(np.sort([*node.placed, *node.families[choice]]))
        return ended

    def _branches(self, node: _Node) -> list[_Node]:
        """Return the node without one family, and the node in which that family is placed, unless they are hopeless."""
        family = _next_family(node)
        if family is None:
            return []
        without = node.with_families(np.delete(np.arange(node.table.families), family))
        placed = self._placing(node, family)
        if placed and without.is_empty:  # no choice was made, so the LP would not change
            placed = placed._replace(next_lp=node.next_lp)
        self.state.tally.add("nodes", not without.is_empty)
        return [_with_new_bound(each) for each in (without, placed) if each and not each.is_empty]

    def _placing(self, node: _Node, family: int) -> _Node | None:
        table, children = node.table, node.table.children()
        variable, score = children[family], node.score + node.table.scores[family]
        variables, placed = np.delete(node.variables, variable), (*node.placed, node.families[family])
        if not len(variables):
            self.state.update_incumbent(np.sort(placed))
            return None
        if self._best_scores.get(variables.tobytes(), -math.inf) >= score:
            return None
        self._best_scores[variables.tobytes()] = score

        def without_variable(masks: Ints) -> Ints:
            return pack(np.delete(unpack(masks, table.variables), variable, axis=1))

        # Each cut on the variable loses it, and the variable is one of the k members that the cut asks for.
        cuts, others = node.relaxation.cuts, children != variable
        k = cuts.k - unpack(cuts.sets, table.variables)[:, variable]
        cuts, duals = cluster_cuts(without_variable(cuts.sets[k > 0]), k[k > 0]), node.relaxation.duals[k > 0]
        starts = np.delete(table.subset(np.flatnonzero(others)).starts, variable)
        table = ScoreTable(starts, without_variable(table.masks[others]), table.scores[others])
        child = _Node(table, variables, node.families[others], placed, score, lagrangian(table, cuts, duals))
        return child.with_families(np.flatnonzero(dominance_margins(table, [], self.context) < 0))


def _next_family(node: _Node) -> int | None:
    """Choose among the families with no unplaced parent.

    One that is its variable's only family comes first. Then the least reduced cost wins, and then the largest total
    dual of the variable's cuts.
    """
    table, relaxation = node.table, node.relaxation
    families = np.flatnonzero(~table.masks.any(axis=1))
    children = table.children()[families]
    totals = relaxation.duals @ unpack(relaxation.cuts.sets, table.variables)
    keys = -totals[children], relaxation.reduced_costs[families].round(6), np.diff(table.starts)[children] > 1
    return int(families[np.lexsort(keys)[0]]) if len(families) else None


def _with_new_bound(node: _Node) -> _Node:
    return node._replace(relaxation=lagrangian(node.table, node.relaxation.cuts, node.relaxation.duals))


def _has_stalled(bounds: list[float], cutoff: float, min_rounds: int) -> bool:
    if len(bounds) < max(min_rounds, _STALL_ROUNDS):
        return False
    return bounds[-_STALL_ROUNDS] - bounds[-1] < _STALL_FRACTION * (bounds[-1] - cutoff)
