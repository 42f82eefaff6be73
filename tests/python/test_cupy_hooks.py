"""gov.cupy under a stand-in for CuPy. The fake driver aborts if a dead handle is touched.

test_frameworks.py has the real CuPy.
"""

import gc
import sys
import weakref
from types import SimpleNamespace

import driver
import pytest

import gov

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
    pass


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
        get_current_stream=lambda: cuda.current,
        set_allocator=lambda allocator: setattr(cuda, "alloc", allocator),
        runtime=SimpleNamespace(getDevice=lambda: 0),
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
