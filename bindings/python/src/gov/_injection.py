"""An allocator that is written in Python, in place of the arena."""

from ctypes import byref
from typing import Protocol

from . import _abi, _callbacks, _device
from ._call import call, returned_number
from ._callbacks import Event
from ._provider_handle import ProviderHandle


class Allocator(Protocol):
    """What Provider.set_allocator takes. Its methods may run on several threads at once."""

    @property
    def device(self) -> _device.Device | str:
        """The device that the memory is on."""

    def allocate(self, nbytes: int, align: int, /) -> int:
        """Returns the address of memory that is usable at once. With none, raises MemoryError."""

    def deallocate(self, address: int, nbytes: int, align: int, /) -> None:
        """Runs on the provider's own thread, once no work can touch the memory."""


def inject(provider: ProviderHandle, allocator: Allocator) -> None:
    for method in ("allocate", "deallocate"):
        _callbacks.require_callable(getattr(allocator, method, None), f"an allocator's {method}")
    device = _device.struct(allocator.device)

    def allocate(nbytes: int, align: int, _: int) -> int:
        return returned_number(allocator.allocate(nbytes, align), "allocate", "an address")

    def deallocate(address: int, nbytes: int, align: int) -> None:
        allocator.deallocate(address, nbytes, align)

    table = _abi.AllocatorVtable(
        allocate=_callbacks.entry(Event.ALLOCATE),
        deallocate=_callbacks.entry(Event.DEALLOCATE),
        device=_callbacks.entry(Event.DEVICE),
        destroy=_callbacks.entry(Event.END),
    )
    handlers: _callbacks.Handlers = {
        Event.ALLOCATE: allocate,
        Event.DEALLOCATE: deallocate,
        Event.DEVICE: lambda *_: int(device.kind << 32 | device.ordinal),
    }
    with _callbacks.registered(handlers) as context:
        call("gov_provider_set_allocator", provider, byref(table), context)
