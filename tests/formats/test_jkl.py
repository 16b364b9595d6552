import lzma
import math
import random
import re
from urllib.parse import unquote

import pytest

import polybn
from polybn._formats import jkl
from support import random_frame


def written(tmp_path, content, name):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("numbered", [False, True])
def test_score_files_come_back_exactly(suffix, numbered, tmp_path):
    frame = random_frame(0, 4, 100).set_axis(["M. Work", "50%20", "größe", "7"], axis=1)
    scores, path = polybn.local_scores(frame), tmp_path / f"s.jkl{suffix}"
    scores.write(path, numbered=numbered)
    expected = polybn.local_scores(random_frame(0, 4, 100)) if numbered else scores
    assert list(polybn.read_scores(path)) == list(expected)
    assert polybn.solve(path).score == pytest.approx(polybn.solve(frame).score)


def test_a_score_file_from_elsewhere(tmp_path):
    text = "3\r\n\r\n2 2\r\n-5 0 \r\n-1e0\t2 1 0\r\n0 2\r\n-inf 1 2\r\n-2 0\r\n1 1\r\n-3 1 0"
    scores = polybn.read_scores(written(tmp_path, text, "s.jkl"))
    assert list(scores) == [(2, (0, 1), -1), (2, (), -5), (0, (), -2), (1, (0,), -3)]
    with pytest.warns(polybn.PolybnWarning, match="seems pruned"):
        assert polybn.solve(scores, constraints=polybn.Constraints(required=[(0, 2)])).score == -6


