"""gov.cupy under a stand-in for CuPy. The fake driver aborts if a dead handle is touched.

test_frameworks.py has the real CuPy.
"""

import ctypes
import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import driver
import numpy as np
import pytest

import gov
from gov import _torch_hooks

MIB = 1 << 20


class OwningStream:
    def __init__(self):
        self.ptr = driver.new_stream()

    def __del__(self):
        driver.cu("cuStreamDestroy", self.ptr)


class RefusalError(MemoryError):
    """Like CuPy's, it is pickled as its figures."""

    def __init__(self, size, total, limit):
        super().__init__("CuPy's words")
        self.figures = size, total, limit

    def __reduce__(self):
        return type(self), self.figures


class ExternalStream(SimpleNamespace):
    def begin_capture(self):
        driver.cu("cuStreamBeginCapture", self.ptr, 0)

    def end_capture(self):
        return driver.made_by("cuStreamEndCapture", self.ptr)


def from_external(handle):
    return SimpleNamespace(ptr=handle, device_id=-1, _foreign_stream_ref=object())


# Each way that CuPy wraps a handle that is not its own, and each sign of that alone.
each_foreign_stream = pytest.mark.parametrize(
    "wrap",
    [
        from_external,
        lambda handle: ExternalStream(ptr=handle, device_id=0),
        lambda handle: SimpleNamespace(ptr=handle, device_id=-1),
        lambda handle: SimpleNamespace(ptr=handle, device_id=0, _foreign_stream_ref=object()),
    ],
)


def alloc_on(cuda, stream, nbytes):
    before, cuda.current = cuda.current, stream
    try:
        return cuda.alloc(nbytes)
    finally:
        cuda.current = before


def live_bytes():
    return gov.Provider.get_global().tag_stats("cupy").live_bytes


