"""Reclaimers and injected allocators, which gov calls back into Python for."""

import ctypes
import gc
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from programs.heap import Heap

import gov
from gov import _library

MIB = 1 << 20


class Cache:
    def __init__(self, provider, **options):
        self.blocks = [provider.allocate(16 * MIB) for _ in range(2)]
        self.reclaimer = gov.Reclaimer(provider.budget, self.evict, **options)

    def evict(self, wanted):
        return self.blocks.pop().nbytes if self.blocks else 0


def raiser(error):
    def function(*_):
        raise error

    return function


@pytest.fixture
def budget():
    return gov.Budget(limit=MIB)


def refused(budget):
    with pytest.raises(gov.OutOfMemoryError):
        gov.Lease(budget, MIB)


@pytest.fixture
def full(budget):
    with gov.Lease(budget, MIB):
        yield budget


@pytest.fixture
def injected():
    provider, heap = gov.Provider("host", limit=MIB), Heap()
    provider.set_allocator(heap)
    return provider, heap


def test_the_reclaimer_of_highest_priority_gives_first(provider):
    low, high = Cache(provider, priority=-1), Cache(provider, priority=1)
    with provider.allocate(16 * MIB):
        assert (len(low.blocks), len(high.blocks)) == (2, 1)


def test_a_reclaimer_is_asked_for_what_is_missing_until_it_is_removed(full):
    asked = []
    with gov.Reclaimer(full, lambda wanted: asked.append(wanted) or 0) as reclaimer:
        refused(full)
    refused(full)
    reclaimer.remove()
    assert asked == [MIB]


def test_a_reclaimer_does_not_keep_its_owner_alive(provider):
    alive = weakref.ref(Cache(provider))
    gc.collect()
    assert (alive(), provider.stats().live_bytes) == (None, 0)


@pytest.mark.parametrize("leave", [lambda own: own[0].remove(), list.clear])
def test_a_reclaimer_can_end_in_its_own_function(leave):
    root, own, calls = gov.Budget(), [], []
    part = gov.Budget(limit=MIB, floor=MIB, parent=root)
    own.append(gov.Reclaimer(part, lambda _: calls.append(leave(own)) or 0))
    with gov.Lease(part, MIB):
        refused(part)
        refused(part)
    assert len(calls) == 1
    # The floor comes back only when gov has let go of the reclaimer, which holds the budget.
    del part
    gc.collect()
    root.set_limit(MIB)
    assert gov.Lease(root, MIB, wait=True).nbytes == MIB


def test_remove_waits_for_a_call_on_another_thread(full):
    entered, may_return = threading.Event(), threading.Event()
    reclaimer = gov.Reclaimer(full, lambda _: entered.set() or 0 * may_return.wait(30))
    with ThreadPoolExecutor() as threads:
        claim = threads.submit(refused, full)
        entered.wait(30)
        removal = threads.submit(reclaimer.remove)
        was_early = removal in wait([removal], 0.05).done
        may_return.set()
    assert (was_early, claim.result(), removal.result()) == (False, None, None)


@pytest.mark.parametrize(
    ("function", "kind"),
    [(raiser(KeyError()), KeyError), (lambda _: None, TypeError), (lambda _: -1, ValueError)],
)
def test_a_broken_reclaimer_is_reported_and_the_next_is_asked(provider, unraisable, function, kind):
    caches = Cache(provider), Cache(provider)
    with gov.Reclaimer(provider.budget, function, priority=1), provider.allocate(16 * MIB):
        assert (set(unraisable), len(caches[0].blocks)) == ({kind}, 1)


@pytest.mark.parametrize(
    ("interrupt", "kind"),
    [(lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt), (sys.exit, SystemExit)],
)
def test_an_interrupt_in_a_reclaimer_reaches_the_caller_and_leaks_nothing(budget, interrupt, kind):
    held = [gov.Lease(budget, MIB)]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with gov.Reclaimer(budget, lambda _: held.clear() or interrupt()), pytest.raises(kind):
        gov.Lease(budget, MIB)
    signal.signal(signal.SIGINT, before)
    gc.collect()
    assert budget.stats().used_bytes == 0


def test_one_allocation_is_one_call_and_one_free_is_another(injected):
    provider, heap = injected
    with provider.allocate(5, align=64) as buffer:
        buffer.write(b"eager")
        assert ctypes.string_at(buffer.address, 5) == b"eager"
        address = buffer.address
    provider.wait_idle(10)
    assert heap.calls == [("allocate", 5, 64), ("deallocate", address, 5, 64)]
    assert not provider.commits_on_demand


@pytest.mark.parametrize(
    ("error", "kind", "status"),
    [
        (MemoryError("heap is full"), gov.OutOfMemoryError, gov.Status.OUT_OF_MEMORY),
        (ValueError("heap is full" + "é" * 999), gov.Error, gov.Status.CALLBACK),
    ],
)
def test_an_allocators_exception_is_the_cause_of_the_callers(injected, error, kind, status):
    provider, heap = injected
    heap.allocate = raiser(error)
    with pytest.raises(kind, match="heap is full") as caught:
        provider.allocate(1)
    assert (caught.value.status, caught.value.__cause__) == (status, error)
    assert provider.stats().committed_bytes == 0


