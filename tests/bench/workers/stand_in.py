"""For test_bench.py, a worker of `frameworks` with no PyTorch: stand_in.py LOG NAME [FAULT]."""

import gc
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import turns

ANSWERS = turns.take_standard_output()
LOG, NAME, FAULT = [*sys.argv[1:], ""][:3]


class Model:
    def __init__(self, name: str) -> None:
        self.name, self.inputs, self.steps_run = name, list(range(8)), 0
        self.allocator = NAME
        self.served: Counter[str] = Counter()

    def run_pass(self) -> None:
        print("A library's chatter")
        if FAULT == "exit" and self.name == "gpt2" and not gc.isenabled():
            sys.exit("a fault")
        if FAULT == "hang":
            signal.pause()
        self.steps_run += len(self.inputs)
        self.served[self.allocator] += 1
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))))
        with Path(LOG).open("a") as log:
            print(
                NAME,
                self.name,
                self.inputs[0],
                len(self.inputs),
                gc.isenabled(),
                cores,
                self.allocator,
                file=log,
            )

    def result(self) -> int:
        return self.steps_run + (FAULT == "corrupt") * self.served["gov"]


class StandIn(turns.Worker):
    def make(self, name: str) -> Any:
        return Model(name)

    def synchronize(self) -> None:
        pass

    def clear(self) -> None:
        pass

    def use_gov(self, on: bool) -> None:
        self.workload.allocator = "gov" if on and FAULT != "stuck" else NAME

    def allocations(self) -> tuple[int, int]:
        return self.workload.served["gov"], self.workload.served[NAME]

    def run(self, first: int, end: int) -> dict[str, float]:
        super().run(first, end)
        return {"ms": len(self.workload.inputs) * (10 if self.workload.allocator == "gov" else 20)}

    def peaks(self) -> tuple[int, int]:
        return 1020 if NAME == "gov" else 1050, 1000

    def train_under(self, limit: int) -> dict[str, float]:
        return {"result": 8 if limit >= self.peaks()[0] else 0}


if __name__ == "__main__":
    turns.serve(StandIn(), ANSWERS)
