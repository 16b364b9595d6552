import json

import numpy as np
import pandas as pd
import pytest

import polybn
from polybn._cli import run_command
from polybn._data.encoding import as_frame, code_data

RNG = np.random.default_rng(0)
CODES = pd.DataFrame(RNG.integers(0, [2, 3, 2], (80, 3)), columns=["rain", "wind", "fog"])
LABELS = CODES.map(["low", "mid", "high"].__getitem__)
MEASURED = pd.DataFrame(RNG.normal(size=(30, 3)).round(3), columns=CODES.columns)
MIXED = MEASURED.assign(fog=LABELS["fog"])


def with_rows(frame, above=(), below=()):
    return pd.DataFrame([*above, *frame.astype(object).to_numpy().tolist(), *below], columns=frame.columns)


def saved(frame, path):
    (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path, index=False)
    return path


def codes(data):
    return [warning.code for warning in code_data(as_frame(data), "error").warnings]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    ("frame", "above"),
    [
        (CODES, [[2, 3, 2]]),
        (LABELS, [[2, 3, 2]]),
        (CODES, [["How wet?", "How windy?", "Could you see?"]]),
        (LABELS, [["How wet?", "How windy?", "Could you see?"], ["Q1", "Q2", "Q3"]]),
        (MEASURED, [["mm", "m/s", "%"]]),
        (MIXED, [[None, "m/s", None]]),
    ],
)
def test_more_rows_of_header(frame, above, name, tmp_path):
    path, count = saved(with_rows(frame, above), tmp_path / name), len(above) + 1
    with pytest.raises(polybn.DataError, match=f"under the header .*--header-rows {count}"):
        polybn.read_data(path)
    assert polybn.read_data(path, header_rows=count).to_dict("list") == frame.to_dict("list")
    assert len(polybn.read_data(path, header_rows=1)) == len(frame) + len(above)


def test_a_second_header_in_a_frame():
    assert codes(with_rows(CODES, [[2, 3, 2]])) == ["second-header"]
    with pytest.raises(polybn.DataError, match=r"under the header \('mm'"):
        polybn.solve(with_rows(MEASURED, [["mm", "m/s", "%"]]))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("label", ["Total", None])
def test_totals_with_empty_cells(label, name, tmp_path):
    frame = MIXED.assign(rain=MIXED["rain"].abs(), wind=MIXED["wind"].abs(), sky=LABELS["wind"])
    path = saved(with_rows(frame, below=[[frame["rain"].sum(), frame["wind"].sum(), label, None]]), tmp_path / name)
    with pytest.raises(polybn.DataError, match=r"^The last row.*totals.*--footer-rows"):
        polybn.solve(path)
    assert polybn.read_data(path, footer_rows=1).to_dict("list") == frame.to_dict("list")
    assert len(polybn.read_data(path, footer_rows=0)) == len(frame) + 1


def test_sums_without_a_label_and_a_note_in_the_last_row():
    for frame in (CODES, MEASURED):
        assert codes(with_rows(frame, below=[frame.sum()])) == ["total-row"]
    with pytest.raises(polybn.DataError, match=r"the last row.*--footer-rows"):
        polybn.solve(with_rows(LABELS, below=[["Source: a survey", None, None]]))


@pytest.mark.parametrize("corner", [None, "variable"])
@pytest.mark.parametrize("frame", [MEASURED, MIXED, LABELS])
def test_variables_in_rows(frame, corner, tmp_path):
    frame.T.add_prefix("day").to_csv(tmp_path / "t.csv", index_label=corner)
    with pytest.warns(polybn.PolybnWarning, match="may be transposed.*--transpose"):
        polybn.read_data(tmp_path / "t.csv")
    assert polybn.read_data(tmp_path / "t.csv", transpose=True).to_dict("list") == frame.to_dict("list")


def test_transposing_without_names(tmp_path):
    MEASURED.T.to_csv(tmp_path / "t.csv", index=False, header=False)
    assert np.array_equal(polybn.read_data(tmp_path / "t.csv", header=False, transpose=True), MEASURED)


def test_a_covariance_matrix_is_not_data(tmp_path):
    MEASURED.corr().round(2).to_csv(tmp_path / "t.csv")
    lower = MEASURED.cov().where(np.tri(3, dtype=bool))
    for data in (tmp_path / "t.csv", MEASURED.cov().to_numpy(), MEASURED.corr().reset_index(), lower):
        with pytest.raises(polybn.DataError, match="covariance or correlation matrix"):
            polybn.solve(data)
    assert codes(MEASURED[:3].abs()) == []


def test_a_variable_in_the_index_of_a_frame():
    assert codes(LABELS.set_index("fog")) == ["index-left-out"]
    assert codes(LABELS.rename_axis("day")) == codes(pd.concat([LABELS, LABELS])) == []


def test_the_flags(tmp_path, capsys):
    rows = with_rows(LABELS.T.add_prefix("day").reset_index(), [["note"] + ["x"] * 80], [["end"] + ["y"] * 80])
    flags = ["--header-rows", "2", "--footer-rows", "1", "--transpose", "--json", "--no-progress"]
    assert run_command(["solve", str(saved(rows, tmp_path / "t.csv")), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["score"] == pytest.approx(polybn.solve(LABELS).score)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("t.csv", {"header_rows": 0}, "header_rows must be"),
        ("t.csv", {"footer_rows": -1}, "footer_rows must be"),
        ("t.csv", {"header_rows": 2, "header": False}, "needs a header"),
        ("t.parquet", {"transpose": True}, "transpose does not apply"),
    ],
)
def test_options_that_cannot_work(name, options, cause):
    with pytest.raises(polybn.OptionError, match=cause):
        polybn.read_data(name, **options)
