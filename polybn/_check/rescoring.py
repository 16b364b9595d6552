"""The score of each family of a network, from what the user gave and not from what an engine saw."""

import math
from collections.abc import Sequence

import numpy as np

from polybn._core.bitset import Floats, pack
from polybn._core.errors import OptionError
from polybn._core.score_table import ScoreTable
from polybn._data.dataset import Dataset
from polybn._scores.base import Score
from polybn._scores.priors import Prior
from polybn._scores.reference import family_score


def from_data(
    dataset: Dataset, score: Score, prior: Prior, parents: Sequence[Sequence[int]], claimed: Floats | None
) -> list[float]:
    """Score each family by the score's definition. An uncompiled score must repeat the `claimed` scores."""
    scores, is_uncompiled = [], not score.is_compiled(dataset)
    for child, own in enumerate(parents):
        log_prior = prior.of_family(child, own)
        scores.append(family_score(dataset, child, own, score) + log_prior)
        if (
            is_uncompiled
            and claimed is not None
            and not math.isclose(scores[-1], claimed[child], rel_tol=1e-11, abs_tol=1e-9)
        ):
            raise OptionError(
                f"The score function gave {float(claimed[child]) - log_prior!r} and later {scores[-1] - log_prior!r} "
                f"for {dataset.names[child]!r} with the parents {tuple(dataset.names[parent] for parent in own)!r}. "
                "It must give the same family the same score, and leave the data as it is."
            )
    return scores


def from_table(table: ScoreTable, added_prior: Prior | None, parents: Sequence[Sequence[int]]) -> list[float]:
    """Look each family up in the user's score table. A family that is not there gets -inf."""
    scores = []
    for child, own in enumerate(parents):
        families = slice(*table.starts[child : child + 2])
        matches = (table.masks[families] == pack(np.isin(np.arange(table.variables), own))).all(axis=1)
        listed = float(table.scores[families][matches].max(initial=-np.inf))
        scores.append(listed + (added_prior.of_family(child, own) if added_prior else 0.0))
    return scores
