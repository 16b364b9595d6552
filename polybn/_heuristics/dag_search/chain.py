"""The state of one search, and its random numbers."""

from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.jit import inlined, int64
from polybn._heuristics.dag_search.dag import Dag, Editor, Records, make_editor
from polybn._heuristics.dag_search.scorer import Record, Scorers, make_pool, make_record, mix

# How an episode goes. It makes `kicks` random moves that are always accepted, then anneals a window of related
# variables, and then descends to a local optimum.
PLAN = np.dtype(
    [
        ("weight", np.float64),  # its chance to be drawn, up to a factor
        ("window", np.int64),
        ("kicks", np.int64),
        ("steps", np.int64),  # of annealing, for each variable of the window
        ("hot", np.float64),  # the first temperature, in nats
        ("cold", np.float64),  # the last one
        ("episodes", np.int64),  # the next three are totals of the episodes that ended
        ("gain", np.float64),
        ("work", np.float64),
    ],
    align=True,
)

IDLE, ANNEALING, DESCENDING, FITTING = range(4)


class Rules(NamedTuple):
    """The allowed parents of each variable as masks, and the log prior. `by_edge` is [child, parent], or empty."""

    allowed: Ints
    by_size: Floats
    by_edge: Floats


class Chain(NamedTuple):
    """One search. It changes `dag` freely, and keeps what was good in `best`."""

    dag: Dag
    best: Dag
    editor: Editor
    scorers: Scorers
    rules: Rules
    pool: Record
    state: Record
    plans: Records
    window: Ints
    queue: Ints  # a ring of the variables that the descent has to visit
    queued: Flags
    stamps: Ints  # equal to `state.stamp` for the variables that are in the pool, or are kept out of it
    descendants: Ints  # one mask
    gains: Floats


def make_chain(dag: Dag, scorers: Scorers, rules: Rules, plans: Records, seed: int) -> Chain:
    """Return an idle search that starts from copies of a network."""
    count = len(dag.order)
    whole = ("random", "stamp", "phase", "plan", "step", "window_size", "queue_start", "queue_size")
    real = ("began", "scan_work", "temperature", "cooling")
    state = make_record([(name, np.int64) for name in whole] + [(name, np.float64) for name in real])
    state["random"] = seed
    return Chain(
        dag=Dag(*(array.copy() for array in dag)),
        best=Dag(*(array.copy() for array in dag)),
        editor=make_editor(dag),
        scorers=scorers,
        rules=rules,
        pool=make_pool(dag.families["parents"].shape[1]),
        state=state,
        plans=plans.copy(),
        window=np.zeros(count, np.int64),
        queue=np.zeros(count, np.int64),
        queued=np.zeros(count, np.bool_),
        stamps=np.zeros(count, np.int64),
        descendants=np.zeros((1, dag.children.shape[1]), np.int64),
        gains=np.zeros(count),
    )


@inlined
def uniform(chain: Chain) -> float:
    """Draw a number from [0, 1)."""
    chain.state.random += 1
    return (mix(chain.state.random) & (2**53 - 1)) * 2.0**-53


@inlined
def below(chain: Chain, end: int) -> int:
    """Draw a whole number from 0 to `end` - 1."""
    return int64(uniform(chain) * end)


@inlined
def enqueue(chain: Chain, variable: int) -> None:
    """Have the descent visit a variable."""
    if not chain.queued[variable]:
        chain.queued[variable] = True
        chain.queue[(chain.state.queue_start + chain.state.queue_size) % len(chain.queue)] = variable
        chain.state.queue_size += 1


@inlined
def dequeue(chain: Chain) -> int:
    """Take the variable that has waited longest."""
    variable = int(chain.queue[chain.state.queue_start])
    chain.queued[variable] = False
    chain.state.queue_start = (chain.state.queue_start + 1) % len(chain.queue)
    chain.state.queue_size -= 1
    return variable