def test_an_allocator_that_returns_no_address_is_named(injected):
    provider, heap = injected
    heap.allocate = lambda *_: None
    with pytest.raises(gov.Error, match="must return an address"):
        provider.allocate(1)


def test_a_failed_deallocation_is_reported_and_quarantined(injected, unraisable):
    provider, heap = injected
    heap.deallocate = raiser(OSError())
    provider.allocate(100).free()
    provider.wait_idle(10)
    assert (unraisable, provider.stats().quarantined_bytes) == ([OSError], 100)


@pytest.mark.parametrize("end", [lambda own: own[0].close(), list.clear])
def test_the_provider_holds_its_allocator_until_it_ends(end):
    own, heap = [gov.Provider("host")], Heap()
    own[0].set_allocator(heap)
    alive = weakref.ref(heap)
    del heap
    own[0].allocate(1).free()
    own[0].wait_idle(10)
    assert alive()
    end(own)
    assert not alive()


def test_close_is_refused_while_a_buffer_is_live_unless_it_abandons(injected):
    provider, heap = injected
    with provider.allocate(1):
        with pytest.raises(gov.Error) as caught:
            provider.close()
        provider.close(abandon=True, timeout=0)
    provider.wait_idle(10)
    assert (caught.value.status, len(heap.calls)) == (gov.Status.BUSY, 1)


@pytest.mark.parametrize(
    ("place", "status"), [("cuda:1", gov.Status.WRONG_DEVICE), ("host", gov.Status.ALREADY_SERVING)]
)
def test_a_refused_allocator_is_not_kept(place, status):
    provider, heap = gov.Provider("host"), Heap()
    provider.allocate(1)
    heap.device, alive = place, weakref.ref(heap)
    with pytest.raises(gov.Error) as caught:
        provider.set_allocator(heap)
    assert (caught.value.status, provider.commits_on_demand) == (status, True)
    del heap, caught
    gc.collect()
    assert not alive()


def test_threads_at_the_limit_wait_for_deallocations_that_need_the_gil(injected):
    provider, heap = injected
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: provider.allocate(MIB // 2, wait=True).free(), range(100)))
    provider.wait_idle(10)
    assert (len(heap.calls), heap.blocks) == (200, {})


def test_a_caller_that_keeps_the_gil_times_out_and_the_callback_runs_afterwards(injected):
    provider, heap = injected
    keeping_gil = ctypes.PyDLL(_library.library()._name)
    buffer, interval = provider.allocate(1), sys.getswitchinterval()
    sys.setswitchinterval(30)
    try:
        keeping_gil.gov_provider_deallocate(provider, buffer._live().pointer, None, None)
        status = keeping_gil.gov_provider_wait_idle(provider, ctypes.c_uint64(50_000_000), None)
    finally:
        sys.setswitchinterval(interval)
    provider.wait_idle(10)
    assert (status, heap.blocks) == (gov.Status.TIMEOUT, {})


PREAMBLE = """
import atexit, os, sys, threading, time
atexit.register(lambda: after_gov())
after_gov = lambda: None
import gov
from programs.heap import Heap
provider, heap = gov.Provider("host"), Heap()
provider.set_allocator(heap)
entered = threading.Event()
"""

ENDINGS = {
    "with everything alive": """
kept = provider.allocate(1), gov.Reclaimer(provider.budget, print)
region = gov.Region(gov.Provider("host"), 1, on_unmap=print)
region.resize(1)
print("done")""",
    "after the running callback": """
heap.deallocate = lambda *_: (entered.set(), time.sleep(0.1), print("done"))
provider.allocate(1).free()
entered.wait()""",
    "though a callback never returns": """
def forever(*_):
    entered.set()
    while True:
        time.sleep(0.001)
class SlowEnd:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
sys.slow = SlowEnd()
heap.deallocate = forever
provider.allocate(1).free()
entered.wait()
print("done")""",
    "with a clear error for a late allocation": """
def after_gov():
    try:
        provider.allocate(1)
    except gov.Error as error:
        print("done" if "interpreter is exiting" in str(error) else error)""",
    "in a child that was forked during a callback": """
may_return = threading.Event()
heap.deallocate = lambda *_: (entered.set(), may_return.wait())
kept = [provider.allocate(1), gov.Reclaimer(provider.budget, print)]
provider.allocate(1).free()
entered.wait()
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
    may_return.set()
else:
    kept.clear()
    try:
        provider.allocate(1)
    except gov.Error as error:
        print("done" if (error.status, len(heap.calls)) == (gov.Status.FORKED, 2) else error)""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_quiet(ending):
    command = [sys.executable, "-Wignore::DeprecationWarning", "-c", PREAMBLE + ENDINGS[ending]]
    folder = Path(__file__).parent
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


@pytest.mark.parametrize(
    ("kind", "words", "misuse"),
    [
        (TypeError, "callable", lambda p: gov.Reclaimer(p.budget, 1)),
        (TypeError, "gov.Budget, not Provider", lambda p: gov.Reclaimer(p, print)),
        (ValueError, "priority", lambda p: gov.Reclaimer(p.budget, print, priority=2**31)),
        (gov.Error, "name", lambda p: gov.Reclaimer(p.budget, print, name="n" * 256)),
        (TypeError, "allocator's allocate", lambda p: p.set_allocator(print)),
    ],
)
def test_bad_input_is_named(provider, kind, words, misuse):
    with pytest.raises(kind, match=words):
        misuse(provider)
