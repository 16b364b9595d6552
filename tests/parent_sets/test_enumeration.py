"""The table holds the right families, however the work is divided."""

import pickle

import numpy as np
import pytest

import naive
import polybn
from polybn._parent_sets import dispatch, enumeration
from polybn._parent_sets.gaussian import scorer as gaussian_scorer
from polybn._problem.build import make_request
from polybn._problem.inputs import read_input
from polybn._problem.options import ProblemOptions
from polybn._runtime.context import RunContext
from score_twins import as_dict, mixed_frame
from support import random_frame

pytestmark = pytest.mark.filterwarnings("ignore:There are only", "ignore:.* a level with one row")


def test_the_table_holds_every_family_within_the_constraints():
    known = polybn.Constraints(required=[(0, 1)], forbidden=[(2, 1)], roots=[0], leaves=[4])
    found = as_dict(polybn.local_scores(random_frame(0, 5, 50), constraints=known, max_parents=2, prune=False))
    by_child = {child: {parents for other, parents in found if other == child} for child in range(5)}
    assert by_child[0] == {frozenset()}
    assert by_child[1] == {frozenset({0}), frozenset({0, 3})}
    assert by_child[2] == set(naive.subsets([0, 1, 3], 2))


def test_threads_do_not_change_the_table(monkeypatch):
    monkeypatch.setattr(enumeration, "_FAMILIES_PER_BATCH", 100)
    frame = random_frame(1, 10, 80)
    one, three = (list(polybn.local_scores(frame, score="bdeu", threads=threads)) for threads in (1, 3))
    assert one == three


def test_threads_and_pieces_do_not_change_the_table(monkeypatch):
    frame, options = mixed_frame(0, 4, 9, 300), ProblemOptions(max_parents=3, parent_prior="size")
    whole = list(polybn.local_scores(frame, max_parents=3, parent_prior="size", threads=1))
    monkeypatch.setattr(gaussian_scorer, "_WORK_PER_BATCH", 1)
    assert list(polybn.local_scores(frame, max_parents=3, parent_prior="size", threads=3)) == whole

    request = pickle.loads(pickle.dumps(make_request(read_input(frame, options, RunContext()), options, True)))
    pieces = [
        dispatch.find_families(request._replace(children=np.arange(9)[start::2]), RunContext()) for start in (0, 1)
    ]
    assert dispatch.table_of(request, pieces[0] + pieces[1]).scores == pytest.approx([score for *_, score in whole])


def test_a_table_that_cannot_fit_is_refused_at_once():
    with pytest.raises(polybn.MemoryLimitError, match="max_parents"):
        polybn.local_scores(random_frame(0, 50, 20), max_parents=None, prune=False)


def test_a_need_that_is_known_only_in_part_says_more_than():
    with pytest.raises(
        polybn.MemoryLimitError, match=r"Scoring the sets of \d+ parents needs more than .* may be used"
    ):
        polybn.local_scores(random_frame(0, 28, 200), score="bdeu", max_parents=6, memory_limit="1MiB")
