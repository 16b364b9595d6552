"""How Python functions become machine code.

Kernels are serial, release the GIL and allocate nothing: callers hand them every array, run them from a thread pool,
and keep each call short so that time limits and Ctrl-C live in Python. They compile on first use. Numba's reference
counting is off (`_nrt=False`), which is what makes small helpers over tuples of arrays free to call.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE = {**OPTIONS, "forceinline": True}

# Numba compiles a helper anew for each constant that it is called with, unless the constant is wrapped in this.
int64 = cast(Callable[[Any], int], np.int64)

# The releases of Numba whose source `_load_quickly` was checked against. Others load in their own way.
_QUICK_LOADING = {(0, 68)}

_IMPORT = re.compile(rb"^from (polybn[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache its code on disk where some folder is writable.

    Numba renews a cached function only when its own file changes, although the code of its callees is part of it. The
    cache file is named after the function, so a digest of all the sources that it can reach goes into that name.
    """
    function.__qualname__ += "_" + _digest(function.__module__)
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # Numba found no folder to write to
        return cast(Function, numba.njit(nogil=True, **OPTIONS)(function))
    if numba.version_info.short in _QUICK_LOADING:
        dispatcher._cache.load_overload = functools.partial(_load_quickly, dispatcher._cache)
    return cast(Function, dispatcher)


def _load_quickly(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's `load_overload`, less its import of all that the compiler knows and of SciPy's linear algebra.

    That takes a third of a short run, and loaded code needs only the runtime. Compiling does the imports by itself.
    """
    from numba.core.runtime import rtsys

    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def helper(function: Function) -> Function:
    """Make a function callable from kernels."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `helper` that is always copied into its caller: for inner loops, where passing its arrays would show."""
    return cast(Function, register_jitable(**INLINE)(function))


@functools.cache
def _digest(module: str) -> str:
    """A hash of a module's source and of the polybn modules that it imports from, directly or not."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = "".join(_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()[:12]
