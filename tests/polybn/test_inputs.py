import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

import polybn
from support import random_frame

CLEAN = "name,n\nx,1\nNone,2\nx,2\n"


def written(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.tsv", CLEAN.replace(",", "\t")),
        ("t.csv", CLEAN.replace(",", ";")),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", "\n,\n" + CLEAN.replace("\n", "\n\n,\n")),
        ("t.csv", CLEAN.replace(",", " , ").rstrip()),
        ("t.csv", CLEAN.replace("\n", ",\n")),
        ("t.csv", CLEAN.replace("x", '"x"').replace("1", "1.0")),
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
    ],
)
def test_a_table_as_people_save_it(name, content, tmp_path):
    frame = polybn.read_data(written(tmp_path, content, name))
    assert frame.to_dict("list") == {"name": ["x", "None", "x"], "n": [1, 2, 2]}


def test_reading_options_and_labels_that_look_like_numbers(tmp_path):
    path = written(tmp_path, "01|NA|é\n1|?|é\n".encode("latin-1"))
    frame = polybn.read_data(path, sep="|", header=False, encoding="latin-1", missing_values=["?"])
    assert frame.fillna("gap").to_dict("list") == {0: ["01", "1"], 1: ["NA", "gap"], 2: ["é", "é"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: the file is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n", "line 4: the table is ragged"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: the table is ragged"),
        ('a,b\n"x\ny",2\n1,2,3\n', "line 4: the table is ragged"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3"),
        (b"a,b\n1,\x00\n", "line 2: the file is binary"),
        (b"a,b\n1,2\n\xe9,3\n", "line 3: .*not utf-8 text.*encoding"),
        ("a,a\n1,2\n", "named 'a'"),
        (",b\n1,2\n", "column 1 has no name"),
        ("yes,no\nno,no\nyes,yes\n", "looks like data"),
        ("A,B\n0,x\n1,y\n0,\n1,NA\n", "column 'B', first in data row 3.*'drop'.*'category'"),
    ],
)
def test_a_bad_table_names_its_cause(content, cause, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        polybn.solve(written(tmp_path, content))


def test_storage_type_does_not_change_the_score():
    codes = np.array([0, 1, 1, 0, 1, 1])
    columns = [pd.Series(codes).astype(kind) for kind in (object, str, "category", bool, "Int64", float)]
    columns.append(pd.cut(pd.Series(codes), 2))
    frames = [pd.DataFrame({"A": column, "B": list("xyyxxy")}).set_axis(list("aabbcc")) for column in columns]
    assert len({polybn.solve(frame).score for frame in frames}) == 1


def test_missing_cells():
    frame = pd.DataFrame({"A": list("0101"), "B": ["x", "y", None, None]})
    with pytest.warns(polybn.PolybnWarning, match="Dropped 2 of 4 rows"):
        assert polybn.solve(frame, missing="drop").score == polybn.solve(frame[:2]).score
    for gappy in (frame, frame.astype("category")):
        assert polybn.solve(gappy, missing="category").score == pytest.approx(polybn.solve(frame.fillna("z")).score)


def test_doubtful_columns():
    unused = pd.DataFrame({"A": pd.Categorical(list("aabb"), categories=list("abc"))})
    with pytest.warns(polybn.PolybnWarning, match="'A' declares levels"):
        assert polybn.solve(unused).score == pytest.approx(-4.158883, abs=1e-6)
    with pytest.warns(polybn.PolybnWarning, match="both 'yes' and 'Yes'"):
        polybn.solve(pd.DataFrame({"A": ["yes", "no", "Yes"]}))
    with pytest.warns(polybn.PolybnWarning, match="numbers and 'n/a'"):
        polybn.solve(pd.DataFrame({"A": ["1", "2", "n/a"]}))
    with pytest.warns(polybn.PolybnWarning, match="'K' has one value"):
        result = polybn.solve(random_frame(1, 3, 40).assign(K="a"), parent_prior="size")
    assert result.dag.degree("K") == 0 and "'K'" in result.warnings[0]
    with pytest.warns(polybn.PolybnWarning, match="'id', 'copy' .* identifier"):
        frame = random_frame(1, 3, 30_000).assign(id=range(30_000), copy=range(30_000))
        assert polybn.solve(frame, types="discrete", memory_limit="200MiB").status == "optimal"


@pytest.mark.parametrize(
    "data", [pd.DataFrame(), pd.DataFrame([[1, 2]], columns=["A", "A"]), np.zeros((2, 2, 2)), 7, "no.csv"]
)
def test_what_is_not_a_table(data):
    with pytest.raises(polybn.DataError):
        polybn.solve(data)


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
