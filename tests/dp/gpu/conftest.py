import importlib.util
import os
import sys
from types import SimpleNamespace

import pytest

import gpu
from polybn.dp._gpu import device, order_sums, planning


@pytest.fixture(scope="session")
def cupy_module(tmp_path_factory):
    """CuPy itself if there is a GPU, and otherwise the stand-in that runs the same kernels on the CPU."""
    if gpu.has_gpu():
        return SimpleNamespace(module=importlib.import_module("cupy"), folder=None)
    if not gpu.can_emulate():
        pytest.skip("there is no GPU, and the emulation needs Linux and g++")
    spec = importlib.util.spec_from_file_location("cupy", gpu.EMULATION / "cupy.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return SimpleNamespace(module=module, folder=gpu.EMULATION, cache=tmp_path_factory.mktemp("kernels"))


@pytest.fixture(autouse=True)
def cupy(cupy_module, monkeypatch):
    """Other tests must not see the stand-in, since Dask looks for CuPy. Every test must free what it allocates."""
    if cupy_module.folder:
        monkeypatch.setitem(sys.modules, "cupy", cupy_module.module)
        monkeypatch.syspath_prepend(cupy_module.folder)  # for the processes that multiprocessing starts
        monkeypatch.setenv("PYTHONPATH", str(cupy_module.folder), prepend=os.pathsep)
        monkeypatch.setenv("CUPY_CACHE_DIR", str(cupy_module.cache))
    yield cupy_module.module
    with device.open_device():  # waits for a sum that is still stopping
        assert not getattr(cupy_module.module.cuda.runtime, "allocations", None)


@pytest.fixture
def free_memory(monkeypatch):
    """Call it with a number of bytes, and the plan sees a GPU with only so much free."""

    def limit(size):
        monkeypatch.setattr(planning, "probe_card", lambda: device.probe_card()._replace(free_memory=size))

    return limit


@pytest.fixture(params=[1, 8], ids=["outer", "middle"])
def middle(request, monkeypatch):
    """With one middle variable, a small problem has outer variables too."""
    monkeypatch.setattr(order_sums, "MIDDLE_VARIABLES", request.param)
