"""The profiler says which operator took how much memory, and when it was freed."""

import json
from pathlib import Path

import torch
from results import MIB, print_digest
from torch.profiler import ProfilerActivity, profile

source = torch.ones(8 * MIB, device="cuda")
activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
with profile(activities=activities, profile_memory=True) as profiler:
    scratch = torch.empty(16 * MIB, device="cuda")
    result = source + source
    del scratch
    torch.cuda.synchronize()

taken = {event.key: event.device_memory_usage for event in profiler.key_averages()}
assert (taken["aten::empty"], taken["aten::add"]) == (64 * MIB, 32 * MIB), taken

profiler.export_chrome_trace("profile.json")
events = json.loads(Path("profile.json").read_text())["traceEvents"]
memory = sorted((each for each in events if each.get("name") == "[memory]"), key=lambda e: e["ts"])
on_gpu = [each["args"] for each in memory if each["args"]["Device Type"] == 1]
steps = [(each["Bytes"] // MIB, each["Total Allocated"] // MIB) for each in on_gpu]
assert steps == [(64, 96), (32, 128), (-64, 64)], on_gpu
assert all(each["Total Reserved"] >= each["Total Allocated"] for each in on_gpu), on_gpu
print_digest(steps, result[-8:])
