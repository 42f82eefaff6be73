"""Runs the models on one allocator, as turns.py says: on_pytorch.py device=cuda:N variant=NAME."""

import gc
import os
import sys
from typing import Any

import turns

ANSWERS = turns.take_standard_output()
ARGUMENTS = dict(each.split("=", 1) for each in sys.argv[1:])
if ARGUMENTS["variant"] == "expandable":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import models  # noqa: E402
import torch  # noqa: E402

import gov  # noqa: E402


def clear() -> None:
    gc.collect()
    torch.cuda.synchronize()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()


def train_once() -> int:
    try:
        training = models.Training("cuda")
        training.run_pass()
        return training.result()
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        return 0


class OnItsOwn(turns.Worker):
    def __init__(self, ordinal: int) -> None:
        super().__init__()
        torch.cuda.set_device(ordinal)
        self.has_run = False

    def make(self, name: str) -> Any:
        if self.has_run:
            clear()
        self.has_run = True
        return models.Inference("cuda") if name == "bert" else models.Training("cuda")

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def peaks(self) -> tuple[int, int]:
        stats = torch.cuda.memory_stats()
        return torch.cuda.max_memory_reserved(), stats["requested_bytes.all.peak"]

    def set_limit(self, limit: int) -> None:
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])

    def train_under(self, limit: int) -> dict[str, float]:
        clear()
        self.set_limit(limit)
        return {"result": train_once()}


class OnGov(OnItsOwn):
    def __init__(self, ordinal: int) -> None:
        gov.torch.install([ordinal])
        self.provider = gov.Provider.get_global(f"cuda:{ordinal}")
        super().__init__(ordinal)

    def peaks(self) -> tuple[int, int]:
        stats = self.provider.stats()
        return stats.peak_committed_bytes, stats.peak_live_bytes

    def set_limit(self, limit: int) -> None:
        self.provider.set_limit(limit)


if __name__ == "__main__":
    kind = OnGov if ARGUMENTS["variant"] == "gov" else OnItsOwn
    kind(int(ARGUMENTS["device"].partition(":")[2])).serve(ANSWERS)
