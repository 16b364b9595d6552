import gzip
import json
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest

import polybn
from polybn._cli import run_command

CLEAN = "name,n,size\nx,1,0.5\nNone,2,1234.25\nx,2,-3.0\n"
VALUES = {"name": ["x", "None", "x"], "n": [1, 2, 2], "size": [0.5, 1234.25, -3]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def written(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def read(tmp_path, content, name="table.csv", **options):
    return polybn.read_data(written(tmp_path, content, name), **options).to_dict("list")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.tsv", CLEAN.replace(",", "\t")),
        ("t.csv", CLEAN.replace(",", ";")),
        ("t.csv", EUROPEAN),
        ("t.csv", EUROPEAN.replace("1234", "1.234")),
        ("t.csv", EUROPEAN.replace("1234", "1\u00a0234").replace("-", "−")),
        ("t.tsv", EUROPEAN.replace(";", "\t")),
        ("t.csv", CLEAN.replace("1234.25", '"1,234.25"')),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", "\n,\n" + CLEAN.replace("\n", "\n\n,\n")),
        ("t.csv", CLEAN.replace(",", " , ").rstrip()),
        ("t.csv", CLEAN.replace("\n", ",\n")),
        ("t.csv", CLEAN.replace("x", '"x"').replace(",1,", ",1.0,")),
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
    ],
)
def test_a_table_as_people_save_it(name, content, tmp_path):
    assert read(tmp_path, content, name) == VALUES


@pytest.mark.parametrize(
    ("above", "table"), [("Survey\n", CLEAN), ("Survey,,\nMay,,\n,,\n", CLEAN), ("Survey, May\n\n", EUROPEAN)]
)
def test_a_title_is_skipped_and_named(above, table, tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="'Survey.* skipped as a title"):
        assert read(tmp_path, above + table) == VALUES
    assert read(tmp_path, above + table, skip_rows=above.count("\n")) == VALUES


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        ("Survey, May\n" + CLEAN, "line 2: the table is ragged.*--skip-rows", {"skip_rows": 1}),
        ("Survey,May,\n" + CLEAN, "column 3 has no name.*--skip-rows", {"skip_rows": 1}),
        (CLEAN.encode("utf-16"), "not utf-8 text.*--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace("0.5", '"0,5"').replace(".25", "25e-2").replace(".0", ""), "'0,5'.*--decimal", {"decimal": ","}),
    ],
)
def test_a_message_names_the_option_that_settles_it(content, cause, options, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        read(tmp_path, content)
    assert read(tmp_path, content, **options) == VALUES


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        ("a;b\nx;1,234\ny;999\n", [1234, 999], [1.234, 999]),
        ("a;b\n1,5;1.234\n2,5;999\n", [1.234, 999], [1234, 999]),
        ("a;b\n0.5;1,2\n2.5;3\n", ["1,2", "3"], [1.2, 3]),
    ],
)
def test_a_doubtful_decimal_mark_is_never_guessed(content, as_point, as_comma, tmp_path):
    with pytest.raises(polybn.DataError, match="--decimal"):
        read(tmp_path, content)
    assert [read(tmp_path, content, decimal=mark)["b"] for mark in ".,"] == [as_point, as_comma]


@pytest.mark.parametrize("table", [CLEAN, EUROPEAN])
def test_no_header(table, tmp_path):
    rows = table.partition("\n")[2]
    with pytest.raises(polybn.DataError, match=r"looks like data.*--no-header"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, header=False) == dict(enumerate(VALUES.values()))


def test_names_that_are_numbers(tmp_path):
    assert read(tmp_path, "2019,2020\n1,2\n", header=True) == {"2019": [1], "2020": [2]}
    assert read(tmp_path, "0,1,2\n0,1,1\n") == {"0": [0], "1": [1], "2": [1]}
    with pytest.warns(polybn.PolybnWarning, match="could be data"):
        read(tmp_path, "0,1\n0,1\n")


def test_row_labels_as_pandas_and_r_write_them(tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="labels of the rows"):
        assert read(tmp_path, pd.DataFrame(VALUES).to_csv()) == VALUES


def test_a_row_of_totals_is_a_warning(tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="last row, 'Total'"):
        read(tmp_path, CLEAN + "Total,5,1231.75\n")


def test_letter_case(tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="both 'Yes' and 'yes'.*--ignore-case"):
        polybn.solve(written(tmp_path, "A,B\nyes,1\nno,2\nYes,2\n"))
    assert read(tmp_path, "A\nyes\nno\nYes\n", ignore_case=True, sep=",") == {"A": ["yes", "no", "yes"]}


