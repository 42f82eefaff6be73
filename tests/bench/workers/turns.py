"""A worker that takes turns with others. team.py is the other side.

A request is a line of JSON: a method's name and its arguments. The answer is a line of figures.
"""

import contextlib
import gc
import json
import os
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, TextIO


def take_standard_output() -> TextIO:
    """For the answers. What a library prints from now on goes to standard error."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return answers


def serve(worker: object, answers: TextIO) -> None:
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, request)(*arguments)), file=answers, flush=True)


def pin(cores: set[int]) -> None:
    """This thread and PyTorch's backward threads, which it waits for. Others stay as they are."""
    os.sched_setaffinity(0, cores)
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # a thread may end meanwhile
            if (task / "comm").read_text().startswith("pt_autograd"):
                os.sched_setaffinity(int(task.name), cores)


class Worker(ABC):
    """A workload has `inputs`, `run_pass` over them, and `result`, as in models.py."""

    def __init__(self) -> None:
        self.cores = os.sched_getaffinity(0)
        self.workload: Any = None
        self.inputs: list[Any] = []

    @abstractmethod
    def make(self, name: str) -> Any: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def peaks(self) -> tuple[int, int]:
        """Bytes held and bytes live, since the process began."""

    @abstractmethod
    def clear(self) -> None:
        """Gives back the memory that is cached."""

    @abstractmethod
    def use_gov(self, on: bool) -> None:
        """In a peer's process: which of the two serves allocations from now on."""

    @abstractmethod
    def allocations(self) -> tuple[int, int]:
        """In a peer's process: how many gov has served, and how many the peer."""

    @abstractmethod
    def train_under(self, limit: int) -> dict[str, float]:
        """The `result` of a first pass of the training, or 0 if memory ran out."""

    def load(self, name: str) -> dict[str, float]:
        self.workload = self.make(name)
        self.inputs = self.workload.inputs
        self.synchronize()
        return {"steps": len(self.inputs)}

    def run(self, first: int, end: int) -> dict[str, float]:
        """Times some of a pass's steps."""
        self.workload.inputs = self.inputs[first:end]
        self.synchronize()
        start = time.perf_counter()
        self.workload.run_pass()
        self.synchronize()
        ms = (time.perf_counter() - start) * 1e3
        if not gc.isenabled():
            gc.collect()
        return {"ms": ms}

    def run_both(self, first: int, end: int, gov_first: bool) -> dict[str, float]:
        """Times the same steps of the same model on gov and on this process's own allocator."""
        figures = {}
        for on_gov in (gov_first, not gov_first):
            self.use_gov(on_gov)
            figures["gov_ms" if on_gov else "ms"] = self.run(first, end)["ms"]
        self.use_gov(False)
        return figures

    def warm_gov(self) -> dict[str, float]:
        before = self.allocations()
        self.use_gov(True)
        for _ in range(2):
            self.run(0, len(self.inputs))
        self.use_gov(False)
        after = self.allocations()
        if after[0] == before[0] or after[1] != before[1]:
            raise RuntimeError("the allocator was not exchanged, so the times would say nothing")
        return {}

    def result(self) -> dict[str, float]:
        return {"result": self.workload.result()}

    def steady(self, core: int) -> dict[str, float]:
        """Until `unload`, garbage is collected between turns; freezing makes that quick."""
        gc.collect()
        gc.freeze()
        gc.disable()
        pin({core})
        return {}

    def figures(self) -> dict[str, float]:
        held, live = self.peaks()
        return {"held": held, "live": live, **self.result()}

    def unload(self) -> dict[str, float]:
        pin(self.cores)
        gc.unfreeze()
        gc.enable()
        self.workload, self.inputs = None, []
        self.clear()
        return {}
