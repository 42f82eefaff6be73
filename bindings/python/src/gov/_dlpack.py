"""Makes DLPack capsules, of version 1 and of the unversioned kind before it."""

import ctypes
import itertools
import operator
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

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


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Managed(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("owner", c_void_p), ("deleter", c_void_p))


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("owner", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# A capsule only points to its name.
_NAMES = {False: b"dltensor", True: b"dltensor_versioned"}
_native.lend(_NAMES)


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
    tensor = _Tensor(data, *device, len(shape), *DTYPES[dtype], 1, *arrays, 0)
    managed: _Managed | _Versioned
    if versioned:
        deleter = _native.function("gov_python_delete_versioned_tensor")
        managed = _Versioned(major=1, tensor=tensor, deleter=deleter)
    else:
        managed = _Managed(tensor=tensor, deleter=_native.function("gov_python_delete_tensor"))
    managed.owner = _native.lend((managed, arrays, owner))
    destructor = _native.function("gov_python_delete_capsule")
    return _new_capsule(ctypes.addressof(managed), _NAMES[versioned], destructor)
