"""The search for local cuts: choose small sets of variables, and test the point's projection on each.

On sparse tables the LP's point is fractional in many small places, where no k-cluster inequality is violated. Branching
multiplies the work of these places, and a cut for each only adds it up. The idea is that of the local cuts of
Applegate, Bixby, Chvátal and Cook (2001) for the travelling salesman.
"""

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack, unpack
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import LABELLING_SECONDS_PER_STEP, LOCAL_CUT_SECONDS_PER_CUT, LOCAL_CUT_SECONDS_PER_SET
from polybn.lp._ilp.cuts import MAX_LOCAL_MEMBERS, TABLE_SHAPE, Cuts, no_cuts
from polybn.lp._ilp.local_cuts.covering import Options, find_inequality, new_simplex
from polybn.lp._ilp.local_cuts.lifting import lift
from polybn.lp._ilp.separation import VIOLATION, Point

_SIZES = (6, 9, 12)  # of the sets; a larger one is tried if the smaller gave few cuts
_ENOUGH_CUTS = 0.05  # for each variable
_MAX_SETS, _MAX_OPTIONS = 250, 60
_MAX_COEFFICIENT = 30
_FRACTIONAL = 1e-3
_ONE_WAY_SHARE = 0.1


class LocalSeparator:
    """Finds local cuts on one score table. Each call tries other sets.

    Attributes:
        work: The deterministic time so far.
    """

    def __init__(self, table: ScoreTable, context: RunContext) -> None:
        self.table, self.context, self.work = table, context, 0.0
        self._rng, self._simplex = np.random.default_rng(context.seed), new_simplex(max(_SIZES), _MAX_OPTIONS)

    def cuts(self, point: Point, max_work: float) -> Cuts:
        """Return violated local cuts. Stop when the deterministic time of all calls reaches `max_work`."""
        parents, found = unpack(point.masks, self.table.variables), dict[bytes, Cuts]()
        covered = np.zeros(self.table.variables, dtype=bool)
        for size in _SIZES:
            if len(found) > _ENOUGH_CUTS * self.table.variables or self.work >= max_work:
                break
            for seed, members in _neighbourhoods(point, size, self._rng):
                if not covered[seed] and self.work < max_work and (cut := self._cut_on(point, parents, members)):
                    found[cut.sets.tobytes() + cut.tables.tobytes()] = cut
                    covered |= unpack(cut.sets[0], self.table.variables)
        cuts = no_cuts(self.table).joined(*found.values())
        return cuts.pick(np.flatnonzero(point.violations(cuts) > VIOLATION))

    def _cut_on(self, point: Point, parents: Flags, members: Ints) -> Cuts | None:
        options = _project(point, parents, members)
        is_violated, steps = find_inequality(options, len(members), self._simplex)
        self._add_work(LOCAL_CUT_SECONDS_PER_SET + LABELLING_SECONDS_PER_STEP * steps)
        if not is_violated:
            return None
        whole = _whole_numbers(self._simplex.duals[: len(options.weights)])
        children, own_parents = options.children[whole > 0], options.parents[whole > 0]
        used = np.unique(children)  # any other member can come first, so it does not count as a parent
        if len(used) > MAX_LOCAL_MEMBERS:
            return None
        weights, subsets = np.zeros(TABLE_SHAPE, np.int16), _as_words(own_parents[:, None] >> used & 1)
        np.maximum.at(weights, (np.searchsorted(used, children), subsets), whole[whole > 0])
        mask = pack(np.isin(np.arange(self.table.variables), members[used]))
        limit = lift(self.table, mask, weights)
        self._add_work(LOCAL_CUT_SECONDS_PER_CUT)
        return Cuts(mask[None], np.zeros(1, np.int64), weights[None], np.array([limit]))

    def _add_work(self, work: float) -> None:
        self.work += work
        self.context.add_work(work)


def _neighbourhoods(point: Point, size: int, rng: np.random.Generator) -> list[tuple[int, Ints]]:
    """Grow a set from each variable with fractional families. Prefer variables with arrows to the set and from it."""
    arrows, weights = point.arrows(), point.support.weights
    seeds = rng.permutation(np.unique(point.children[weights * (1 - weights) > _FRACTIONAL]))[:_MAX_SETS]
    inside, (into, out_of) = np.zeros((len(seeds), len(arrows)), bool), np.zeros((2, len(seeds), len(arrows)))
    newest = seeds
    for _ in range(min(size, len(arrows))):
        inside[np.arange(len(seeds)), newest] = True
        into, out_of = into + arrows[newest], out_of + arrows.T[newest]
        pull = (np.sqrt(into * out_of) + _ONE_WAY_SHARE * (into + out_of)) * rng.uniform(0.5, 1, into.shape)
        newest = np.where(inside, -1, pull).argmax(axis=1)
    distinct = {flags.tobytes(): (seed, np.flatnonzero(flags)) for seed, flags in zip(seeds, inside, strict=True)}
    return list(distinct.values())


def _project(point: Point, parents: Flags, members: Ints) -> Options:
    """Return the point's heaviest options on some variables. `parents` are the flags of its families."""
    ranks = np.full(parents.shape[1], -1)
    ranks[members] = np.arange(len(members))
    families = np.flatnonzero(ranks[point.children] >= 0)
    subsets = _as_words(parents[families][:, members])
    keys, which = np.unique(ranks[point.children[families]] << 32 | subsets, return_inverse=True)
    weights = np.bincount(which, point.support.weights[families] * (subsets > 0)).astype(float)
    kept = np.sort(np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MAX_OPTIONS)])
    return Options(keys[kept] >> 32, keys[kept] & 0xFFFFFFFF, weights[kept])


def _as_words(flags: Flags | Ints) -> Ints:
    return flags @ (1 << np.arange(flags.shape[1]))


def _whole_numbers(duals: Floats) -> Ints:
    """Return the smallest multiple that is in whole numbers, or else the largest one, rounded."""
    multiples = np.arange(1, _MAX_COEFFICIENT + 1)[:, None] * (duals / duals.max())
    is_whole = np.abs(multiples - multiples.round()).max(axis=1) < 1e-4
    whole: Ints = multiples[is_whole.argmax() if is_whole.any() else -1].round().astype(np.int64)
    return whole
