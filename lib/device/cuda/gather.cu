// Copies many ranges in one launch. blockIdx.x is the entry, and blockIdx.y its first chunk.
// After a change, run `tools/dev ptx`.
#include "gather.hpp"

namespace gov::gather {

struct alignas(16) Wide {
  unsigned long long low, high;
};

// The two addresses are equal modulo the word's size.
template <class Word>
__device__ void copy_as(const Entry entry) {
  const unsigned long long to_boundary = (0 - entry.to) % sizeof(Word);
  const unsigned long long head = to_boundary < entry.bytes ? to_boundary : entry.bytes;
  const unsigned long long words = (entry.bytes - head) / sizeof(Word);
  auto *to = reinterpret_cast<Word *>(entry.to + head);
  const auto *from = reinterpret_cast<const Word *>(entry.from + head);

  constexpr unsigned long long step = block_threads * loads_in_flight;
  for (unsigned long long at = blockIdx.y * step + threadIdx.x; at < words;
       at += gridDim.y * step) {
    // All loads come first, since each one of host memory takes microseconds.
    Word held[loads_in_flight] = {};
    for (unsigned load = 0; load < loads_in_flight; ++load)
      if (at + load * block_threads < words)
        held[load] = from[at + load * block_threads];
    for (unsigned load = 0; load < loads_in_flight; ++load)
      if (at + load * block_threads < words)
        to[at + load * block_threads] = held[load];
  }

  const unsigned long long edge =
      threadIdx.x < head ? threadIdx.x : threadIdx.x + words * sizeof(Word);
  if (blockIdx.y == 0 && edge < entry.bytes)
    reinterpret_cast<char *>(entry.to)[edge] = reinterpret_cast<const char *>(entry.from)[edge];
}

extern "C" __global__ void gov_gather(const Table table) {
  const Entry entry = table.entries[blockIdx.x];
  const unsigned long long skew = entry.to ^ entry.from;
  if (skew % sizeof(Wide) == 0)
    copy_as<Wide>(entry);
  else if (skew % sizeof(unsigned) == 0)
    copy_as<unsigned>(entry);
  else
    copy_as<char>(entry);
}

} // namespace gov::gather
