"""Iterated local search. An *episode* disturbs the best network in one region, descends, and keeps what got better."""

from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.reference import by_reference
from polybn._heuristics.dag_search.chain import (
    ANNEALING,
    DESCENDING,
    FITTING,
    IDLE,
    Chain,
    below,
    dequeue,
    enqueue,
    uniform,
)
from polybn._heuristics.dag_search.dag import copy_dag, merge
from polybn._heuristics.dag_search.moves import anneal_step, drift, random_partner, refit, reinsert
from polybn._heuristics.dag_search.scorer import NOBODY
from polybn._heuristics.dag_search.stepwise import list_candidates, mark_descendants

_DRAWS_PER_MEMBER = 6
_MAX_KICK_LENGTH = 3
_SCAN_SHARE = 0.2  # annealing scans for new candidates while scans have taken less of the work than this


@kernel
def advance(fields: Chain, until: float) -> None:
    """Search until the chain's work reaches `until`, or it is idle and no plan has any weight.

    All moves are called from here, because Numba optimises a helper again in each level of its callers.
    """
    chain = by_reference(fields)
    state = chain.state
    while chain.pool.work < until:
        plan = chain.plans[state.plan]
        if state.phase == IDLE:
            if not _begin_episode(chain):
                return
        elif state.phase == ANNEALING:
            variable = chain.window[below(chain, state.window_size)]
            if state.step < plan.kicks:
                drift(chain, variable)
                reinsert(chain, variable, 2 * below(chain, 2) - 1, 1 + below(chain, _MAX_KICK_LENGTH))
            elif state.step < plan.kicks + plan.steps * state.window_size:
                if state.scan_work < _SCAN_SHARE * chain.pool.work:
                    _renew_candidates(chain, variable)
                anneal_step(chain, variable, state.temperature)
                state.temperature *= state.cooling
            else:
                _begin_descent(chain)
            state.step += 1
        elif state.queue_size:
            variable, direction = dequeue(chain), 2 * below(chain, 2) - 1
            refit(chain, variable, state.phase == FITTING)
            if state.phase == DESCENDING:
                drift(chain, variable)
                if not reinsert(chain, variable, direction, int64(0)):
                    reinsert(chain, variable, -direction, int64(0))
        else:
            chain.pool.work += 500 + 15 * len(chain.queue)
            plan.gain += merge(chain.best, chain.dag, chain.editor)
            plan.work += chain.pool.work - state.began
            plan.episodes += 1
            state.phase = IDLE


@helper
def _begin_episode(chain: Chain) -> bool:
    state, plans, total = chain.state, chain.plans, 0.0
    for index in range(len(plans)):
        total += plans[index].weight
        if uniform(chain) * total < plans[index].weight:
            state.plan = index
    if total == 0:
        return False
    plan = plans[state.plan]
    copy_dag(chain.dag, chain.best)
    _draw_window(chain, plan.window)
    state.phase, state.step, state.began, state.temperature = ANNEALING, 0, chain.pool.work, plan.hot
    state.cooling = (plan.cold / plan.hot) ** (1 / max(plan.steps * state.window_size, 1))
    return True


@helper
def _draw_window(chain: Chain, wanted: int) -> None:
    """Grow a set of related variables from a random one."""
    state, window = chain.state, chain.window
    if wanted >= len(window):
        for variable in range(len(window)):
            window[variable] = variable
        state.window_size = len(window)
        return
    state.stamp += 1
    size, variable = 0, below(chain, len(window))
    for _ in range(_DRAWS_PER_MEMBER * wanted):
        if chain.stamps[variable] != state.stamp:
            chain.stamps[variable], window[size] = state.stamp, variable
            size += 1
        if size == wanted:
            break
        variable = random_partner(chain, window[below(chain, size)])
    state.window_size = size


@inlined
def _begin_descent(chain: Chain) -> None:
    chain.state.phase = DESCENDING
    for variable in range(len(chain.queue)):
        if chain.dag.families[variable].key != chain.best.families[variable].key:
            enqueue(chain, variable)


@helper
def _renew_candidates(chain: Chain, variable: int) -> None:
    family, dropped = chain.dag.families[variable], NOBODY
    if family.size > family.required and (family.scanned_key == family.key or uniform(chain) < 0.5):
        dropped = family.parents[family.required + below(chain, family.size - family.required)]
    elif family.scanned_key == family.key:
        return
    mark_descendants(chain, variable, chain.state.phase == FITTING)
    list_candidates(chain, family, int64(dropped))
