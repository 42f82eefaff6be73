"""Runs the models on one allocator: on_pytorch.py device=cuda:N variant=NAME [peak_live=BYTES]."""

import gc
import json
import os
import statistics
import sys
import time
from typing import Any

ARGUMENTS = dict(each.split("=", 1) for each in sys.argv[1:])
if ARGUMENTS["variant"] == "expandable":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import models  # noqa: E402
import torch  # noqa: E402

import gov  # noqa: E402

COLD_PASSES = 2
# Passes on four streams differ by a third, so their median needs many.
WARM_PASSES = {"bert": 15, "gpt2": 5}


class OnGov:
    def __init__(self, ordinal: int) -> None:
        gov.torch.install([ordinal])
        self.provider = gov.Provider.get_global(f"cuda:{ordinal}")

    def peaks(self) -> tuple[int, int]:
        stats = self.provider.stats()
        return stats.peak_committed_bytes, stats.peak_live_bytes

    def set_limit(self, limit: int) -> None:
        self.provider.set_limit(limit)


class OnItsOwn:
    def peaks(self) -> tuple[int, int]:
        stats = torch.cuda.memory_stats()
        return torch.cuda.max_memory_reserved(), stats["requested_bytes.all.peak"]

    def set_limit(self, limit: int) -> None:
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])


def clear() -> None:
    gc.collect()
    torch.cuda.synchronize()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()


def measure(name: str, workload: Any, allocator: OnGov | OnItsOwn) -> dict[str, float]:
    figures, times = {}, []
    for number in range(COLD_PASSES + WARM_PASSES[name]):
        torch.cuda.synchronize()
        start = time.perf_counter()
        workload.run_pass()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / len(workload.inputs))
        if number == 0:
            figures["first_result"] = workload.result()
    warm = times[COLD_PASSES:]
    figures["held"], figures["live"] = allocator.peaks()
    figures.update(ms=statistics.median(warm), ms_least=min(warm), ms_most=max(warm))
    figures.update(ms_first=times[0], result=workload.result())
    return {f"{name}_{key}": value for key, value in figures.items()}


def train_once() -> int:
    """The result of a first pass, or 0 if memory ran out."""
    try:
        training = models.Training("cuda")
        training.run_pass()
        return training.result()
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        return 0


def main() -> None:
    ordinal = int(ARGUMENTS["device"].partition(":")[2])
    allocator = OnGov(ordinal) if ARGUMENTS["variant"] == "gov" else OnItsOwn()
    torch.cuda.set_device(ordinal)
    # Peaks are of the whole process, so the smaller workload goes first.
    figures = measure("bert", models.Inference("cuda"), allocator)
    clear()
    figures |= measure("gpt2", models.Training("cuda"), allocator)
    peak_live = int(ARGUMENTS.get("peak_live", figures["gpt2_live"]))
    for percent in ARGUMENTS["limits"].split(","):
        clear()
        allocator.set_limit(peak_live * int(percent) // 100)
        figures[f"result_under_{percent}"] = train_once()
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
