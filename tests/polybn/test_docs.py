import re
import shlex
import shutil
from pathlib import Path

import pytest

from polybn._cli import run_command

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if "```python" in text))
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples" / "asia.csv", tmp_path / "table.csv")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})
    for command in re.findall(r"^polybn ((?:solve|verify|scores|posterior|polytope) .*)$", PAGES[page], re.MULTILINE):
        assert run_command(shlex.split(command)) == 0
