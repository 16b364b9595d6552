"""Damaged results give an error of polybn, or a result that is what the file says and that works."""

import copy
import json
import random

import networkx as nx
import pytest

import polybn
from support import random_frame

VALUES = [None, True, 0, -1, 2.5, 1e999, float("nan"), 10**400, "", "A", "optimal", "\ud800", [], [[]], {}, {"A": 1}]
VALUES += [["A", "A"], [["A", "B"]], [["B", "A"], ["A", "B"]], [["A", "B", 2.0]], "AB"]


@pytest.fixture(scope="module")
def text():
    frame = random_frame(2, 4, 200).set_axis(list("ABCD"), axis=1)
    known = polybn.Constraints(forbidden=[("A", "D")], layers=["A", ["B", "C"]])
    return polybn.solve(frame, constraints=known, max_parents={"A": 0, "C": 1}, parent_prior="size").to_json()


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def with_a_value_changed(text, rng):
    document = json.loads(text)
    holder, key = rng.choice(list(places(document)))
    if (action := rng.random()) < 0.2:
        del holder[key]
    elif action < 0.3 and isinstance(holder, list):
        holder.append(holder[key])
    else:
        holder[key] = copy.deepcopy(rng.choice(VALUES))
    return json.dumps(document).encode()


def with_bytes_changed(text, rng):
    content, at = text.encode(), rng.randrange(len(text))
    insert = rng.choice([b"", b"[", b"]", b'"', b",", b"-", b"9", b"e9", b"\xff", b"\0", b"A", content[at - 9 : at]])
    return content[:at] + insert + content[at + rng.choice([0, 1, 1, 8, len(text)]) :]


@pytest.mark.parametrize("damage", [with_a_value_changed, with_bytes_changed])
def test_a_damaged_file_is_refused_or_read_rightly(damage, text, tmp_path):
    rng, path, outcomes = random.Random(0), tmp_path / "r.json", set()
    for _ in range(1500):
        path.write_bytes(damage(text, rng))
        try:
            result = polybn.load_result(path)
        except polybn.DataError as error:
            assert str(path) in str(error)
            outcomes.add("refused")
            continue
        outcomes.add("read")
        written, again = json.loads(path.read_bytes()), json.loads(result.to_json().encode())
        for key in set(again) - {"settings"}:
            assert again[key] == written[key] or key == "types"
        assert result.types == dict(written["types"]) and result.settings["score"] == written["settings"]["score"]
        assert nx.is_directed_acyclic_graph(result.dag) and list(result.dag) == written["variables"]
        assert sorted(map(list, result.dag.edges)) == sorted(written["edges"])
        assert result.gap >= 0 and f"{result.score:.6f}".encode() in str(result).encode()
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("content", ["[" * 100_000, "9" * 5000, "null", '{"format": ["polybn-result"]}'])
def test_what_is_no_result_at_all(content, tmp_path):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(polybn.DataError, match="not a saved polybn result"):
        polybn.load_result(tmp_path / "r.json")


def test_settings_of_any_plain_kind_come_back(text, tmp_path):
    document = json.loads(text)
    document["settings"] |= {"parent_prior": [["A", "B", 2.5]], "other": {"depth": [1, None]}}
    (tmp_path / "r.json").write_text(json.dumps(document))
    result = polybn.load_result(tmp_path / "r.json")
    assert json.loads(result.to_json()) == document and "edge weight" in str(result)
