#include "probe.h"

extern "C" __global__ void stress_probe(probe work) {
  probe_run(&work, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

// Holds its stream until `*opened` reaches `ticket`. Streams can share a hardware queue, so it may
// hold up one that the test is waiting for: it gives up after a tenth of a second or so.
extern "C" __global__ void stress_gate(const volatile unsigned long long *opened,
                                       unsigned long long ticket) {
  const long long began = clock64();
  while (*opened < ticket && clock64() - began < 200000000) {
  }
}
