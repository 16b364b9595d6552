"""Bad options of the scoring functions."""

import pytest

import polybn
from support import random_frame


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda frame: polybn.local_score(frame, 0, [0]), "distinct"),
        (lambda frame: polybn.local_score(frame, 9), "Unknown variable 9"),
        (lambda frame: polybn.local_score(frame, 0, score="bdue"), "nearest is 'bdeu'"),
        (lambda frame: polybn.score_dag(frame, [(0, 1), (1, 0)]), "cycle"),
        (lambda frame: polybn.local_scores(frame, max_parents=-1), "max_parents"),
        (lambda frame: polybn.local_scores(frame, max_parents=1.5), "max_parents"),
        (lambda frame: polybn.local_scores(frame, parent_prior="sise"), "nearest is 'size'"),
        (lambda frame: polybn.BDeu(ess=0), "ess"),
    ],
)
def test_bad_options(call, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        call(random_frame(0, 3, 10))
