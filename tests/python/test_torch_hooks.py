"""Calls the hooks as PyTorch does. The fake driver aborts if a dead handle is touched."""

import contextlib
import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_uint64
from unittest.mock import MagicMock

import driver
import pytest
from driver import cu

import gov
from gov import _native, _torch_hooks
from gov._call import checked

MIB = 1 << 20
LIMIT = 64 * MIB
MOST = 48 * MIB


def hook(name, first=0, second=0, third=0):
    call = ctypes.CDLL(os.environ["GOV_TEST_CATCHER"]).call_hook
    call.restype = c_uint64
    message = ctypes.create_string_buffer(1024)
    numbers = (_native.function(f"gov_torch_{name}"), first, second, third)
    result = call(*map(c_uint64, numbers), message, c_uint64(len(message)))
    if message.value:
        raise RuntimeError(message.value.decode())
    return result


def allocate(size, stream):
    return hook("allocate", size, 0, stream)


def free(address, stream):
    _native.native().gov_torch_free(c_uint64(address), c_uint64(0), 0, c_uint64(stream))


def lasting_stream():
    stream = driver.new_stream()
    _torch_hooks._add_lasting_stream(0, stream)
    return stream


@contextlib.contextmanager
def announced():
    hook("begin_capture", 0)
    try:
        yield
    finally:
        hook("end_capture", 0)


@pytest.fixture(autouse=True)
def pool(on_driver, capfd):
    provider = gov.Provider.get_global("cuda:0")
    provider.set_limit(LIMIT)
    with driver.context():
        yield provider
        cu("cuCtxSynchronize")
        hook("empty_cache")
    assert (provider.stats().live_buffers, provider.stats().pending_bytes) == (0, 0)
    assert driver.graphs_end(provider)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("make_stream", [lambda: 0, lasting_stream])
def test_a_lasting_stream_reuses_its_frees_at_once(pool, make_stream):
    stream = make_stream()
    first = allocate(MOST, stream)
    assert pool.tag_stats("torch").live_bytes == MOST
    with driver.held(stream):
        free(first, stream)
        assert pool.stats().live_bytes == 0
        assert allocate(MOST, stream) == first
    free(first, stream)
    hook("empty_cache")
    assert pool.stats().committed_bytes == 0


@pytest.mark.parametrize("make_stream", [lambda: 0, lasting_stream, driver.new_stream])
def test_addresses_are_multiples_of_512_also_when_memory_is_reused(pool, make_stream):
    stream = make_stream()
    for _ in range(3):
        with pool.allocate(1, tag="another library"):
            addresses = [allocate(size, stream) for size in (1, 1, 256, 700, 700, MIB + 1, 1)]
        for address in addresses:
            free(address, stream)
        assert {address % 512 for address in addresses} == {0}


def test_no_bytes_are_null_and_foreign_pointers_are_ignored(pool):
    before = pool.stats().allocations
    assert allocate(0, 0) == 0
    free(0, 0)
    hook("record_stream", 0, 0)
    hook("record_stream", 4096, 0)
    assert pool.stats().allocations == before


def test_a_refusal_throws_govs_message_and_the_next_call_works():
    with pytest.raises(RuntimeError, match=r"^CUDA out of memory\. GOV_ERROR_OVER_BUDGET.*global"):
        allocate(LIMIT + 1, 0)
    free(allocate(MOST, 0), 0)


def test_a_recorded_use_holds_the_memory(pool):
    home, user = lasting_stream(), lasting_stream()
    first = allocate(MIB, home)
    hook("record_stream", first + 512, user)
    with driver.held(user):
        free(first, home)
        second = allocate(MIB, home)
        assert second != first
    free(second, home)


def test_a_free_on_a_dead_stream_is_drained_when_memory_runs_short(pool):
    stream = driver.new_stream()
    address = allocate(MOST, stream)
    driver.fill(address, 1, MOST, stream)
    cu("cuStreamDestroy", stream)
    free(address, stream)
    assert (pool.stats().live_bytes, pool.stats().pending_bytes) == (0, MOST)
    with pool.allocate(MOST, tag="another library"):
        assert pool.stats().pending_bytes == 0


