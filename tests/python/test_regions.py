import gc
import os
import threading
import weakref

import numpy
import pytest

import gov

MIB = 1 << 20


@pytest.fixture
def host():
    return gov.Provider("host", limit=64 * MIB)


def grown(provider, nbytes, *arguments, **options):
    region = gov.Region(provider, 1 << 28, *arguments, **options)
    region.resize(nbytes)
    return region


@pytest.mark.parametrize("on_stream", [False, True])
def test_a_region_grows_and_shrinks_in_place(provider, on_stream):
    stream = gov.Stream(provider) if on_stream else None
    with gov.Region(provider, 1 << 30, stream, tag="kv") as region:
        address = region.address
        assert (region.nbytes, region.info().capacity_bytes) == (0, 1 << 30)
        region.resize(5)
        region.write(b"first")
        region.resize(8 * MIB)
        region.write(b"last", 8 * MIB - 4)
        assert (region.read(5), region.read(offset=8 * MIB - 4)) == (b"first", b"last")
        assert provider.tag_stats("kv").live_bytes == 8 * MIB
        region.resize(3)
        provider.wait_idle(10)
        assert (region.address, region.read()) == (address, b"fir")
        assert region.info().mapped_bytes == region.info().page_bytes
    provider.wait_idle(10)
    provider.trim()
    assert provider.stats().committed_bytes == 0
    with pytest.raises(ValueError, match="freed"):
        region.resize(1)


def test_a_refused_growth_changes_nothing(provider):
    region = grown(provider, MIB)
    with pytest.raises(gov.OutOfMemoryError) as caught:
        region.resize(65 * MIB)
    assert (caught.value.shortfall.budget, region.nbytes) == ("tested", MIB)
    assert region.view("uint8", [MIB]).shape == (MIB,)


def test_an_array_keeps_its_bytes_through_growth_shrink_and_free(host):
    region = grown(host, 4 * MIB)
    array = numpy.from_dlpack(region.view("uint8", [MIB], 2 * MIB))
    array[:] = 7
    region.resize(16 * MIB)
    region.resize(3 * MIB)
    with pytest.raises(BufferError, match=f"up to byte {3 * MIB}"):
        region.resize(3 * MIB - 1)
    region.free()
    host.wait_idle(10)
    assert array.min() == 7
    del array
    assert host.stats().live_bytes == 0


def test_neither_a_dropped_array_nor_a_failed_call_stops_a_shrink(host):
    region = grown(host, MIB)
    numpy.from_dlpack(region)
    with pytest.raises(ValueError, match="past") as bad_view:
        region.view("uint8", [2 * MIB])
    with pytest.raises(gov.Error) as bad_write:
        region.write(b"ab", MIB - 1)
    region.resize(0)
    assert (region.nbytes, bool(bad_view.tb), bool(bad_write.tb)) == (0, True, True)


def test_no_view_is_made_of_bytes_that_a_resize_under_way_gives_up(host):
    region, outcomes = grown(host, MIB), []

    def grow_and_view(_):
        lease.shrink(lease.nbytes)
        region.resize(8 * MIB)
        with pytest.raises(BufferError, match="being resized") as caught:
            region.view("uint8", [8 * MIB])
        outcomes.append(caught.type)
        return 62 * MIB

    lease = gov.Lease(host.budget, 62 * MIB)
    with gov.Reclaimer(host.budget, grow_and_view):
        region.resize(4 * MIB)
    assert (outcomes, region.nbytes) == ([BufferError], 4 * MIB)


def test_a_prefix_is_shared_charged_once_and_read_only(host):
    prompt = grown(host, 4 * MIB)
    prompt.write(b"shared")
    chat = gov.Region(host, 32 * MIB, prefix=prompt, prefix_bytes=2 * MIB)
    chat.resize(4 * MIB)
    assert (chat.read(6), chat.info().read_only_bytes) == (b"shared", 2 * MIB)
    assert host.stats().committed_bytes == 6 * MIB
    with pytest.raises(gov.Error):
        chat.write(b"x")
    assert not numpy.from_dlpack(chat).flags.writeable
    assert numpy.from_dlpack(chat.view("uint8", [1], 2 * MIB)).flags.writeable
    with pytest.raises(gov.Error) as caught:
        prompt.resize(0)
    assert caught.value.status is gov.Status.BUSY


@pytest.mark.parametrize("read_only", [False, True])
def test_an_export_is_mapped_by_another_provider(provider, device, read_only):
    region, other = grown(provider, 2 * MIB, exportable=True), gov.Provider(device)
    with os.fdopen(region.export(), "rb", buffering=0) as file:
        twin = gov.Region.from_descriptor(other, file, gov.Stream(other), read_only=read_only)
    region.write(b"later")
    assert (twin.read(5), twin.nbytes) == (b"later", 2 * MIB)
    assert twin.info().read_only_bytes == read_only * 2 * MIB


def test_the_notice_comes_on_govs_thread_and_is_dropped_with_the_region(provider):
    told = []

    def notice(address, nbytes):
        told.append((address, nbytes, threading.current_thread() is threading.main_thread()))

    region, alive = grown(provider, 6 * MIB, on_unmap=notice), weakref.ref(notice)
    address = region.address
    del notice
    region.resize(2 * MIB)
    provider.wait_idle(10)
    region.free()
    provider.wait_idle(10)
    assert told == [(address + 2 * MIB, 4 * MIB, False), (address, 2 * MIB, False)]
    assert not alive()


def test_a_notice_that_raises_is_reported_and_the_pages_still_go(provider, unraisable):
    region = grown(provider, MIB, on_unmap=lambda *_: 1 / 0)
    region.resize(0)
    provider.wait_idle(10)
    assert (unraisable, region.info().mapped_bytes) == ([ZeroDivisionError], 0)


def test_a_cycle_with_a_region_gives_its_pages_back(device):
    budget = gov.Budget(limit=4 * MIB)
    cycle = [gov.Provider(device, budget=budget)]
    cycle += [grown(cycle[0], 4 * MIB, gov.Stream(cycle[0])), cycle]
    del cycle
    gc.collect()
    assert gov.Lease(budget, 4 * MIB, wait=True).nbytes == 4 * MIB


@pytest.mark.parametrize(
    ("kind", "words", "misuse"),
    [
        (ValueError, "capacity", lambda p: gov.Region(p, -1)),
        (TypeError, "gov.Provider", lambda p: gov.Region(p.budget, 1)),
        (TypeError, "gov.Stream", lambda p: gov.Region(p, 1, 0)),
        (TypeError, "gov.Region, not Buffer", lambda p: gov.Region(p, 1, prefix=p.allocate(1))),
        (ValueError, "needs a prefix", lambda p: gov.Region(p, 1, prefix_bytes=1)),
        (TypeError, "on_unmap", lambda p: gov.Region(p, 1, on_unmap=1)),
        (gov.Error, "bounds", lambda p: gov.Region(p, 1).resize(2)),
        (gov.Error, "EXPORTABLE", lambda p: gov.Region(p, 1).export()),
        (ValueError, "descriptor", lambda p: gov.Region.from_descriptor(p, 2**32)),
    ],
)
def test_bad_input_is_named(provider, kind, words, misuse):
    with pytest.raises(kind, match=words):
        misuse(provider)
