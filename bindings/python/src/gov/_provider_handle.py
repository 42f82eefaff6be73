"""What streams and buffers need of their provider, which is itself built on them."""

from . import _device
from ._call import Handle
from ._library import library


class ProviderHandle(Handle):
    """The base of Provider, which is its only kind."""

    device: _device.Device
    pinned: bool

    @property
    def is_asleep(self) -> bool:
        return bool(library().gov_provider_is_asleep(self))
