"""The CUDA driver, real or fake, for tests that stand in for a framework."""

import contextlib
import ctypes
import threading
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p
from functools import cache

HostFunction = ctypes.CFUNCTYPE(None, c_void_p)
gates = []  # a callback must outlive its last instruction


@cache
def find(name):
    address = c_void_p()
    ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(
        name.encode(), byref(address), 12000, c_uint64(0), None
    )
    return ctypes.CFUNCTYPE(ctypes.c_int)(address.value)


def cu(name, *arguments):
    result = find(name)(*(c_uint64(each) if isinstance(each, int) else each for each in arguments))
    assert result == 0, f"{name} gave CUresult {result}"


def made_by(name, *before, after=()):
    handle = c_uint64()
    cu(name, *before, byref(handle), *after)
    return handle.value


@contextlib.contextmanager
def context():
    cu("cuCtxPushCurrent", made_by("cuDevicePrimaryCtxRetain", after=[0]))
    yield
    made_by("cuCtxPopCurrent")


def new_stream():
    return made_by("cuStreamCreate", after=[1])


@contextlib.contextmanager
def held(stream):
    """The stream makes no progress in the block."""
    opened = threading.Event()
    gates.append(HostFunction(lambda _: opened.wait(30)))
    cu("cuLaunchHostFunc", stream, gates[-1], None)
    try:
        yield
    finally:
        opened.set()


@contextlib.contextmanager
def capture(stream):
    """Gives a list, which has the graph after the block. A broken capture fails the test."""
    graphs = []
    cu("cuStreamBeginCapture", stream, 0)
    try:
        yield graphs
    finally:
        graphs.append(made_by("cuStreamEndCapture", stream))


def fill(address, value, size, stream):
    cu("cuMemsetD8Async", address, value, c_size_t(size), stream)


def first_byte(address):
    byte = ctypes.c_uint8()
    cu("cuMemcpyDtoH", byref(byte), address, 1)
    return byte.value


def graphs_end(provider):
    """The driver announces a graph's end from a thread of its own."""
    deadline = time.monotonic() + 5
    while provider.stats().graph_bytes and time.monotonic() < deadline:
        time.sleep(0.01)
    return provider.stats().graph_bytes == 0
