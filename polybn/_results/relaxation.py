"""`Relaxation` and `Round`: the rounds of cutting planes, beside the true optimum."""

from dataclasses import dataclass

from polybn._core.public import public
from polybn._formats.result_json import Status
from polybn._results.result import Result
from polybn.lp._imsets.inequality import Inequality
from polybn.lp._imsets.vectors import Vector, characteristic_imset, standard_imset


@public("polybn.lp")
@dataclass(frozen=True, repr=False)
class Round:
    """One round of cutting planes in a `Relaxation`.

    Attributes:
        bound: The optimal value of this round's LP.
        point: Its optimal point, in the family space.
        cuts: The inequalities that the point violates, and that were added for the next round.

    Examples:
        >>> first = polybn.lp.relax(polybn.datasets.asia(1000)[0]).rounds[0]
        >>> first.cuts[0].holds(first.point)
        False
    """

    bound: float
    point: Vector
    cuts: tuple[Inequality, ...]

    def __repr__(self) -> str:
        return f"<Round: bound {self.bound:.6f}, {len(self.cuts)} cuts>"


@public("polybn.lp")
@dataclass(frozen=True, eq=False, repr=False)
class Relaxation:
    """The solution of an LP relaxation, with the optimum for comparison. Returned by `relax`.

    Attributes:
        rounds: Each `Round`, starting with the LP that has no cuts.
        status: "optimal" if the last point satisfies every inequality, or else what ended the run.
        best: The best network, found without your inequalities. It has its own status.

    Examples:
        >>> relaxed = polybn.lp.relax(polybn.datasets.asia(1000)[0], inequalities=[])
        >>> len(relaxed.rounds), relaxed.gap > 0
        (1, True)
    """

    rounds: tuple[Round, ...]
    status: Status
    best: Result

    @property
    def bound(self) -> float:
        """The value of the last LP. It is an upper bound even if the run ended early."""
        return self.rounds[-1].bound

    @property
    def gap(self) -> float:
        """The bound minus the score of `best`. It is negative if your inequalities cut off the optimum."""
        return self.bound - self.best.score

    @property
    def family(self) -> Vector:
        """The last point, in η."""
        return self.rounds[-1].point

    @property
    def standard(self) -> Vector:
        """The last point, in u."""
        return standard_imset(self.family)

    @property
    def characteristic(self) -> Vector:
        """The last point, in c."""
        return characteristic_imset(self.family)

    def __repr__(self) -> str:
        return f"<Relaxation: {self.status}, bound {self.bound:.6f}, gap {self.gap:.6f}, {len(self.rounds)} rounds>"

    def __str__(self) -> str:
        lines = [f"{'round':>5}{'bound':>18}{'gap':>16}{'fractional':>12}{'cuts':>6}"]
        for number, each in enumerate(self.rounds):
            fractional = sum(weight != 1 for weight in each.point.values())
            gap = round(each.bound - self.best.score, 6) + 0.0  # adding 0.0 turns -0.0 into 0.0
            lines.append(f"{number:>5}{each.bound:>18.6f}{gap:>16.6f}{fractional:>12}{len(each.cuts):>6}")
        if self.status != "optimal":
            lines.append(f"The cuts were stopped early ({self.status}).")
        proof = f"proved by {self.best.engine}" if self.best.engine else f"not proved best ({self.best.status})"
        return "\n".join([*lines, f"The best network scores {self.best.score:.6f}, {proof}."])
