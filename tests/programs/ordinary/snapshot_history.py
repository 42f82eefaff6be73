"""Records the allocator's history, saves snapshot.pickle, and opens it with PyTorch's viewer."""

import pickle
from pathlib import Path
from typing import Any

import torch
from results import MIB, print_digest
from torch.cuda import _memory_viz as viewer


def make_weights() -> torch.Tensor:
    return torch.ones(8 * MIB, device="cuda")


def make_scratch() -> None:
    torch.ones(16 * MIB, device="cuda")


def callers(entry: dict[str, Any]) -> list[str]:
    return [frame["name"] for frame in entry["frames"]]


earlier = torch.ones(250, device="cuda")
torch.cuda.memory._record_memory_history(max_entries=10_000)
weights = make_weights()
for _ in range(3):
    make_scratch()
with torch.cuda.stream(side := torch.cuda.Stream()):
    aside = torch.ones(500, device="cuda")
torch.cuda.empty_cache()
torch.cuda.memory._dump_snapshot("snapshot.pickle")
torch.cuda.memory._record_memory_history(enabled=None)
snapshot = pickle.loads(Path("snapshot.pickle").read_bytes())

live = {}
for segment in snapshot["segments"]:
    end = segment["address"]
    for block in segment["blocks"]:
        assert block["address"] == end, segment
        end += block["size"]
        if block["state"] == "active_allocated":
            live[block["address"]] = block
    assert end == segment["address"] + segment["total_size"], segment
sizes = {tensor.data_ptr(): tensor.nbytes for tensor in (earlier, weights, aside)}
assert {address: block["requested_size"] for address, block in live.items()} == sizes
assert "make_weights" in callers(live[weights.data_ptr()])
assert sum(each["total_size"] for each in snapshot["segments"]) == torch.cuda.memory_reserved()
assert sum(each["allocated_size"] for each in snapshot["segments"]) == torch.cuda.memory_allocated()

history = snapshot["device_traces"][0]
made, freed, completed = (
    [entry for entry in history if entry["action"] == action]
    for action in ("alloc", "free_requested", "free_completed")
)
assert [entry["size"] for entry in made] == [32 * MIB, *[64 * MIB] * 3, 2000], made
assert [entry["addr"] for entry in freed] == [entry["addr"] for entry in made[1:4]]
assert len(completed) == 3
assert "make_scratch" in callers(made[1])
assert made[-1]["stream"] == side.cuda_stream

assert "Active Memory Timeline" in viewer.trace_plot(snapshot)
assert "Allocator State History" in viewer.segment_plot(snapshot)
assert "total_allocated: 32.0MiB" in viewer.segsum(snapshot)
assert viewer.trace(snapshot).count("\ndel ") == 3

make_scratch()
later = torch.cuda.memory._snapshot()["device_traces"][0]
assert sum(entry["action"] == "alloc" for entry in later) <= len(made), "recording did not stop"
print_digest([entry["size"] for entry in made], sorted(snapshot), weights[-8:])
