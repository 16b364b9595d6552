import csv
import io
import os
import random
import threading

import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._data.read import read_cells

TREES = {"kind": ["oak", "silver fir", "oak", "elm"], "age": [3, 4, 4, 7], "girth": [0.5, 1.25, 2.0, 0.75]}
SPACED = 'kind age girth\noak 3 0.5\n"silver fir" 4 1.25\noak 4 2\nelm 7 .75\n'
COMMAS = pd.DataFrame(TREES).to_csv(index=False)


def read(tmp_path, text, name="t.txt", **options):
    (tmp_path / name).write_text(text, newline="")
    return polybn.read_data(tmp_path / name, **options).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        SPACED,
        "  " + SPACED.replace("\n", " \r\n  ").replace(" 4 ", "   4   "),
        SPACED.replace(" 7 ", "\t7 \t"),
        COMMAS.replace(",", "|"),
        COMMAS.replace("\n", ",\n", 1),
        COMMAS.replace(",", "\t").replace("\n", "\t\n").replace("\t\n", "\n", 1),
        COMMAS.replace("0.5", "0.5,,"),
        COMMAS.replace("\n", "\r"),
    ],
)
def test_separators(text, tmp_path):
    assert read(tmp_path, text) == TREES


def test_a_dat_file_without_level_counts(tmp_path):
    assert read(tmp_path, SPACED + "# the end\n", "t.dat") == read(tmp_path, COMMAS, "t.dat") == TREES
    assert read(tmp_path, "A B\n0 1\n1 0\n", "t.dat") == {"A": [0, 1], "B": [1, 0]}
    assert read(tmp_path, "A B\n2 2\n1 2\n", "t.dat", header_rows=1) == {"A": [2, 1], "B": [2, 2]}


@pytest.mark.parametrize("sep", [" ", "\t", ","])
@pytest.mark.parametrize("labels", [["1", "2", "5", "9"], list("wxyz")])
def test_a_header_that_is_one_cell_short_as_r_writes_it(sep, labels, tmp_path):
    text = pd.DataFrame(TREES, index=labels).to_csv(sep=sep, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    with pytest.warns(polybn.PolybnWarning, match="labels of the rows"):
        assert read(tmp_path, text) == TREES


def test_what_numpy_writes(tmp_path):
    values = np.random.default_rng(0).normal(size=(6, 3))
    np.savetxt(tmp_path / "bare.txt", values)
    np.savetxt(tmp_path / "named.txt", values, header="u v w")
    with pytest.warns(polybn.PolybnWarning, match="taken as data.*--no-header"):
        assert polybn.read_data(tmp_path / "bare.txt").to_numpy() == pytest.approx(values)
    named = polybn.read_data(tmp_path / "named.txt")
    assert list(named) == list("uvw") and named.to_numpy() == pytest.approx(values)


def test_comments_above_the_header(tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="'# from the old survey of May'.*skipped"):
        assert read(tmp_path, "# from the old survey of May\n" + SPACED) == TREES


@pytest.mark.parametrize("text", ["kind\noak\nelm\n", "kind:age\noak:3\nelm:4\n", "site\nNorth Wood\nMoor\nFen\n"])
def test_one_column_is_never_silent(text, tmp_path):
    with pytest.warns(polybn.PolybnWarning, match="one column only.*--sep"):
        assert list(read(tmp_path, text).values()) == [text.splitlines()[1:]]


@pytest.mark.parametrize("note", ["Source: the survey", "Source: Ash, Birch, Cedar, and others, in May"])
@pytest.mark.parametrize("copies", [1, 40])
def test_a_footer(note, copies, tmp_path):
    text = COMMAS + COMMAS.partition("\n")[2] * (copies - 1) + f"\n{note}\n\n"
    with pytest.raises(polybn.DataError, match=f"line {4 * copies + 3}: .*ragged.*--footer-rows"):
        read(tmp_path, text)
    assert read(tmp_path, text, footer_rows=1) == {name: cells * copies for name, cells in TREES.items()}
    with pytest.raises(polybn.DataError, match="leaves no rows"):
        read(tmp_path, text, footer_rows=500)


@pytest.mark.parametrize("sep", [" ", "\t", ","])
def test_a_lower_triangle_is_not_data(sep, tmp_path):
    with pytest.raises(polybn.DataError, match="covariance or correlation matrix"):
        read(tmp_path, "a b c d\n2.5\n0.1 3.0\n-0.4 0.2 1.5\n0.3 0.0 0.7 4.0\n".replace(" ", sep))


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("1.5", "line 202: .*has 1 cells"),
        ("1.5,a,b", "line 202: .*has 3 cells"),
        ("1,a,,,b", "line 202: .*has 5 cells"),
    ],
)
def test_a_ragged_row_far_down(last, cause, tmp_path):
    with pytest.raises(polybn.DataError, match=cause):
        read(tmp_path, "x,g\n" + "0.5,a\n" * 200 + last + "\n0.5,a\n")


