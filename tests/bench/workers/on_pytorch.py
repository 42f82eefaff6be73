"""Runs the models on one allocator, as turns.py says: on_pytorch.py device=cuda:N variant=NAME."""

import gc
import os
import sys
from abc import abstractmethod
from typing import Any

import turns

ANSWERS = turns.take_standard_output()
ARGUMENTS = dict(each.split("=", 1) for each in sys.argv[1:])
if ARGUMENTS["variant"] == "expandable":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import models  # noqa: E402
import torch  # noqa: E402
from exchange import Exchange  # noqa: E402

import gov  # noqa: E402


def train_once() -> int:
    try:
        training = models.Training("cuda")
        training.run_pass()
        return training.result()
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        return 0


class OnPyTorch(turns.Worker):
    def __init__(self, ordinal: int) -> None:
        super().__init__()
        gov.torch.install([ordinal])
        torch.cuda.set_device(ordinal)
        self.provider = gov.Provider.get_global(f"cuda:{ordinal}")

    @abstractmethod
    def set_limit(self, limit: int) -> None: ...

    def make(self, name: str) -> Any:
        return models.Inference("cuda") if name == "bert" else models.Training("cuda")

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def clear(self) -> None:
        gc.collect()
        torch.cuda.synchronize()
        torch._C._cuda_clearCublasWorkspaces()
        for on_gov in (True, False):
            self.use_gov(on_gov)
            torch.cuda.empty_cache()

    def train_under(self, limit: int) -> dict[str, float]:
        self.clear()
        self.set_limit(limit)
        return {"result": train_once()}


class OnItsOwn(OnPyTorch):
    """PyTorch's own allocator, with gov standing by."""

    def __init__(self, ordinal: int) -> None:
        self.exchange = Exchange()
        super().__init__(ordinal)

    def use_gov(self, on: bool) -> None:
        self.exchange.use_gov(on)

    def allocations(self) -> tuple[int, int]:
        own = torch.cuda.memory_stats()["allocation.all.allocated"]
        return self.provider.stats().allocations, own

    def peaks(self) -> tuple[int, int]:
        stats = torch.cuda.memory_stats()
        return torch.cuda.max_memory_reserved(), stats["requested_bytes.all.peak"]

    def set_limit(self, limit: int) -> None:
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])


class OnGov(OnPyTorch):
    def use_gov(self, on: bool) -> None:
        """There is no other."""

    def allocations(self) -> tuple[int, int]:
        return self.provider.stats().allocations, 0

    def peaks(self) -> tuple[int, int]:
        stats = self.provider.stats()
        return stats.peak_committed_bytes, stats.peak_live_bytes

    def set_limit(self, limit: int) -> None:
        self.provider.set_limit(limit)


if __name__ == "__main__":
    kind = OnGov if ARGUMENTS["variant"] == "gov" else OnItsOwn
    turns.serve(kind(int(ARGUMENTS["device"].partition(":")[2])), ANSWERS)
