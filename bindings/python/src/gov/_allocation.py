"""Who owns a buffer's memory, and which streams its free waits for."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from ctypes import byref
from typing import NoReturn

from . import _abi, _stream
from ._call import call, nanoseconds, pointer_of, tag_of, unsigned
from ._library import library
from ._provider_handle import ProviderHandle

_LEGACY_STREAM = 1


class Memory(ABC):
    """It is released when its Buffer, the views and the arrays made from them are all gone."""

    def __init__(self, provider: ProviderHandle, stream: _stream.Stream | None) -> None:
        self.provider, self.stream = provider, stream
        self.legacy: _stream.Stream | None = None
        self._library = library()
        # References of its own: the collector finalises a cycle's objects in any order, and a
        # recorded use covers no work after its stream's last release.
        self._streams: set[int | None] = set()
        if stream is not None:
            self._hold(stream)

    @property
    @abstractmethod
    def struct(self) -> _abi.Buffer:
        """The memory as it is now."""

    @abstractmethod
    def _release(self) -> None:
        """Gives the memory back, if there is any."""

    @property
    def pointer(self) -> object:
        return byref(self.struct)

    @property
    def read_only_bytes(self) -> int:
        return 0

    def pin(self, end: int) -> object:
        """While the result lives, the bytes that there are below `end` stay where they are."""
        return self

    @contextlib.contextmanager
    def pinned(self, end: int) -> Iterator[None]:
        pin = self.pin(end)
        try:
            yield
        finally:
            del pin  # or a traceback would keep it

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
        self._release()
        for stream in self._streams:
            self._library.gov_stream_release(stream)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be copied or pickled")


class Allocation(Memory):
    """It starts empty, and the call that allocates fills in its struct."""

    def __init__(self, provider: ProviderHandle, stream: _stream.Stream | None) -> None:
        self._struct = _abi.Buffer()
        self._pointer = byref(self._struct)  # now, since the module's names may be gone at exit
        super().__init__(provider, stream)

    @property
    def struct(self) -> _abi.Buffer:
        return self._struct

    def _release(self) -> None:
        if self._struct.id:
            self._library.gov_provider_deallocate(self.provider, self._pointer, self.stream, None)


def request(
    nbytes: int,
    stream: _stream.Stream | None,
    align: int,
    tag: str | None,
    wait: bool,
    timeout: float | None,
) -> _abi.AllocationRequest:
    return _abi.AllocationRequest(
        flags=_abi.CLAIM_WAIT * bool(wait),
        bytes=unsigned(nbytes, "nbytes"),
        align=unsigned(align, "align"),
        stream=pointer_of(stream, _stream.Stream),
        timeout_ns=nanoseconds(timeout),
        tag=tag_of(tag),
    )
