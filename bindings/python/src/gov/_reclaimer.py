"""Reclaimers."""

from __future__ import annotations

import _thread
import operator
import sys
import weakref
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import NoReturn

from . import _callbacks
from ._budget import Budget
from ._call import call, pointer_of, returned_number, text
from ._callbacks import Event
from ._library import library


class Reclaimer:
    """Offers memory that is charged to `budget`, until it is removed or collected.

    When a claim is short, `function` is called on the claiming thread with the bytes that are
    wanted. It frees what it can spare, and returns how many bytes that was.
    """

    def __init__(
        self,
        budget: Budget,
        function: Callable[[int], int],
        *,
        name: str = "reclaimer",
        priority: int = 0,
    ) -> None:
        # It has one item at most. Popping that is atomic, so only one thread removes it.
        self._registration: list[tuple[int, c_void_p]] = []
        _callbacks.require_callable(function, "a reclaimer's function")
        if not -(2**31) <= operator.index(priority) < 2**31:
            raise ValueError(f"priority must be from -2**31 to 2**31 - 1, not {priority}")
        arguments = pointer_of(budget, Budget), text(name, "name"), priority
        entry, made = _callbacks.entry(Event.RECLAIM), c_void_p()
        self._function = function
        # The function is usually a method of this object's owner, which gov must not keep alive.
        weak_self = weakref.ref(self)

        def ask(wanted: int, *_: int) -> int:
            reclaimer = weak_self()
            given = reclaimer._function(wanted) if reclaimer else 0
            return returned_number(given, f"the reclaimer {name!r}", "the bytes that it gave")

        with _callbacks.registered({Event.RECLAIM: ask}) as context:
            call("gov_reclaimer_add", *arguments, entry, context, byref(made))
        self._registration.append((context, made))

    def remove(self) -> None:
        """Ends the offer. Outside its own function, it waits for the calls that are running."""
        try:
            context, pointer = self._registration.pop()
        except IndexError:
            return
        _callbacks.forget(context)
        if library().gov_reclaimer_remove(pointer, None):
            # This thread is in the function, or in a host function, so another must do the wait.
            _thread.start_new_thread(library().gov_reclaimer_remove, (pointer, None))

    def __enter__(self) -> Reclaimer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit, a daemon thread may have been stopped inside the function for good.
        if not is_finalizing() and hasattr(self, "_registration"):
            self.remove()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Reclaimer cannot be copied or pickled")
