"""`method="ilp"` on one component: a short attempt in SCIP, and then a race of two trees.

SCIP branches on arrows, which suits sparse tables of any width. Branch and price branches on the order, which suits
dense tables of few variables. Nothing simple tells in advance which will finish first.
"""

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._solver.race import race
from polybn.lp._ilp.engine import first_attempt, second_attempt
from polybn.lp._ilp.order_tree import OrderTree, memory_share


def solve_ilp(state: SearchState, context: RunContext) -> None:
    """Search in the family formulation, until a proof or the memory limit."""
    root, share = first_attempt(state, context), memory_share(state.table, context)
    if state.proved_by or state.separator or not share:  # only SCIP's tree takes a user's cuts
        second_attempt(state, context, root)
        return

    def on_orders(own: SearchState, racer: RunContext) -> None:
        OrderTree(own, racer).solve(root)

    def on_arrows(own: SearchState, racer: RunContext) -> None:
        second_attempt(own, racer, root)

    race([(on_orders, share), (on_arrows, context.memory_limit - share)], state, context)
    if not state.proved_by:
        context.check()
