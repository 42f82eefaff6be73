"""Pools, announced captures and the statistics that go with them."""

import driver
import pytest

import gov

MIB = 1 << 20


def test_a_pool_keeps_its_frees_until_it_is_collected(provider):
    pool, stream = gov.Pool(provider), gov.Stream(provider)
    with pool.allocate(4 * MIB, stream, tag="graphs") as first:
        address = first.address
        first.write(b"pool")
        assert (first.read(4), provider.tag_stats("graphs").live_bytes) == (b"pool", 4 * MIB)
    assert pool.free_bytes == provider.stats().graph_bytes == 4 * MIB
    assert provider.allocate(4 * MIB, stream).address != address
    with pool.allocate(2 * MIB, stream, address=address + 2 * MIB) as half:
        assert half.address == address + 2 * MIB
        with pytest.raises(gov.Error) as caught:
            pool.allocate(2 * MIB, stream, address=half.address)
        assert caught.value.status is gov.Status.BUSY
    del pool, caught
    provider.wait_idle(10)
    assert provider.stats().graph_bytes == 0


def test_a_pool_needs_a_stream(provider):
    with pytest.raises(gov.Error, match="stream"):
        gov.Pool(provider).allocate(1, None)


def test_a_capture_is_seen_while_it_is_announced(on_driver, provider):
    stream = gov.Stream(provider, announces_captures=True)
    with driver.context():
        with provider.announce_capture(), driver.capture(stream.native) as graphs:
            provider.allocate(2 * MIB, stream).free()
        assert provider.stats().graph_bytes == 2 * MIB
        driver.cu("cuGraphDestroy", graphs[0])
    assert driver.graphs_end(provider)


def test_an_announcement_ends_with_its_block_after_an_exception(provider):
    with pytest.raises(ZeroDivisionError), provider.announce_capture():
        raise ZeroDivisionError
    with pytest.raises(gov.Error, match="capture"):
        gov._call.call("gov_provider_end_capture", provider)


def test_a_stream_cannot_make_both_promises(provider):
    with pytest.raises(ValueError, match="no captures to announce"):
        gov.Stream(provider, capturable=False, announces_captures=True)


def test_peaks_are_reset_and_pages_are_counted(provider):
    provider.allocate(8 * MIB).free()
    provider.wait_idle(10)
    provider.trim()
    before = provider.stats()
    provider.reset_peaks()
    after = provider.stats()
    assert (before.peak_live_bytes, before.created_bytes) == (8 * MIB, 8 * MIB)
    assert before.pages_created == before.pages_released > 0
    assert (after.peak_live_bytes, after.peak_committed_bytes) == (0, 0)
