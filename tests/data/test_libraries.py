import pandas as pd
import pyreadstat
import pytest

import polybn

PEOPLE = pd.DataFrame({"diet": ["fish", "meat", "fish", "NA", "meat"], "mass": [61.5, 80.0, 72.25, 66.0, 90.5]})


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def test_the_index_of_a_parquet_file(tmp_path):
    path, people = tmp_path / "t.parquet", PEOPLE.drop(3)
    for frame in (people.set_index("diet"), people.set_index("mass"), people.set_index(["diet", "mass"]), people):
        frame.to_parquet(path)
        assert cells(polybn.read_data(path)) == cells(people)
    people.set_axis(pd.Index(list("abcd"), name="person")).to_parquet(path)
    with pytest.warns(polybn.PolybnWarning, match="index 'person' was left out"):
        assert cells(polybn.read_data(path)) == cells(people)


def test_a_missing_value_among_the_levels_of_a_parquet_column(tmp_path):
    PEOPLE.astype({"diet": "category"}).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(polybn.PolybnWarning, match="Dropped 1 of 5"):
        assert polybn.local_score(tmp_path / "t.parquet", "diet", missing="drop") == polybn.local_score(
            PEOPLE.drop(3), "diet"
        )


def test_declared_levels_keep_their_digits_and_order(tmp_path):
    pd.DataFrame({"a": pd.Categorical(["1.0", "1", "b", "B", None], ["b", "1.0", "1", "B"])}).to_parquet(
        tmp_path / "t.pq"
    )
    column = polybn.read_data(tmp_path / "t.pq", ignore_case=True)["a"]
    assert (column.cat.categories.tolist(), column.cat.codes.tolist()) == (["b", "1.0", "1"], [1, 2, 0, 0, -1])


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
def test_value_labels_in_stata_and_spss(name, tmp_path):
    labels = {"diet": {1: "meat", 2: "fish", 3: "vegan"}, "mood": {1: "bad", 3: "good"}}
    frame = pd.DataFrame({"diet": [2, 1, None], "mood": [1, 2, 3], "mass": [61.5, 80, 72], "town": ["Ås", "", "Bath"]})
    write = pyreadstat.write_dta if name == "t.dta" else pyreadstat.write_sav
    write(frame, tmp_path / name, variable_value_labels=labels)
    found = polybn.read_data(tmp_path / name)
    expected = {"diet": ["fish", "meat", None], "mood": ["bad", "2", "good"], "town": ["Ås", None, "Bath"]}
    assert cells(found) == expected | {"mass": [61.5, 80, 72]}
    assert found["diet"].cat.categories.tolist() == ["meat", "fish", "vegan"]


def test_missing_values_in_spss(tmp_path):
    frame = pd.DataFrame({"vote": [1, 2, 9, 8] * 10, "age": [*range(20, 59), 98]})
    labels = {"vote": {1: "yes", 2: "no", 8: "unsure", 9: "refused"}, "age": {98: "not asked"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"vote": [9]})
    with pytest.warns(polybn.PolybnWarning, match="'age'.*not asked.*--missing-values"):
        assert polybn.read_data(tmp_path / "t.sav")["vote"].cat.categories.tolist() == ["yes", "no", "unsure"]
    found = polybn.read_data(tmp_path / "t.sav", missing_values=[8, 98])
    assert found["vote"].cat.categories.tolist() == ["yes", "no"] and found.isna().sum().tolist() == [20, 1]


def test_arff(tmp_path):
    header = "% a note\n@RELATION r\n@attribute 'main diet' {meat, fish, 'no meat'}\n@attribute mass REAL\n"
    (tmp_path / "t.arff").write_text(header + "@attribute n {0, 1}\n@data\nfish,61.5,0\n?,80,1\n'no meat',?,1\n")
    found = polybn.read_data(tmp_path / "t.arff")
    assert cells(found) == {"main diet": ["fish", None, "no meat"], "mass": [61.5, 80, None], "n": ["0", "1", "1"]}
    assert found["main diet"].cat.categories.tolist() == ["meat", "fish", "no meat"]
