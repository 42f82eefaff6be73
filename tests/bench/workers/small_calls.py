"""Times small calls on gov and on a framework's own allocator: small_calls.py KEY=VALUE...

The keys are device=cuda:N and variant=torch or cupy. Requests and answers are as in turns.py.
"""

import ctypes
import sys
import timeit
from abc import ABC, abstractmethod
from typing import Any

import turns

import gov

CALLS_A_TURN = 1000
ELEMENTS = 1000


class Calls(ABC):
    """A subclass imports only its own framework."""

    names: dict[str, Any]  # what a statement may use
    streams: dict[str, Any]

    def __init__(self, ordinal: int) -> None:
        self.provider = gov.Provider.get_global(f"cuda:{ordinal}")

    @abstractmethod
    def use_gov(self, on: bool) -> None: ...

    @abstractmethod
    def nanoseconds(self, timer: timeit.Timer, stream: Any) -> float: ...

    def steady(self, core: int) -> dict[str, float]:
        turns.pin({core})
        return {}

    def turn(self, statement: str, stream: str, gov_first: bool) -> dict[str, float]:
        timer, figures = timeit.Timer(statement, globals=self.names), {}
        for on_gov in (gov_first, not gov_first):
            self.use_gov(on_gov)
            before = self.provider.stats().allocations
            figures["gov_ns" if on_gov else "ns"] = self.nanoseconds(timer, self.streams[stream])
            if (served := self.provider.stats().allocations - before) != on_gov * CALLS_A_TURN:
                raise RuntimeError(f"the allocator was not exchanged: gov served {served} calls")
        return figures


def time_calls(timer: timeit.Timer, stream: Any) -> float:
    seconds = timer.timeit(CALLS_A_TURN)
    stream.synchronize()
    return seconds / CALLS_A_TURN * 1e9


class InPyTorch(Calls):
    def __init__(self, ordinal: int) -> None:
        import torch
        from exchange import Exchange

        super().__init__(ordinal)
        self.exchange, self.cuda = Exchange(), torch.cuda
        gov.torch.install([ordinal])
        torch.cuda.set_device(ordinal)
        torch.cuda.synchronize()  # makes the context current
        handle = ctypes.c_void_p()
        if status := ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(handle), 1):
            raise RuntimeError(f"cuStreamCreate gave {status}")
        self.names = {"torch": torch, "n": ELEMENTS, "device": torch.device("cuda", ordinal)}
        self.streams = {
            "default": torch.cuda.default_stream(),
            "other": torch.cuda.Stream(),
            "external": torch.cuda.ExternalStream(handle.value),
        }

    def use_gov(self, on: bool) -> None:
        self.exchange.use_gov(on)

    def nanoseconds(self, timer: timeit.Timer, stream: Any) -> float:
        with self.cuda.stream(stream):
            return time_calls(timer, stream)


class InCuPy(Calls):
    def __init__(self, ordinal: int) -> None:
        import cupy

        super().__init__(ordinal)
        self.cuda = cupy.cuda
        cupy.cuda.Device(ordinal).use()
        self.names = {"cupy": cupy, "n": ELEMENTS, "a": cupy.zeros(ELEMENTS, cupy.float32)}
        self.streams = {"default": cupy.cuda.Stream.null, "other": cupy.cuda.Stream()}
        self.own = cupy.cuda.get_allocator()
        gov.cupy.install()
        self.gov = cupy.cuda.get_allocator()

    def use_gov(self, on: bool) -> None:
        self.cuda.set_allocator(self.gov if on else self.own)

    def nanoseconds(self, timer: timeit.Timer, stream: Any) -> float:
        with stream:
            return time_calls(timer, stream)


def main() -> None:
    answers = turns.take_standard_output()
    arguments = dict(each.split("=", 1) for each in sys.argv[1:])
    kind = InPyTorch if arguments["variant"] == "torch" else InCuPy
    turns.serve(kind(int(arguments["device"].partition(":")[2])), answers)


if __name__ == "__main__":
    main()
