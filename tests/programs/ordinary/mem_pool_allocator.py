"""Gives a MemPool its own source of memory, written in C, and sees that it is used and repaid."""

import ctypes
import subprocess
from pathlib import Path

import torch
from results import MIB, print_digest

SOURCE = """
#include <dlfcn.h>
#include <stddef.h>

size_t held;
char *latest;

static void *driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

void *take(size_t size, int device, void *stream) {
  int (*allocate)(char **, size_t) = driver("cuMemAlloc_v2");
  if (allocate(&latest, size) != 0) return NULL;
  held += size;
  return latest;
}

void give(void *address, size_t size, int device, void *stream) {
  int (*release)(void *) = driver("cuMemFree_v2");
  if (release(address) == 0) held -= size;
}
"""

path = str(Path("source.so").resolve())
command = ["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-ldl"]
subprocess.run(command, input=SOURCE, text=True, check=True)
held, latest = (ctypes.c_size_t.in_dll(ctypes.CDLL(path), name) for name in ("held", "latest"))

outside = torch.arange(4 * MIB, device="cuda")
allocator = torch.cuda.memory.CUDAPluggableAllocator(path, "take", "give")
pool = torch.cuda.MemPool(allocator.allocator())
with torch.cuda.use_mem_pool(pool):
    inside = outside * 2
    assert latest.value <= inside.data_ptr() <= latest.value + held.value - inside.nbytes
    for _ in range(20):
        outside * 3
taken = held.value
assert 64 * MIB <= taken < 128 * MIB, taken

result = inside + outside
assert held.value == taken, "a tensor from outside the pool came from its source"
assert torch.equal(result, outside * 3)
assert torch.cuda.memory_allocated() == 96 * MIB

# A plain pool can be entered again and again beside it.
plain = torch.cuda.MemPool()
for value in range(3):
    with torch.cuda.use_mem_pool(plain):
        assert torch.full((5,), value, device="cuda")[-1].item() == value
assert held.value == taken

torch.cuda.synchronize()
del inside, pool
torch.cuda.empty_cache()
assert held.value == 0, held
print_digest(result[-8:])
