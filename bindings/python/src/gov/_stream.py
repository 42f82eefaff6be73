"""Streams."""

from __future__ import annotations

from ctypes import byref, c_void_p

from . import _abi, _native
from ._call import Handle, call, pointer_of, unsigned
from ._library import library
from ._provider_handle import ProviderHandle


def _flags(capturable: bool, guards_frees: bool, announces_captures: bool) -> int:
    if announces_captures and not capturable:
        raise ValueError("a stream that is not capturable has no captures to announce")
    return (
        _abi.STREAM_NO_CAPTURE * (not capturable)
        | _abi.STREAM_GUARDS_FREES * bool(guards_frees)
        | _abi.STREAM_ANNOUNCES_CAPTURES * bool(announces_captures)
    )


class Stream(Handle):
    """A non-blocking stream. `capturable=False` promises that no graph is captured on it.

    `announces_captures` promises that it is captured only within Provider.announce_capture.
    """

    def __init__(
        self,
        provider: ProviderHandle,
        *,
        capturable: bool = True,
        guards_frees: bool = False,
        announces_captures: bool = False,
    ) -> None:
        made, flags = c_void_p(), _flags(capturable, guards_frees, announces_captures)
        call("gov_stream_create", pointer_of(provider, ProviderHandle), flags, byref(made))
        self._own(made, "gov_stream_release")

    @classmethod
    def from_native(
        cls,
        provider: ProviderHandle,
        handle: int,
        *,
        owner: object = None,
        capturable: bool = True,
        guards_frees: bool = False,
        announces_captures: bool = False,
    ) -> Stream:
        """Wraps another runtime's stream. gov holds `owner` for as long as it needs the handle.

        With no owner, keep the handle alive until this object and its buffers are gone.
        """
        made, flags = c_void_p(), _flags(capturable, guards_frees, announces_captures)
        arguments = pointer_of(provider, ProviderHandle), unsigned(handle, "handle"), flags
        if owner is None:
            call("gov_stream_import", *arguments, None, None, byref(made))
        else:
            drop = _native.function("gov_python_drop")
            call("gov_stream_import", *arguments, drop, id(owner), byref(made))
            _native.lend(owner)  # in time: gov cannot drop it before the stream is released
        stream = cls.__new__(cls)
        stream._own(made, "gov_stream_release")
        return stream

    @property
    def native(self) -> int:
        """The handle to give to another runtime, good while this object is."""
        return int(library().gov_stream_native(self))

    def join(self, behind: Stream) -> None:
        """Orders later work on this stream behind the work queued so far on `behind`."""
        call("gov_stream_join", self, pointer_of(behind, Stream))

    def synchronize(self) -> None:
        call("gov_stream_synchronize", self)