def test_a_mortal_stream_reuses_its_frees_and_no_other_does_while_it_is_busy(pool):
    stream = driver.new_stream()
    first = allocate(MIB, stream)
    with driver.held(stream):
        free(first, stream)
        elsewhere = allocate(MIB, 0)
        assert elsewhere != first
        assert allocate(MIB, stream) == first
    free(first, stream)
    free(elsewhere, 0)
    cu("cuStreamDestroy", stream)


def test_a_mortal_streams_next_call_lets_its_frees_complete(pool):
    stream = driver.new_stream()
    kept = allocate(1, stream)
    free(allocate(MOST, stream), stream)
    cu("cuStreamSynchronize", stream)
    assert pool.stats().pending_bytes == MOST
    hook("record_stream", kept, stream)
    cu("cuStreamSynchronize", stream)
    assert pool.stats().pending_bytes == 0
    free(kept, stream)
    cu("cuStreamDestroy", stream)


@pytest.mark.parametrize("make_stream", [driver.new_stream, lasting_stream])
def test_a_reissued_handle_does_not_settle_the_dead_streams_frees(on_fake, pool, make_stream):
    dead = driver.new_stream()
    first = allocate(MIB, dead)
    with driver.held(dead):
        cu("cuStreamDestroy", dead)
        heir = make_stream()
        assert heir == dead
        free(first, dead)
        second = allocate(MIB, heir)
        assert second != first
        assert (pool.stats().live_buffers, pool.stats().pending_bytes) == (1, MIB)
    free(second, heir)


def test_a_use_on_a_mortal_stream_covers_its_work_up_to_the_free(pool):
    home, user = lasting_stream(), driver.new_stream()
    first = allocate(MIB, home)
    hook("record_stream", first, user)
    with driver.held(user):
        free(first, home)
        assert pool.stats().pending_bytes == MIB
        small = allocate(1, user)
        assert pool.stats().live_bytes == 1
        second = allocate(MIB, home)
        assert second != first
    free(small, user)
    free(second, home)
    cu("cuStreamDestroy", user)


@pytest.mark.parametrize("make_stream", [lasting_stream, driver.new_stream])
def test_memory_freed_in_a_capture_stays_the_graphs(pool, make_stream):
    stream = make_stream()
    with announced(), driver.capture(stream) as graphs:
        scratch = allocate(MIB, stream)
        driver.fill(scratch, 7, MIB, stream)
        free(scratch, stream)
    hook("empty_cache")
    assert pool.stats().graph_bytes == MIB
    executable = driver.made_by("cuGraphInstantiateWithFlags", after=[graphs[0], 0])
    other = allocate(MIB, stream)
    driver.fill(other, 1, MIB, stream)
    cu("cuGraphLaunch", executable, stream)
    cu("cuStreamSynchronize", stream)
    assert (driver.first_byte(scratch), driver.first_byte(other)) == (7, 1)
    free(other, stream)
    cu("cuGraphExecDestroy", executable)
    cu("cuGraphDestroy", graphs[0])


def test_nothing_is_drained_during_a_capture_that_gov_cannot_see(pool):
    mortal, capturing = driver.new_stream(), driver.new_stream()
    free(allocate(MOST, mortal), mortal)
    with announced(), driver.capture(capturing) as graphs:
        hook("empty_cache")
        with pytest.raises(RuntimeError, match="out of memory"):
            allocate(MOST, 0)
    cu("cuGraphDestroy", graphs[0])
    free(allocate(MOST, 0), 0)


@pytest.fixture
def graph(monkeypatch):
    """A CUDAGraph that tells the hooks what PyTorch's does, after gov.torch.install()."""

    class Graph:
        stream = driver.new_stream()
        reports_a_failed_end = False

        def capture_begin(self, mode=0):
            hook("begin_capture", 0)
            cu("cuStreamBeginCapture", self.stream, mode)

        def capture_end(self, on_its_stream=True):
            assert on_its_stream
            try:
                made = driver.made_by("cuStreamEndCapture", self.stream)
            except AssertionError:
                if self.reports_a_failed_end:
                    hook("end_capture", 0)
                raise
            hook("end_capture", 0)
            cu("cuGraphDestroy", made)

    def is_capturing():
        status = ctypes.c_int()
        cu("cuStreamIsCapturing", Graph.stream, ctypes.byref(status))
        return status.value != 0

    torch = MagicMock()
    torch.cuda.CUDAGraph, torch.cuda.is_current_stream_capturing = Graph, is_capturing
    torch.cuda.is_initialized.return_value = False
    torch.cuda.current_device.return_value = 0
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gov.torch, "_has_backend", None)
    torch.__version__ = "2.7.1"
    with pytest.warns(RuntimeWarning, match="hooks"):
        gov.torch.install([])
    yield Graph()
    cu("cuStreamDestroy", Graph.stream)


