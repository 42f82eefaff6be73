import copy
import ctypes
import gc
import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import gov
from gov import _abi, _library

MIB = 1 << 20
INCLUDE = Path(__file__).parents[2] / "include"


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("on_stream", [False, True])
def test_bytes_come_back_as_written(provider, on_stream):
    buffer = provider.allocate(11, gov.Stream(provider) if on_stream else None)
    buffer.write(b"hello\0world")
    buffer.write(bytearray(b"W"), 6)
    assert (buffer.read(), buffer.read(3, 6)) == (b"hello\0World", b"Wor")


def test_a_buffer_is_freed_once_by_with_free_or_the_collector(provider):
    with provider.allocate(100, tag="a") as first:
        second, third = provider.allocate(20, tag="a"), provider.allocate(3)
        assert provider.tag_stats("a") == gov.TagStats(live_bytes=120, live_buffers=2)
    first.free()
    second.free()
    del third
    assert (provider.stats().live_bytes, provider.stats().frees) == (0, 3)
    with pytest.raises(ValueError, match="freed"):
        first.read()


def test_a_cycle_of_provider_stream_and_buffer_gives_everything_back(device):
    budget = gov.Budget()
    cycle = [gov.Provider(device, budget=budget)]
    cycle.append(gov.Stream(cycle[0]))
    cycle += [cycle[0].allocate(MIB, cycle[1]), cycle]
    provider_budget = cycle[0].budget
    provider_budget.set_limit(2 * MIB)
    del cycle
    gc.collect()
    assert gov.Lease(provider_budget, 2 * MIB, wait=True).nbytes == 2 * MIB


def test_a_refusal_has_numbers_and_a_report_and_the_program_goes_on(provider):
    assert provider.last_refusal() is None
    with pytest.raises(MemoryError, match="tested") as caught:
        provider.allocate(65 * MIB, tag='<b>"é')
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.status is gov.Status.OVER_BUDGET
    assert (error.shortfall.budget, error.shortfall.limit_bytes) == ("tested", 64 * MIB)
    assert provider.last_refusal()["refusal"]["request"]["tag_name"] == '<b>"é'
    with provider.allocate(60 * MIB):
        assert provider.report()["bytes"]["live"] == 60 * MIB


def test_every_exception_survives_pickle_and_copy(provider, clone, monkeypatch):
    monkeypatch.setenv("GOV_LIBRARY", "/no/such")
    failures = {
        gov.Error: lambda: provider.configure("colour=red"),
        gov.OutOfMemoryError: lambda: provider.allocate(65 * MIB),
        gov.LibraryError: _library._open,
    }
    classes = [each for each in vars(gov).values() if isinstance(each, type)]
    assert set(failures) == {each for each in classes if issubclass(each, BaseException)}
    for kind, fail in failures.items():
        with pytest.raises(kind) as caught:
            fail()
        twin = clone(caught.value)
        assert (type(twin), str(twin), vars(twin)) == (kind, str(caught.value), vars(caught.value))


def test_trim_gives_idle_pages_back(provider):
    provider.allocate(8 * MIB).free()
    provider.wait_idle(10)
    committed = provider.stats().committed_bytes
    assert provider.trim() == committed >= 8 * MIB
    assert provider.stats().committed_bytes == 0


def test_providers_and_leases_share_a_budget(device):
    budget = gov.Budget("all", limit=16 * MIB)
    provider = gov.Provider(device, budget=gov.Budget("part", parent=budget))
    with gov.Lease(budget, 4 * MIB) as lease:
        lease.grow(8 * MIB)
        assert budget.stats().leased_bytes == 12 * MIB
        with pytest.raises(gov.OutOfMemoryError) as caught:
            provider.allocate(8 * MIB)
        assert caught.value.shortfall.budget == budget.name == "all"
    with provider.allocate(8 * MIB):
        assert budget.stats().used_bytes == provider.budget.stats().used_bytes == 8 * MIB


@pytest.mark.parametrize("keep", [None, ["weights"]])
def test_sleep_gives_memory_back_and_waking_restores_what_was_kept(provider, keep):
    buffer = provider.allocate(4 * MIB, tag="weights")
    buffer.write(b"kept")
    assert provider.sleep(keep) >= 4 * MIB
    assert provider.is_asleep
    with pytest.raises(gov.Error) as caught:
        provider.allocate(1)
    assert caught.value.status is gov.Status.ASLEEP
    with pytest.raises(BufferError, match="asleep"):
        buffer.__dlpack__()
    provider.wake()
    assert buffer.read(4) == b"kept"


def test_settings_read_back_and_a_bad_one_is_named(provider):
    provider.configure("limit=8MiB")
    settings = provider.settings()
    provider.set_limit(None)
    provider.configure(settings)
    assert provider.stats().limit_bytes == 8 * MIB
    with pytest.raises(gov.Error, match="colour"):
        provider.configure("colour=red")


def test_an_import_holds_its_owner_until_its_buffers_are_gone(provider):
    owner = gov.Stream(provider)
    alive = weakref.ref(owner)
    buffer = provider.allocate(1, gov.Stream.from_native(provider, owner.native, owner=owner))
    del owner
    assert alive()
    buffer.free()
    provider.wait_idle(10)
    assert not alive()


@pytest.mark.parametrize(
    ("kind", "words", "misuse"),
    [
        (ValueError, "nbytes", lambda p: p.allocate(-1)),
        (ValueError, "nbytes", lambda p: p.allocate(2**64 + 1)),
        (TypeError, "float", lambda p: p.allocate(1.5)),
        (TypeError, "gov.Stream", lambda p: p.allocate(1, p)),
        (TypeError, "gov.Stream", lambda p: p.allocate(1, 0)),
        (TypeError, "gov.Provider, not Budget", lambda p: gov.Stream(p.budget)),
        (gov.Error, "align", lambda p: p.allocate(1, align=3)),
        (ValueError, "null", lambda p: p.allocate(1, tag="a\0b")),
        (gov.Error, "gov_stream_upload", lambda p: p.allocate(1).write(b"ab")),
        (ValueError, "past 1", lambda p: p.allocate(1).read(2)),
        (ValueError, "None is no limit", lambda p: p.set_limit(0)),
        (ValueError, "timeout", lambda p: p.wait_idle(float("nan"))),
        (TypeError, "list of tags", lambda p: p.sleep("weights")),
        (ValueError, "cuda:N", lambda p: gov.Provider("gpu")),
        (ValueError, "share", lambda p: gov.Budget(share=0)),
        (TypeError, "copied", copy.copy),
        (TypeError, "copied", lambda p: copy.copy(p.allocate(1))),
    ],
)
def test_bad_input_is_named(provider, kind, words, misuse):
    with pytest.raises(kind, match=words):
        misuse(provider)


def test_the_process_wide_provider_takes_gov_config():
    code = "import gov; print(gov.Provider.get_global('host').stats().limit_bytes)"
    assert run_python(code, GOV_CONFIG="limit=4MiB").stdout == f"{4 * MIB}\n"


def test_a_missing_library_is_reported_at_the_first_call():
    done = run_python("import gov; print('imported'); gov.abi_version()", GOV_LIBRARY="/no/such")
    assert done.stdout == "imported\n"
    assert "set GOV_LIBRARY" in done.stderr
    assert "/no/such" in done.stderr


def test_exit_is_quiet_with_everything_alive():
    done = run_python("""
import gov, numpy
provider = gov.Provider("host")
owner = gov.Stream(provider)
buffer = provider.allocate(8, gov.Stream.from_native(provider, owner.native, owner=owner))
numpy.kept = numpy.from_dlpack(buffer), buffer.__dlpack__()""")
    assert (done.returncode, done.stderr) == (0, "")


def test_structs_and_statuses_match_the_headers():
    facts = [f"GOV_ERROR_{status.name} == {status.value}" for status in gov.Status]
    for name, struct in vars(_abi).items():
        if isinstance(struct, type) and name != "Growable" and hasattr(struct, "_fields_"):
            c_name = "gov" + "".join(f"_{c.lower()}" if c.isupper() else c for c in name)
            facts.append(f"sizeof({c_name}) >= {ctypes.sizeof(struct)}")
            for field, _ in struct._fields_:
                place = getattr(struct, field)
                facts.append(f"offsetof({c_name}, {field}) == {place.offset}")
                facts.append(f"sizeof((({c_name} *)0)->{field}) == {place.size}")
    source = "#include <gov/gov.h>\n" + "".join(f'_Static_assert({f}, "{f}");\n' for f in facts)
    compiler = [*os.environ.get("CC", "cc").split(), f"-I{INCLUDE}", "-fsyntax-only", "-xc", "-"]
    done = subprocess.run(compiler, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
