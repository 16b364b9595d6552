"""The frontier DP: the recurrence over orders, on only the subsets that can still lead to a better network.

Subsets are visited depth first, so that each inherits its parent's bound and surviving families. At a subset U, a
variable v is either placed next, with its best family inside U, or it waits, and then that family is struck off: if v
took it later, v could as well have come now. A subset is dropped when

- its cost so far and the bound on the rest (see `ascent`) reach the best known cost;
- it was reached before at no higher cost; or
- its last variable would be strictly better placed earlier.

Of all best orders, the one that this search would meet first passes each of these tests, so it is found unless the
known network is as good. The table of visited subsets may forget: that costs time, never the answer.
"""

import math
from typing import NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, lowest, sizes
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext
from polybn.dp._bounded.beam import DualSolution
from polybn.dp._bounded.dual_ascent import INFINITE, Frames, Tight, ascend, copy_frame, least_loss, pass_on_clusters

MAX_VARIABLES = 64
SECONDS_PER_VISIT = 1e-9  # nominal: it turns counted work into a clock that is the same on every machine
_STEP_WORK = 4 * 10**7  # at most; early steps are shorter
_MAX_CLUSTERS = 4096
_MAX_VISITED = 2**20


class Costs(NamedTuple):
    starts: Ints
    masks: Ints
    costs: Ints


class Path(NamedTuple):
    """The order being built: at depth d, `variables[d]` was placed with `families[d]` after a cost of `spent[d]`."""

    variables: Ints
    families: Ints
    spent: Ints
    savings: Ints  # [d, v]: what the variable placed at depth d would save if v came before it
    visited: Ints  # rows of (variables left, cost so far), by hash
    best: Ints


def memory_need(variables: int, families: int) -> int:
    """The bytes of the frames, if no family were ever dropped."""
    return (20 * (variables + 2) + 24) * (families + 1) + 24 * (variables + 2) * (_MAX_CLUSTERS + 2 * variables)


def _zeros(*shape: int) -> Ints:
    return np.zeros(shape, dtype=np.int64)


