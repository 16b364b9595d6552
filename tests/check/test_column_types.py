"""The checker applies the score's rule on column types."""

import pytest

import polybn
from polybn._check.network import check
from polybn._scores.base import banned_types


def test_the_checker_catches_a_continuous_parent_of_a_discrete_variable():
    types = {"a": "continuous", "b": "discrete"}
    with pytest.raises(polybn.CheckError, match="continuous variable to a discrete"):
        check(
            {"a": (), "b": ("a",)},
            2,
            polybn.Constraints(),
            {"a": 1, "b": 1},
            lambda child, family: 1.0,
            types,
            banned_types(polybn.BIC()),
        )
