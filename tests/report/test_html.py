"""Pictures, reports and the display in notebooks."""

import dataclasses
import sys
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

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


def texts(picture):
    return [text.text.strip() for text in ElementTree.fromstring(picture._repr_svg_()).findall(".//{*}text")]


def drawn_edges(picture):
    """Each edge's line and whether it has an arrow, in the order of the edges."""
    groups = ElementTree.fromstring(picture._repr_svg_()).findall(".//{*}g[@class='edge']")
    groups.sort(key=lambda group: group.get("id"))
    return [(group.find("{*}path").attrib, group.find("{*}polygon") is not None) for group in groups]


def test_only_directed_edges_have_arrows():
    assert [arrow for _, arrow in drawn_edges(SMALL.plot())] == [False, True]
    assert [arrow for _, arrow in drawn_edges(SMALL.plot(kind="dag"))] == [True, True]
    assert sorted(texts(SMALL.plot())) == list("ABCD")


def test_edges_carry_their_posterior():
    assert sorted(texts(SMALL.plot(posterior=CHANCES)))[:2] == ["0.60", "0.90"]
    assert sorted(texts(SMALL.plot(kind="dag", posterior=CHANCES)))[:2] == ["0.50", "0.60"]
    (likelier, _), (other, _) = drawn_edges(SMALL.plot(posterior=CHANCES))
    assert float(likelier["stroke-width"]) > float(other["stroke-width"])
    assert sorted(texts(CHANCES.plot()))[:2] == ["0.70", "0.90"]
    assert [arrow for _, arrow in drawn_edges(CHANCES.plot(threshold=0.8))] == [False]
    assert {"0.50", "0.40", "0.60", "0.10", "parent", "child"} <= set(texts(CHANCES.plot(kind="heatmap")))


def test_each_kind_of_difference_has_its_own_look():
    learned = result_with("ABCDEFGH", [("A", "B"), ("C", "B"), ("D", "E"), ("F", "G")])
    picture = polybn.compare(learned, [("A", "B"), ("B", "C"), ("E", "D"), ("G", "H")]).plot()
    assert len({line["stroke"] for line, _ in drawn_edges(picture)}) == 5
    assert all(word in " ".join(texts(picture)) for word in ("missing", "extra", "reversed", "as known"))


def test_names_stay_text_in_pictures():
    names = {"".join(str(name).split()) for name in AWKWARD}
    for picture in (result_with(AWKWARD, CHAIN).plot(), GivenPosterior(AWKWARD, {}).plot(kind="heatmap")):
        shown = "".join("".join(texts(picture)).split())
        assert [name for name in names if name not in shown] == []


@pytest.mark.parametrize(("name", "start"), [("p.svg", b"<?xml"), ("p.PNG", b"\x89PNG"), ("p.pdf", b"%PDF")])
def test_the_ending_gives_the_format(name, start, tmp_path):
    for kind in ("cpdag", "history"):
        SMALL.plot(kind=kind).save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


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