def test_cells_far_down_that_are_unlike_the_first(tmp_path):
    found = read(tmp_path, "x;code;flag;y\n" + "0,5;007;TRUE;1,5\n" * 200 + "1.234,5;7;FALSE;none\n")
    assert {name: cells[-2:] for name, cells in found.items()} == {
        "x": [0.5, 1234.5],
        "code": ["007", "7"],
        "flag": ["TRUE", "FALSE"],
        "y": ["1,5", "none"],
    }
    (tmp_path / "t.csv").write_bytes(b"x,g\n" + b"0.5,a\n" * 20_000 + b"1,\xe9\n")
    with pytest.raises(polybn.DataError, match=r"line 20002: .*not utf-8"):
        polybn.read_data(tmp_path / "t.csv")


def test_a_space_before_a_quoted_cell(tmp_path):
    assert read(tmp_path, 'x, g\n1, "a,b"\n2,  c\n') == {"x": [1, 2], "g": ["a,b", "c"]}
    (tmp_path / "t.csv").write_text("x,g\n" + "1,a\n2,b\n" * 100 + '1, "a"\n')
    with pytest.warns(polybn.PolybnWarning, match="""has both '"a"' and 'a'"""):
        polybn.solve(tmp_path / "t.csv")


def test_whole_numbers_with_a_point_show_the_decimal_mark(tmp_path):
    assert read(tmp_path, 'x,y\n2.0,"1,234"\n3.0,7\n') == {"x": [2, 3], "y": [1234, 7]}


def test_a_row_of_missing_values_is_not_an_empty_row(tmp_path):
    found = read(tmp_path, "x,y\n0.5,1.5\nNA,NA\n,\n\n2.5,3.5\n")
    assert np.array_equal(found["x"], [0.5, np.nan, 2.5], equal_nan=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "t.csv")
    threading.Thread(target=pipe.write_text, args=[COMMAS], daemon=True).start()
    assert polybn.read_data(pipe).to_dict("list") == TREES


@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
def test_random_tables_come_back_cell_for_cell(sep, tmp_path):
    rng = random.Random(sep)
    pools = [
        ["a", "b c", 'd"e', "f,g;", "h\ni", "é"],
        [1, 20, -3],
        [0.5, -1e-7, 12345.678],
        ["007", "07"],
        ["TRUE", "FALSE"],
    ]
    for _ in range(15):
        chosen, rows = rng.choices(pools, k=rng.randint(2, 4)), rng.choice([3, 150])
        table = {f"name {i}": [*rng.choices(pool, k=rows - 1), pool[0]] for i, pool in enumerate(chosen)}
        text = io.StringIO()
        writer = csv.writer(text, delimiter=sep, lineterminator=rng.choice(["\n", "\r\n"]))
        for row in [list(table), *zip(*table.values(), strict=True)]:
            writer.writerow(row)
            text.write(rng.choice(["\n", "  \n", sep + "\n"]) if rng.random() < 0.05 else "")
        assert read(tmp_path, text.getvalue(), sep=sep, header_rows=1) == table, text.getvalue()


def test_cells_as_plain_text(tmp_path):
    (tmp_path / "t.csv").write_text(",, 1e3;x ,NA\n\n,,007,\n")
    assert read_cells(tmp_path / "t.csv") == [["1e3;x", "NA"], ["007", ""]]