@pytest.fixture
def cuda(on_fake, monkeypatch, capfd):
    cuda = SimpleNamespace(
        current=SimpleNamespace(ptr=0),
        device=0,
        get_current_stream=lambda: cuda.current,
        set_allocator=lambda allocator: setattr(cuda, "alloc", allocator),
        runtime=SimpleNamespace(getDevice=lambda: cuda.device),
        memory=SimpleNamespace(OutOfMemoryError=RefusalError),
        ExternalStream=ExternalStream,
        UnownedMemory=lambda ptr, size, owner, device: SimpleNamespace(ptr=ptr, owner=owner),
        MemoryPointer=lambda memory, offset: memory,
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    gov.Provider.get_global().set_limit(64 * MIB)
    gov.cupy.install()
    with driver.context():
        yield cuda
        del cuda.alloc  # and so its latest stream, while that has a context
        gc.collect()
        gov.cupy.free_parked()
    assert live_bytes() == 0
    assert capfd.readouterr().err == ""


def test_cupys_stream_lives_as_long_as_its_arrays(cuda):
    cuda.current = OwningStream()
    alive, memory = weakref.ref(cuda.current), cuda.alloc(MIB)
    cuda.current = SimpleNamespace(ptr=0)
    assert cuda.alloc(1).ptr != cuda.alloc(0).ptr == 0
    assert alive()
    del memory
    gov.Provider.get_global().wait_idle(10)
    assert not alive()


def test_cupy_collects_dead_cycles_before_it_raises_its_own_error(cuda):
    cycle = [cuda.alloc(48 * MIB)]
    cycle.append(cycle)
    with pytest.raises(cuda.memory.OutOfMemoryError, match="global"):
        cuda.alloc(48 * MIB)
    del cycle
    assert cuda.alloc(48 * MIB).ptr


@each_foreign_stream
@pytest.mark.parametrize("dropped_first", [True, False])
def test_a_foreign_stream_may_be_destroyed_before_or_after_its_arrays(cuda, wrap, dropped_first):
    handle = driver.new_stream()
    arrays = [alloc_on(cuda, wrap(handle), 48 * MIB)]
    driver.fill(arrays[0].ptr, 1, 48 * MIB, handle)
    if dropped_first:
        arrays.clear()
    driver.cu("cuStreamDestroy", handle)
    arrays.clear()
    elsewhere = cuda.alloc(48 * MIB)
    driver.fill(elsewhere.ptr, 2, 48 * MIB, 0)
    assert (driver.first_byte(elsewhere.ptr), live_bytes()) == (2, 48 * MIB)


@each_foreign_stream
def test_a_stream_that_takes_a_dead_ones_handle_does_not_take_its_busy_memory(cuda, wrap):
    dead = driver.new_stream()
    first = alloc_on(cuda, wrap(dead), MIB)
    address = first.ptr
    with driver.held(dead):
        driver.cu("cuStreamDestroy", dead)
        heir = driver.new_stream()
        assert heir == dead
        del first
        assert alloc_on(cuda, wrap(heir), MIB).ptr != address
    driver.cu("cuStreamDestroy", heir)


def test_a_foreign_streams_frees_end_at_its_next_allocation_or_on_request(cuda):
    stream = from_external(driver.new_stream())
    for _ in range(8):
        alloc_on(cuda, stream, MIB)
        assert (live_bytes(), gov.Provider.get_global().stats().pending_bytes) == (0, MIB)
    driver.cu("cuStreamDestroy", stream.ptr)
    assert (gov.cupy.free_parked(), live_bytes()) == (MIB, 0)


def test_a_refusal_on_a_foreign_stream_is_cupys_and_keeps_no_handle(cuda):
    handle = driver.new_stream()
    with pytest.raises(cuda.memory.OutOfMemoryError, match="global") as caught:
        alloc_on(cuda, from_external(handle), 65 * MIB)
    driver.cu("cuStreamDestroy", handle)
    assert caught.value.__cause__.status is gov.Status.OVER_BUDGET
    del caught
    assert cuda.alloc(MIB).ptr


def test_a_refusal_keeps_its_message_when_it_is_pickled_or_copied(cuda, clone):
    with pytest.raises(RefusalError, match="global") as caught:
        cuda.alloc(65 * MIB)
    caught.value.remark = "added by a caller"
    twin = clone(clone(caught.value))
    assert type(twin) is type(caught.value)
    assert (twin.args, vars(twin)) == (caught.value.args, vars(caught.value))


@pytest.mark.parametrize("kind", ["default", "own", "foreign"])
def test_addresses_are_multiples_of_512_also_when_memory_is_reused(cuda, kind):
    lender = OwningStream()
    stream = {"default": cuda.current, "own": lender, "foreign": from_external(lender.ptr)}[kind]
    for _ in range(3):
        arrays = [alloc_on(cuda, stream, size) for size in (1, 1, 256, 700, 700, MIB + 1, 1)]
        assert {each.ptr % 512 for each in arrays} == {0}
    assert cuda.alloc(1).ptr  # on the default stream, so that gov lets go of the other


@pytest.mark.parametrize("kind", ["default", "own", "foreign"])
def test_none_of_govs_python_runs_while_the_stream_stays_the_same(cuda, kind):
    lender, files = OwningStream(), set()
    streams = {"default": cuda.current, "own": lender, "foreign": from_external(lender.ptr)}
    cuda.current = streams[kind]
    address = cuda.alloc(MIB).ptr
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        with_no_python = cuda.alloc(MIB).ptr
    finally:
        sys.setprofile(None)
    assert (with_no_python, files) == (address, {__file__})


def test_allocations_and_refusals_leave_no_reference_behind(cuda):
    cuda.current, sizes = OwningStream(), (int("1000"), 65 * MIB + int("1"))
    cuda.alloc(1)
    before = sys.getrefcount(cuda.current), *map(sys.getrefcount, sizes)
    for _ in range(3):
        cuda.alloc(sizes[0])
        with pytest.raises(RefusalError):
            cuda.alloc(sizes[1])
    gc.collect()
    after = sys.getrefcount(cuda.current), *map(sys.getrefcount, sizes)
    assert after == before


def test_a_size_is_any_whole_number_that_fits(cuda):
    assert cuda.alloc(np.int64(8)).ptr
    for size, error in [(-1, OverflowError), (2**64, OverflowError), ("8", TypeError)]:
        with pytest.raises(error):
            cuda.alloc(size)


def test_a_refusal_has_govs_figures_as_its_cause(cuda):
    with pytest.raises(RefusalError) as caught:
        cuda.alloc(65 * MIB)
    assert caught.value.__cause__.shortfall.limit_bytes == 64 * MIB


def test_an_error_of_cupys_reaches_the_caller_and_frees_the_memory(cuda):
    cuda.MemoryPointer = lambda memory, offset: 1 / offset
    gov.cupy.install()
    with pytest.raises(ZeroDivisionError) as caught:
        cuda.alloc(MIB)
    del caught
    gc.collect()
    assert live_bytes() == 0


def test_each_device_serves_its_own_arrays_on_one_stream_object(cuda):
    arrays = []
    for cuda.device in (0, 1, 0):
        arrays.append(cuda.alloc(MIB))
    second = gov.Provider.get_global("cuda:1")
    assert (live_bytes(), second.tag_stats("cupy").live_bytes) == (2 * MIB, MIB)


def test_a_stream_reuses_its_frees_after_a_visit_to_another(cuda):
    stream = OwningStream()
    kept, address = alloc_on(cuda, stream, 1), alloc_on(cuda, stream, MIB).ptr
    with driver.held(stream.ptr):
        assert alloc_on(cuda, stream, MIB).ptr == address
        assert cuda.alloc(MIB).ptr != address
        assert alloc_on(cuda, stream, MIB).ptr == address != kept.ptr


def test_a_thread_that_ends_lets_go_of_its_latest_stream(cuda):
    streams = [OwningStream()]
    alive = weakref.ref(streams[0])
    thread = threading.Thread(target=lambda: alloc_on(cuda, streams.pop(), MIB))
    thread.start()
    thread.join()
    gov.Provider.get_global().wait_idle(10)
    assert not alive()


def test_a_per_thread_stream_is_another_stream_on_each_thread(cuda):
    cuda.current = SimpleNamespace(ptr=2, device_id=-1)
    with driver.held(2), ThreadPoolExecutor(1) as other:
        address = cuda.alloc(MIB).ptr
        theirs = other.submit(cuda.alloc, MIB).result()
        assert theirs.ptr != address


def test_python_runs_in_a_host_function_that_an_allocation_waits_for(cuda):
    lender, ran = OwningStream(), []
    alloc_on(cuda, from_external(lender.ptr), 48 * MIB)
    gate = driver.HostFunction(lambda _: ran.append(threading.Event().wait(0.05)))
    driver.cu("cuLaunchHostFunc", lender.ptr, gate, None)
    assert cuda.alloc(48 * MIB).ptr and ran


@pytest.mark.parametrize("lender", ["CuPy", "PyTorch", "another library"])
def test_memory_that_is_freed_in_a_capture_stays_the_graphs(cuda, lender):
    provider = gov.Provider.get_global()
    stream = ExternalStream(ptr=driver.new_stream())
    if lender == "PyTorch":
        _torch_hooks._add_lasting_stream(0, stream.ptr)
    # Nothing announces a capture on the first kind.
    cuda.current = SimpleNamespace(ptr=stream.ptr) if lender == "CuPy" else stream
    cuda.alloc(MIB)
    if lender == "CuPy":
        driver.cu("cuStreamBeginCapture", stream.ptr, 0)
    else:
        stream.begin_capture()
    scratch = cuda.alloc(MIB).ptr
    graph = stream.end_capture()
    gov.cupy.free_parked()
    assert (provider.stats().graph_bytes, provider.stats().pending_bytes) == (MIB, 0)
    assert cuda.alloc(MIB).ptr != scratch
    driver.cu("cuGraphDestroy", graph)
    assert driver.graphs_end(provider)


def test_a_capture_that_fails_to_begin_or_to_end_is_no_longer_announced(cuda):
    stream = ExternalStream(ptr=driver.new_stream())
    with driver.capture(stream.ptr) as graphs, pytest.raises(AssertionError, match="Begin"):
        stream.begin_capture()
    driver.cu("cuGraphDestroy", graphs[0])
    stream.begin_capture()
    assert driver.find("cuStreamSynchronize")(ctypes.c_uint64(stream.ptr)) != 0
    with pytest.raises(AssertionError, match="End"):
        stream.end_capture()
    alloc_on(cuda, stream, MIB)
    driver.cu("cuStreamDestroy", stream.ptr)
    assert gov.cupy.free_parked() == MIB


AT_EXIT = """
import sys, threading, gov
from types import SimpleNamespace as Names

stream, allocators, busy = Names(ptr=0), [], threading.Barrier(5)
cuda = Names(
    runtime=Names(getDevice=int),
    get_current_stream=lambda: stream,
    set_allocator=allocators.append,
    UnownedMemory=lambda ptr, size, owner, device: owner,
    MemoryPointer=lambda memory, offset: memory,
)
sys.modules["cupy"] = Names(cuda=cuda)
gov.cupy.install()
kept = allocators[0](1)

def churn():
    allocators[0](1)
    busy.wait()
    while True:
        allocators[0](1)

for _ in range(4):
    threading.Thread(target=churn, daemon=True).start()
busy.wait()
"""


def test_the_program_exits_cleanly_with_live_arrays_and_daemon_threads_that_allocate(on_fake):
    done = subprocess.run([sys.executable, "-c", AT_EXIT], capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (0, b"")
