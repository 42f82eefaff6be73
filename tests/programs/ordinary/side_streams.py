"""Uses record_stream, with PyTorch's own streams and with one that the driver made."""

import ctypes

import torch
from results import MIB, print_digest

BUSY_CYCLES = 200_000_000  # about a tenth of a second


def read_late(owner: torch.cuda.Stream, reader: torch.cuda.Stream) -> torch.Tensor:
    """Drops a tensor that `reader` has yet to copy, and tries to have its memory overwritten."""
    with torch.cuda.stream(owner):
        source, copy = (torch.full((MIB,), value, device="cuda") for value in (1.0, 0.0))
        reader.wait_stream(owner)
        with torch.cuda.stream(reader):
            torch.cuda._sleep(BUSY_CYCLES)
            copy.copy_(source)
        source.record_stream(reader)
        del source
        later = [torch.full((MIB,), 2.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    assert copy.eq(1).all() and all(each.eq(2).all() for each in later)
    return copy[-8:].cpu()


torch.ones(1, device="cuda")  # makes the context current
driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
default, pooled = torch.cuda.current_stream(), torch.cuda.Stream(priority=-1)
external = torch.cuda.ExternalStream(handle.value)

pairs = (default, pooled), (pooled, default), (default, external), (external, pooled)
copies = [read_late(*pair) for pair in pairs * 2]

before = torch.cuda.memory_reserved(), torch.cuda.memory_allocated()
with torch.cuda.stream(external):
    for _ in range(40):
        torch.ones(16 * MIB, device="cuda")
    assert torch.cuda.memory_reserved() - before[0] <= 256 * MIB, "its frees are not reused"
    assert torch.cuda.memory_allocated() == before[1]
    survivor = torch.arange(MIB, device="cuda")

with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=external):
    output = (survivor + 1) * 2
graph.replay()
torch.cuda.synchronize()

assert driver.cuStreamDestroy_v2(handle) == 0
assert torch.equal(output, survivor * 2 + 2)
del survivor, graph
torch.cuda.empty_cache()
print_digest(output, *copies)
