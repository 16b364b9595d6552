"""The wheel holds every package, and each platform asks only for what has wheels there."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def required(texts, **platform):
    return [each for each in map(Requirement, texts) if not each.marker or each.marker.evaluate(platform)]


def test_the_wheel_lists_every_package():
    files = [file for top in ("polybn", "dp", "lp") for file in (ROOT / top).rglob("*.py")]
    folders = {".".join(file.parent.relative_to(ROOT).parts) for file in files}
    packages = {folder if folder.startswith("polybn") else f"polybn.{folder}" for folder in folders}
    assert sorted(PYPROJECT["tool"]["setuptools"]["packages"]) == sorted(packages)


@pytest.mark.parametrize(
    ("system", "machine", "allowed"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_only_an_intel_mac_keeps_an_older_numba(system, machine, allowed):
    wanted = required(PYPROJECT["project"]["dependencies"], sys_platform=system, platform_machine=machine)
    numba = [each.specifier for each in wanted if each.name == "numba"]
    assert all("0.62.1" in versions for versions in numba)
    assert all("0.63" in versions for versions in numba) == allowed


@pytest.mark.parametrize(
    ("system", "python", "has_wheel"), [("win32", "3.12", False), ("linux", "3.15", False), ("linux", "3.14", True)]
)
def test_the_tests_ask_for_normaliz_only_where_it_has_a_wheel(system, python, has_wheel):
    wanted = required(PYPROJECT["project"]["optional-dependencies"]["test"], sys_platform=system, python_version=python)
    assert any("polytope" in each.extras for each in wanted) == has_wheel
