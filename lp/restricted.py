"""Branch and cut under further rows, where no feasible network need be known.

The root relaxation ignores those rows, so its bound holds, and a family whose loss exceeds g is in no network that
scores above bound - g. The search starts with a small g and widens it until the best network found reaches that floor.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from polybn._base.bits import Ints
from polybn._base.run import Run
from polybn._base.standing import Standing
from polybn._base.table import Table
from polybn._search.annealing import Annealer
from polybn.lp.engine import following, relax
from polybn.lp.imset_model import ImsetModel, imset_bytes
from polybn.lp.linear import Side, regrets
from polybn.lp.model import BYTES_A_FAMILY, FamilyModel
from polybn.lp.rows import Relaxation, lagrangian
from polybn.lp.tree import Tree

# The first search has this many families for each variable, and each later one this many times more.
_FIRST_FAMILIES, _WIDENING = 4, 6


class Restricted(Standing):
    """Keeps only the choices that meet the rows. Until it has one its score is -inf, and `choice` means nothing."""

    def __init__(self, table: Table, side: Side, on_change: Callable[[], None]) -> None:
        super().__init__(table, 1.0, on_change)
        self.side, self.found = side, side.admits(self.choice)

    @property
    def score(self) -> float:
        return super().score if self.found else -math.inf

    def offer(self, choice: Ints) -> bool:
        better = bool(self.table.scores[choice].sum() > self.score + self.margin) and self.side.admits(choice)
        if better:
            self.choice, self.found = np.array(choice), True
            self.on_change()
        return better


class Unrestricted(Standing):
    """A standing for the heuristics and the root, which know no further rows and so need only the families that beat
    their subsets. It passes on all that they find."""

    def __init__(self, heir: Standing, run: Run) -> None:
        self.heir, self.families = heir, np.flatnonzero(regrets(heir.table, [], run) < 0)
        super().__init__(heir.table.subset(self.families))

    def offer(self, choice: Ints) -> bool:
        self.heir.offer(self.families[choice])
        return super().offer(choice)

    def tighten(self, bound: float, engine: str) -> None:
        self.heir.tighten(bound, engine)
        super().tighten(bound, engine)


class RestrictedTree(Tree):
    """Looks for a network that meets `side` and beats the standing's score. Those of other families score at most
    `floor`. Afterwards `best` is SCIP's best choice, if it has one."""

    _ENDINGS = ("memlimit", "optimal", "gaplimit", "infeasible")

    def __init__(
        self,
        standing: Standing,
        families: Ints,
        relaxation: Relaxation,
        side: Side,
        floor: float,
        annealer: Annealer,
        imset: bool = False,
    ) -> None:
        formulation = partial(ImsetModel, binary=not side.by_class) if imset else FamilyModel
        super().__init__(standing, families, relaxation.rows, annealer.run, following(annealer), False, formulation)
        self.side, self.floor = side, floor
        self.best: Ints | None = None

    def _set_incumbent(self) -> None:
        for weights, limit in zip(self.side.weights, self.side.limits, strict=True):
            self.model.restrict(weights, limit)
        if self.standing.score > -math.inf:
            self.scip.setObjlimit(-self.standing.score - self.standing.margin)

    def _optimize(self) -> None:
        super()._optimize()
        if self.scip.getNSols() and not self.error:
            self.best = self.families[self.model.chosen(self.scip.getBestSol())]

    def _bound(self) -> float:
        return max(super()._bound(), self.floor)


def start(standing: Standing, run: Run) -> tuple[Relaxation, Annealer]:
    """The root's prices with their losses over the whole table, and the annealer that goes with them."""
    free = Unrestricted(standing, run)
    annealer = Annealer(free, run)
    annealer.run_once()
    root = relax(free, run, annealer)
    return lagrangian(standing.table, root.rows, root.prices), annealer


def solve_restricted(standing: Restricted, run: Run, imset: bool) -> bool:
    """Return whether the search is complete: False at the memory limit."""
    table, (weights, limits, by_class) = standing.table, standing.side
    relaxation, annealer = start(standing, run)
    losses, count = np.append(np.sort(relaxation.losses), math.inf), _FIRST_FAMILIES * table.variables
    while not standing.prover:
        run.report(f"searching {table.variables} variables")
        gap = min(float(losses[min(count, table.families)]), relaxation.bound - standing.score + standing.tolerance)
        families = np.union1d(np.flatnonzero(relaxation.losses <= gap), standing.choice)
        floor = relaxation.bound - gap if len(families) < table.families else -math.inf
        if (imset_bytes(table.subset(families)) if imset else len(families) * BYTES_A_FAMILY) > run.memory_limit:
            return False
        side = Side(weights[:, families], limits, by_class)
        tree = RestrictedTree(standing, families, relaxation, side, floor, annealer, imset)
        tree.solve()
        if tree.status == "memlimit":
            return bool(standing.prover)
        if tree.best is not None:
            standing.offer(tree.best)
            if floor < standing.score or not standing.side.admits(tree.best):
                # Only SCIP's tolerances can leave the proof open here. The next search leaves out this one network.
                weights = np.vstack([weights, np.isin(np.arange(table.families), tree.best)])
                limits, by_class = [*limits, table.variables - 1], False
        elif floor == -math.inf and not standing.found:
            break
        count *= _WIDENING
    return True