def test_reading_options_and_labels_that_look_like_numbers(tmp_path):
    path = written(tmp_path, "01|NA|é|-9.0\n1|?|é|2\n".encode("latin-1"))
    frame = polybn.read_data(path, sep="|", header=False, encoding="latin-1", missing_values=["?", -9])
    expected = {0: ["01", "1"], 1: ["NA", "gap"], 2: ["é", "é"], 3: ["gap", 2]}
    assert frame.astype(object).fillna("gap").to_dict("list") == expected
    with pytest.warns(polybn.PolybnWarning, match="one column only.*--sep"):
        read(tmp_path, "a:b\n1:2\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: the file is empty"),
        (",,\n,,\n", "no table"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n", "line 4: the table is ragged"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: the table is ragged"),
        ('a,b\n"x\ny",2\n1,2,3\n', "line 4: the table is ragged"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3"),
        (b"a,b\n1,\x00\n", "line 2: the file is binary"),
        (b"a,b\n1,2\n\xe9,3\n", "line 3: .*not utf-8 text.*encoding"),
        ("a,a\n1,2\n", "named 'a'"),
        (",b\n1,2\n1,3\n", "column 1 has no name"),
        ("yes,no\nno,no\nyes,yes\n", "looks like data"),
        ("A,B\n0,x\n1,y\n0,\n1,NA\n", "column 'B', first in data row 3.*'drop'.*'category'"),
        ("X\n" + "".join(f"{i}.5\n" for i in range(30)) + "n/a\n", "'X' holds numbers and 'n/a'.*--missing-values"),
        ("X\n" + "".join(f"${i}.50\n" for i in range(30)), r"'X' holds text such as '\$0.50'.*--types"),
    ],
)
def test_a_bad_table_names_its_cause(content, cause, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        polybn.solve(written(tmp_path, content))


def test_frames_and_formats_give_one_result(tmp_path):
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, 60)
    columns = {"g": np.array(["a", "b", "None"])[group].tolist(), "f": group > 0, "x": group + rng.normal(size=60)}
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_csv(tmp_path / "t.tsv", index=False, sep="\t")
    expected = polybn.solve(frame)
    assert expected.types == {"g": "discrete", "f": "discrete", "x": "continuous"}
    for data in (*tmp_path.iterdir(), polars.DataFrame(columns), polars.LazyFrame(columns)):
        result = polybn.solve(data)
        assert (result.types, set(result.dag.edges)) == (expected.types, set(expected.dag.edges))
        assert result.score == pytest.approx(expected.score, abs=1e-9)


def test_missing_values_and_declared_levels_in_polars_and_parquet(tmp_path):
    frame = polars.DataFrame({"A": [*"aabb", None, "a"], "B": [1, 1, 2, 2, 1, None], "C": [*"xyxyx", None]})
    frame = frame.cast({"A": polars.Enum(list("abc"))})
    frame.write_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.parquet"):
        with pytest.warns(polybn.PolybnWarning, match="Dropped 2 of 6|'A' declares"):
            assert polybn.local_score(data, "A", missing="drop") == pytest.approx(-4.158883, abs=1e-6)
    assert polybn.read_data(tmp_path / "t.parquet", missing_values=["x", "2"]).isna().sum().tolist() == [1, 3, 4]


def test_a_workbook_with_a_title_an_offset_and_more_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    survey = book.create_sheet("survey")
    for row in [["Survey"], [], list(VALUES), [" x ", 1, 0.5], [], ["None", "2", 1234.25], ["x", 2, -3]]:
        survey.append([None, *row])
    book.create_sheet("notes", 0).append(["a note"])
    book.save(path)
    with pytest.warns(polybn.PolybnWarning, match="'notes', 'survey'.*--sheet|as a title") as warnings:
        assert polybn.read_data(path).to_dict("list") == VALUES
    assert len(warnings) == 2
    assert polybn.read_data(path, sheet="survey", skip_rows=1, decimal=",").to_dict("list") == VALUES
    with pytest.raises(polybn.OptionError, match="nearest is 'survey'"):
        polybn.read_data(path, sheet="survy")


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("t.xlsx", "openpyxl"),
        ("t.parquet", "pyarrow"),
        ("t.dta", "pyreadstat"),
        ("t.sav", "pyreadstat"),
        ("t.arff", "arff"),
    ],
)
def test_a_damaged_binary_file_and_an_absent_library(name, library, tmp_path, monkeypatch):
    with pytest.raises(polybn.DataError, match="damaged"):
        read(tmp_path, CLEAN, name)
    with pytest.raises(polybn.OptionError, match="sep does not apply"):
        read(tmp_path, CLEAN, name, sep=";")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(polybn.DataError, match=f"pip install (liac-)?{library}"):
        read(tmp_path, CLEAN, name)


