import re
import shlex
import shutil
from pathlib import Path

import pytest

import polybn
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


def test_the_api_page_lists_exactly_the_public_names():
    public = {name for module in (polybn, polybn.datasets, polybn.dp, polybn.lp) for name in module.__all__}
    cells = "".join(re.findall(r"^\| (`.*?) \|", PAGES["api.md"], re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", cells)) == public - {"datasets", "dp", "lp"}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_links_of_a_page_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (folder / target).exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES[Path(target or page).name], re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor
