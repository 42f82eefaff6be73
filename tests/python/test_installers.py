"""What the two install() functions ask of a framework, against stand-ins.

test_frameworks.py has the real ones.
"""

import itertools
import sys
import weakref
from types import SimpleNamespace
from unittest.mock import MagicMock

import driver
import pytest

import gov

MIB = 1 << 20


@pytest.fixture
def torch(on_fake, monkeypatch):
    torch = MagicMock()
    torch.cuda.device_count.return_value = 2
    torch.cuda.is_initialized.return_value = False
    turns = itertools.cycle([0x1000, 0x2000, 0x3000])
    torch.cuda.Stream.side_effect = lambda *_, **__: SimpleNamespace(cuda_stream=next(turns))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gov.torch, "_installed", False)
    return torch


def test_torch_is_plugged_in_once_and_only_the_ranks_gpu_is_started(torch, monkeypatch):
    told = set()
    monkeypatch.setattr(gov.torch, "_add_lasting_stream", lambda *pair: told.add(pair))
    monkeypatch.setenv("LOCAL_RANK", "1")
    gov.torch.install()
    gov.torch.install()
    torch.cuda.memory.change_current_allocator.assert_called_once()
    assert {each.args for each in torch.cuda.Stream.call_args_list} == {(1,)}
    assert told == {(1, 0x1000), (1, 0x2000), (1, 0x3000)}


def test_installing_too_late_or_on_no_such_gpu_is_explained(torch):
    with pytest.raises(ValueError, match="no GPU 2"):
        gov.torch.install([2])
    torch.cuda.is_initialized.return_value = True
    with pytest.raises(RuntimeError, match="earlier"):
        gov.torch.install()
    torch.cuda.memory.change_current_allocator.assert_not_called()


class OwningStream:
    def __init__(self):
        self.ptr = driver.new_stream()

    def __del__(self):
        driver.cu("cuStreamDestroy", self.ptr)


@pytest.fixture
def cuda(on_fake, monkeypatch):
    cuda = SimpleNamespace(
        current=SimpleNamespace(ptr=0),
        get_current_stream=lambda: cuda.current,
        set_allocator=lambda allocator: setattr(cuda, "alloc", allocator),
        runtime=SimpleNamespace(getDevice=lambda: 0),
        memory=SimpleNamespace(OutOfMemoryError=type("Refusal", (MemoryError,), {})),
        ExternalStream=type("ExternalStream", (), {}),
        UnownedMemory=lambda ptr, size, owner, device: SimpleNamespace(ptr=ptr, owner=owner),
        MemoryPointer=lambda memory, offset: memory,
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    gov.Provider.get_global().set_limit(64 * MIB)
    gov.cupy.install()
    with driver.context():
        yield cuda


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
