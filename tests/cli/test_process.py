"""The command in unusual surroundings: a code page, no compiler, a limit on file size, and a clone without links."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import polybn
from polybn._cli import cli, run_command

ROOT = Path(__file__).parents[2]


def run_python(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, cwd=cwd, env=os.environ | environment, check=False
    )


def test_output_is_utf_8_whatever_the_code_page(tmp_path):
    def run(*arguments):
        return run_python("-m", "polybn", *arguments, cwd=tmp_path, PYTHONIOENCODING="cp1252")

    (tmp_path / "a.csv").write_text("Δx,é\n" + "a,a\nb,b\n" * 30, encoding="utf-8")
    printed = run("solve", "a.csv", "--export", "a.dot")
    assert printed.returncode == 0
    assert "Δx" in printed.stdout.decode()
    assert "Δx" in (tmp_path / "a.dot").read_text(encoding="utf-8")
    (tmp_path / "r.json").write_bytes(run("solve", "a.csv", "--json").stdout)
    assert list(polybn.load_result(tmp_path / "r.json").dag) == ["Δx", "é"]
    assert "Δy.csv" in run("solve", "Δy.csv").stderr.decode()


def test_a_disabled_compiler_is_one_clear_error():
    finished = run_python("-m", "polybn", "solve", ROOT / "examples" / "asia.csv", NUMBA_DISABLE_JIT="1")
    assert finished.returncode == 2
    (line,) = finished.stderr.decode().splitlines()
    assert line.startswith("Error:")
    assert "NUMBA_DISABLE_JIT" in line


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size")
def test_a_limit_on_file_size_leaves_no_half_written_bytecode(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))"
    # Only what the command itself imports is cached in the new folder.
    cache = f"sys.pycache_prefix = {str(tmp_path)!r}; sys.dont_write_bytecode = False"
    for before in (limit, "pass"):
        finished = run_python(
            "-c", f"import sys; from polybn.__main__ import main; {cache}; {before}; main()", "--version"
        )
        assert finished.returncode == 0, finished.stderr


def test_an_early_end_of_file_is_not_called_an_interrupt(monkeypatch, capsys):
    def fail(context):
        raise EOFError("Ran out of input")

    monkeypatch.setattr(cli, "invoke", fail)
    assert run_command(["solve"]) == 2
    message = capsys.readouterr().err
    assert "Ran out of input" in message
    assert "interrupted" not in message


def test_a_clone_without_links_works_in_its_root(tmp_path):
    shutil.copytree(ROOT / "polybn", tmp_path / "polybn", ignore=shutil.ignore_patterns("__pycache__", "dp", "lp"))
    for name in ("dp", "lp"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
        (tmp_path / "polybn" / name).write_text(f"../{name}")  # what git writes with core.symlinks=false
    code = "import polybn; print(polybn.dp.__file__, polybn.lp.__file__, polybn.lp.Vector.__name__, sep='\\n')"
    found = run_python("-c", code, cwd=tmp_path).stdout.decode().splitlines()
    assert found == [*(str(tmp_path / name / "__init__.py") for name in ("dp", "lp")), "Vector"]
