"""Pictures of networks."""

from xml.etree import ElementTree

import pytest
from given import AWKWARD, CHAIN, GivenPosterior, result_with

import polybn
from support import random_frame

SMALL = result_with("ABCD", [("A", "B"), ("B", "C")], undirected=[("A", "B")])
CHANCES = GivenPosterior(list("ABCD"), {("A", "B"): 0.5, ("B", "A"): 0.4, ("B", "C"): 0.6, ("C", "B"): 0.1})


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
def test_the_extension_gives_the_format(name, start, tmp_path):
    for kind in ("cpdag", "history"):
        SMALL.plot(kind=kind).save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


def heights(picture):
    """The height of each variable's label on the page, from the top."""
    nodes = ElementTree.fromstring(picture._repr_svg_()).findall(".//{*}g[@class='node']/{*}text")
    return {node.text: float(node.get("y")) for node in nodes}


def test_layers_are_rows_in_their_order():
    # D has no edge, A -> B lies in a row, and the free variable X leads from the last row back to the first.
    edges = [("A", "B"), ("B", "E"), ("F", "X"), ("X", "A"), ("C", "F")]
    result, posterior = result_with("FEDCBAX", edges), GivenPosterior(list("FEDCBAX"), dict.fromkeys(edges, 0.9))
    for outcome in (result, posterior):
        outcome.settings["constraints"] = polybn.Constraints(layers=[["A", "B"], ["C", "D"], ["E", "F"]])
    model = result.fit(random_frame(0, 7, 30).set_axis(list("FEDCBAX"), axis=1))
    for outcome in (result, posterior, model, polybn.compare(result, [("E", "C"), ("F", "A")])):
        at = heights(outcome.plot())
        assert at["A"] == at["B"] < at["C"] == at["D"] < at["E"] == at["F"] and "layer 3" in at
        assert at["X"] not in (at["A"], at["C"], at["E"])


@pytest.mark.parametrize(("part", "shown"), [("neighbours", "BCD"), ("markov_blanket", "BCDE"), ("ancestors", "ABC")])
def test_every_picture_can_show_the_part_around_a_variable(part, shown):
    edges = [("A", "B"), ("B", "C"), ("C", "D"), ("E", "D"), ("D", "F")]
    result, posterior = result_with("ABCDEF", edges), GivenPosterior(list("ABCDEF"), dict.fromkeys(edges, 0.9))
    model = result.fit(random_frame(0, 6, 30).set_axis(list("ABCDEF"), axis=1))
    for outcome in (result, model, posterior, polybn.compare(result, edges[1:])):
        assert set(heights(outcome.plot(around="C", part=part))) == set(shown)
    assert set(texts(posterior.plot(kind="heatmap", around="C", part=part))) & set("ABCDEF") == set(shown)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"around": "a"}, "nearest is 'A'"),
        ({"around": ["A", "B"]}, "one variable"),
        ({"around": "A", "part": "blanket"}, "nearest is 'markov_blanket'"),
        ({"part": "ancestors"}, "needs a variable"),
        ({"around": "A", "kind": "history"}, "cannot take them"),
    ],
)
def test_a_part_that_cannot_be_drawn(options, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        SMALL.plot(**options)
