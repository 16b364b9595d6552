"""A race between engines whose outcome does not depend on timing.

Each engine works on its own copy of the standing and counts its work on a nominal clock. The winner is the one that
finishes at the lowest count, so the others go on only until they pass it. One shortcut is safe: an engine that proves
the network they all started with ends the race at once, since any winner would have returned that network.
"""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from polybn._core.search_state import SearchState
from polybn._runtime.context import RunContext, Stop

# A short search is fastest with the interpreter to itself, so lanes run one at a time until all are this far.
HEAD_START = 0.12

# An engine finishes with a proof, or by returning True. Otherwise it drops out, and the others go on.
Engine = Callable[[SearchState, RunContext], bool | None]


def race(engines: Sequence[Engine], state: SearchState, context: RunContext, budget: float = math.inf) -> int | None:
    """Give each engine up to `budget` nominal seconds. Leave the outcome in `standing`; return the winner."""
    track = _Track(context, budget)
    lanes = track.lanes = [_Lane(track, state.copy()) for _ in engines]
    start = state.incumbent

    def compete(engine: Engine, lane: _Lane) -> None:
        try:
            with suppress(Stop):
                lane.add_work(0.0)
                lane.finished = bool(engine(lane.state, lane))
        except BaseException:
            track.end_at(-1.0)
            raise
        lane.running, lane.finished = False, lane.finished or bool(lane.state.proved_by)
        proved_start = lane.state.proved_by and lane.state.incumbent is start
        track.end_at(-1.0 if proved_start else lane.clock if lane.finished else math.inf)

    with ThreadPoolExecutor(len(engines)) as pool:
        futures = [pool.submit(compete, engine, lane) for engine, lane in zip(engines, lanes, strict=True)]
        # Should the run be cut off, the shared standing holds the best of all lanes.
        while wait(futures, 0.05).not_done:
            _pool_findings(lanes, state)
    for future in futures:
        future.result()
    _pool_findings(lanes, state)

    finishers = [lane for lane in lanes if lane.finished and lane.clock <= budget]
    provers_of_start = [lane for lane in lanes if lane.state.proved_by and lane.state.incumbent is start]
    winner = min(provers_of_start or finishers, key=lambda lane: lane.clock, default=None)
    best = (winner or max(lanes, key=lambda lane: lane.state.score)).state
    state.incumbent, state.proved_by = best.incumbent, best.proved_by
    return lanes.index(winner) if winner else None


def _pool_findings(lanes: list["_Lane"], state: SearchState) -> None:
    for lane in lanes:
        state.update_incumbent(lane.state.incumbent)
        state.update_upper_bound(lane.state.bound)


class _Track:
    """Lets the lanes that are furthest behind run, as many as there are threads."""

    def __init__(self, context: RunContext, finish: float) -> None:
        self.context, self.finish = context, finish
        self.lanes: list[_Lane] = []
        self.changed = threading.Condition()

    def take_turn(self, lane: "_Lane") -> None:
        with self.changed:
            self.changed.notify_all()
            while not lane.stop_reason:
                waiting = sorted((other for other in self.lanes if other.running), key=lambda other: other.clock)
                if lane in waiting[: self.context.threads if waiting[0].clock >= HEAD_START else 1]:
                    return
                self.changed.wait()

    def end_at(self, clock: float) -> None:
        with self.changed:
            self.finish = min(self.finish, clock)
            self.changed.notify_all()


class _Lane(RunContext):
    def __init__(self, track: _Track, state: SearchState) -> None:
        super().__init__(memory_limit=track.context.memory_limit, threads=1, seed=track.context.seed)
        self.track, self.state, self.deadline = track, state, track.context.deadline
        self.clock, self.running, self.finished = 0.0, True, False

    @property
    def stop_reason(self) -> str | None:
        return "beaten" if self.clock > self.track.finish else self.track.context.stop_reason

    def add_work(self, work: float) -> None:
        self.clock += work
        self.track.take_turn(self)
        self.check()
