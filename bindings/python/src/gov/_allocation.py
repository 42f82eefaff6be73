"""Who owns a buffer's memory, and which streams its free waits for."""

from __future__ import annotations

from ctypes import byref
from typing import NoReturn

from . import _abi, _stream
from ._call import call, pointer_of
from ._library import library
from ._provider_handle import ProviderHandle

_LEGACY_STREAM = 1


class Allocation:
    """Frees when the Buffer, its views and the arrays that were made from them are all gone."""

    def __init__(
        self, provider: ProviderHandle, struct: _abi.Buffer, stream: _stream.Stream | None
    ) -> None:
        self.provider, self.struct, self.stream = provider, struct, stream
        self.pointer = byref(struct)
        self.legacy: _stream.Stream | None = None
        self._library = library()
        # References of its own: the collector finalises a cycle's objects in any order, and a
        # recorded use covers no work after its stream's last release.
        self._streams: set[int | None] = set()
        if stream:
            self._hold(stream)

    def _hold(self, stream: _stream.Stream) -> None:
        pointer = pointer_of(stream, _stream.Stream)
        if pointer and pointer.value not in self._streams:
            self._library.gov_stream_retain(pointer)
            self._streams.add(pointer.value)

    def record_use(self, stream: _stream.Stream) -> None:
        user = pointer_of(stream, _stream.Stream)
        call("gov_provider_record_use", self.provider, self.pointer, user)
        self._hold(stream)

    def copy_stream(self) -> object:
        return self.stream or self._library.gov_provider_copy_stream(self.provider)

    def hand_to(self, consumer: int | None) -> None:
        """Orders a DLPack consumer's stream behind the allocating one."""
        if consumer == -1:
            return
        if consumer in (None, 0, _LEGACY_STREAM):
            stream = self.legacy = self.legacy or _stream.Stream.from_native(
                self.provider, _LEGACY_STREAM, capturable=False
            )
            self.record_use(stream)
            if self.stream:
                stream.join(self.stream)
        elif self.stream and consumer != self.stream.native:
            # Nothing says how long this handle lives, so it is kept for this call alone. The
            # release is explicit, because the traceback of a failure would keep the import.
            stream = _stream.Stream.from_native(self.provider, consumer or 0)
            try:
                stream.join(self.stream)
            finally:
                stream._drop()

    def __del__(self) -> None:
        self._library.gov_provider_deallocate(self.provider, self.pointer, self.stream, None)
        for stream in self._streams:
            self._library.gov_stream_release(stream)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be copied or pickled")
