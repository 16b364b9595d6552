import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.caching import CacheImpl

from polybn._core import jit

HELPER = "from polybn._core.jit import helper\n@helper\ndef value(): return {}"
CALLERS = {
    "by name": ("from polybn_callee import value", "value()", HELPER),
    "as a module": ("import polybn_callee", "polybn_callee.value()", HELPER),
    "a constant": ("from polybn_callee import VALUE", "VALUE", "VALUE = {}"),
}


@pytest.fixture
def run_fresh(tmp_path, monkeypatch):
    """Import and call a kernel as a new process would. Return its value and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("numba.config.CACHE_LOCATOR_CLASSES", "", raising=False)

    def run(value, style="by name"):
        statement, expression, callee = CALLERS[style]
        caller = f"from polybn._core.jit import kernel\n{statement}\n@kernel\ndef call(): return {expression}"
        (tmp_path / "polybn_caller.py").write_text(caller)
        (tmp_path / "polybn_callee.py").write_text(callee.format(value))
        jit._digest.cache_clear()
        jit._source.cache_clear()
        call = importlib.import_module("polybn_caller").call
        outcome = call(), bool(call.stats.cache_hits)
        del sys.modules["polybn_caller"], sys.modules["polybn_callee"]
        return outcome

    return run


@pytest.mark.parametrize("style", CALLERS)
def test_the_cache_follows_a_change_in_another_file(run_fresh, style):
    assert [run_fresh(value, style) for value in (1, 1, 2)] == [(1, False), (1, True), (2, False)]


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-9], lambda old: old[:999] + b"x" + old[999:]])
def test_a_damaged_cache_file_is_compiled_again(run_fresh, tmp_path, damage):
    run_fresh(3)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run_fresh(3), run_fresh(3)] == [(3, False), (3, True)]


def test_kernels_run_uncached_when_writing_fails(run_fresh, tmp_path, monkeypatch):
    def too_large(*arguments):
        raise OSError(27, "File too large")

    monkeypatch.setattr(Path, "replace", too_large)
    assert run_fresh(4) == (4, False)
    assert not list((tmp_path / "__pycache__").iterdir())


def test_kernels_work_with_no_folder_to_write_to(run_fresh, monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert [run_fresh(5), run_fresh(5)] == [(5, False), (5, False)]


FORK_WHILE_COMPILING = """
import os, signal, threading, time
from numba.extending import overload
from polybn._core.jit import kernel

def slow(): ...

@overload(slow)
def _():
    compiling.set()
    time.sleep(0.2)
    return lambda: 7

@kernel
def call(): return slow()

compiling = threading.Event()
threading.Thread(target=call).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(call())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_fork_while_another_thread_compiles(tmp_path):
    (tmp_path / "forking.py").write_text(FORK_WHILE_COMPILING)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    finished = subprocess.run(
        [sys.executable, tmp_path / "forking.py"], capture_output=True, env=environment, check=True
    )
    assert finished.stdout.split() == [b"7"], finished.stderr
