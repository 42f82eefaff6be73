"""Describes dense arrays in DLPack's terms. native/dlpack.cpp builds the capsule."""

import ctypes
import itertools
import operator
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint64,
    c_void_p,
    py_object,
)

from . import _native

CPU, CUDA = 1, 2

# DLPack's type code and bits.
DTYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    **{f"complex{bits}": (5, bits) for bits in (64, 128)},
    "bool": (6, 8),
}

# Unlike a CFUNCTYPE, this keeps the interpreter's lock during the call.
_Export = ctypes.PYFUNCTYPE(
    py_object,
    *(py_object, c_void_p),  # the owner and the data
    *(c_int32, c_int32),  # the device's type and id
    *(c_uint8, c_uint8),  # the element's type code and bits
    *(c_int32, POINTER(c_int64), POINTER(c_int64)),  # the dimensions, the shape and the strides
    c_bool,  # whether the capsule is versioned
)

_capsule_pointer = ctypes.PYFUNCTYPE(POINTER(c_uint64), py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# In a DLManagedTensorVersioned, `flags` is the word after the version, the context and the deleter.
_FLAGS_WORD, _READ_ONLY = 3, 1


def mark_read_only(versioned_capsule: object) -> None:
    _capsule_pointer(versioned_capsule, b"dltensor_versioned")[_FLAGS_WORD] |= _READ_ONLY


def export(
    owner: object,
    address: int,
    device: tuple[int, int],
    dtype: str,
    shape: tuple[int, ...],
    versioned: bool,
) -> object:
    """`owner` lives until the consumer has called the deleter, or the capsule dies untaken."""
    strides = list(itertools.accumulate(shape[:0:-1], operator.mul, initial=1))[: len(shape)]
    row = c_int64 * len(shape)
    arrays = row(*shape), row(*reversed(strides))
    data = address if all(shape) else None  # DLPack asks for null where there are no elements
    make_capsule = _Export(_native.function("gov_python_export"))
    return make_capsule(owner, data, *device, *DTYPES[dtype], len(shape), *arrays, versioned)