def test_comments_and_names_that_start_like_one(tmp_path):
    text = "# BIC\n2\n#variable 1\nA 2\n  # best\n-1.5 1 B\n-2 0\n# 2\nB 1\n-3 0\n#"
    assert list(polybn.read_scores(written(tmp_path, text, "s.jkl"))) == [
        ("A", ("B",), -1.5),
        ("A", (), -2),
        ("B", (), -3),
    ]
    scores = polybn.read_scores(written(tmp_path, "2\n# a note\nA 1\n-1.5 1 #2\n#2 1\n-3 0\n", "s.jkl"))
    scores.write(tmp_path / "t.jkl")
    assert list(polybn.read_scores(tmp_path / "t.jkl")) == list(scores) == [("A", ("#2",), -1.5), ("#2", (), -3)]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("a,b|1,2", "line 1 .*number of variables"),
        ("2|A 2|-1 0", "line 3 .*truncated"),
        ("2|A 1|-1 0", "line 3 .*truncated after 1 of 2"),
        ("2|A 1|-1 0|B 1|-1 2 A", "line 5 .*truncated"),
        ("2|A 1|-1 0|B 1|-1", "line 5 .*truncated"),
        ("1|A 1|-1 0|B 1", "line 4 .*goes on"),
        ("2|A 1|-1 1 C|B 1|-1 0", "line 3 .*unknown parent 'C'"),
        ("2|A 1|-1 0||B 1|nan 0", "line 6 .*NaN"),
        ("1|A 1|low 0", "line 3 .*not a number"),
        ("1|A 1|inf 0", "line 3 .*infinite"),
        ("# a|# b", "only comments"),
        ("1|# a|A 1|# b|low 0", "line 5 .*not a number"),
        ("1|A 0", "line 2 .*at least 1"),
        ("1|A 1|-1 1 A", "line 3 .*own parent"),
        ("2|A 1|-1 0|A 1|-1 0", "line 4 .*twice"),
        ("1|A 2|-1 0|-2 0", "line 4 .*twice"),
        ("2|A 1|-1 0|B 1|-1 2 A A", "line 5 .*twice"),
        ("2|A 1|-1 1 B|B 1|-1 1 A", "line 2 .*no acyclic network.*'A', 'B'"),
    ],
)
def test_a_bad_score_file_names_its_cause_and_line(lines, cause, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        polybn.read_scores(written(tmp_path, lines.replace("|", "\n"), "s.jkl"))


def test_a_truncated_archive(tmp_path):
    with pytest.raises(polybn.DataError, match="ended before"):
        polybn.read_scores(written(tmp_path, lzma.compress(b"1\nA 1\n-1 0\n")[:-20], "s.jkl.xz"))


def test_too_many_variables_are_refused_from_the_first_line(tmp_path):
    with pytest.raises(polybn.DataError, match="5,001 variables, and the limit is 5,000"):
        polybn.read_scores(written(tmp_path, "5001\nA 1\n-1 0\n", "s.jkl"))


def plain_reading(content):
    """The families of a file by the letter of the format, or None if it breaks it."""
    try:
        text = re.sub("\r\n?", "\n", content.decode("utf-8-sig"))
        lines = [[field.decode() for field in line.split()] for line in text.encode().split(b"\n") if line.split()]
        (variables,), families = lines.pop(0), {}
        assert "\0" not in text and re.fullmatch("[0-9]+", variables) and int(variables) > 0
        for _ in range(int(variables)):
            child, count = lines.pop(0)
            assert re.fullmatch("[0-9]+", count) and child not in families
            families[child] = {}
            for _ in range(int(count)):
                score, size, *parents = lines.pop(0)
                assert size == str(len(set(parents) - {child})) == str(len(parents))
                assert frozenset(parents) not in families[child] and "_" not in score and score.isascii()
                assert abs(float(score)) <= 1e100 or float(score) == -math.inf
                families[child][frozenset(parents)] = float(score)
        assert not lines and all(parents <= families.keys() for own in families.values() for parents in own)
        assert len(set(map(unquote, families))) == len(families)
    except (AssertionError, IndexError, ValueError):
        return None
    usable = {(child, s): score for child, own in families.items() for s, score in own.items() if score > -math.inf}
    placed = set()
    for _ in families:
        placed |= {child for child, parents in usable if parents <= placed}
    found = {(unquote(child), frozenset(map(unquote, parents))): score for (child, parents), score in usable.items()}
    return found if placed == families.keys() else None


PIECES = [b"", b" ", b"\n", b"\r", b"\t", b"0", b"1", b"2", b"-", b".", b"e", b"_", b"%", b"%41", b"\0", b"\xff"]
PIECES += [b"nan", b"inf", b"-inf", b"1e400", b"9" * 30, b"A", b"B", b"\xc3\xa9", b"\xc2\xa0", b"\x1c", b"\xd9\xa3"]


def damaged(content, rng):
    kind, start = rng.randrange(5), rng.randrange(len(content) + 1)
    if kind == 0:
        return content[:start] + rng.choice(PIECES) + content[start + rng.randrange(3) :]
    if kind == 1:
        return content[:start] if rng.random() < 0.3 else content
    parts = re.split(rb"(\s+)", content) if kind < 4 else content.splitlines(keepends=True) or [b""]
    first, second = (rng.randrange(0, len(parts), 2 if kind < 4 else 1) for _ in range(2))
    if kind == 2:
        parts[first] = rng.choice([*PIECES, parts[second]])
    else:
        parts[first], parts[second] = parts[second], parts[first]
    return b"".join(parts)


@pytest.mark.parametrize("names", [("A", "B", "c%20d"), ("0", "1", "2")])
def test_a_damaged_score_file_is_refused_or_read_by_the_letter(names, tmp_path):
    text = "3|{0} 3|-1.5 2 {1} {2}|-12 1 {1}|-30 0|{1} 2|-2e0 1 {0}|-4.25 0|{2} 1|-17.0 1 {1}|".format(*names)
    rng, outcomes = random.Random(names[0]), []
    for _ in range(1200):
        content = text.replace("|", "\n").encode()
        for _ in range(rng.randint(1, 2)):
            content = damaged(content, rng)
        try:
            scores = polybn.read_scores(written(tmp_path, content, "s.jkl"))
            found = {(str(child), frozenset(map(str, parents))): score for child, parents, score in scores}
        except polybn.PolybnError:
            found = None
        assert found == plain_reading(content), content
        outcomes.append(found is None)
    assert 0.1 < sum(outcomes) / len(outcomes) < 0.9


@pytest.mark.parametrize("batch", [1, 3, 7])
def test_a_file_is_read_in_batches_of_lines(batch, tmp_path, monkeypatch):
    scores, path = polybn.local_scores(random_frame(0, 4, 100), prune=False), tmp_path / "s.jkl"
    scores.write(path)
    lines = path.read_text().splitlines()
    monkeypatch.setattr(jkl, "_LINES_PER_BATCH", batch)
    assert list(polybn.read_scores(written(tmp_path, "\n \n".join(lines), "spaced.jkl"))) == list(scores)
    with pytest.raises(polybn.DataError, match=f"line {len(lines)} .*unknown parent 'x'"):
        polybn.read_scores(written(tmp_path, "\n".join([*lines[:-1], "-1 1 x"]), "bad.jkl"))
