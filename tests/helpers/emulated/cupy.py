"""A stand-in for the few parts of CuPy that polybn uses. It compiles the kernels for the CPU, with cuda.h.

New memory is filled with a pattern that ruins any sum which reads it, and is followed by a margin that must stay
untouched. The GPU's address is the value of CUDA_VISIBLE_DEVICES, and there is no GPU if that is empty. Compiled
code is kept in CUPY_CACHE_DIR, which must be a new folder.
"""

import ctypes
import os
import re
import subprocess
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np

MEMORY = 2**33
_MARGIN = 256
_PATTERN = 0x7B


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__({2: "cudaErrorMemoryAllocation", 100: "cudaErrorNoDevice"}[status])
        self.status = status


class Runtime:
    CUDARuntimeError = CUDARuntimeError
    memcpyHostToDevice, memcpyDeviceToHost = 1, 2

    def __init__(self):
        self.allocations = {}

    def memGetInfo(self):
        if self.deviceGetPCIBusId(0) == "":
            raise CUDARuntimeError(100)
        return MEMORY - sum(len(memory) - _MARGIN for memory in self.allocations.values()), MEMORY

    def deviceGetPCIBusId(self, device):
        return os.environ.get("CUDA_VISIBLE_DEVICES", "0")

    def malloc(self, size):
        if size > self.memGetInfo()[0]:
            raise CUDARuntimeError(2)
        memory = np.full(size + _MARGIN, _PATTERN, dtype=np.uint8)
        self.allocations[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address):
        assert (self.allocations.pop(address)[-_MARGIN:] == _PATTERN).all(), "a kernel wrote past a buffer"

    def memset(self, address, value, size):
        ctypes.memset(address, value, size)

    def memcpy(self, target, source, size, kind):
        ctypes.memmove(target, source, size)

    def deviceSynchronize(self):
        pass


cuda = SimpleNamespace(runtime=Runtime())


class RawModule:
    def __init__(self, code, options):
        for name in re.findall(r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)', code):
            code += (
                f'extern "C" const char* launch_{name}(int* shape, char* bytes, int count, int* sizes) {{'
                f"return emulation::launch({name}, shape, bytes, count, sizes); }}\n"
            )
        library = Path(os.environ["CUPY_CACHE_DIR"], f"{zlib.crc32(code.encode())}.so")
        if not library.exists():
            header, partial = Path(__file__).with_name("cuda.h"), library.with_suffix(f".{os.getpid()}")
            command = ["g++", *options, "-O1", "-shared", "-fPIC", "-include", header, "-o", partial, "-x", "c++", "-"]
            subprocess.run(command, input=code.encode(), check=True)
            partial.replace(library)
        self.library = ctypes.CDLL(str(library))

    def get_function(self, name):
        function = self.library[f"launch_{name}"]
        function.restype = ctypes.c_char_p

        def launch(grid, block, arguments):
            assert 0 < grid[0] < 2**31 and 0 < grid[1] < 2**16 and 0 < block[0] <= 1024
            sizes = (ctypes.c_int * len(arguments))(*(argument.nbytes for argument in arguments))
            values = b"".join(argument.tobytes() for argument in arguments)
            failure = function((ctypes.c_int * 3)(*grid, *block), values, len(sizes), sizes)
            assert failure is None, f"{name}: {failure.decode()}"

        return launch
