import importlib
import sys

from numba.core.caching import CacheImpl

from polybn._base import jit


def test_the_cache_follows_a_callee_in_another_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    caller = "from polybn._base.jit import kernel\nfrom polybn_callee import value\n@kernel\ndef call(): return value()"
    (tmp_path / "polybn_caller.py").write_text(caller)
    for value, hits in ((1, 0), (1, 1), (2, 0)):
        callee = f"from polybn._base.jit import helper\n@helper\ndef value(): return {value}"
        (tmp_path / "polybn_callee.py").write_text(callee)
        jit._digest.cache_clear()
        call = importlib.import_module("polybn_caller").call
        assert (call(), sum(call.stats.cache_hits.values())) == (value, hits)
        del sys.modules["polybn_caller"], sys.modules["polybn_callee"]


def test_kernels_work_with_no_folder_to_write_to(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    monkeypatch.setattr(jit, "_digest", lambda module: "")
    assert jit.kernel(lambda number: number + 1)(1) == 2
