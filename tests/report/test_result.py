"""What a result says about its proof."""

import math
from dataclasses import replace

import pytest
from given import result_with, unproved_result


@pytest.mark.parametrize(
    ("limit", "start"),
    [
        (None, "Optimal network, proved by dp"),
        (1, "Optimal network with at most 1 parent, proved by dp"),
        (3, "Optimal network with at most 3 parents, proved by dp"),
        ({"A": 0, "B": None}, "Optimal network within the limits on parents, proved by dp"),
    ],
)
def test_the_first_line_names_the_parent_limit(limit, start):
    result = result_with("AB", [("A", "B")])
    result.settings["max_parents"] = limit
    assert str(result).splitlines()[0] == f"{start}: 2 variables, 1 edge"


def test_an_unproved_result_says_what_was_proved_under_the_limit(tmp_path):
    result = unproved_result()
    result.report(tmp_path / "r.html")
    for text in (str(result), (tmp_path / "r.html").read_text(), result._repr_html_()):
        assert "Best network found, not proved best" in text and "Optimal" not in text and "none is known" in text
        assert "with at most 1 parent, the optimum is -2.000000 (3.500000 lower), proved by dp" in text


@pytest.mark.parametrize(("bound", "phrase"), [(0.25, "none scores above 0.250000"), (math.inf, "no bound was proved")])
def test_a_limited_search_that_did_not_finish_claims_no_optimum(bound, phrase):
    limited = replace(unproved_result().limited, status="time_limit", engine=None, bound=bound)
    text = str(unproved_result(status="time_limit", bound=4.0, limited=limited))
    assert text.startswith("Best network found before the time limit") and "optimum" not in text
    assert f"the best found is -2.000000 (3.500000 lower), and {phrase}" in text and "(gap 2.500000)" in text


def test_the_history_shows_a_gap_only_if_there_was_a_bound():
    without = unproved_result().plot(kind="history")._repr_svg_()
    later = unproved_result(history=((0.0, -9.0, math.inf), (0.5, 1.5, 4.0))).plot(kind="history")._repr_svg_()
    assert "best network so far" in without and "gap (nats)" not in without and "gap (nats)" in later