class SubsetBranchAndBound:
    """A search that proceeds in short steps, and leaves what it finds in a standing. `guide` starts its bound."""

    def __init__(self, state: SearchState, context: RunContext, initial_duals: DualSolution | None = None) -> None:
        self.state, self.context = state, context
        whole, variables = state.table, state.table.variables
        tops = whole.scores[whole.starts[:-1]]
        self.offset, self.shortfalls = float(tops.sum()), tops[whole.children()] - whole.scores
        regret = float(self.shortfalls[state.incumbent].sum())
        # Costs are rounded down, so that bounds stay true, to a unit that leaves sums room in 64 bits.
        self.unit = 2.0 ** max(-44, math.frexp(regret)[1] - 52)
        self.margin = int(state.margin / self.unit)
        self.cutoff = INFINITE
        is_empty = whole.masks[:, 0] == 0
        empties_before = np.cumsum(is_empty) - is_empty
        after_empty = empties_before > empties_before[whole.starts[:-1]][whole.children()]
        self.families = np.flatnonzero((self.shortfalls <= regret) & ~after_empty)
        table = whole.subset(self.families)
        self.costs = Costs(table.starts, table.masks[:, 0].copy(), self._in_units(self.shortfalls[self.families]))

        self.depth, self.frames = 0, _root_frame(self.costs)
        if initial_duals is not None and initial_duals.duals @ initial_duals.ranks <= 64 * regret:
            self._start_from(initial_duals)
        counts, children, least = _zeros(3, variables)
        self.tight = Tight(table.starts, counts, _zeros(table.families), children, least, _zeros(1))
        spare = max(context.memory_limit - memory_need(variables, whole.families), 2**10) // 16
        visited = _zeros(min(_MAX_VISITED, 2**variables, 1 << spare.bit_length() - 1), 2)
        placed, taken, spent = _zeros(3, variables + 1)
        self.path = Path(placed, taken, spent, _zeros(variables, variables), visited, _zeros(variables))

    def _in_units(self, nats: Floats) -> Ints:
        return (nats / self.unit).astype(np.int64)

    def _start_from(self, initial_duals: DualSolution) -> None:
        """Any prices give a true bound, once each variable's least loss is moved into it."""
        frames, (starts, masks, _) = self.frames, self.costs
        count = frames.cluster_count[0] = min(len(initial_duals.ranks), _MAX_CLUSTERS)
        clusters, ranks, duals = (
            initial_duals.clusters[:count, 0],
            initial_duals.ranks[:count],
            self._in_units(initial_duals.duals[:count]),
        )
        frames.clusters[0, :count], frames.ranks[0, :count], frames.duals[0, :count] = clusters, ranks, duals
        frames.bound[0] = duals @ ranks
        for variable in range(len(starts) - 1):
            own, rows = slice(starts[variable], starts[variable + 1]), np.flatnonzero(clusters >> variable & 1)
            frames.reduced_costs[own] -= (sizes((masks[own, None] & clusters[rows])[..., None]) < ranks[rows]) @ duals[
                rows
            ]
            least = frames.reduced_costs[own].min()
            frames.reduced_costs[own] -= least
            frames.bound[0] += least

    @property
    def ended(self) -> bool:
        """An end without a proof means that the unit was too coarse: a new search will have a finer one."""
        return self.depth < 0 or self.state.proved_by is not None

    @property
    def work(self) -> float:
        return float(self.tight.work[0]) * SECONDS_PER_VISIT

    def improve_root(self, trials: Ints, seconds: float) -> None:
        """Before the first step, try for better prices until the trials or the nominal seconds are used up.

        A trial is a variable, whose clusters are priced anew, and the variable from which they are shrunk.
        """
        before = self.work
        if not _reprice(self.frames, self.tight, trials, self._cutoff(), int(seconds / SECONDS_PER_VISIT)):
            self.depth = -1
        self._publish(before)

    def root_prices(self) -> DualSolution:
        """The clusters of the root, for a beam. Only at depth 0, after `improve_root`."""
        frames, count = self.frames, self.frames.cluster_count[0]
        ranges = zip(frames.first[0], frames.end[0], strict=True)
        tight = frames.families[[first + frames.reduced_costs[first:end].argmin() for first, end in ranges]]
        clusters, ranks = frames.clusters[0, :count, None].copy(), frames.ranks[0, :count].copy()
        return DualSolution(clusters, ranks, frames.duals[0, :count].astype(float) * self.unit, self.families[tight])

    def step(self) -> None:
        before, cutoff = self.work, self._cutoff()
        work = min(_STEP_WORK, 10**6 + int(self.tight.work[0]) // 3)
        self.depth, self.cutoff = _search(
            self.costs, self.frames, self.tight, self.path, self.depth, cutoff, self.margin, work
        )
        if self.cutoff < cutoff:
            self.state.update_incumbent(self.families[self.path.best])
        self._publish(before)

    def _cutoff(self) -> int:
        """Only networks that cost less than this are sought."""
        self.cutoff = min(self.cutoff, int(self._in_units(self.shortfalls[self.state.incumbent]).sum()) - self.margin)
        return self.cutoff

    def _publish(self, work_before: float) -> None:
        """Each order that is not ruled out yet branches off at one of the open frames."""
        least = int(self.frames.bound[: self.depth + 1].min(initial=self._cutoff()))
        self.state.report_bound(self.offset - least * self.unit, "dp")
        self.context.add_work(self.work - work_before)


def _root_frame(costs: Costs) -> Frames:
    variables, families = len(costs.starts) - 1, len(costs.masks)
    depths, room = variables + 2, (variables + 2) * (families + 1)
    frames = Frames(
        left=_zeros(depths),
        bound=_zeros(depths),
        first=_zeros(depths, variables),
        end=_zeros(depths, variables),
        top=_zeros(depths),
        masks=_zeros(room),
        reduced_costs=_zeros(room),
        families=np.zeros(room, dtype=np.int32),
        cluster_count=_zeros(depths),
        clusters=_zeros(depths, _MAX_CLUSTERS),
        ranks=_zeros(depths, _MAX_CLUSTERS),
        duals=_zeros(depths, _MAX_CLUSTERS),
    )
    frames.left[0], frames.top[0] = 2**variables - 1 if variables < 64 else -1, families
    frames.first[0], frames.end[0] = costs.starts[:-1], costs.starts[1:]
    frames.masks[:families], frames.reduced_costs[:families], frames.families[:families] = (
        costs.masks,
        costs.costs,
        np.arange(families),
    )
    return frames


@kernel
def _reprice(frames: Frames, tight: Tight, trials: Ints, cutoff: int, work: int) -> bool:
    """Keep each trial that leaves the bound no worse. Return whether it stays below the cutoff."""
    root, spare, limit = int64(0), int64(1), tight.work[0] + work
    for trial in range(len(trials)):
        copy_frame(frames, tight, root, spare, frames.left[root], frames.bound[root], cutoff)
        frames.bound[spare] -= pass_on_clusters(frames, tight, root, spare, 1 << trials[trial, 0])
        if not ascend(frames, tight, spare, cutoff, trials[trial, 1]):
            return False
        if frames.bound[spare] >= frames.bound[root]:
            copy_frame(frames, tight, spare, root, frames.left[root], frames.bound[spare], cutoff)
            pass_on_clusters(frames, tight, spare, root, int64(0))
        if tight.work[0] > limit:
            break
    return True


@kernel
def _search(
    costs: Costs, frames: Frames, tight: Tight, path: Path, depth: int, cutoff: int, margin: int, work: int
) -> tuple[int, int]:
    """Go on for some work. Return the depth reached, which is -1 at the end, and the new cutoff."""
    limit = tight.work[0] + work
    while depth >= 0 and tight.work[0] < limit:
        if not ascend(frames, tight, depth, cutoff, int64(0)):
            depth -= 1
        elif not frames.left[depth]:
            if path.spent[depth] < cutoff:
                cutoff = path.spent[depth] - margin
                for position in range(depth):
                    path.best[path.variables[position]] = path.families[position]
            depth -= 1
        else:
            variable = _next_variable(frames, tight, depth, cutoff)
            depth += _try_placing(costs, frames, tight, path, depth, variable, cutoff) if variable >= 0 else -1
    return depth, cutoff


@helper
def _next_variable(frames: Frames, tight: Tight, depth: int, cutoff: int) -> int:
    """A variable that can be placed now, or -1. Best is one that cannot wait; then the one in the dearest clusters."""
    chosen, least, dearest = -1, INFINITE, -1
    for variable in range(frames.first.shape[1]):
        last = frames.end[depth, variable] - 1
        if (
            not frames.left[depth] >> variable & 1
            or frames.masks[last] & frames.left[depth]
            or frames.reduced_costs[last] > least
        ):
            continue
        if least_loss(frames, frames.first[depth, variable], last, int64(0)) >= cutoff - frames.bound[depth]:
            return variable
        total = 0
        for index in range(frames.cluster_count[depth]):
            total += frames.duals[depth, index] * (frames.clusters[depth, index] >> variable & 1)
        tight.work[0] += frames.cluster_count[depth] + last - frames.first[depth, variable]
        if frames.reduced_costs[last] < least or total > dearest:
            chosen, least, dearest = variable, frames.reduced_costs[last], total
    return chosen


@helper
def _try_placing(costs: Costs, frames: Frames, tight: Tight, path: Path, depth: int, variable: int, cutoff: int) -> int:
    """Strike off a variable's last family here, and open a frame in which it takes it. Return the frames opened."""
    frames.end[depth, variable] -= 1
    family, loss = (
        int64(frames.families[frames.end[depth, variable]]),
        frames.reduced_costs[frames.end[depth, variable]],
    )
    left, spent = frames.left[depth] ^ 1 << variable, path.spent[depth] + costs.costs[family]
    tight.work[0] += 200 + family - costs.starts[variable]
    if _better_earlier(costs, frames, path, depth, variable, family) or (left and _visit(path.visited, left, spent)):
        return 0
    # A cluster whose first members are placed has had its due. Any other member with few parents in it is one too many,
    # and so gets the price back as a loss, while the bound keeps it.
    copy_frame(frames, tight, depth, depth + 1, left, frames.bound[depth] + loss, cutoff)
    pass_on_clusters(frames, tight, depth, depth + 1, ~left)
    path.variables[depth], path.families[depth], path.spent[depth + 1] = variable, family, spent
    for other in range(path.savings.shape[1]):
        path.savings[depth, other] = 0
    for better in range(family - 1, costs.starts[variable] - 1, -1):
        lacking = costs.masks[better] & left
        if lacking and not lacking & lacking - 1:
            path.savings[depth, lowest(lacking)] = costs.costs[family] - costs.costs[better]
    return 1


@inlined
def _better_earlier(costs: Costs, frames: Frames, path: Path, depth: int, variable: int, family: int) -> bool:
    """Whether placing the variable at some earlier depth saves the others more than it costs itself."""
    cost, saved = costs.costs[family], 0
    for earlier in range(depth - 1, -1, -1):
        saved += path.savings[earlier, variable]
        while family < costs.starts[variable + 1] and costs.masks[family] & frames.left[earlier]:
            family += 1
        if family == costs.starts[variable + 1]:
            break
        if costs.costs[family] - cost < saved:
            return True
    return False


@inlined
def _visit(visited: Ints, left: int, spent: int) -> bool:
    """Say whether a subset was reached before at no higher cost. If not, remember it."""
    slot = ((left ^ left >> 32) * 0x5851F42D4C957F2D >> 32) & (len(visited) - 1)
    if visited[slot, 0] == left and visited[slot, 1] <= spent:
        return True
    visited[slot, 0], visited[slot, 1] = left, spent
    return False
