"""Loads libgov-python, the compiled part of this package, which is installed beside libgov."""

import ctypes
import os
from functools import cache
from pathlib import Path

from . import _abi
from ._errors import LibraryError
from ._library import declare, library_folder

# In the order of `Interpreter` in native/interpreter.hpp.
_INTERPRETER = (
    "Py_IsInitialized",
    "PyGILState_Ensure",
    "PyGILState_Release",
    "Py_DecRef",
    "PyCapsule_IsValid",
    "PyCapsule_GetPointer",
    "Py_IncRef",
    "PyCapsule_New",
    "PyErr_NoMemory",
    "PyErr_Occurred",
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyCFunction_NewEx",
    "PyObject_CallFunctionObjArgs",
    "PyObject_GetAttr",
    "PyTuple_GetItem",
    "PyByteArray_AsString",
    "PyNumber_Index",
    "PyLong_AsSize_t",
    "PyLong_FromSize_t",
)

_SIGNATURES = {
    "gov_cupy_begin_capture": "i ip",
    "gov_cupy_end_capture": "i ip",
    "gov_cupy_free_parked": "q ",
    "gov_cupy_legacy_stream": "i ipp",
    "gov_torch_add_lasting_stream": "i iq",
    "gov_torch_end_capture": "v i",
    "gov_torch_thread_captures": "i ",
}

_add_reference = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def path() -> Path:
    # libgov is loaded first in any case, so that the two share one copy of it.
    beside = library_folder() / f"libgov-python.so.{_abi.MAJOR}"
    return Path(os.environ.get("GOV_PYTHON_LIBRARY") or beside)


@cache
def native() -> ctypes.CDLL:
    file = path()
    try:
        loaded = ctypes.CDLL(str(file))
    except OSError as error:
        raise LibraryError(
            f"{error}. It is installed beside libgov; elsewhere, set GOV_PYTHON_LIBRARY."
        ) from error
    declare(loaded, _SIGNATURES)
    table = [_address(ctypes.pythonapi, name) for name in _INTERPRETER]
    loaded.gov_python_attach((ctypes.c_void_p * len(table))(*table))
    return loaded


def function(name: str) -> int:
    return _address(native(), name)


def lend(owner: object) -> int:
    """A new reference, for C code to give to gov_python_drop."""
    _add_reference(owner)
    return id(owner)
