"""Where the GPU tests run: on a GPU if there is one, and otherwise in the emulation."""

import functools
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

EMULATION = Path(__file__).with_name("emulated")


@functools.cache
def has_gpu():
    """Another process asks, since a process that has started CUDA cannot use it in the processes that it forks."""
    code = "import cupy; cupy.cuda.runtime.memGetInfo()"
    return bool(find_spec("cupy")) and subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def can_emulate():
    return sys.platform == "linux" and shutil.which("g++") is not None


def close(found, expected):
    """A hundred times tighter than the 1e-6 that the docs promise."""
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected, rtol=0, atol=1e-8)