def empty_cache_ends_a_dead_streams_free(pool):
    stream = driver.new_stream()
    free(allocate(MIB, stream), stream)
    cu("cuStreamDestroy", stream)
    hook("empty_cache")
    return pool.stats().pending_bytes == 0


def fail_a_capture(graph):
    graph.capture_begin()
    with pytest.raises(AssertionError, match="cuStreamSynchronize"):
        cu("cuStreamSynchronize", graph.stream)
    with pytest.raises(AssertionError, match="cuStreamEndCapture"):
        graph.capture_end()


def test_a_capture_that_fails_at_its_end_is_over(pool, graph):
    fail_a_capture(graph)
    assert empty_cache_ends_a_dead_streams_free(pool)


def test_a_failed_call_during_a_capture_neither_adds_one_nor_ends_it(on_fake, pool, graph):
    graph.capture_begin()
    with pytest.raises(AssertionError, match="cuStreamBeginCapture"):
        graph.capture_begin()
    with pytest.raises(AssertionError):
        graph.capture_end(on_its_stream=False)
    assert not empty_cache_ends_a_dead_streams_free(pool)
    graph.capture_end()
    assert empty_cache_ends_a_dead_streams_free(pool)


def test_a_failure_that_pytorch_reports_itself_does_not_end_another_capture(pool, graph):
    graph.reports_a_failed_end = True
    hook("begin_capture", 0)
    fail_a_capture(graph)
    assert not empty_cache_ends_a_dead_streams_free(pool)
    hook("end_capture", 0)
    assert empty_cache_ends_a_dead_streams_free(pool)


def test_a_free_with_no_stream_waits_for_the_default_stream(pool):
    free(allocate(1, 0), 0)
    buffer = pool.allocate(MIB, tag="another library")
    with driver.held(0):
        del buffer
        assert pool.stats().pending_bytes >= MIB


def test_a_back_end_is_given_the_process_wide_provider_or_an_error(pool):
    provider, open_device = ctypes.c_void_p(), _native.native().gov_python_open_device
    checked(open_device, 0, ctypes.byref(provider))
    assert provider.value == pool._as_parameter_.value
    with pytest.raises(gov.Error, match="no GPU -1"):
        checked(open_device, -1, ctypes.byref(provider))


def test_another_devices_stream_is_refused(on_fake):
    other = gov.Stream(gov.Provider("cuda:1"))
    address = allocate(1, 0)
    with pytest.raises(RuntimeError, match="WRONG_DEVICE"):
        hook("record_stream", address, other.native)
    free(address, 0)


def test_threads_on_both_kinds_of_stream_never_share_a_block():
    def churn(value):
        with driver.context():
            stream = lasting_stream() if value % 2 else driver.new_stream()
            for _ in range(100):
                address = allocate(4096, stream)
                driver.fill(address, value, 4096, stream)
                cu("cuStreamSynchronize", stream)
                assert driver.first_byte(address) == value
                free(address, stream)
                if value == 1:
                    hook("empty_cache")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(churn, range(1, 5)))


def test_each_gpu_reaches_the_others_tensors_once_both_are_used(on_fake):
    # In a process of its own, since other tests have used the second GPU in this one.
    code = "import test_torch_hooks; test_torch_hooks.use_one_gpu_and_then_the_other()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def use_one_gpu_and_then_the_other():
    def can_write(ordinal, address):
        location = (ctypes.c_int * 2)(1, ordinal)  # CU_MEM_LOCATION_TYPE_DEVICE
        return driver.made_by("cuMemGetAccess", after=[location, address]) == 3

    first = allocate(MIB, 0)
    assert not can_write(1, first)
    second = hook("allocate", MIB, 1, 0)
    assert can_write(1, first) and can_write(0, second)
    _native.native().gov_torch_free(c_uint64(second), c_uint64(0), 1, c_uint64(0))
    free(first, 0)
