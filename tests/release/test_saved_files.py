"""Files that a release saved still open, whole. JSON that has no loader keeps its keys and their meaning."""

import json
from pathlib import Path

import pytest
import release

import polybn

HERE = Path(__file__).parent


def each_file(*patterns):
    files = sorted(file for pattern in patterns for file in HERE.glob(f"*/{pattern}"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.name}")


def read_json(file):
    return json.loads(file.read_text(encoding="utf-8"))


def assert_holds(now, before, where=""):
    """`now` has every key of `before`, with the same value up to rounding."""
    if isinstance(before, dict):
        assert before.keys() <= now.keys(), where
        for key, value in before.items():
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), where
        for position, value in enumerate(before):
            assert_holds(now[position], value, f"{where}/{position}")
    else:
        assert now == (pytest.approx(before, rel=1e-9, abs=1e-12) if isinstance(before, float) else before), where


def test_there_is_a_result_of_every_status():
    statuses = {read_json(file)["status"] for file in HERE.glob("3a8abc0/result-*")}
    assert statuses == {"optimal", "time_limit", "memory_limit", "interrupted"}


@each_file("result-*")
def test_a_result_opens_whole_and_loses_nothing_when_saved_again(file, tmp_path):
    result, content = polybn.load_result(file), read_json(file.parent / "contents.json")[file.name]
    assert_holds(release.describe_result(result), content)
    assert f"{result.score:.6f}" in str(result)
    result.save(tmp_path / "again.json")
    assert_holds(release.describe_result(polybn.load_result(tmp_path / "again.json")), content)


@each_file("scores-*")
def test_a_score_file_opens_whole(file):
    assert release.describe_scores(polybn.read_scores(file)) == read_json(file.parent / "contents.json")[file.name]


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    return release.documents(tmp_path_factory.mktemp("documents"))


@each_file("model-*", "posterior-*")
def test_json_without_a_loader_keeps_its_keys_and_values(file, documents):
    now, before = json.loads(documents[file.stem]), read_json(file)
    assert before.pop("times", {}).keys() <= now.get("times", {}).keys()
    assert_holds(now, before)
