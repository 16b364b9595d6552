"""Stopping SCIP in the middle of an LP.

`Model.interruptSolve` takes effect only between LPs, and the simplex method can stall in one LP for many minutes.
`SCIPinterruptLP` reaches the LP solver itself. PySCIPOpt does not wrap it, so it is called through ctypes.
"""

import ctypes

import pyscipopt.scip


def interrupt_lp(model: pyscipopt.scip.Model) -> None:
    """End the LP that the model is solving. The request is never withdrawn, so do not solve the model again.

    On Windows this does nothing, since ctypes cannot reach SCIP's functions through PySCIPOpt's module there.
    """
    if interrupt := getattr(ctypes.CDLL(pyscipopt.scip.__file__), "SCIPinterruptLP", None):
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        capsule_pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
        interrupt(ctypes.c_void_p(capsule_pointer(model.to_ptr(give_ownership=False), b"scip")), ctypes.c_uint(1))
