"""Branch and bound over subsets, on all threads or on an executor.

The search runs in steps. In a step, each open subtree is searched for the same amount of counted work, and knows only
what was found before the step. Between steps, the networks and the visited subsets are merged in a fixed order, and
subtrees are split. The length of a step and the number of subtrees grow with the work done so far. None of this depends
on the number of threads or workers, so neither does the network.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import MAX_LOCAL_SECONDS, SUBSET_SEARCH_SECONDS_PER_VISIT
from polybn._runtime.task_pool import task_pool
from polybn.dp._bounded.beam import DualSolution
from polybn.dp._bounded.depth_first import Costs
from polybn.dp._bounded.dual_ascent import ascend
from polybn.dp._bounded.frames import INFINITE
from polybn.dp._bounded.sets import as_masks, as_sets
from polybn.dp._bounded.smoothing import Schedule, smooth
from polybn.dp._bounded.subtree import Progress, Step, Subtree, advance, subtree_bytes
from polybn.dp._bounded.visited import entry_bytes, merge, new_visited

MAX_VARIABLES = 1024
MAX_EXTRA_BYTES = 2**31  # beyond `memory_need`, for more subtrees and for the visited subsets
_ROOT_SCHEDULE = Schedule(rounds=30, temperature=1.5)
_MAX_VISITED = 2**20
_MAX_SUBTREES = 256

# Work is counted in visits of families.
_FIRST_STEP = 2 * 10**6
_STEP_FRACTION = 0.15  # of the work so far
_MAX_SUBTREE_STEP = 10**8
_PATIENCE = 20_000  # a frame is smoothed after this much work below it for each family
_SERIAL_WORK = 2 * 10**7  # until then, there is one subtree
_SUBTREE_SCALE = 4 * 10**6  # a step of this work times s² has 2s subtrees


def memory_need(variables: int, families: int) -> int:
    """Return the bytes for a search with one subtree in the worst case, in which no family is ever pruned."""
    return subtree_bytes(variables, families) + 48 * families


class SubsetBranchAndBound:
    """A search that runs in short steps, and records its networks and bounds in a `SearchState`.

    Attributes:
        state: Between steps it may get a better incumbent, or be replaced by a copy.
        threads: How many threads the next step uses.
    """

    def __init__(self, state: SearchState, context: RunContext, memory_limit: int) -> None:
        self.state, self.context, self.threads = state, context, context.threads
        state.tally.add_algorithm("subset-branch-and-bound")
        whole = state.table
        tops = whole.scores[whole.starts[:-1]]
        self.offset, self.shortfalls = float(tops.sum()), tops[whole.children()] - whole.scores
        # A power of two, so that small changes in the free memory do not change the search.
        extra = min(max(memory_limit - memory_need(whole.variables, whole.families), 1), MAX_EXTRA_BYTES)
        self.extra_bytes = 1 << extra.bit_length() - 1
        self.root_work = self.tree_work = 0
        self.restart()

    def restart(self) -> None:
        """Set up the root for the present incumbent, and bound it by dual ascent."""
        state, whole, variables = self.state, self.state.table, self.state.table.variables
        incumbent_cost = float(self.shortfalls[state.incumbent].sum())
        # Costs are whole multiples of a unit that keeps their sums within 64 bits. Rounding down keeps bounds valid.
        self.unit = 2.0 ** max(-44, math.frexp(incumbent_cost)[1] - 52)
        self.cutoff = INFINITE
        # Drop the families that are worse than their variable's empty set, or alone cost more than the incumbent.
        is_empty = ~whole.masks.any(axis=1)
        empties_before: Ints = np.cumsum(is_empty) - is_empty
        after_empty: Flags = empties_before > empties_before[whole.starts[:-1]][whole.children()]
        self.families = np.flatnonzero((self.shortfalls <= incumbent_cost) & ~after_empty)
        table = whole.subset(self.families)
        codes = np.random.default_rng(0).integers(2**62, size=variables)
        costs, margin = self._in_units(self.shortfalls[self.families]), int(state.margin / self.unit)
        self.costs = Costs(table.starts, as_sets(table.masks, variables), costs, codes, margin)

        root = Subtree.whole(self.costs)
        self.subtrees = [root] if ascend(root.frames, root.tight, 0, self._cutoff()) else []
        self.ranks = np.zeros(1, np.int64)  # by a subtree's number, its position in depth-first order
        self.visited, self.subsets = new_visited(variables, 1), 0
        self.root_work += root.work
        self._publish(at_root=True)

    @property
    def ended(self) -> bool:
        """Whether the search is over.

        If it ended without a proof, the unit of cost was too coarse. After `restart` it is finer.
        """
        return not self.subtrees or self.state.proved_by is not None

    @property
    def work(self) -> float:
        """The deterministic time used so far, by all threads together."""
        return (self.root_work + self.tree_work) * SUBSET_SEARCH_SECONDS_PER_VISIT

    def smooth_root(self) -> Iterator[None]:
        """Improve the root's dual values, and pause after each round. Call it before `step`."""
        if self.ended:
            return
        (root,) = self.subtrees
        before = self.root_work - root.work
        for bound in smooth(root.frames, root.tight, 0, self._cutoff(), _ROOT_SCHEDULE):
            self.root_work = before + root.work
            self.state.report_bound(self.offset - bound * self.unit, "dp", at_root=True)
            yield
        self.root_work, self.subtrees = before + root.work, [root.lowest_frame(0, self._cutoff())]
        self.subtrees[0].path.smoothed_at[0] = 0
        self._publish(at_root=True)

    def root_duals(self) -> DualSolution:
        """Return the root's dual solution. Call it before `step`, and only if the search has not ended."""
        frames, variables = self.subtrees[0].frames, self.state.table.variables
        count, ranges = frames.end_cluster[0], zip(frames.first[0], frames.end[0], strict=True)
        tight = frames.families[[first + frames.reduced_costs[first:end].argmin() for first, end in ranges]]
        clusters, twins = as_masks(frames.clusters[:count], variables), as_masks(frames.twins[:count], variables)
        duals = frames.duals[:count].astype(float) * self.unit
        return DualSolution(clusters, frames.k[:count].copy(), twins, duals, self.families[tight])

    def step(self, side_task: Callable[[], None] = lambda: None) -> None:
        """Search for a time that is short beside the time so far, and record any better network or bound.

        `side_task` runs beside the subtrees, and may improve the incumbent. They learn of that in the next step.
        """
        work = _FIRST_STEP + int(_STEP_FRACTION * self.tree_work)
        wanted = 1 if self.tree_work < _SERIAL_WORK else 2 * math.isqrt(work // _SUBTREE_SCALE)
        self._split(wanted)
        each = min(work // max(wanted, len(self.subtrees)), _MAX_SUBTREE_STEP)
        step, outcomes = Step(self.costs, self.visited, self.ranks, self._cutoff(), each, _PATIENCE), list[Progress]()
        try:
            outcomes.extend(self._advance_all(step, side_task))
        finally:  # also if the run is stopped
            for progress in outcomes:
                self.state.tally.add("subsets", progress.subsets)
                if progress.network is not None and progress.cutoff < self.cutoff:
                    self.cutoff = progress.cutoff
                    self.state.update_incumbent(self.families[progress.network])
        self.subsets += sum(progress.subsets for progress in outcomes)
        self.tree_work += sum(progress.work for progress in outcomes)
        self._grow_visited()
        for progress in outcomes:
            merge(progress.visited, self.visited, self.ranks)
        self.subtrees = [progress.subtree for progress in outcomes if progress.subtree.is_open]
        self._publish()

    def _advance_all(self, step: Step, side_task: Callable[[], None]) -> Iterator[Progress]:
        """Run a step on the executor if it is long enough for that, and otherwise on the threads."""
        seconds = step.work * len(self.subtrees) * SUBSET_SEARCH_SECONDS_PER_VISIT
        if self.context.executor is None or seconds < MAX_LOCAL_SECONDS:
            tasks: list[Callable[[], Progress | None]] = [side_task]
            tasks += [partial(advance, step, subtree, self.context) for subtree in self.subtrees]
            yield from filter(None, self.context.map(lambda task: task(), tasks, self.threads if len(tasks) > 2 else 1))
        else:
            side_task()
            with task_pool(step, self.context) as pool:
                yield from pool.side_by_side(advance, self.subtrees)

    def _split(self, wanted: int) -> None:
        """Split until there are this many subtrees, or as many as fit. Those nearest to the root are split first."""
        table, cutoff, givers = self.state.table, self._cutoff(), list(self.subtrees)
        room = subtree_bytes(table.variables, table.families) + self.extra_bytes // 2
        room -= sum(subtree.bytes for subtree in self.subtrees)
        while givers and len(self.subtrees) < min(wanted, _MAX_SUBTREES):
            giver = min(givers, key=lambda subtree: subtree.floor)
            if giver.bytes <= room and (other := giver.split(len(self.ranks), cutoff)):
                room -= other.bytes
                rank = self.ranks[giver.number]
                self.ranks = np.append(self.ranks + (self.ranks > rank), rank + 1)
                self.subtrees.insert(self.subtrees.index(giver) + 1, other)
            else:
                givers.remove(giver)

    def _grow_visited(self) -> None:
        """Keep the table several times as large as the number of visits. Growing briefly needs both tables."""
        variables = self.state.table.variables
        most = min(_MAX_VISITED, 2**variables, self.extra_bytes // 3 // entry_bytes(variables))
        if min(most // 2, 4 * self.subsets) >= len(self.visited.left):
            larger = new_visited(variables, min(most, 16 * self.subsets))
            merge(self.visited, larger, self.ranks)
            self.visited = larger

    def _in_units(self, nats: Floats) -> Ints:
        return (nats / self.unit).astype(np.int64)

    def _cutoff(self) -> int:
        """Return the cost that a network must stay below to improve on the incumbent."""
        incumbent_cost = int(self._in_units(self.shortfalls[self.state.incumbent]).sum())
        self.cutoff = min(self.cutoff, incumbent_cost - self.costs.margin)
        return self.cutoff

    def _publish(self, *, at_root: bool = False) -> None:
        """Report the bound. Every order not yet ruled out belongs to an open frame."""
        least = min([self._cutoff(), *(subtree.bound for subtree in self.subtrees)])
        self.state.report_bound(self.offset - least * self.unit, "dp", at_root=at_root)
