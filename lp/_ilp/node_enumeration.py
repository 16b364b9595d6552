"""Running the labelling algorithm on a score table, within limits of time and memory."""

import numpy as np

from polybn._core.bitset import Ints
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import LABELLING_SECONDS_PER_STEP
from polybn.lp._ilp.cuts import LagrangianBound, adjusted_scores
from polybn.lp._ilp.labelling import BYTES_PER_LABEL, Labels, Subproblem, extend_labels, new_labels

MAX_LABEL_BYTES = BYTES_PER_LABEL * 2**22
_STEPS_PER_CALL = 10**7
_STEPS_PER_LABEL = 100  # hardly any label takes fewer, so the time limits the room that is needed
_MIN_LABELS = 256


class Enumerator:
    """Solves small subproblems.

    Attributes:
        work: The deterministic time so far.
    """

    def __init__(self, memory_limit: int, context: RunContext) -> None:
        self.context, self.work = context, 0.0
        self._max_labels = min(memory_limit, MAX_LABEL_BYTES) // BYTES_PER_LABEL

    def run(
        self, table: ScoreTable, relaxation: LagrangianBound, cutoff: float, max_work: float
    ) -> tuple[bool, Ints | None]:
        """Return whether the search ended, and then the best choice if that scores above the cutoff.

        The relaxation may have only k-cluster inequalities.
        """
        cuts, duals, steps_left = relaxation.cuts, relaxation.duals, int(max_work / LABELLING_SECONDS_PER_STEP)
        best = np.maximum.reduceat(adjusted_scores(table, cuts, duals), table.starts[:-1])
        masks, limits = table.masks.ravel(), cuts.limits()
        problem = Subproblem(table.starts, masks, table.scores, best, cuts.sets.ravel(), limits, duals)
        # Large duals cancel in a completion bound, so allow for the most that rounding can lose.
        cutoff -= 4 * (cuts.size + table.variables) * np.finfo(float).eps * (np.abs(best).sum() + duals @ limits)
        labels = new_labels(max(min(self._max_labels, steps_left // _STEPS_PER_LABEL), _MIN_LABELS))
        done = count = 0
        while steps_left > 0 and count + table.variables <= len(labels.left):
            done, count, steps = extend_labels(problem, labels, cutoff, done, count, min(steps_left, _STEPS_PER_CALL))
            steps_left -= steps
            self.work += steps * LABELLING_SECONDS_PER_STEP
            self.context.add_work(steps * LABELLING_SECONDS_PER_STEP)
            if done == count:
                return True, None if labels.left[count - 1] else _choice(labels, count - 1)
        return False, None


def _choice(labels: Labels, label: int) -> Ints:
    families = []
    while label:
        families.append(labels.families[label])
        label = labels.previous[label]
    return np.sort(families)
