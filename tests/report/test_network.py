"""Print-outs and pages of large networks."""

from dataclasses import replace

import numpy as np
import pytest
from given import GivenPosterior, result_with

import polybn
from polybn._formats.posterior_json import PosteriorRecord
from polybn._report.posterior import as_text

NAMES = [f"x{number}" for number in range(300)]
EDGES = [(NAMES[(number - 1) // 3], NAMES[number]) for number in range(1, 299)]
LARGE = result_with(NAMES, EDGES)


def test_a_long_print_out_is_cut_off_unless_all_is_asked_for():
    short, full = str(LARGE), format(LARGE, "full")
    assert len(short.splitlines()) < 30 and "and 280 more variables" in short and "--full" in short
    assert "up to 1 parent; most connected are 'x1' (4)" in short and "1 variable without edges" in short
    assert [line.split()[::-2] for line in full.splitlines() if "<-" in line] == [list(edge) for edge in EDGES]
    assert str(small := result_with(NAMES[:50], EDGES[:49])) == f"{small:full}"
    with pytest.raises(polybn.OptionError, match="'full' or empty"):
        format(LARGE, "all")


def test_a_long_comparison_is_cut_off():
    comparison = polybn.compare(LARGE, EDGES[:100])
    assert "198: x33 -> x101" in str(comparison) and "and 186 more" in str(comparison)
    assert f"{comparison:full}".count("->") == 198 and "--full" not in f"{comparison:full}"


def test_a_long_posterior_is_cut_off_after_its_likeliest_edges():
    edges = np.diag(np.linspace(0.2, 1, 299), 1)
    record = PosteriorRecord(**dict.fromkeys(PosteriorRecord._fields) | {"variables": NAMES, "edges": edges})
    short = as_text(record, "", {})
    assert short.count("->") == 20 and "x298 -> x299" in short and "and 279 more edges" in short
    assert as_text(record, "", {}, full=True).count("->") == 299


def test_a_report_draws_neighbourhoods_and_keeps_every_row_behind_a_click(tmp_path):
    settings = {"constraints": polybn.Constraints(allowed=EDGES), "max_parents": dict.fromkeys(NAMES, 2)}
    result = replace(LARGE, settings=LARGE.settings | settings, warnings=tuple(f"Warning {name}." for name in NAMES))
    result.report(tmp_path / "result.html", known=EDGES[:100])
    GivenPosterior(NAMES, dict.fromkeys(EDGES, 0.9)).report(tmp_path / "posterior.html", known=EDGES[:100])
    pages = {name: (tmp_path / f"{name}.html").read_text() for name in ("result", "posterior")}
    for page in pages.values():
        assert page.count('class="node"') == 3 * 5 and "too large for one readable picture" in page
        assert "Show all 300" in page and "All differences" in page and "<td>x299</td>" in page
    assert "and 286 more" in pages["result"] and "and 288 more" in pages["result"] and "Warning x299" in pages["result"]
    assert pages["posterior"].count("<svg") == 3  # no heat map


def test_a_heat_map_of_many_variables_has_no_names():
    picture = GivenPosterior(NAMES, dict.fromkeys(EDGES, 0.9)).plot(kind="heatmap")._repr_svg_()
    assert "by its position" in picture and ">x299<" not in picture


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({"data": "<t>.csv", "rows": 12000}, "Data: &lt;t&gt;.csv, 12,000 rows."),
        ({"data": None, "rows": 1}, "Data: 1 row."),
        ({"data": "s.jkl", "rows": None}, "Data: s.jkl."),
        ({}, None),
    ],
)
def test_a_report_names_the_data(settings, line, tmp_path):
    result, posterior = result_with("AB", []), GivenPosterior(list("AB"), {})
    result.settings.update(settings), posterior.settings.update(settings)
    for outcome in (result, polybn.Verification(result, result), posterior):
        outcome.report(tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text()
        assert line in page if line else "Data:" not in page
