"""A part of the search tree that one thread or worker searches, and that can give some of its work away."""

from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Ints, pack
from polybn._runtime.context import RunContext
from polybn.dp._bounded.depth_first import Costs, Limits, Memory, Path, search
from polybn.dp._bounded.dual_ascent import new_tight
from polybn.dp._bounded.frames import INFINITE, family_count, frames_bytes, move_frame, new_frames
from polybn.dp._bounded.sets import as_sets, set_type
from polybn.dp._bounded.smoothing import Schedule, smooth, smoothing_bytes
from polybn.dp._bounded.visited import Visited, entry_bytes, new_visited

_SCHEDULE = Schedule(rounds=12, temperature=0.5)
_MAX_OWN_VISITS = 2**15
_WORK_PER_VISIT = 2**10  # opening a subset takes more than this


class Step(NamedTuple):
    """What all subtrees know during one step of the search, and their `Limits`."""

    costs: Costs
    visited: Visited
    ranks: Ints
    cutoff: int
    work: int
    patience: int


class Progress(NamedTuple):
    """What a subtree did in one step. `network` is the best that it found, if that is below the step's cutoff."""

    subtree: "Subtree"
    visited: Visited
    network: Ints | None
    cutoff: int
    subsets: int
    work: int


def subtree_bytes(variables: int, families: int) -> int:
    """Return the most memory that a subtree of this many families can need."""
    set_bytes = set_type(variables).itemsize
    work_arrays = set_bytes * families + smoothing_bytes(variables, families, set_bytes)
    visits = entry_bytes(variables) * min(_MAX_OWN_VISITS, 2**variables)
    return frames_bytes(variables, families) + 8 * (variables + 1) * (variables + 6) + work_arrays + visits


class Subtree:
    """The open frames from the depth `floor` to `depth`. A deeper frame comes earlier in depth-first order."""

    def __init__(self, number: int, variables: int, families: int, floor: int = 0) -> None:
        """Make room for a first frame of this many families."""
        self.number, self.variables, self.families = number, variables, families
        self.floor = self.depth = floor
        self.bytes = subtree_bytes(variables, families)
        self.frames, self.tight = new_frames(variables, families), new_tight(variables, families)
        placed, taken, spent, codes, smoothed_at = np.zeros((5, variables + 1), np.int64)
        savings, best = np.zeros((variables, variables), np.int64), np.zeros(variables, np.int64)
        self.path = Path(placed, taken, spent, codes, smoothed_at, savings, best)

    @classmethod
    def whole(cls, costs: Costs) -> "Subtree":
        """Return the whole tree, with no dual values yet."""
        variables, families = len(costs.starts) - 1, len(costs.masks)
        tree = cls(0, variables, families)
        frames = tree.frames
        frames.left[:1] = as_sets(pack(np.ones((1, variables), bool)), variables)
        frames.first[0], frames.end[0], frames.top[0] = costs.starts[:-1], costs.starts[1:], families
        frames.masks[:families], frames.reduced_costs[:families] = costs.masks, costs.costs
        frames.families[:families] = np.arange(families)
        return tree

    @property
    def is_open(self) -> bool:
        """Whether anything is left to search."""
        return self.depth >= self.floor

    @property
    def bound(self) -> int:
        """The least cost of any network in the open frames."""
        return int(self.frames.bound[self.floor : self.depth + 1].min(initial=INFINITE))

    @property
    def work(self) -> int:
        """The families visited so far."""
        return int(self.frames.work[0])

    def split(self, number: int, cutoff: int) -> "Subtree | None":
        """Give away the lowest frame that is worth a search, unless it is the only one."""
        while self.floor < self.depth and self._bound_of_rest(self.floor) >= cutoff:
            self.floor += 1
        if self.floor >= self.depth:
            return None
        other = self.lowest_frame(number, cutoff)
        self.floor += 1
        return other

    def lowest_frame(self, number: int, cutoff: int) -> "Subtree":
        """Return a copy of the frame at the floor, as a subtree with only the room that this frame needs."""
        other = Subtree(number, self.variables, int(family_count(self.frames, self.floor)), self.floor)
        other.frames.left[:] = self.frames.left
        move_frame(self.frames, self.floor, other.frames, self.floor, cutoff)
        for own, others in zip(self.path, other.path, strict=True):
            others[:] = own
        other.path.smoothed_at[:] -= self.work  # the work below the frame so far still counts
        return other

    def _bound_of_rest(self, depth: int) -> int:
        """Return a bound on a frame below the top, in which the variable placed there must take another family."""
        frames, variable = self.frames, self.path.variables[depth]
        others = frames.reduced_costs[frames.first[depth, variable] : frames.end[depth, variable]]
        return int(frames.bound[depth] + others.min(initial=INFINITE))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the work arrays, and the unused room of the frames."""
        frames = self.frames
        top, clusters = (frames.top[self.depth], frames.end_cluster[self.depth]) if self.is_open else (0, 0)
        used = {name: getattr(frames, name)[:top] for name in ("masks", "reduced_costs", "families")}
        used |= {name: getattr(frames, name)[:clusters] for name in ("clusters", "k", "twins", "duals")}
        return vars(self) | {"frames": frames._replace(**used), "tight": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Subtree.__init__(self, state["number"], state["variables"], state["families"], state["floor"])
        self.depth = state["depth"]
        for array, saved in zip((*self.frames, *self.path), (*state["frames"], *state["path"]), strict=True):
            if isinstance(array, np.ndarray):
                array[: len(saved)] = saved


def advance(step: Step, subtree: Subtree, context: RunContext) -> Progress:
    """Search a subtree for one step. The outcome depends only on the first two arguments."""
    frames, tight, path, before = subtree.frames, subtree.tight, subtree.path, subtree.work
    own = new_visited(subtree.variables, min(_MAX_OWN_VISITS, 2**subtree.variables, step.work // _WORK_PER_VISIT))
    memory, limits = Memory(step.visited, own, step.ranks, subtree.number), Limits(before + step.work, step.patience)
    cutoff, subsets = step.cutoff, 0
    while subtree.is_open and subtree.work < limits.work:
        subtree.depth, cutoff, opened, is_slow = search(
            step.costs, frames, tight, path, memory, subtree.floor, subtree.depth, cutoff, limits
        )
        subsets += opened
        if is_slow:
            for _ in smooth(frames, tight, subtree.depth, cutoff, _SCHEDULE):
                if context.stop_reason:
                    break
            path.smoothed_at[subtree.depth] = subtree.work
    network = path.best.copy() if cutoff < step.cutoff else None
    return Progress(subtree, own, network, cutoff, subsets, subtree.work - before)
