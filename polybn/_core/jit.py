"""How Python functions become machine code. This is the only module that uses Numba's private attributes.

Kernels are serial, release the GIL and allocate nothing: callers pass every array, run them from a thread pool, and
keep each call short, so that Python can handle time limits and Ctrl-C. They compile on first use. Numba's reference
counting is off (`_nrt=False`), so a small helper that takes a tuple of arrays costs nothing to call.
"""

import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps
from numba.extending import register_jitable

from polybn._core.errors import DataError, PolybnError
from polybn._core.files import write_bytes

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE = {**OPTIONS, "forceinline": True}

# Numba compiles a helper again for each constant that it is called with, unless the constant is wrapped in this.
int64 = cast(Callable[[Any], int], np.int64)

# The releases of Numba in which cached code needs only the runtime. Check its source before adding one.
_QUICK_LOADING = {(0, 68)}
_CHECKSUM_BYTES = 32

# A run that hit its time limit can leave a thread that is still compiling. A child process would inherit the compiler's
# half-finished state without the thread, so a fork waits until that kernel is compiled.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock._lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code on disk."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_run)
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = _KernelCache(function, _digest(function.__module__))
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Make a function callable from kernels."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Make a `helper` that is always inlined. Use it in inner loops, where passing the arrays would cost time."""
    return cast(Function, register_jitable(**INLINE)(function))


def _refuse_to_run(*arguments: object, **keywords: object) -> NoReturn:
    """Kernels rely on machine instructions and on integer overflow, so as plain Python they could be wrong."""
    raise PolybnError("polybn needs Numba's compiler, but NUMBA_DISABLE_JIT is set. Unset it, or set it to 0.")


class _KernelCache(NullCache):  # type: ignore[misc]
    """One file for each compiled signature, named by a hash of everything that the machine code depends on.

    Numba's own cache misses a change in a helper from another file, fails on a damaged file, and has an index that two
    processes can write at the same time. This one has no index. A damaged file is compiled again, and if no file can
    be written, the kernel runs uncached.
    """

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        self.function, self.digest = function, digest

    @functools.cached_property
    def _storage(self) -> Any:
        """Numba's choice of folder and its serialiser, or None if it finds no folder to write to."""
        with suppress(RuntimeError):
            return CompileResultCacheImpl(self.function)
        return None

    def load_overload(self, signature: Any, target: Any) -> Any:
        if self._storage is None:
            return None
        try:
            content = self._path(signature, target.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        _prepare_for_loading(target)
        return self._storage.rebuild(target, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._storage is not None and self._storage.check_cachable(compiled):
            payload = dumps(self._storage.reduce(compiled))
            with suppress(DataError):
                write_bytes(self._path(signature, compiled.codegen), hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        types = ", ".join(map(str, getattr(signature, "args", signature)))
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__, codegen.magic_tuple())
        switches = (numba.config.BOUNDSCHECK, numba.config.OPT)
        key = hashlib.sha256(repr((self.digest, types, versions, switches)).encode()).hexdigest()[:20]
        return Path(self._storage.locator.get_cache_path(), f"{self.function.__name__}-{key}.nbc")


def _prepare_for_loading(target: Any) -> None:
    """`refresh` imports the whole compiler and SciPy's linear algebra, which takes a third of a short run."""
    if numba.version_info.short in _QUICK_LOADING:
        from numba.core.runtime import rtsys

        rtsys.initialize(target)
    else:
        target.refresh()


@functools.cache
def _digest(module: str) -> str:
    """Hash a module's source, and everything from other polybn modules that its compiled code can use.

    That is each module with compiled code, each module that is imported whole, the values of numeric constants, and
    the fields of named tuples. It does not matter how they were imported.
    """
    parts = [module, _source(module)]
    for name, value in sorted(vars(sys.modules[module]).items()):
        owner = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(owner, str) and owner.startswith("polybn") and owner != module:
            if isinstance(value, ModuleType) or _has_compiled_code(owner):
                parts.append(_digest(owner))
            parts.append(f"{name} {owner} {getattr(value, '_fields', '')}")
        if _is_numeric(value):
            parts.append(f"{name} {value.tolist() if isinstance(value, np.ndarray) else value!r}")
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


@functools.cache
def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")


def _has_compiled_code(module: str) -> bool:
    return "numba" in _source(module) or "_core.jit" in _source(module)


def _is_numeric(value: object) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, tuple) else isinstance(value, Number | np.ndarray)
