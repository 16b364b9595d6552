"""Reports, and the display in notebooks."""

import dataclasses
import sys
from collections import Counter
from html.parser import HTMLParser

import pytest
from given import AWKWARD, CHAIN, GivenPosterior, result_with
from IPython.core.formatters import DisplayFormatter

import polybn
from support import random_frame

SMALL = result_with("ABCD", [("A", "B"), ("B", "C")], undirected=[("A", "B")])
CHANCES = GivenPosterior(list("ABCD"), {("A", "B"): 0.5, ("B", "A"): 0.4, ("B", "C"): 0.6, ("C", "B"): 0.1})


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = Counter(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


def test_a_report_is_whole_and_holds_only_text_of_the_user(tmp_path):
    result = result_with(AWKWARD, CHAIN)
    known = polybn.Constraints(roots=["<script>alert(1)</script>"])
    settings = result.settings | {"constraints": known, "parent_prior": (("<b>bold</b>", "a b", 2.5),), "new": "<i>"}
    result = dataclasses.replace(result, status="time_limit", bound=1.0, warnings=("<img src=x>",), settings=settings)
    posterior = GivenPosterior(AWKWARD, dict.fromkeys(CHAIN, 0.75))
    result.report(tmp_path / "result.html", known=CHAIN[1:], posterior=posterior)
    posterior.report(tmp_path / "posterior.html", known=CHAIN[1:])
    expected = {
        "result.html": ["not proved best", "gap 3.000000", "<img src=x>", "roots: <script>", "(<b>bold</b>, a b, 2.5)"],
        "posterior.html": ["Exact posterior", "A <doubt>.", "0.750", "dags"],
    }
    for name, phrases in expected.items():
        page = Page((tmp_path / name).read_text())
        assert page.tags["svg"] == 3 and not {"script", "b", "i", "img", "link", "doubt"} & set(page.tags)
        assert all(value.startswith(("#", "data:")) for key, value in page.attributes if key.endswith(("href", "src")))
        text = " ".join(page.texts)
        assert [phrase for phrase in [*phrases, "discrete", "isolated", "known CPDAG: 1"] if phrase not in text] == []


def test_a_report_without_the_plotting_libraries_has_the_rest(tmp_path, monkeypatch):
    for module in ("pygraphviz", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.warns(polybn.PolybnWarning, match="lacks pictures.*pip install"):
        SMALL.report(tmp_path / "r.html")
    for page in (Page((tmp_path / "r.html").read_text()), Page(SMALL._repr_html_())):
        assert "A*" in page.texts and not page.tags["svg"]
    with pytest.raises(polybn.PolybnError, match="pip install matplotlib pygraphviz"):
        SMALL.plot()


def test_only_a_plain_optimum_is_called_one(tmp_path):
    second = dataclasses.replace(SMALL, settings=SMALL.settings | {"rank": 2})
    second.report(tmp_path / "r.html")
    for text in (str(second), repr(second), (tmp_path / "r.html").read_text()):
        assert "rank 2" in text and "Optimal" not in text
    bounded = dataclasses.replace(SMALL, settings=SMALL.settings | {"inequalities": ("first", "second")})
    assert "under   first; second" in str(bounded)


def test_everything_shows_itself_in_a_notebook():
    frame = random_frame(0, 3, 50)
    both = polybn.verify(frame)
    shown = {
        "Optimal network": both.dp,
        "The engines agree.": both,
        "Fitted model: discrete": both.dp.fit(frame),
        "Structural Hamming": polybn.compare(both.dp, []),
        "Exact posterior": CHANCES,
    }
    for phrase, value in shown.items():
        html = DisplayFormatter().format(value)[0]["text/html"]
        assert phrase in html and Page(html).tags["svg"] == 1
    assert DisplayFormatter().format(both.dp.plot(kind="history"))[0]["image/svg+xml"].startswith("<svg")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: SMALL.plot(kind="histroy"), "nearest is 'history'"),
        (lambda: SMALL.plot().save("p.jpg"), "ends in .svg, .png or .pdf"),
        (lambda: SMALL.plot().save("no/folder/p.svg"), "Cannot write"),
        (lambda: SMALL.plot(posterior=CHANCES.edges), "polybn.posterior"),
        (lambda: SMALL.plot(posterior=GivenPosterior(["A"], {})), "'B'"),
        (lambda: SMALL.report("table.csv"), "ends in .html"),
        (lambda: CHANCES.plot(threshold=50), "threshold"),
    ],
)
def test_an_error_names_its_cause(use, cause):
    with pytest.raises(polybn.PolybnError, match=cause):
        use()
