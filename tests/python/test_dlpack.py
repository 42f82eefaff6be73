import ctypes
import sys

import driver
import numpy as np
import pytest

import gov
from gov import _dlpack


class Unversioned:
    """A producer as it was before DLPack 1."""

    def __init__(self, view):
        self.view = view

    def __dlpack__(self, stream=None):
        return self.view.__dlpack__()


@pytest.fixture
def visible(device):
    """A provider whose memory NumPy can reach."""
    return gov.Provider(device, pinned=device != "host")


@pytest.mark.parametrize("wrap", [lambda view: view, Unversioned])
def test_an_array_shares_the_memory_and_keeps_it_alive(visible, wrap):
    values = np.arange(25, dtype=np.float32)
    buffer = visible.allocate(values.nbytes, gov.Stream(visible))
    buffer.write(values.data)
    array = np.from_dlpack(wrap(buffer.view("float32", (2, 3, 4), offset=4)))
    assert array.ctypes.data == buffer.address + 4
    buffer.free()
    assert visible.stats().live_buffers == 1
    assert array.tolist() == values[1:].reshape(2, 3, 4).tolist()
    del array
    assert visible.stats().live_buffers == 0


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (3,)])
@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float16", "complex64"])
def test_type_and_shape_arrive(visible, dtype, shape):
    array = np.from_dlpack(visible.allocate(24).view(dtype, shape))
    assert (array.dtype, array.shape) == (dtype, shape)


def data_pointer(exporter, versioned):
    """DLTensor begins with it, and a versioned capsule has four words before its DLTensor."""
    capsule = exporter.__dlpack__(max_version=(1, 0) if versioned else None)
    words_of = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )(("PyCapsule_GetPointer", ctypes.pythonapi))
    if versioned:
        return words_of(capsule, b"dltensor_versioned")[4]
    return words_of(capsule, b"dltensor")[0]


@pytest.mark.parametrize("versioned", [False, True])
def test_only_a_tensor_with_elements_has_a_pointer(provider, versioned):
    buffer = provider.allocate(8)
    for empty in provider.allocate(0), buffer.view("int32", [2, 0]), buffer.view("int8", [0], 8):
        assert data_pointer(empty, versioned) == 0
    assert data_pointer(buffer.view("int32", [], 4), versioned) == buffer.address + 4


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_that_nobody_takes_frees_its_buffer(provider, max_version):
    capsule = provider.allocate(8).__dlpack__(max_version=max_version)
    assert provider.stats().live_buffers == 1
    del capsule
    assert provider.stats().live_buffers == 0


@pytest.mark.parametrize("versioned", [False, True])
def test_a_capsule_holds_one_reference_to_its_owner_until_it_dies(versioned):
    owner = object()
    alone = sys.getrefcount(owner)
    capsule = _dlpack.export(owner, 0, (_dlpack.CPU, 0), "int8", (0,), versioned)
    assert (sys.getrefcount(owner), sys.getrefcount(capsule)) == (alone + 1, alone)
    del capsule
    assert sys.getrefcount(owner) == alone


def test_an_array_that_dies_in_an_exception_leaves_it_alone(visible):
    with pytest.raises(IndexError):
        np.from_dlpack(visible.allocate(8))[8]
    assert visible.stats().live_buffers == 0


def test_what_cannot_be_exported_is_refused(provider):
    buffer = provider.allocate(8)
    for arguments in [("int32", [3]), ("int32", [1], 2), ("int32", [-1]), ("text", [1])]:
        with pytest.raises(ValueError, match=r"past 8|multiple of 4|dimension|dtype"):
            buffer.view(*arguments)
    for options in [{"copy": True}, {"dl_device": (2, 7)}]:
        with pytest.raises(BufferError):
            buffer.__dlpack__(**options)


def test_the_consumers_stream_waits_for_the_allocating_one(on_driver, provider):
    producer, consumer = gov.Stream(provider), gov.Stream(provider)
    buffer = provider.allocate(8, producer)
    assert buffer.__dlpack_device__() == (2, 0)
    with driver.context():
        event = driver.made_by("cuEventCreate", after=[0])
        with driver.held(producer.native):
            buffer.__dlpack__(stream=consumer.native)
            driver.cu("cuEventRecord", event, consumer.native)
            with pytest.raises(AssertionError, match="CUresult 600"):  # not ready
                driver.cu("cuEventQuery", event)
        driver.cu("cuEventSynchronize", event)


def test_a_failed_export_does_not_keep_the_consumers_stream(on_driver, provider):
    buffer = provider.allocate(8, gov.Stream(provider))
    with driver.context():
        consumer = driver.new_stream()
        with driver.capture(consumer) as graphs, pytest.raises(gov.Error) as caught:
            buffer.__dlpack__(stream=consumer)
        driver.cu("cuGraphDestroy", graphs[0])
        driver.cu("cuStreamDestroy", consumer)
    # A sleep waits for every stream that the provider still has.
    assert provider.sleep() > 0
    assert caught.value.status is gov.Status.CAPTURING
