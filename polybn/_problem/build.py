"""Building a problem."""

import numpy as np

from polybn._data.encoding import Dataset
from polybn._graph.constraints import Constraints, ParentRules, combined, parent_rules
from polybn._parent_sets.discrete.partition import list_columns
from polybn._parent_sets.gaussian.regression import measure
from polybn._parent_sets.max_parents import parent_limits
from polybn._parent_sets.request import ScoringRequest
from polybn._problem.options import ScoreOptions, binding_types, choose_score
from polybn._scores.base import UserScore
from polybn._scores.priors import log_prior, stated_prior

_ROWS_PER_CALL = 10**6  # for max_parents="auto", a call of a user's function costs as much as counting this many rows


def make_request(data: Dataset, options: ScoreOptions, prune: bool) -> ScoringRequest:
    score, constraints = choose_score(data, options), combined(Constraints(), options.constraints)
    prior = log_prior(stated_prior(options.parent_prior), data.names)
    rules = parent_rules(constraints, data.names, binding_types(score, data.types))
    varying = (data.levels > 1) | data.continuous
    rules = ParentRules(rules.allowed & varying & varying[:, None] | rules.required, rules.required)

    columns, measurements, frame = list_columns(data), None, None
    if isinstance(score, UserScore):
        frame, rows = data.frame, _ROWS_PER_CALL
    elif data.continuous.any():
        measurements = measure(data, score)
        rows = len(measurements.factor) if data.continuous.all() else data.rows
    else:
        rows = len(columns.weights)
    limits = parent_limits(options.max_parents, data.names, rules, rows)
    return ScoringRequest(
        data.names, score, columns, measurements, frame, rules, limits, prior, prune, np.arange(len(limits))
    )
