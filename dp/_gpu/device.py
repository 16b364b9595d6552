"""The one user of CuPy: it finds the GPU, compiles the kernels with NVRTC, launches them, and holds their memory.

CuPy's arrays and its memory pool are not used. A sum takes a few large buffers, and must give them back as soon as it
ends, also when it ends with an exception whose traceback someone keeps. Errors are raised outside the handlers
of CuPy's exceptions, because Dask sends the whole chain to the client, which may have no CuPy to unpickle it.
"""

import functools
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polybn._core.errors import MemoryLimitError, PolybnError
from polybn._core.optional import NotInstalledError
from polybn._core.units import format_bytes

THREADS_PER_BLOCK = 256
MAX_GRID_ROWS = 2**16 - 1
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
_IN_USE = threading.Lock()  # a piece is planned for all free memory, so the threads of a process take turns


class DeviceError(PolybnError):
    """There is no GPU that can be used."""


class Card(NamedTuple):
    """A GPU, as one process sees it. `location` is the same in all processes that share it."""

    location: tuple[str, str]
    process: int
    free_memory: int


class Buffer(NamedTuple):
    """A flat array in the GPU's memory."""

    address: int
    length: int
    dtype: np.dtype[Any]

    def part(self, first: int, end: int | None = None) -> "Buffer":
        """Return the entries from `first` to `end` - 1, without copying them."""
        end = self.length if end is None else min(end, self.length)
        return Buffer(self.address + first * self.dtype.itemsize, end - first, self.dtype)


class Device:
    """The GPU of this process. Get it from `open_device`."""

    def __init__(self) -> None:
        self.runtime = _cupy().cuda.runtime
        self.addresses: list[int] = []
        try:
            self.runtime.memGetInfo()  # also binds CUDA's context to this thread
            return
        except self.runtime.CUDARuntimeError as error:
            cause = str(error)
        raise DeviceError(
            f"device='cuda' found no usable NVIDIA GPU on {socket.gethostname()} ({cause}). It needs a driver for "
            "CUDA 13, and a process that was not forked after it used the GPU. Check nvidia-smi, or use device='cpu'."
        )

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Free, at the end of a block, the buffers that were made in it."""
        kept = len(self.addresses)
        try:
            yield
        finally:
            while len(self.addresses) > kept:
                self.runtime.free(self.addresses.pop())

    def empty(self, length: int, dtype: DTypeLike) -> Buffer:
        """Allocate a buffer with undefined content."""
        size = max(length * np.dtype(dtype).itemsize, 1)
        try:
            self.addresses.append(self.runtime.malloc(size))
            return Buffer(self.addresses[-1], length, np.dtype(dtype))
        except self.runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
        raise MemoryLimitError(
            f"The sum needs {format_bytes(size)} more of GPU memory, and only "
            f"{format_bytes(self.runtime.memGetInfo()[0])} is free now. Stop what else uses the GPU, or call "
            "posterior again, which plans for the memory that is free."
        )

    def clear(self, buffer: Buffer) -> Buffer:
        """Set every byte of a buffer to 0, and return it."""
        self.runtime.memset(buffer.address, 0, buffer.length * buffer.dtype.itemsize)
        return buffer

    def upload(self, values: NDArray[Any]) -> Buffer:
        """Copy an array to a new buffer."""
        values = np.ascontiguousarray(values)
        buffer = self.empty(values.size, values.dtype)
        self.runtime.memcpy(buffer.address, values.ctypes.data, values.nbytes, self.runtime.memcpyHostToDevice)
        return buffer

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """Wait for the kernels that were launched, and copy a buffer to a new array."""
        values = np.empty(buffer.length, buffer.dtype)
        self.runtime.memcpy(values.ctypes.data, buffer.address, values.nbytes, self.runtime.memcpyDeviceToHost)
        return values

    def launch(self, kernel: str, blocks: tuple[int, int], threads: int, *arguments: Any) -> None:
        """Queue the kernel "file.function" on a grid of columns × rows of thread blocks.

        A buffer is passed as a pointer, an integer in 64 bits, a named tuple of these as a struct, and an array with
        one entry by value.
        """
        _kernel(kernel)(blocks, (threads,), tuple(map(_argument, arguments)))

    def launch_each(self, kernel: str, count: int, *arguments: Any, rows: int = 1) -> None:
        """Queue a kernel with at least `count` threads in each row of the grid."""
        self.launch(kernel, (-(-count // THREADS_PER_BLOCK), rows), THREADS_PER_BLOCK, *arguments)

    def wait(self) -> None:
        """Wait for the kernels that were launched."""
        self.runtime.deviceSynchronize()


@contextmanager
def open_device() -> Iterator[Device]:
    """Take the GPU, which is the first that CUDA_VISIBLE_DEVICES leaves. All buffers are freed at the end."""
    with _IN_USE:
        device = Device()
        with device.scope():
            yield device


def probe_card() -> Card:
    """Describe this process's GPU. Raise an error if there is none, or if the kernels cannot be compiled for it."""
    with open_device() as device:
        _kernel("families.fill_cells")
        location = (socket.gethostname(), device.runtime.deviceGetPCIBusId(0))
        return Card(location, os.getpid(), device.runtime.memGetInfo()[0])


def _cupy() -> Any:
    try:
        import cupy  # noqa: TID251
    except ImportError as error:
        raise NotInstalledError(
            f"device='cuda' needs cupy, which could not be imported ({error}). Install it with its CUDA libraries: "
            'pip install ".[gpu]" in a clone of polybn.'
        ) from error
    return cupy


@functools.cache
def _kernel(name: str) -> Any:
    file, _, function = name.partition(".")
    try:
        return _module(file).get_function(function)
    except Exception as error:  # a missing library, a compiler error and a driver error have no common base
        cause = str(error)
    raise DeviceError(
        f"The kernels of device='cuda' could not be compiled for this GPU: {cause}\nInstall the extra 'gpu' of "
        "polybn, which has the compiler NVRTC, or use device='cpu'."
    )


@functools.cache
def _module(file: str) -> Any:
    folder = resources.files(__package__) / "kernels"
    source = "".join((folder / name).read_text(encoding="utf-8") for name in ("common.cuh", f"{file}.cu"))
    return _cupy().RawModule(code=source, options=("--std=c++17",))


def _argument(value: Any) -> Any:
    if isinstance(value, Buffer):
        return np.int64(value.address)
    if isinstance(value, tuple):
        fields = np.dtype([(f"field{position}", np.int64) for position in range(len(value))])
        return np.array([tuple(map(_argument, value))], fields)
    return value if isinstance(value, np.ndarray) else np.int64(value)
