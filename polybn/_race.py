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

from polybn._base.run import Run, Stop
from polybn._base.standing import Standing

# A short search is fastest with the interpreter to itself, so lanes run one at a time until all are this far.
HEAD_START = 0.12

# An engine finishes with a proof, or by returning True. Otherwise it drops out, and the others go on.
Engine = Callable[[Standing, Run], bool | None]


def race(engines: Sequence[Engine], standing: Standing, run: Run, budget: float = math.inf) -> int | None:
    """Give each engine up to `budget` nominal seconds. Leave the outcome in `standing`; return the winner."""
    track = _Track(run, budget)
    lanes = track.lanes = [_Lane(track, standing.apart()) for _ in engines]
    start = standing.choice

    def compete(engine: Engine, lane: _Lane) -> None:
        try:
            with suppress(Stop):
                lane.spend(0.0)
                lane.finished = bool(engine(lane.standing, lane))
        except BaseException:
            track.end_at(-1.0)
            raise
        lane.running, lane.finished = False, lane.finished or bool(lane.standing.prover)
        proved_start = lane.standing.prover and lane.standing.choice is start
        track.end_at(-1.0 if proved_start else lane.clock if lane.finished else math.inf)

    with ThreadPoolExecutor(len(engines)) as pool:
        futures = [pool.submit(compete, engine, lane) for engine, lane in zip(engines, lanes, strict=True)]
        # Should the run be cut off, the shared standing holds the best of all lanes.
        while wait(futures, 0.05).not_done:
            _pool_findings(lanes, standing)
    for future in futures:
        future.result()
    _pool_findings(lanes, standing)

    finishers = [lane for lane in lanes if lane.finished and lane.clock <= budget]
    provers_of_start = [lane for lane in lanes if lane.standing.prover and lane.standing.choice is start]
    winner = min(provers_of_start or finishers, key=lambda lane: lane.clock, default=None)
    best = (winner or max(lanes, key=lambda lane: lane.standing.score)).standing
    standing.choice, standing.prover = best.choice, best.prover
    return lanes.index(winner) if winner else None


def _pool_findings(lanes: list["_Lane"], standing: Standing) -> None:
    for lane in lanes:
        standing.offer(lane.standing.choice)
        standing.lower_bound_to(lane.standing.bound)


class _Track:
    """Lets the lanes that are furthest behind run, as many as there are threads."""

    def __init__(self, run: Run, finish: float) -> None:
        self.run, self.finish = run, finish
        self.lanes: list[_Lane] = []
        self.changed = threading.Condition()

    def take_turn(self, lane: "_Lane") -> None:
        with self.changed:
            self.changed.notify_all()
            while not lane.stop_reason:
                waiting = sorted((other for other in self.lanes if other.running), key=lambda other: other.clock)
                if lane in waiting[: self.run.threads if waiting[0].clock >= HEAD_START else 1]:
                    return
                self.changed.wait()

    def end_at(self, clock: float) -> None:
        with self.changed:
            self.finish = min(self.finish, clock)
            self.changed.notify_all()


class _Lane(Run):
    def __init__(self, track: _Track, standing: Standing) -> None:
        super().__init__(memory_limit=track.run.memory_limit, threads=1, seed=track.run.seed)
        self.track, self.standing, self.deadline = track, standing, track.run.deadline
        self.clock, self.running, self.finished = 0.0, True, False

    @property
    def stop_reason(self) -> str | None:
        return "beaten" if self.clock > self.track.finish else self.track.run.stop_reason

    def spend(self, work: float) -> None:
        self.clock += work
        self.track.take_turn(self)
        self.check()
