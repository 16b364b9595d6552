"""The test that the observed values alone support an edge.

Values that were drawn from a network with an edge agree with that edge, so the completed data overrates it. Let d be
the log ratio of a completed row's probability with the edge and without it. The completed data credits the edge with
E d, where the mean is over the draws. The log ratio for the row's observed values is -ln E exp(-d). The difference is
the missing information, and it is taken off the edge's gain in score.
"""

import numpy as np

from polybn._core.bitset import Floats
from polybn._parameters.missing_values import MissingValueSampler
from polybn._scores.base import Score
from polybn._scores.reference import family_score


def supported_parents(sampler: MissingValueSampler, child: int, score: Score) -> tuple[int, ...]:
    """Return a child's parents, less the weakest one if the observed values do not support it.

    The sampler's draws must be from its current network.
    """
    parents = tuple(sampler.parents[child])
    gains = observed_gains(sampler, child, score)
    if all(gain > 0 for gain in gains):
        return parents
    weakest = parents[int(np.argmin(gains))]
    return tuple(parent for parent in parents if parent != weakest)


def observed_gains(sampler: MissingValueSampler, child: int, score: Score) -> list[float]:
    """Estimate by how much each parent of a child raises the score of the observed values."""
    data, parents, gains = sampler.data, sampler.parents[child], list[float]()
    if not parents:
        return gains
    with_all = family_score(data, child, parents, score)
    logs = sampler.cpds[child].log_densities(sampler.columns, data.rows)
    for parent in parents:
        sampler.context.check()
        others = [other for other in parents if other != parent]
        ratios = logs - sampler.fit_family(child, others).log_densities(sampler.columns, data.rows)
        if data.intervened is not None:
            ratios[data.intervened[child]] = 0
        gains.append(with_all - family_score(data, child, others, score) - _missing_information(sampler, ratios))
    return gains


def _missing_information(sampler: MissingValueSampler, log_ratios: Floats) -> float:
    """For a weak edge this is half the variance of d, of which m draws show only the fraction (m - 1) / m."""
    assert sampler.data.imputation is not None
    draws, block = sampler.data.imputation.draws, sampler.data.imputation.block
    by_draw = log_ratios[-draws * block :].reshape(draws, block)
    least = by_draw.min(axis=0)
    observed = least - np.log(np.exp(least - by_draw).mean(axis=0))
    return float(draws * sampler.weights[-block:] @ (by_draw.mean(axis=0) - observed)) * draws / (draws - 1)