def test_level_counts_in_a_dat_file(tmp_path):
    path = written(tmp_path, "# a comment\nA  B\n3\t2 \n0 x\n0 y\n\n2 x\n2 y\n", "t.dat")
    frame = polybn.read_data(path)
    assert frame.to_dict("list") == {"A": [0, 0, 2, 2], "B": list("xyxy")}
    assert frame["A"].cat.categories.tolist() == [0, 1, 2]
    with pytest.warns(polybn.PolybnWarning, match="'A' declares levels"):
        assert polybn.local_score(path, "A") == pytest.approx(-4.158883, abs=1e-6)
    assert read(tmp_path, "2 2\n0 1\n1 1\n", "t.dat", header=False) == {0: [0, 1], 1: [1, 1]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("A B\n2 2\n0 ?\n1 0\n1 1\n", r"'B' has 3 distinct values.*'\?'.*--missing-values"),
        ("A B\n2 1\n0 0\n1 1\n", "'B' has 2 distinct values.*gives it 1"),
        ("A B\n2 999999999\n0 0\n", "at most 100,000"),
        ("A B\n2 2\n0 0\n1\n", "line 4: the table is ragged"),
        ("A B\n2 2\n", "no rows"),
    ],
)
def test_a_bad_dat_file(content, cause, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        read(tmp_path, content, "t.dat")


def command(capsys, *arguments):
    code = run_command(["solve", *map(str, arguments), "--json", "--no-progress"])
    out, err = capsys.readouterr()
    return json.loads(out) if code == 0 else err


RULES = {"required": [["smoke", "xray"]], "layers": [["asia", "smoke"], "tub"], "weights": [["tub", "lung", 1e30]]}


@pytest.mark.parametrize(
    ("name", "content"),
    [("k.json", json.dumps(RULES)), ("k.toml", "\n".join(f"{key} = {value}" for key, value in RULES.items()))],
)
def test_a_constraints_file_adds_to_the_flags(name, content, capsys, tmp_path):
    frame, _ = polybn.datasets.asia(500)
    table, rules = written(tmp_path, frame.to_csv(index=False)), written(tmp_path, content, name)
    found = command(capsys, table, "--constraints", rules, "--leaves", "bronc", "--edge-weight", "asia", "dysp", 1e9)
    known = polybn.Constraints(required=RULES["required"], layers=RULES["layers"], leaves="bronc")
    expected = polybn.solve(frame, constraints=known, parent_prior={("tub", "lung"): 1e30, ("asia", "dysp"): 1e9})
    assert (found["score"], found["log_prior"]) == pytest.approx((expected.score, np.log(1e39)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("k.toml", 'requird = [["n", "name"]]', "k.toml: Unknown key 'requird'. The nearest is 'required'"),
        ("k.toml", 'required = [["nme", "n"]]', "nearest is 'name'"),
        ("k.toml", 'required = ["n", "name"]', "pairs"),
        ("k.toml", "roots = [1.5]", "not a name"),
        ("k.toml", "roots = [n]", "line 1"),
        ("k.toml", 'weights = [["n", "name"]]', "[parent, child, weight]"),
        ("k.toml", 'weights = [["n", "name", "high"]]', "positive number"),
        ("k.json", '{"roots": ["n"], "roots": []}', "'roots' is there twice"),
        ("k.json", "[]", "an object"),
        ("k.yaml", "roots: n", ".toml or .json"),
    ],
)
def test_a_bad_constraints_file(name, content, cause, capsys, tmp_path):
    assert cause in command(capsys, written(tmp_path, CLEAN), "--constraints", written(tmp_path, content, name))


@pytest.mark.filterwarnings("ignore:.* skipped as a title")
def test_warnings_about_the_file_are_part_of_the_result(capsys, tmp_path):
    path = written(tmp_path, "Survey\nA,B\nx,1\ny,2\n")
    for warnings in (command(capsys, path)["warnings"], polybn.solve(path, exclude="B").warnings):
        assert len(warnings) == 1 and "'Survey' was skipped" in warnings[0]
    assert polybn.read_data(path).attrs == {}


def test_flags_for_reading_and_for_columns(capsys, tmp_path):
    rows = ["Survey, May", "id,g,n,x,note", '1,a,1,"0,5",', '2,A,2,"1,5",', '3,b,2,"4,5",', '4,b,4,"2,5",']
    flags = "--skip-rows 1 --decimal , --ignore-case --columns id,x,n,g --exclude id --types n=continuous"
    found = command(
        capsys, written(tmp_path, "\n".join(rows)), *flags.split(), "--max-parents", 1, "--max-parents", "g=0"
    )
    frame = pd.DataFrame({"x": [0.5, 1.5, 4.5, 2.5], "n": [1, 2, 2, 4], "g": list("aabb")})
    assert found["variables"] == ["x", "n", "g"]
    assert found["score"] == pytest.approx(polybn.solve(frame, types={"n": "continuous"}, max_parents=1).score)
