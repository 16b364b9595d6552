"""Scoring without a compiled formula."""

import time

import pytest

import polybn
from support import random_frame


def test_the_time_limit_stops_the_calls_of_a_function():
    with pytest.raises(polybn.StoppedError):
        polybn.local_scores(random_frame(0, 12, 10), score=lambda *family: time.sleep(0.01) or 0.0, time_limit=0.1)
